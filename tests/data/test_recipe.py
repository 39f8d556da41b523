"""Each step of the recipe against the same preparation in pandas."""

import os
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr

import distsom
from distsom._data.steps import categories
from tests.raw import RECIPE, in_pandas, raw_table
from tests.support import SAMPLES, refused, rows_of

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore:Columns")]
RAW = raw_table()


def in_form(form):
    if form == "csv":
        RAW.to_csv("t.csv", index=False)
    elif form == "parquet":
        os.mkdir("t.parquet")
        for number, cut in enumerate([(0, 7), (7, 7), (7, 450), (450, None)]):
            RAW[slice(*cut)].to_parquet(f"t.parquet/{number}.parquet", index=False)
    elif form == "zarr":
        distsom.open_dataset(RAW).write("t.zarr")
    return {"frame": RAW, "dask": dd.from_pandas(RAW, npartitions=5)}.get(form, f"t.{form}")


@pytest.mark.parametrize("form", ["frame", "dask", "csv", "parquet", "zarr"])
def test_all_steps_in_their_order(form):
    data = distsom.open_dataset(in_form(form), label="z", id="key", where="ug > -1 and site != 'west'", **RECIPE)
    expected = in_pandas(RAW, "ug > -1 and site != 'west'")
    assert data.feature_names == ["u", "g", "count", "ug", "site=east", "site=north"]
    np.testing.assert_allclose(rows_of(data), expected)
    assert data.n_samples == (None if form == "dask" else len(expected))
    assert data.info()["recipe"] == RECIPE | {"missing_values": [99], "categorical": ["site"]}


@pytest.mark.parametrize("source", ["t.csv", "frame"])
def test_words_for_a_missing_cell_keep_a_column_numeric(source):
    Path("t.csv").write_text("n.d.,n.d.,99\n1,n.d.,99\n3,n.d.,7\n-99.5,4,8\n")
    frame = pd.read_csv("t.csv", header=None).add_prefix("c")
    data = distsom.open_dataset(
        frame if source == "frame" else source,
        missing_values=["n.d.", "-99.5", 99],
        id="c2" if source == "frame" else "2",
    )
    np.testing.assert_array_equal(rows_of(data), [[np.nan] * 2, [1, np.nan], [3, np.nan], [np.nan, 4]])
    ids = distsom.SOM.from_codebook([[[0, 0]]], missing="ignore").assign(data)["id"]
    assert list(ids) == [99, 99, 7, 8]


def test_only_measurements_are_rescaled_whenever_a_role_is_given():
    frame = pd.DataFrame({"a": [1.0, 2], "y": [3.0, 4], "w": [5, 6], "Time": [7, 8], "b": np.float32([9, 10])})

    class Seen(distsom.Statistic):
        def chunk(self, rows):
            return rows.features[0], rows.labels[0], rows.weights[0], rows.columns["b"][0]

    data = distsom.open_dataset(frame, rescale="x * 10", features=["a", "Time"], weight="w")
    features, *others = distsom.aggregate(data, Seen(), y="y")
    assert [*features, *others] == [10, 7, 3, 5, 90]
    by_name = distsom.open_dataset(frame.to_numpy(), rescale={"1": "-x"}, derive={"s": "`0` + `1`"})
    assert rows_of(by_name)[0].tolist() == [1, -3, 5, 7, 9, 4]
    assert rows_of(distsom.open_dataset(frame[["b"]], rescale="x / 5")).dtype == np.float32


def test_a_result_that_is_not_finite_names_its_expression_and_its_row_in_the_file():
    Path("t.csv").write_text("a,b\n9,1\n9,1\n1,1\n1,0\n")
    with refused(r"t.csv, row 4: column 'r' is empty \(NaN\): a / b has no finite value.*missing="):
        distsom.KMeans(1).fit(distsom.open_dataset("t.csv", derive={"r": "a / b"}, where="a < 5"))
    with refused(r"row 4: column 'b'.*log\(x\) has no finite value"):
        distsom.KMeans(1).fit(distsom.open_dataset("t.csv", rescale="log(x)"))


def test_only_the_needed_columns_are_read(monkeypatch):
    path, seen, read = in_form("parquet"), set(), pq.ParquetFile.read_row_groups
    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", lambda *a, **k: seen.update(a[2]) or read(*a, **k))
    rows_of(
        distsom.open_dataset(
            path, derive={"ug": "u - g", "idle": "z * 2"}, features="ug", where="count > 1", missing_values=99
        )
    )
    assert seen == {"u", "g", "count"}


def test_levels_are_numbers_unless_their_spellings_collide(monkeypatch):
    Path("t.csv").write_text("a,code,size\n1,01,10\n2,1,2\n3,,2\n")
    data = distsom.open_dataset("t.csv", categorical=["code", "size"], features=["size", "a"])
    assert data.feature_names == ["size=2", "size=10", "a", "code=01", "code=1"]
    np.testing.assert_array_equal(rows_of(data), [[0, 1, 1, 1, 0], [1, 0, 2, 0, 1], [1, 0, 3, np.nan, np.nan]])
    with refused("more than 1,000 levels"):
        distsom.open_dataset(pd.DataFrame({"a": range(1001)}), categorical="a")
    whole = distsom.open_dataset(RAW, categorical="site", where="count > 0")
    monkeypatch.setattr(categories, "_LARGEST_BLOCK", 1200)
    cut = distsom.open_dataset(RAW, categorical="site", where="count > 0")
    assert cut.n_blocks > whole.n_blocks
    np.testing.assert_array_equal(rows_of(cut), rows_of(whole))


def study():
    for name, value in (("a/01.csv", 1), ("a/02.csv", 2), ("b/03.csv", 3)):
        Path("study", name).parent.mkdir(parents=True, exist_ok=True)
        Path("study", name).write_text("x\n" + f"{value}\n" * value)


def columns_of(data, *names):
    class Collect(distsom.Statistic):
        columns = names

        def chunk(self, rows):
            return list(zip(*(rows.columns[name].tolist() for name in names), strict=True))

        def combine(self, a, b):
            return a + b

    return distsom.aggregate(data, Collect())


def test_lists_of_paths_and_the_column_file():
    study()
    data = distsom.open_dataset(["study/b", Path("study/a/01.csv")], where="file != 'none'")
    assert columns_of(data, "file", "x") == [("b/03.csv", 3)] * 3 + [("a/01.csv", 1)]
    assert data.left_out == {} and columns_of("study/a/01.csv", "file") == [("01.csv",)]
    data.write("t.parquet")
    assert list(pd.read_parquet("t.parquet")) == ["x"]
    assert distsom.KMeans(1).fit(["study/a/01.csv", "study/b/03.csv"]).cluster_centers_.item() == 2.5
    with refused("several formats"):
        distsom.open_dataset(["t.parquet", "study/a/01.csv"])
    with refused("01.csv is among the files twice"):
        distsom.open_dataset(["study/a", "study/a/01.csv"])
    with refused("would change the input"):
        data.write("study/b/more.parquet")


@pytest.mark.parametrize(
    "text",
    [
        "name,donor,dose\n03,C,1.5\n01,A,0.5\n02,B,1\n",
        "\ufeffOur study\r\n\r\ndonor;file;dose;\r\nA;a/01.csv;0,5;\r\nC;b\\03.csv;1,5;\r\nB; 02.csv ;1;\r\n",
        "path\tdonor\tdose\nD:\\runs\\01.csv\tA\t0.5\nD:\\runs\\02.csv\tB\t1\nD:\\runs\\03.csv\tC\t1.5\n",
    ],
)
@pytest.mark.parametrize("path", ["sheet.csv", "study/sheet.csv"])
def test_a_sample_sheet_joins_the_rows(text, path):
    study()
    Path(path).write_bytes(text.encode())
    data = distsom.open_dataset("study", samples=path, where="donor != 'B'", rescale="x * 2")
    assert columns_of(data, "donor", "dose", "x") == [("A", 0.5, 2)] + [("C", 1.5, 6)] * 3
    assert data.feature_names == ["x"] and data.left_out["dose"] == "sample sheet"
    with refused("would change the input"):
        distsom.KMeans(1).fit(data).predict_to(data, path)


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_sheet_of_words_alone(separator):
    study()
    Path("s.txt").write_text("file,kind\n01.csv,day 1\n02.csv,none\n03.csv,day 2\n".replace(",", separator))
    assert columns_of(distsom.open_dataset("study", samples="s.txt"), "kind")[-1] == ("day 2",)


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ({"name": ["01", "02"]}, "no row for 'b/03.csv'"),
        ({"name": ["01", "02", "03", "01.csv"]}, "names '01.csv' twice: in its rows 1 and 4"),
        ({"name": ["01", "02", "03", "04"]}, "names '04'.*not among the files"),
        ({"name": ["p", "q", "r"]}, "no column that names the files"),
        ({"name": ["01", "02", "03"], "control": ["02", "03", "01"]}, "in different rows"),
        ({"name": ["01", "02", "03"], "x": [1, 2, 3]}, "both have a column 'x'"),
    ],
)
def test_a_wrong_sheet_is_refused(sheet, message):
    study()
    with refused(message):
        distsom.open_dataset("study", samples=pd.DataFrame(sheet))


def test_a_recipe_on_a_field(rng):
    coordinates = {"time": pd.date_range("2020-01-01", periods=6), "lat": [0.0, 60], "lon": [1, 2, 3]}
    field = xr.Dataset({name: (list(coordinates), rng.random((6, 2, 3))) for name in "uv"}, coordinates)
    for number in range(2):
        field.isel(time=slice(3 * number, 3 * number + 3)).to_netcdf(f"{number}.nc")
    options = {"derive": {"speed": "sqrt(u**2 + v**2)"}, "features": "speed", "where": "time != '2020-01-02'"}
    data = distsom.open_dataset("*.nc", sample_dims="time", **options)
    model = distsom.KMeans(1).fit(data)
    expected = np.hypot(field.u, field.v).drop_isel(time=1).mean("time")
    np.testing.assert_allclose(data.unstack_features(model)[0], expected)
    np.testing.assert_array_equal(data.unstack_samples(model.predict(data)), [0, np.nan, 0, 0, 0, 0])
    assert columns_of(data, "file") == [("0.nc",)] * 2 + [("1.nc",)] * 3
    assert len(model.predict("1.nc")) == len(model.predict(field)) / 2 == 3


def test_a_converted_file_of_format_2_keeps_its_recipe():
    assert (
        distsom.open_dataset(SAMPLES / "format-2" / "converted.parquet").info()["recipe"]["rescale"] == "sqrt(abs(x))"
    )


def test_a_sheet_that_names_other_files_which_exist_is_refused(in_tmp):
    for folder, value in (("day1", 1), ("day2", 2), ("copy", 2)):
        (in_tmp / folder).mkdir()
        (in_tmp / folder / "a.csv").write_text(f"x\n{value}\n")

    def opened(named):
        return distsom.open_dataset("day2/a.csv", samples=pd.DataFrame({"path": [named], "dose": [5]}))

    for named in ("day1/a.csv", "./day1/a.csv", str(in_tmp / "day1" / "a.csv")):
        with refused("which exists and is another file than day2/a.csv"):
            opened(named)
    for named in ("a", "day2/a.csv", "copy/a.csv", "C:\\lab\\a.csv", "../absent/a.csv"):
        assert opened(named).left_out["dose"] == "sample sheet"


@pytest.mark.parametrize(
    ("fitted", "later", "places"),
    [
        (["False", "True"], [True, False], [1, 0]),
        (["False", "True"], [1, 0], [1, 0]),
        (["0", "1"], ["TRUE", "FALSE"], [1, 0]),
        (["1", "2", "X"], ["2.0", "1.0"], [1, 0]),
        (["1.1", "1.10"], ["1.10", "1.100"], [1, -1]),
        ([str(2**60), "X"], [f"{2**60}.0", str(2**60 + 1)], [0, -1]),
    ],
)
@pytest.mark.filterwarnings("ignore:Column 'c' has levels", "ignore:Skipped")
def test_a_cell_goes_to_the_only_level_that_means_the_same(fitted, later, places):
    pd.DataFrame({"x": 0.5, "c": fitted}).to_csv("t.csv", index=False)
    model = distsom.KMeans(len(fitted), missing="skip").fit(distsom.open_dataset("t.csv", categorical="c"))
    nodes = [*model.predict("t.csv").compute(), -1]
    assert list(model.predict(pd.DataFrame({"x": 0.5, "c": later}))) == [nodes[place] for place in places]


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("chrom == 'X'", [2]),
        ("chrom not in ('1', 'X')", [1, 3]),
        ("'00501' == zip", [0]),
        ("v == '1.10'", [1]),
        ("v == 1.10", [0, 1]),
        ("v != '1.10' and v < 2", [0]),
    ],
)
def test_quoted_text_is_compared_with_the_cell_as_it_is_spelt(condition, rows):
    Path("t.csv").write_text("x,chrom,zip,v\n0,1,00501,1.1\n1,2,501,1.10\n2,X,10001,2\n3,2,10001,\n")
    assert rows_of(distsom.open_dataset("t.csv", features="x", where=condition))[:, 0].tolist() == rows
    data = distsom.open_dataset("t.csv", features="hit", derive={"hit": condition}, missing_values=-9)
    assert np.flatnonzero(rows_of(data)).tolist() == rows
    model = distsom.KMeans(2).fit(data)
    assert model.predict(distsom.open_dataset("t.csv")).compute().tolist() == model.predict(data).compute().tolist()
    with refused("compares a number with text"):
        distsom.open_dataset("t.csv", features="x", where="v < '2'")


def with_sheet(suffix, **options):
    for number in (1, 2):
        frame = pd.DataFrame({"x": [float(number)]})
        (frame.to_csv if suffix == "csv" else frame.to_parquet)(f"f{number}.{suffix}", index=False)
    Path("sheet.csv").write_text("f,v,region\nf1,1.1,NA\nf2,1.10,Europe\n")
    return distsom.open_dataset(f"f?.{suffix}", samples="sheet.csv", **options)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_sheets_numbers_keep_their_spelling(suffix):
    data = with_sheet(suffix, categorical="v")
    assert data.feature_names == ["x", "v=1.1", "v=1.10"] and rows_of(data).tolist() == [[1, 1, 0], [2, 0, 1]]
    assert rows_of(with_sheet(suffix, where="v == '1.10'")).tolist() == [[2]]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_sheets_word_in_doubt_must_be_settled(suffix):
    model = distsom.KMeans(1).fit(with_sheet(suffix))
    for options in ({"categorical": "region"}, {"where": "region != 'Asia'"}, {}):
        with refused("'region' holds 'NA'.*words='NA' or missing_values='NA'"):
            model.summarize(with_sheet(suffix, **options), by="region")
    assert with_sheet(suffix, categorical="region", words="NA").feature_names == ["x", "region=Europe", "region=NA"]
    assert with_sheet(suffix, categorical="region", missing_values="NA").feature_names == ["x", "region=Europe"]


def test_a_filter_that_leaves_no_rows_is_named_as_the_cause(in_tmp, rng):
    frame = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    frame.to_parquet("rows.parquet")
    model, none = distsom.KMeans(2).fit(frame), distsom.open_dataset("rows.parquet", where="a > 100")
    for call in (
        distsom.KMeans(2).fit,
        model.evaluate,
        model.summarize,
        model.fit_outliers,
        lambda data: model.sample(data, 2),
        lambda data: model.predict_to(data, "out.parquet"),
        lambda data: model.predict_to(data, "out/", partition_by="cluster"),
        lambda data: data.write("copy.parquet"),
    ):
        with refused("rows.parquet has no rows that pass the filter in where"):
            call(none)
