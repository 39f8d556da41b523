"""A guess about text that changes what is fitted is sure, or else a refusal that names the option which settles it."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distsom
from distsom._data.readers.text import batches, lines, pieces
from tests.data.suite import columns_of
from tests.support import refused, rows_of, run

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore:Columns")]


def opened(text, **options):
    Path("t.csv").write_bytes(text.encode())
    return distsom.open_dataset("t.csv", **options)


def cells_of(text, name="kind", **options):
    """As classes, which is how a label and `by` read them."""
    data = opened(text, label=name, **options)
    data.write("t.parquet")
    return columns_of(distsom.open_dataset("t.parquet"), [name])[name]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("note", ["Mar 5 2024", "March 5, 2024", "1 2 3 4 x", "x, y; 5", "a, b\t7"])
def test_numbers_in_a_note_do_not_choose_the_separator(note, header, rng):
    frame = pd.DataFrame({"site": "north", "a": rng.normal(size=200), "b": rng.integers(9, size=200), "note": note})
    data = opened(frame.to_csv(index=False, header=header))
    assert data.feature_names == (["a", "b"] if header else ["1", "2"])
    np.testing.assert_array_equal(rows_of(data), frame[["a", "b"]])


@pytest.mark.parametrize(
    ("text", "separator", "rows"),
    [("a,b\nx;1,5\ny;2,5\n", ";", [[1.5], [2.5]]), ("note\nMar 5\nApr 7\n", " ", [[5], [7]])],
)
def test_a_separator_that_is_in_doubt_must_be_named(text, separator, rows):
    with refused(f"separator=',' or separator='{separator}'"):
        opened(text)
    assert rows_of(opened(text, separator=separator)).tolist() == rows


@pytest.mark.parametrize(
    "names", [range(1960, 2020), [2019, 2020], [400, 410, 420], [400.5, 401.0, 401.5], ["25%", "50%", "75%"]]
)
def test_numbers_that_name_the_columns(names, rng):
    frame = pd.DataFrame(rng.random((20, len(names))), columns=list(names))
    frame.insert(0, "country", "Peru")
    data = opened(frame.to_csv(index=False))
    assert data.feature_names == list(map(str, names)) and data.n_samples == 20


@pytest.mark.parametrize(
    "text", ["name,400,410,420\nx,7,300,5\ny,900,2,40\n", "2019,2020\n5,7\n6,2\n", "0\n0.0\n1.5\n", "a,1,2\n5,7,1\n"]
)
def test_numbers_that_may_name_the_columns_are_refused(text):
    with refused("header=True or header=False"):
        opened(text)
    assert opened(text, header=True).n_samples + 1 == opened(text, header=False).n_samples == text.count("\n")


@pytest.mark.parametrize("first", ["1,2,3", "0,0,0", "0,1,1.05", "5.1,3.5,1.4", "1990,2,3", ",2.5,3.5"])
def test_an_ordinary_first_row_is_data(first, rng):
    rest = pd.DataFrame(rng.integers(50, size=(30, 3)) / 2).to_csv(index=False, header=False, float_format="%g")
    assert opened(f"{first}\n{rest}").n_samples == 31


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
@pytest.mark.parametrize("n_padding", [0, 3, 900])
def test_empty_rows_keep_their_places(name, n_padding, rng, monkeypatch, recwarn):
    monkeypatch.setattr(batches, "_SAMPLE_LINES", 20)
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 1500)
    monkeypatch.setattr(lines, "_PIECE", 1500)
    frame = pd.DataFrame(rng.integers(99, size=(600, 3)) / 4, columns=list("abc"))
    frame.iloc[[0, 17, *range(40, 560)]] = np.nan
    text = ("A title,,\n,,\n" + frame.to_csv(index=False) + ",,\n" * n_padding).encode()
    Path(name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    np.testing.assert_array_equal(rows_of(distsom.open_dataset(name)), frame)
    counts = [str(found.message).split()[2] for found in recwarn if "padding" in str(found.message)]
    assert counts == ([str(n_padding)] if n_padding else [])


def test_one_column_has_empty_rows_in_quotes():
    np.testing.assert_array_equal(rows_of(opened('a\n""\n1\n\n \n2\n""\n')), [[np.nan], [1], [2], [np.nan]])


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("x,kind\n1,None\n2,Aspirin\n3,Statin\n4,\n", ["None", "Aspirin", "Statin", None]),
        ("x,kind\n1,NA\n2,DE\n3,FR\n", ["NA", "DE", "FR"]),
        ('"x","kind"\n1,NA\n2,"DE"\n3,"FR"\n', [None, "DE", "FR"]),
        ('"x","kind"\n1,NA\nNA,"NA"\n3,"None"\n4,"FR"\n', [None, "NA", "None", "FR"]),
        ("x,kind\nNA,NA\n2,male\n3,female\n", [None, "male", "female"]),
        ("x,kind\n1,NA\n2,7\n3,None\n", [None, 7, None]),
        ("x,kind\n1,N/A\n2,a\n3,NULL\n", [None, "a", None]),
        ("kind,x\n#ff0000,\n# a note,\n#00ff00,2\n#,3\n", ["#ff0000", "#00ff00", "#"]),
    ],
)
def test_words_that_look_like_missing_cells(text, kinds):
    assert cells_of(text) == kinds


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("x,kind\n1,NA\n2,Europe\n3,Asia\n", "NA"),
        ("x,y,kind\n1,NA,NA\n2,1,DE\n3,2,FR\n", "NA"),
        ("x,y,kind\n1,None,None\n2,1,Aspirin\n3,2,Statin\n", "None"),
    ],
)
def test_a_word_in_doubt_is_refused_only_where_a_result_depends_on_it(text, word):
    for options in ({"label": "kind"}, {"categorical": "kind"}, {"where": "kind != 'Asia'"}):
        with refused(f"'kind' holds '{word}'.*words='{word}' or missing_values='{word}'"):
            distsom.RBFClassifier(2).fit(opened(text, features="x", **options))
    assert cells_of(text, words=word)[0] == word and cells_of(text, missing_values=word)[0] is None
    assert columns_of(opened(text), ["kind"])["kind"][0] == word
    assert distsom.KMeans(2).fit(opened(text, features="x")).n_features_in_ == 1


def test_words_are_still_missing_among_numbers():
    text = "x,y,kind\n1,null,null\n2,5,wild\n"
    assert cells_of(text, words="null") == ["null", "wild"]
    np.testing.assert_array_equal(rows_of(opened(text, words="null")), [[1, np.nan], [2, 5]])
    assert cells_of("x,kind\n1,NA\n2,7\n", words="NA") == ["NA", "7"]
    with refused("both in words and in missing_values"):
        opened(text, words="null", missing_values="null")


def test_a_models_levels_settle_a_word():
    text = "x,kind\n1,NA\n2,Europe\n3,Asia\n"
    data = opened(text, categorical="kind", words="NA")
    model = distsom.KMeans(3, random_state=0).fit(data)
    assert model.predict("t.csv").compute().tolist() == model.predict(data).compute().tolist()


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_word_far_down_is_read_as_one_near_the_top(quote, monkeypatch):
    monkeypatch.setattr(batches, "_SAMPLE_LINES", 20)
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 400)
    kinds = ["DE", "FR"] * 100 + ["NA"] + ["DE"] * 100
    rows = [f"{quote}x{quote},{quote}kind{quote}", *(f"1.5,{quote}{kind}{quote}" for kind in kinds)]
    assert cells_of("\n".join(rows)) == kinds


def test_a_last_row_that_only_seems_to_sum_up():
    text = "grade,x\nlow,1\nhigh,2\naverage,3\n"
    with refused("words='average'"):
        opened(text)
    assert opened(text, words="average").n_samples == 3


def test_an_index_of_floats_is_a_measurement():
    frame = pd.DataFrame({"index": [1.33, 1.52], "x": [1, 2]})
    frame.to_parquet("t.parquet")
    for data in (opened(frame.to_csv(index=False)), distsom.open_dataset("t.parquet")):
        assert data.feature_names == ["index", "x"]
    assert opened(frame[["x"]].reset_index().to_csv(index=False)).feature_names == ["x"]
    assert opened(frame.set_index([[1, 1], [1, 2]]).to_csv()).feature_names == ["index", "x"]


@pytest.mark.parametrize("mark", ["<0.5", "ND", "-"])
def test_a_column_of_numbers_and_many_marks_is_refused(mark):
    text = "x,lead\n" + "".join(f"{row},{mark if row % 5 < 3 else row / 8}\n" for row in range(50))
    with refused(f"'lead' holds '{mark}'.*missing_values"):
        rows_of(opened(text))
    assert np.isnan(rows_of(opened(text, missing_values=mark))[:, 1]).sum() == 30


def test_classes_that_are_bounds_stay_words():
    assert opened("x,age\n1,<18\n2,18-65\n3,>65\n").feature_names == ["x"]


def test_a_number_with_a_sign_is_written_as_it_is():
    opened("key,x\n+4930123,1\n-5,2\n-5+3,3\n")
    run("fit", "kmeans", "t.csv", "--id", "key", "--n-clusters", "1", "-o", "k.npz")
    run("predict", "k.npz", "t.csv", "--id", "key", "-o", "out.csv")
    assert pd.read_csv("out.csv", dtype=str).id.tolist() == ["+4930123", "-5", "'-5+3"]


def test_one_year_beside_an_index_declares_no_som_pak_file():
    assert opened("\t1960\n0\t5.5\n1\t7.5\n").feature_names == ["1960"]


def test_a_label_of_som_pak_is_any_text():
    data = opened('1 rect\n1 "A\n2 B\n3 C"\n4 NA\n')
    assert columns_of(data, ["label"])["label"] == ['"A', "B", 'C"', "NA"]


@pytest.mark.parametrize("text", ["+1 1:0.5 3:-2e-3\n-1 2:1\n", "# made by hand\n1\n0,2 qid:3 7:1 # a note\n"])
def test_libsvm_is_refused_by_name(text):
    with refused("t.csv is in the sparse format of libsvm"):
        opened(text)


def test_a_time_of_day_is_no_libsvm():
    assert rows_of(opened("1.5 10:30\n2.5 10:45\n")).tolist() == [[1.5], [2.5]]


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("names", [["NA", "K"], ["K", "NA"], ["NA", "null", "K"]])
def test_a_name_like_a_missing_cell_beside_an_index(names, header, rng):
    frame = pd.DataFrame(rng.normal(size=(24, len(names))), columns=names)
    data = opened(frame.to_csv(), header=header)
    assert data.feature_names == names
    np.testing.assert_array_equal(rows_of(data), frame)


@pytest.mark.parametrize(
    ("first", "row"),
    [("well,260,280", "s{0},{1},{2}"), ("sample,0.1,0.5,2.0", "oak,{0}.5,{1}.5,{2}.5"), ("0,1", "{1},{2}")],
)
def test_a_first_row_that_stands_out_is_refused(first, row, rng):
    text = "\n".join([first, *(row.format(number, *rng.integers(2, 900, 2)) for number in range(1, 25))])
    with refused("header=True or header=False"):
        opened(text)
    assert opened(text, header=True).n_samples == 24


@pytest.mark.parametrize(
    ("first", "row"),
    [("s0,260,280", "s{0},{1},{2}"), ("5.1,3.5,setosa", "{1}.5,{2}.5,virginica"), ("0,1", "{0},{1}")],
)
def test_a_first_row_like_the_others_is_data(first, row, rng):
    text = "\n".join([first, *(row.format(number, *rng.integers(2, 900, 2)) for number in range(1, 25))])
    assert opened(text).n_samples == 25


@pytest.mark.parametrize(
    ("cells", "kept"),
    [
        (["1E3", "1000", "12E345"], ["1E3", "1000", "12E345"]),
        (["1e-05", "1.5E+03", "7"], [1e-5, 1500, 7]),
        (["1E3", "0.5", "2"], [1000, 0.5, 2]),
        (["1e3", "1e20", "2"], [1000, 1e20, 2]),
    ],
)
def test_a_code_like_an_exponent_passes_through(cells, kept):
    data = opened("x,c\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells)), features="x")
    distsom.KMeans(1).fit(data).predict_to("t.csv", "out.parquet", keep="c")
    assert pd.read_parquet("out.parquet").c.tolist() == kept
