"""Ordinary files that must be read, or be blamed for the right thing."""

import gzip
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import xarray as xr
import zarr

import distsom
from tests.support import refused, rows_of, run
from tests.web import serving

pytestmark = pytest.mark.usefixtures("in_tmp")
FRAME = pd.DataFrame({"a": [1.0, 2, 3], "b": [4.0, 5, 6]})


def read(path, **options):
    return rows_of(distsom.open_dataset(path, **options)).tolist()


def text(content, name="a.csv"):
    Path(name).write_text(content, "utf-8")
    return name


def test_formats_are_known_by_their_first_bytes():
    FRAME.to_parquet("a.parquet.gzip", compression="gzip")
    FRAME.to_parquet("a.txt")
    distsom.open_dataset(FRAME).write("a.zarr")
    shutil.make_archive("inner.zarr", "zip", "a.zarr")
    shutil.make_archive("outer.zarr", "zip", ".", "a.zarr")
    FRAME.to_csv("tabs.xls", sep="\t", index=False)
    FRAME.to_csv("a.csv.zip", index=False)
    for path in ("a.parquet.gzip", "a.txt", "inner.zarr.zip", "outer.zarr.zip", "tabs.xls", "a.csv.zip"):
        assert read(path) == FRAME.values.tolist()
    assert read(text("PAR1,PAR2\n1,2\n3,4\n")) == [[1, 2], [3, 4]]
    som = distsom.SOM((1, 2)).fit(FRAME)
    som.save("a.cod")
    np.testing.assert_allclose(distsom.load_model(Path("a.cod").rename("a.fin_map")).codebook_, som.codebook_)


def test_other_formats_are_refused_by_their_names():
    scipy.io.savemat("a.dat", {"x": np.eye(2)})
    FRAME.to_feather("a.arrow")
    FRAME.to_pickle("a.p")
    text("% Iris\n@RELATION iris\n@attribute a numeric\n@data\n1\n2\n", "a.arff")
    Path("a.xls").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99))
    Path("a.rds").write_bytes(gzip.compress(b"X\n\0\0\0\3" + bytes(99)))
    names = {"dat": "MATLAB", "arrow": "Feather", "p": "pickle", "arff": "ARFF", "xls": "Excel 97", "rds": "R data"}
    for suffix, name in names.items():
        with refused(rf"a\.{suffix} is an? {name}.*does not read"):
            distsom.open_dataset(f"a.{suffix}")


@pytest.mark.parametrize(
    ("start", "module", "extra"),
    [
        (b"SIMPLE  = ", "astropy.io.fits", "fits"),
        (b"II*\0", "rasterio", "geotiff"),
        (b"\x89HDF\r\n\x1a\n", "h5py", "hdf5"),
    ],
)
def test_a_library_that_is_absent_gives_its_install_command(start, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    Path("a.bin").write_bytes(start)
    assert f'pip install ".[{extra}]"' in run("info", "a.bin", fails=True)


@pytest.fixture
def web(tmp_path):
    with serving(tmp_path) as server:
        yield server.url


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_a_web_server_without_folder_pages_and_a_presigned_address(web):
    zarr.create_array("array.zarr", data=FRAME.values, chunks=(2, 2))
    distsom.open_dataset(FRAME).write("ours.zarr")
    xr.Dataset({name: ("i", FRAME[name].values) for name in FRAME}).to_zarr("theirs.zarr", consolidated=True)
    FRAME.to_csv("a.csv.gz", index=False)
    for path in ("array.zarr", "ours.zarr", "theirs.zarr", "a.csv.gz?sig=secret&x=1"):
        assert read(f"{web}/{path}") == FRAME.values.tolist()


def test_cells_as_people_write_them():
    np.testing.assert_array_equal(read(text("a,b\n1,?\n?,2\n3,4\n")), [[1, np.nan], [np.nan, 2], [3, 4]])
    np.testing.assert_array_equal(read(text("?,1\n2,3\n4,5\n")), [[np.nan, 1], [2, 3], [4, 5]])
    assert read(text("a;b\n4\u00a0500;1\u202f234\u202f567,5\n2;3\n")) == [[4500, 1234567.5], [2, 3]]
    assert read(text("% 2\n% 3\n% 9\t1 1\n% Key\ta b\n1\t0.5 2\n2\t1.5 3\n", "a.lrn")) == [[0.5, 2], [1.5, 3]]
    labelled = distsom.open_dataset(text("a,kind\n1,1\n2,?\n3,1\n"), label="kind")
    assert distsom.RBFClassifier(2).fit(labelled).classes_.tolist() == ["1", "?"]


def test_a_few_doubled_tabs_name_the_separator():
    path = text("1\t2\t3\n" * 20 + "4\t\t5\t6\n")
    with refused("line 21.*pass separator=' '"):
        distsom.open_dataset(path)
    assert read(path, separator=" ")[-1] == [4, 5, 6]


def test_an_unused_column_with_a_bad_cell_is_converted_as_text():
    run("convert", text("a,b,rank\n1,4,5\n2,5,=6\n3,6,7\n"), "--features", "a,b", "-o", "a.parquet")
    assert read("a.parquet") == FRAME.values.tolist()
    assert pd.read_parquet("a.parquet")["rank"].tolist() == ["5", "=6", "7"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_may_differ_in_a_column_that_is_not_used(suffix):
    for number, frame in enumerate([FRAME.assign(c=1, note="x"), FRAME.assign(d=2)]):
        getattr(frame, f"to_{suffix}")(f"{number}.{suffix}", index=False)
    with pytest.warns(UserWarning, match="only some of the files have them: 'c', 'note', 'd'"):
        assert read(f"*.{suffix}", features=["a", "b"]) == 2 * FRAME.values.tolist()
    for features in (None, ["a", "c"]):
        with refused("has other columns"):
            distsom.open_dataset(f"*.{suffix}", features=features)


@pytest.mark.parametrize("width", [3, 100])
def test_spark_vectors_and_tensors_are_features(width):
    lists = [("indices", pa.list_(pa.int32())), ("values", pa.list_(pa.float64()))]
    kind = pa.struct([("type", pa.int8()), ("size", pa.int32()), *lists])
    vectors = [{"type": 0, "size": width, "indices": [1], "values": [5.0]}] * 30 + [
        {"type": 1, "values": [2.0] * width}
    ]
    expected = np.array([5.0 * np.eye(width)[1]] * 30 + [[2.0] * width])
    pq.write_table(pa.table({"features": pa.array(vectors, kind), "label": range(31)}), "spark.parquet")
    pq.write_table(
        pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(expected[:, None].copy())}), "tensor.parquet"
    )
    assert read("spark.parquet", label="label") == read("tensor.parquet") == expected.tolist()


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_the_first_bad_cell_is_named(suffix):
    frame = pd.DataFrame(np.ones((70_000, 2)), columns=["a", "b"])
    frame.iloc[69_237, 0], frame.iloc[0, 1] = np.nan, np.nan
    frame.to_parquet("a.parquet", row_group_size=5000), frame.to_csv("a.csv", index=False)
    for source in (frame, f"a.{suffix}"):
        with refused("row 1: column 'b' is empty"):
            distsom.SOM().fit(source)
    frame = frame.fillna("oops")
    frame.to_csv("a.csv", index=False)
    with refused(r"row 1 \(line 2\): column 'b' holds 'oops'"):
        distsom.SOM().fit("a.csv")


def test_a_bad_cell_of_a_wide_field_is_named_by_its_coordinates():
    field = xr.DataArray(np.ones((3, 40, 50)), {"lat": np.arange(40) + 0.5}, ["time", "lat", "lon"], "sst")
    field[1, 30, 7] = np.nan
    with refused(r"row 2: column 'sst\[lat=30.5 lon=7\]' is empty"):
        distsom.SOM().fit(distsom.open_dataset(field, sample_dims="time"))


def test_table_is_refused_where_there_is_only_one():
    with refused("table applies to"):
        distsom.open_dataset(text("a\n1\n2\n"), table="x")
