import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr

import distsom
from distsom import open_dataset
from tests.support import SAMPLES, refused, rows_of

pytestmark = pytest.mark.usefixtures("in_tmp")
OUTPUTS = ["out.parquet", "out.zarr", "out.csv", "out/"]
MODEL = distsom.SOM.from_codebook([[[0.0], [10.0]]])


def read(path):
    if path.endswith(".zarr"):
        group = zarr.open(path)
        return pd.DataFrame({name: group[name][:].tolist() for name in group.attrs["distsom"]["columns"]})
    return pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)


def uneven(frame):
    return dd.concat([dd.from_pandas(frame[a:b], 1) for a, b in [(0, 3), (3, 3), (3, 20), (20, 21), (21, None)]])


@pytest.mark.parametrize("path", OUTPUTS)
@pytest.mark.parametrize("ids", [np.arange(30) + 2**53 + 1, [f'é "{i}",\n' for i in range(30)]], ids=["int", "text"])
def test_results_are_in_order_with_whole_ids(rng, path, ids):
    frame = pd.DataFrame({"key": ids, "x": rng.random(30) * 10})
    for _ in range(2):  # the second replaces the first
        MODEL.predict_to(open_dataset(uneven(frame), id="key"), path)
    found = read(path)
    assert list(found) == ["id", "node", "row", "column", "distance"] and os.listdir() == [path.rstrip("/")]
    assert found.id.tolist() == list(ids) and found.node.tolist() == (frame.x > 5).tolist()


@pytest.mark.parametrize("path", OUTPUTS)
def test_only_csv_guards_formulas(path):
    texts = ["=1+1", "+a", "-b", "@c", "\t=d", "e=f"]
    data = open_dataset(
        pd.DataFrame({"key": texts, "x": -np.arange(6.0), "y": ["=a/b"] * 3 + ["z"] * 3}), id="key", label="y"
    )
    distsom.RBFClassifier(6, ridge=1e-3).fit(data).predict_to(data, path)
    guard = "'" * path.endswith(".csv")
    found = (
        read(path)
        if path != "out.zarr"
        else pd.DataFrame({n: zarr.open(path)[n][:].tolist() for n in ("id", "prediction")})
    )
    assert found.id.tolist() == [guard + text for text in texts[:5]] + ["e=f"]
    assert found.prediction[0] == guard + "=a/b"


@pytest.mark.parametrize("path", OUTPUTS)
def test_a_write_that_fails_halfway_changes_nothing(path):
    frame = pd.DataFrame({"x": np.arange(30.0)})
    broken = uneven(frame.replace(25, np.nan))
    with refused("is empty"):
        MODEL.predict_to(broken, path)
    assert os.listdir() == []
    MODEL.predict_to(frame, path)
    with refused("is empty"):
        MODEL.predict_to(broken, path)
    assert len(read(path)) == 30 and len(os.listdir()) == 1


def test_output_never_replaces_input_or_other_files(in_tmp):
    open_dataset(pd.DataFrame({"x": [1.0]})).write("in/")
    (in_tmp / "link").symlink_to("in")
    for path in ("in/", "link/", "in/part-00000000.parquet", "./"):
        with refused("would change the input"):
            MODEL.predict_to(open_dataset("in"), path)
    (in_tmp / "mine.zarr").mkdir()
    (in_tmp / "mine.zarr/thesis.tex").touch()
    with refused("other files"):
        MODEL.predict_to(open_dataset("in"), "mine.zarr")
    with refused("must end in"):
        MODEL.predict_to(open_dataset("in"), "out.xlsx")


@pytest.mark.parametrize("path", ["out.zarr", "out.parquet", "out/"])
@pytest.mark.parametrize("name", ["spreadsheet.csv", "esom.lrn", "sompak.dat", "no-header.txt", "r-quoted.csv"])
def test_convert_keeps_columns_and_roles(path, name):
    original = open_dataset(SAMPLES / "tables" / name)
    original.write(path)
    converted = open_dataset(path)
    assert (converted.feature_names, converted.left_out) == (original.feature_names, original.left_out)
    assert converted.table.named == original.table.named
    np.testing.assert_array_equal(rows_of(converted), rows_of(original))


@pytest.mark.parametrize("path", ["out.zarr", "out.parquet"])
@pytest.mark.parametrize("shape", [(40_000, 3), (3, 10_001)])
def test_convert_arrays(rng, path, shape):
    rows = rng.random(shape, np.float32)
    open_dataset(rows, label="1").write(path)
    found = rows_of(open_dataset(path))
    assert found.dtype == np.float32 and open_dataset(path).left_out == {"1": "label"}
    np.testing.assert_array_equal(found, np.delete(rows, 1, axis=1))


def test_a_lost_chunk_of_a_converted_store_is_noticed(in_tmp):
    open_dataset(np.zeros((9, 2))).write("t.zarr")
    distsom.KMeans(1).fit("t.zarr")
    (in_tmp / "t.zarr/features/c/0/0").unlink()
    with refused("'features' of t.zarr lacks 1 of its 1 chunks"):
        distsom.KMeans(1).fit("t.zarr")


@pytest.mark.parametrize("path", ["out.csv", "out.zarr"])
@pytest.mark.parametrize("cell", [["x"], {"a": 1}, [{"a": 1}], b"\xff"], ids=str)
def test_a_column_that_only_parquet_holds_is_refused_by_name(path, cell):
    pd.DataFrame({"x": [1.0, 9], "odd": [cell, cell]}).to_parquet("t.parquet")
    with refused("cannot hold .* 'odd'. Write Parquet"):
        MODEL.predict_to(open_dataset("t.parquet", features="x"), path, keep="odd")
    if path == "out.zarr":
        with refused("cannot hold .* 'odd'. Write Parquet"):
            open_dataset("t.parquet").write(path)
    assert os.listdir() == ["t.parquet"]
