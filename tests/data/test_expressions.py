"""Expressions give what pandas and NumPy give, and a mistake is refused with its place."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import distsom
from distsom._data.expression import MAX_DEPTH, MAX_LENGTH, parse
from distsom._numerics.logicle import logicle
from tests.support import refused, rows_of

F = pd.DataFrame(
    {
        "a": [1.5, -2, np.nan, 4, 0],
        "n": [1, 2, 3, 2**60 + 1, 2**60],
        "odd name": np.array([200, 100, 0, 1, 2], np.uint8),
        "site": ["x", "y", None, "x", "z z"],
        "ok": [True, False, True, True, False],
        "day": pd.date_range("2024-01-30", periods=5),
    }
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a ** 2 + 2 ** -1 * 3", -(F.a**2) + 1.5),
        ("2 ** 3 ** 2 - 1 - 2", 509),
        ("(a + 1) / 2 / 4", (F.a + 1) / 8),
        ("`odd name` + `odd name` - 500", 2.0 * F["odd name"] - 500),
        ("abs(a) + sqrt(n) + exp(a) + arcsinh(a)", F.a.abs() + np.sqrt(F.n) + np.exp(F.a) + np.arcsinh(F.a)),
        ("log(n) + log10(n) + log1p(n)", np.log(F.n) + np.log10(F.n) + np.log1p(F.n)),
        ("clip(a, -1, 1e0)", F.a.clip(-1, 1)),
        ("isnan(a) + isnan(site) + ok", [1, 0, 3, 1, 0]),
        ("1 / a", [1 / 1.5, -0.5, np.nan, 0.25, np.nan]),
        ("log(a)", [np.log(1.5), np.nan, np.nan, np.log(4), np.nan]),
        ("9 ** 9 ** 9 ** 9", np.nan),
        ("+".join(["a"] * 3000), 3000 * F.a),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_values(text, expected):
    found = rows_of(distsom.open_dataset(F, derive={"v": text}, features="v"))[:, 0]
    np.testing.assert_allclose(found, np.broadcast_to(expected, 5))


@pytest.mark.parametrize(
    "text",
    [
        "a > 0 and site != 'y' or n == 2", "not a > 0", "a != 4", "-2 < a <= 1.5", "site in ('x', \"z z\")",
        "site not in ['x']", "n in (1, 3)", "ok", "ok and not n == 1", "day >= '2024-02-01'", f"n == {2**60 + 1}",
    ],
)  # fmt: skip
def test_conditions_keep_the_rows_that_pandas_keeps(text):
    data = distsom.open_dataset(F, where=text, features="odd name")
    assert rows_of(data)[:, 0].tolist() == F.query(text, engine="python")["odd name"].tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + sight", "position 5: .*no column 'sight'. The nearest name is 'site'"),
        ("arcsin(a)", "position 1: there is no function 'arcsin'. The nearest name is 'arcsinh'"),
        ("__import__('os')", "no function '__import__'"),
        ("a.real", r"position 2: '\.' is not allowed"),
        ("a[0]", r"position 2: expected an operator or the end, but found '\['"),
        ("a +", "position 4: expected a number, a text or a column, but found the end"),
        ("", "position 1: expected a number"),
        ("(a", "expected '\\)'"),
        ("a = 1", "Compare with =="),
        ("a & n", "Write and"),
        ("site == 'x", "position 9: .*never closed"),
        ("clip(a, 1)", "clip takes 3"),
        ("site + 1", "position 6: this needs numbers, but is given text"),
        ("site == 1", "compares text with a number"),
        ("a and ok", "'and' needs conditions"),
        ("day > 'soon'", "'soon' is no time"),
        ("site", "gives text"),
        ("logicle(a, 1000, 4.5, 0.5)", "W <= M / 2"),
        ("logicle(a, n)", "plain numbers"),
        ("(" * (MAX_DEPTH + 1) + "a" + ")" * (MAX_DEPTH + 1), "limit of 40 levels"),
        ("-" * 5000 + "a", "limit of 40 levels"),
        ("a" + " " * MAX_LENGTH, "limit is 10,000"),
        (len, "must be an expression in a string"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes(text, message):
    with refused(message):
        distsom.open_dataset(F, derive={"v": text})


def test_other_arguments_have_their_own_rules():
    for options, message in [
        ({"where": "a + 1"}, "gives a number, and must be one condition"),
        ({"rescale": "log(a)"}, "position 5: the only name here is x"),
        ({"rescale": {"m": "x"}}, "rescale names 'm'"),
        ({"derive": {"a": "n"}}, "has a column 'a' already"),
        ({"derive": "v=a"}, "derive must be a dict"),
        ({"categorical": "sit"}, "The nearest name is 'site'"),
        ({"categorical": "site", "label": "site"}, "both the label and"),
        ({"missing_values": [None]}, "numbers or words"),
    ]:
        with refused(message):
            distsom.open_dataset(F, **options)


def test_random_text_is_parsed_or_refused(rng):
    words = ["a", "n", "site", "ok", "day", *"()[],+-*/<`", "**", "==", "in", "not", "and", "or", "1", "2.5", "'x'"]
    words += ["log", "clip", "isnan", "logicle"]
    n_accepted = 0
    for _ in range(3000):
        try:
            rows_of(
                distsom.open_dataset(F, derive={"v": " ".join(rng.choice(words, rng.integers(1, 6)))}, features="v")
            )
            n_accepted += 1
        except distsom.InputError:
            pass
    assert 100 < n_accepted < 1000


def test_spelling_makes_no_other_expression():
    assert parse("(x)/5", "a") == parse(" x / 5.0 ", "b") != parse("x / 6", "a")


@pytest.mark.parametrize("parameters", [(262144, 0.5, 4.5, 0), (1000, 1, 4, 1), (10000, 0, 4, 0)])
def test_logicle_inverts_the_biexponential_of_its_definition(parameters):
    top, width, decades, extra = parameters
    w, b = width / (decades + extra), (decades + extra) * np.log(10)
    d = optimize.brentq(lambda d: 2 * np.log(d / b) + w * (b + d), 1e-9, 2 * b)
    x1, x0 = w + extra / (decades + extra), 2 * w + extra / (decades + extra)

    def shape(y):
        return np.exp(b * y) - np.exp(x0 * (b + d) - d * y)

    y = np.linspace(x1, 1.2, 50)
    values = top * (shape(y) - shape(x1)) / (shape(1) - shape(x1))
    np.testing.assert_allclose(logicle(np.append(values, -values), *parameters), np.append(y, 2 * x1 - y), atol=1e-10)
