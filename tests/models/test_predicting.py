"""Maps that predict, and networks that choose their width."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.linear_model import Ridge

import distsom
from distsom import SOM, RBFClassifier, RBFRegressor, SOMClassifier, SOMRegressor
from distsom._numerics import tuning
from distsom._numerics.basis import Basis
from tests.support import PLAIN, before_each_pass, bits, blobs, interrupted, ragged, refused, run

X, KIND = blobs(1200, 3, 4)
NAMES, TARGET = np.array(list("pqrs"), object)[KIND], X[:, 0] + np.sin(X[:, 1])
IS_KNOWN = np.arange(len(X)) % 40 == 0
MAP = SOM((6, 6)).fit(X)


def lenders(support):
    nodes = MAP.codebook_.reshape(36, -1)
    return np.flatnonzero(support)[cdist(nodes, nodes[support > 0]).argmin(axis=1)]


def test_a_node_predicts_its_median_or_borrows_one():
    targets = np.where(IS_KNOWN, TARGET, np.nan)
    model, by_node = MAP.calibrate(ragged(X), targets), pd.Series(targets).groupby(MAP.labels_)
    support, median, spread = (
        found.reindex(range(36)).fillna(0).to_numpy()
        for found in (by_node.count(), by_node.median(), by_node.std(ddof=0))
    )
    rows, at = model.assign(X), lenders(support)[MAP.labels_]
    assert type(model) is SOMRegressor and 0 in support and not hasattr(MAP, "node_values_")
    np.testing.assert_allclose(rows[["prediction", "spread"]], np.column_stack([median[at], spread[at]]), atol=1e-12)
    np.testing.assert_array_equal(rows.support, support[MAP.labels_])
    assert model.evaluate(ragged(X), TARGET).r2 == pytest.approx(metrics.r2_score(TARGET, model.predict(X)))
    assert bits(SOMRegressor((6, 6)).fit(X, targets).node_values_) == bits(MAP.calibrate(X, targets).node_values_)


def test_a_node_predicts_its_commonest_class():
    labels = np.where(IS_KNOWN, NAMES, None)
    model, counts = MAP.calibrate(ragged(X), labels), pd.crosstab(MAP.labels_, labels).reindex(range(36), fill_value=0)
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()[lenders(counts.sum(axis=1).to_numpy())][MAP.labels_]
    np.testing.assert_allclose(model.predict_proba(X), shares)
    assert type(model) is SOMClassifier and model.predict(X).tolist() == model.classes_[shares.argmax(axis=1)].tolist()
    with pytest.warns(UserWarning, match="Skipped 1,170 of 1,200"):
        assert model.score(X, labels) == np.mean((model.predict(X) == NAMES)[IS_KNOWN])
    assert (
        type(MAP.calibrate(X, KIND)) is SOMClassifier
        and type(MAP.calibrate(X, KIND, task="regression")) is SOMRegressor
    )
    with refused("No row has a label"):
        MAP.calibrate(X, np.full(len(X), np.nan))


@pytest.mark.parametrize("label_weight", [0.5, 1])
@pytest.mark.parametrize("kind", [SOMClassifier, SOMRegressor])
def test_labels_are_a_second_layer_of_the_stated_variance(kind, label_weight):
    layer = np.eye(4)[KIND] if kind is SOMClassifier else TARGET[:, None]
    features = (X - X.mean(axis=0)) / X.std(axis=0)
    layer = (layer - layer.mean(axis=0)) * np.sqrt(label_weight * 3 / layer.var(axis=0).sum())
    expected = SOM((4, 5)).fit(np.hstack([features, layer])).codebook_[..., :3]
    model = kind((4, 5), label_weight=label_weight, normalization="zscore").fit(
        ragged(X), NAMES if kind is SOMClassifier else TARGET
    )
    np.testing.assert_allclose(model.codebook_, expected, atol=1e-9)


@pytest.mark.parametrize("n_passes", [None, 4])
def test_many_unlabelled_rows_do_not_undo_what_the_labels_gain(n_passes, rng):
    rows = rng.normal(size=(10_500, 4)) * [1, 2, 2, 2]
    truth = rows[:, 0] > 0
    labels = np.where(np.arange(len(rows)) < 500, truth, np.nan)
    plain, alone, mixed = (
        SOMClassifier((8, 8), label_weight=weight, n_passes=n_passes).fit(rows[:n], labels[:n]).score(rows, truth)
        for weight, n in ((0, 500), (1, 500), (1, None))
    )
    assert alone > plain + 0.1 and mixed > plain + 0.6 * (alone - plain)


@pytest.mark.parametrize(
    ("kind", "labels", "least"), [(SOMClassifier, NAMES, 3), (SOMRegressor, np.c_[TARGET, KIND], 4)]
)
def test_passes_files_and_checkpoints(kind, labels, least, in_tmp):
    model = kind((3, 3), label_weight=1, n_passes=least, missing="ignore")
    with refused(f"at least {least}"):
        kind(n_passes=least - 1).fit(X, labels)
    expected = bits(model.fit(X, labels))
    with interrupted(1):
        model.fit(X, labels, checkpoint="fit.ckpt")
    with before_each_pass((passes := []).append):
        assert bits(model.fit(X, labels, checkpoint="fit.ckpt")) == expected and len(passes) == least
    model.save("m.npz")
    assert bits(distsom.load_model("m.npz")) == bits(pickle.loads(pickle.dumps(model))) == expected
    assert model.assign([[np.nan] * 3]).filter(like="prediction").isna().all(axis=None)


def test_the_commands(in_tmp):
    pd.DataFrame(X, columns=list("abc")).assign(kind=NAMES, z=TARGET).to_csv("t.csv", index=False)
    run(
        "fit",
        "som",
        "t.csv",
        "-o",
        "som.npz",
        "--features",
        "a,b,c",
        "--label",
        "kind",
        "--label-weight",
        1,
        "--outliers",
    )
    assert '"accuracy": 0.9' in run("evaluate", "som.npz", "t.csv", "--json")
    run("calibrate", "som.npz", "t.csv", "--label", "z", "-o", "z.npz")
    run("predict", "z.npz", "t.csv", "-o", "out.csv")
    assert list(pd.read_csv("out.csv"))[-4:] == ["outlier", "prediction", "support", "spread"]
    for name in ("som.npz", "z.npz"):
        run("report", name, "t.csv", "-o", "r.html")
    assert "R²" in (in_tmp / "r.html").read_text()


def test_left_out_errors_are_those_of_refitting_without_each_row(rng):
    basis, rows, targets, weights = Basis(X[:6], np.full(6, 3.0)), X[:40], np.c_[TARGET, KIND][:40], rng.random(40)
    features, expected = basis.features(rows), 0
    for row in range(40):
        others = np.arange(40) != row
        fit = Ridge(0.01).fit(features[others], targets[others], weights[others])
        expected += weights[row] * ((fit.predict(features[[row]]) - targets[row]) ** 2).sum()
    assert tuning._left_out_errors(basis, rows, targets, weights, np.array([0.01]))[0] == pytest.approx(expected)


@pytest.mark.parametrize("frequency", [0.5, 6])
def test_an_automatic_width_is_about_the_best_of_a_grid(frequency, rng, in_tmp):
    rows = rng.uniform(-1, 1, (4000, 3))
    y = np.sin(frequency * rows[:, 0]) * rows[:, 1] + 0.02 * rng.normal(size=4000)
    models = [
        RBFRegressor(60, random_state=0, **PLAIN | {"width_scaling": width}) for width in ("auto", 0.5, 1, 2, 4, 8, 16)
    ]
    auto, *grid = (model.fit(ragged(rows[:2000]), y[:2000]).score(rows[2000:], y[2000:]) for model in models)
    assert auto > 0.99 * max(grid)
    expected = bits(models[0])
    for _ in range(2):  # The second resumes a finished fit.
        assert bits(models[0].fit(ragged(rows[:2000]), y[:2000], checkpoint="fit.ckpt")) == expected
    models[0].save("m.npz")
    assert bits(distsom.load_model("m.npz")) == expected
    assert RBFClassifier(20, width_scaling="auto", ridge=0.5).fit(X, NAMES).ridge_ == 0.5
