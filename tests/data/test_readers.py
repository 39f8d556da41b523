import decimal

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr

import distsom
from distsom import open_dataset
from distsom._data.readers.zarr_chunks import is_plain, read_plain
from distsom._errors import InputError
from tests.support import damaged, refused, rows_of

ROWS = np.arange(60_000.0).reshape(-1, 3)
pytestmark = pytest.mark.usefixtures("in_tmp")


def test_uneven_row_groups_in_files_of_any_column_order(in_tmp):
    table = pa.table(dict(zip("abc", ROWS.T, strict=True)))
    with pq.ParquetWriter("p2.parquet", table.schema) as writer:
        for start, stop in [(0, 1), (1, 9000), (9000, 9500), (9500, 19_000)]:
            writer.write_table(table[start:stop])
    pq.write_table(table[:0], "p3.parquet")
    pq.write_table(
        table[19_000:].select(["c", "a", "b"]).cast(pa.schema(dict.fromkeys("cab", pa.int32()))), "p10.parquet"
    )
    (in_tmp / "_SUCCESS").touch()
    for source in (".", "p*.parquet", in_tmp):
        np.testing.assert_array_equal(rows_of(open_dataset(source)), ROWS)
    assert open_dataset(".").n_blocks > 3


def test_hive_partitions_and_a_pandas_index():
    frame = pd.DataFrame({"x": [1.0, 2, 3], "site": ["a b", "c", "c"], "year": [2020, 2020, 2021]}, index=[7, 3, 5])
    frame.to_parquet("t", partition_cols=["site", "year"])
    for source in ("t", "t/*/*/*.parquet"):
        data = open_dataset(source, label="site")
        assert data.feature_names == ["x"] and data.left_out["year"] == "partition key"
        assert distsom.RBFClassifier(3).fit(data).classes_.tolist() == ["a b", "c"]
    assert rows_of(open_dataset("t", features=["year", "x"])).tolist() == [[2020, 1], [2020, 2], [2021, 3]]


def test_nullable_dictionary_decimal_and_list_columns():
    columns = {
        "n": pa.array([1, None]),
        "d": pa.array([5, 6]).dictionary_encode(),
        "flag": pa.array([None, True]),
        "price": pa.array([decimal.Decimal("1.50"), None]),
        "v": pa.array([[1.0, None], None]),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "when": pa.array(np.array([1, 2], "datetime64[s]")),
    }
    pq.write_table(pa.table(columns), "t.parquet")
    data = open_dataset("t.parquet")
    assert data.feature_names == ["n", "d", "flag", "price", "v[0]", "v[1]"] and set(data.left_out) == {"kind", "when"}
    np.testing.assert_array_equal(
        rows_of(data), np.array([[1, 5, None, 1.5, 1, None], [None, 6, 1, None, None, None]], float)
    )
    with refused("t.parquet, row 1: column 'flag' is empty"):
        distsom.KMeans(1).fit(data)


def test_nullable_frames():
    frame = pd.DataFrame({"a": pd.array([1, None]), "b": pd.array([True, False]), "c": pd.Categorical([3, 4])})
    np.testing.assert_array_equal(rows_of(open_dataset(frame)), [[1, 1, 3], [np.nan, 0, 4]])


def test_parquet_that_cannot_be_one_table(in_tmp):
    pq.write_table(pa.table({"v": [[1.0, 2.0], [3.0]]}), "a.parquet")
    with refused("a.parquet, row 2: column 'v' holds 1 numbers, not 2"):
        rows_of(open_dataset("a.parquet"))
    for columns, message in [
        ({"w": [1]}, "lacks 'v' and adds 'w'"),
        ({"v": ["x"]}, "'v' holds large_string in.*b.parquet"),
    ]:
        pq.write_table(pa.table(columns), "b.parquet")
        with refused(message):
            open_dataset("*.parquet")
    (in_tmp / "a.parquet").write_bytes((in_tmp / "a.parquet").read_bytes()[:-20])
    with refused("a.parquet cannot be read as Parquet"):
        open_dataset("a.parquet")
    with refused("matches no data file"):
        open_dataset("nothing*.parquet")
    with pytest.raises(FileNotFoundError, match=r"nothing\.zarr does not exist"):
        open_dataset("nothing.zarr")
    with refused("'separator' applies to delimited text"):
        open_dataset("b.parquet", separator=";")
    with refused("no column 'z'. It has 'v'"):
        open_dataset("b.parquet", label="z")


@pytest.mark.parametrize("options", [{"zarr_format": 2}, {}, {"shards": (3000, 2)}])
def test_zarr(options):
    array = zarr.create_array("t.zarr", data=ROWS, chunks=(500, 2), **options)
    data = open_dataset("t.zarr")
    assert all(part.first_row % (array.shards or array.chunks)[0] == 0 for part in data.table.partitions)
    np.testing.assert_array_equal(rows_of(data), ROWS)
    np.testing.assert_array_equal(rows_of(open_dataset(array, label="1")), ROWS[:, [0, 2]])


def test_zarr_groups_and_damage(in_tmp):
    group = zarr.open_group("t.zarr").create_group("inner")
    group["x"], group["kind"], group["other"] = ROWS[:4], np.array([1, 1, 2, 2]), np.zeros(2)
    assert open_dataset("t.zarr/inner", label="kind").feature_names == ["x[0]", "x[1]", "x[2]"]
    with refused("no arrays.*'inner'"):
        open_dataset("t.zarr")
    zarr.create_array("records.zarr", data=np.ones(2, "f4, i4"), zarr_format=2)
    with refused("is a structured array"):
        open_dataset("records.zarr")
    (in_tmp / "t.zarr/inner/x/c/0/0").write_bytes(b"junk")
    with refused("rows 1 to 4, cannot be read as Zarr"):
        rows_of(open_dataset("t.zarr/inner"))


@pytest.mark.parametrize(
    "array", [ROWS, np.asfortranarray(ROWS), ROWS.astype(">i4"), np.asfortranarray(ROWS.reshape(-1, 2, 3))]
)
def test_npy(array):
    np.save("t.npy", array)
    np.testing.assert_array_equal(rows_of(open_dataset("t.npy")), array.reshape(len(array), -1))


def test_small_integers_and_float32_are_searched_in_float32():
    for dtype, expected in [("u1", "f4"), ("i2", "f4"), ("f4", "f4"), ("i4", "f8")]:
        assert rows_of(open_dataset(np.ones((2, 2), dtype))).dtype == expected


def test_damaged_npy_gets_a_message(in_tmp, rng):
    np.save("t.npy", ROWS[:5])
    original, failures = (in_tmp / "t.npy").read_bytes(), 0
    for _ in range(200):
        (in_tmp / "t.npy").write_bytes(damaged(original, rng))
        try:
            rows_of(open_dataset("t.npy"))
        except InputError as error:
            failures += 1
            assert "t.npy" in str(error)
    assert failures > 100


def test_any_fsspec_url():
    with fsspec.open("memory://in/t.csv", "w") as file:
        file.write("a,b\n1,2\n3,4\n")
    for name in ("t.zarr", "t.parquet", "parts/"):
        open_dataset("memory://in/t.csv").write(f"memory://out/{name}")
        assert rows_of(open_dataset(f"memory://out/{name}")).tolist() == [[1, 2], [3, 4]]


def test_credentials_are_hidden():
    with fsspec.open("memory://me:hunter2@host/t.csv", "w") as file:
        file.write("a\n1\nx\n")
    data = open_dataset("memory://me:hunter2@host/t.csv")
    with refused("host/t.csv, row 2") as error:
        rows_of(data)
    assert "hunter2" not in f"{error.value} {data} {data.info()}"


@pytest.fixture
def field(rng):
    values = rng.normal(size=(5, 2, 2))
    values[:, 0, 1] = np.nan
    times = pd.date_range("2000-01-01", periods=5)
    return xr.DataArray(values, {"time": times, "lat": [10, 20], "lon": [1.5, 2.5]}, name="sst")


@pytest.mark.parametrize("form", ["memory", "t.nc", "t.zarr"])
def test_a_gridded_field(field, form):
    if form != "memory":
        field.to_netcdf(form) if form == "t.nc" else field.to_zarr(form, consolidated=False)
        with refused("sample_dims"):
            open_dataset(form)
    data = open_dataset(field if form == "memory" else form, sample_dims="time")
    assert data.feature_names == ["sst[lat=10 lon=1.5]", "sst[lat=20 lon=1.5]", "sst[lat=20 lon=2.5]"]
    som = distsom.SOM((1, 1)).fit(data)
    xr.testing.assert_allclose(data.unstack_features(som.prototypes()).squeeze(), field.mean("time"))
    assert som.assign(data).time.compute().tolist() == data.unstack_samples(som.predict(data)).time.to_index().tolist()


def test_masked_samples_come_back_masked(field):
    data = open_dataset(xr.Dataset({"sst": field, "depth": field[0].drop_vars("time")}), sample_dims=["lat", "lon"])
    assert (data.n_samples, len(data.feature_names)) == (3, 6)
    model = distsom.KMeans(3).fit(data)
    assert data.unstack_samples(model.predict(data)).isnull().values.tolist() == [[False, True], [False, False]]
    model.predict_to(data, "out.zarr")
    assert zarr.open("out.zarr")["lon"][:].tolist() == [1.5, 1.5, 2.5]
    assert data.unstack_features(model.cluster_centers_).depth.dims == ("node",)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.filterwarnings("ignore:.*lacks 1 of")
def test_uncompressed_chunks_are_read_directly(tmp_path, rng, zarr_format):
    X = rng.random((1000, 3), np.float32)
    X[300:600] = 0  # Zarr leaves this chunk out.
    array = zarr.create_array(tmp_path / "x.zarr", data=X, chunks=(300, 3), compressors=None, zarr_format=zarr_format)
    assert is_plain(array) and not is_plain(zarr.create_array(tmp_path / "y.zarr", data=X, zarr_format=zarr_format))
    np.testing.assert_array_equal(read_plain(array, 250, 950), X[250:950])
    np.testing.assert_array_equal(rows_of(tmp_path / "x.zarr"), X)
