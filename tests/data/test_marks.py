"""What a format calls missing, a coordinate, an index or a description is no measurement."""

from pathlib import Path

import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr

import distsom
from distsom import open_dataset
from tests.support import refused, rows_of

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore:Consolidated metadata")]
NAN = np.nan


def write_netcdf(path, dtype, middle, **attributes):
    """Three times of two cells, of which one holds `middle`."""
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"step": 3, "x": 2}
        variable = file.create_variable("v", ("step", "x"), dtype, fillvalue=attributes.pop("_FillValue", None))
        variable[...] = np.array([[1, 2], [middle, 4], [5, 6]], dtype)
        variable.attrs.update(attributes)


@pytest.mark.parametrize(
    ("dtype", "middle", "attributes"),
    [
        ("f4", 9.969209968386869e36, {}),
        ("f8", 9.969209968386869e36, {}),
        ("i2", -32767, {}),
        ("i4", -2147483647, {}),
        ("i2", -32767, {"scale_factor": np.float32(0.1), "add_offset": np.float32(7)}),
        ("f4", -9, {"_FillValue": np.float32(-9)}),
        ("f4", 1e20, {"missing_value": 1e20}),
        ("f8", -8, {"missing_value": [-9.0, -8.0]}),
        ("f4", 7, {"valid_range": np.float32([1, 6])}),
        ("f4", 0, {"valid_min": np.float32(1)}),
        ("i2", 7, {"valid_max": np.int16(6), "scale_factor": np.float32(0.1), "add_offset": np.float32(7)}),
        ("i2", 7, {"valid_range": np.int16([1, 6]), "scale_factor": -2.0}),
        ("i2", 7, {"valid_range": np.float32([10, 60]), "scale_factor": np.float32(10)}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*multiple fill values")
def test_every_mark_of_a_missing_value_in_netcdf(dtype, middle, attributes):
    write_netcdf("t.nc", dtype, middle, **attributes)
    expected = np.array([[1, 2], [NAN, 4], [5, 6]]) * attributes.get("scale_factor", 1) + attributes.get(
        "add_offset", 0
    )
    with xr.open_dataset("t.nc") as field:
        for data in (open_dataset("t.nc", sample_dims="step"), open_dataset(field, sample_dims="step"), field.v):
            np.testing.assert_allclose(rows_of(data), expected, rtol=1e-6)


PACKED = {"scale_factor": 0.01, "add_offset": 273.0}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({**PACKED, "valid_range": [272.0, 276.0]}, [272.98, 274, NAN, 272.01]),
        ({**PACKED, "valid_range": [0, 100]}, [NAN, 274, NAN, NAN]),
        ({"scale_factor": -2.0, "valid_min": -200.0}, [4, -200, NAN, 198]),
        ({"_Unsigned": "true", "missing_value": -2}, [NAN, 100, 500, 65437]),
        ({"_Unsigned": "true", "valid_range": [200, -3], "scale_factor": 0.5}, [NAN, NAN, 250, 32718.5]),
        ({"missing_value": [-2, 500], "add_offset": 1.0}, [NAN, 101, NAN, -98]),
    ],
)
def test_each_mark_means_the_same_in_every_format(attributes, expected):
    cells = np.array([[-2, 100, 500, -99], [100, 500, 100, 500]], "i2").T
    with h5netcdf.File("t.nc", "w") as file:
        file.dimensions = {"step": 4, "x": 2}
        file.create_variable("v", ("step", "x"), data=cells).attrs.update(attributes)
    with h5py.File("t.h5", "w") as file:
        file.create_dataset("v", data=cells).attrs.update(attributes)
    zarr.create_array("t.zarr", name="v", data=cells, attributes=attributes, dimension_names=["step", "x"])
    stored = xr.open_dataset("t.nc", decode_cf=False)
    tables = [open_dataset(source) for source in ("t.h5", "t.zarr", "t.zarr/v")]
    for data in (*tables, stored.v, stored.v.chunk(), xr.decode_cf(stored).v):
        np.testing.assert_allclose(rows_of(data)[:, 0], expected)
    for source in ("t.nc", "t.zarr", stored):
        field = open_dataset(source, sample_dims="x")  # Cells that are always masked are dropped.
        found = field.unstack_features(rows_of(field)[0])
        np.testing.assert_allclose(found, expected)


def test_hdf5_that_is_netcdf_has_its_default_fill_and_its_coordinates():
    with h5netcdf.File("t.h5", "w") as file:
        file.dimensions = {"step": 2, "x": 2}
        file.create_variable("step", ("step",), data=np.array([5, 6]))
        file.create_variable("v", ("step",), data=np.array([1, -32767], "i2"))
    np.testing.assert_array_equal(rows_of(open_dataset("t.h5", table="/")), [[1], [NAN]])


def test_bytes_and_integers_with_their_own_fill_have_no_default_fill():
    write_netcdf("a.nc", "u1", 255), write_netcdf("b.nc", "i2", -32767, _FillValue=np.int16(-1))
    assert [rows_of(open_dataset(name, sample_dims="step"))[1, 0] for name in ("a.nc", "b.nc")] == [255, -32767]


def test_each_file_has_its_own_marks():
    write_netcdf("a.nc", "i2", -32767, scale_factor=1.0), write_netcdf("b.nc", "i2", -32767, scale_factor=2.0)
    np.testing.assert_array_equal(rows_of(open_dataset("*.nc", sample_dims="step"))[:, 0], [1, NAN, 5, 2, NAN, 10])


def test_a_valid_range_does_not_outlive_arithmetic():
    write_netcdf("t.nc", "f4", 3, valid_range=np.float32([1, 6]))
    with xr.open_dataset("t.nc") as field, xr.set_options(keep_attrs=True):
        assert rows_of(open_dataset(field - 100, sample_dims="step"))[:, 0].tolist() == [-99, -97, -95]


@pytest.mark.parametrize("chunks", [None, {}])
@pytest.mark.parametrize("edit", ["in place", "copy"])
def test_a_valid_range_masks_no_edited_value(chunks, edit):
    write_netcdf("t.nc", "f4", 7, valid_range=np.float32([1, 6]))
    with xr.open_dataset("t.nc", chunks=chunks) as field:
        for source in (field.v, field.v, field, field.isel(step=slice(2))):  # Reading it is no edit.
            assert np.isnan(rows_of(open_dataset(source, sample_dims="step"))[1, 0])
        if edit == "copy":
            field["v"] = field.v.copy(data=field.v.data * 1.5)
        else:
            field["v"] *= 1.5
        for read in (lambda: open_dataset(field, sample_dims="step"), lambda: field.v):
            with refused("'v' has values outside its valid_range.*delete valid_range"):
                rows_of(read())
        masked = rows_of(open_dataset(field.where(field.v <= 6), sample_dims="step"))
        np.testing.assert_array_equal(masked, [[1.5, 3], [NAN, 6]])
        del field.v.attrs["valid_range"]
        assert rows_of(open_dataset(field, sample_dims="step"))[:, 0].tolist() == [1.5, 10.5, 7.5]


def test_a_loaded_field_may_have_fill_values_outside_its_range():
    write_netcdf("t.nc", "i2", -32767, valid_range=np.int16([1, 6]))
    np.testing.assert_array_equal(rows_of(open_dataset(xr.load_dataset("t.nc"), sample_dims="step"))[:, 0], [1, NAN, 5])


def test_a_variable_that_its_range_masks_wholly_is_refused():
    write_netcdf("t.nc", "f4", 3, valid_min=np.float32(100))
    with xr.open_dataset("t.nc") as field, refused("'v' has no value within its valid_min"):
        open_dataset(field, sample_dims="step")


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_a_zarr_table_from_xarray(zarr_format, dtype):
    variables = {
        "a": ("obs", [1, NAN, 3], {"ancillary_variables": "a_flag"}),
        "a_flag": ("obs", [1, 1, 2]),
        "b": ("obs", [4.0, 5, 6]),
        "b_error": ("obs", [1.0, 1, 1], {"standard_name": "air_temperature standard_error"}),
    }
    table = xr.Dataset(variables, {"time": ("obs", pd.date_range("2000", periods=3)), "lat": ("obs", [7.0, 8, 9])})
    table.to_zarr("t.zarr", zarr_format=zarr_format, encoding={"a": {"_FillValue": -9999, "dtype": dtype}})
    for data in (open_dataset("t.zarr"), open_dataset("t.zarr", sample_dims="obs")):
        np.testing.assert_array_equal(rows_of(data), [[1, 4], [NAN, 5], [3, 6]])
        assert data.feature_names == ["a", "b"] and data.left_out["a_flag"] == "ancillary variable"
    assert rows_of(open_dataset("t.zarr", features="lat")).ravel().tolist() == [7, 8, 9]
    open_dataset("t.zarr").write("t.parquet")
    np.testing.assert_array_equal(rows_of(open_dataset("t.parquet"))[:, 0], [1, NAN, 3])


def test_a_raster_with_a_fill_value_as_an_attribute():
    cells = np.array([[[1, -9999], [3, 4]], [[5, -9999], [-9999, 8]]], "i2")
    raster = xr.DataArray(cells, dims=["band", "y", "x"], attrs={"_FillValue": -9999})
    data = open_dataset(raster, sample_dims=["y", "x"])
    np.testing.assert_array_equal(rows_of(data), [[1, 5], [3, NAN], [4, 8]])
    zarr.create_array("t.zarr", data=cells[1], attributes={"_FillValue": -9999})
    np.testing.assert_array_equal(rows_of(open_dataset("t.zarr")), [[5, NAN], [NAN, 8]])


def test_a_model_that_was_fitted_on_a_describing_variable_still_finds_it():
    cells = ("t", "x"), np.arange(6.0).reshape(3, 2)
    field = xr.Dataset({"v": (*cells, {"cell_measures": "volume: size"}), "size": cells})
    data, both = open_dataset(field, sample_dims="t"), open_dataset(field, sample_dims="t", features=["v", "size"])
    assert data.left_out == {"size": "cell measure", "t": "coordinate"}
    model = distsom.KMeans(2).fit(both)
    assert model.score(data) == model.score(both)


@pytest.mark.parametrize("name", ["__index_level_0__", "__null_dask_index__"])
def test_a_stored_index_without_pandas_metadata(name):
    table = pa.table({"x": [1.0, 2], name: [5, 9]})
    pq.write_table(table, "t.parquet")
    assert open_dataset("t.parquet").left_out == open_dataset(table).left_out == {name: "row index"}


def test_anndatas_sparse_matrix_is_refused():
    root = zarr.open_group("t.zarr", attributes={"encoding-type": "anndata"})
    matrix = root.create_group("X", attributes={"encoding-type": "csr_matrix", "shape": [10, 3]})
    matrix["data"], matrix["indices"], matrix["indptr"] = np.ones(29), np.ones(29, int), np.arange(11)
    for source in ("t.zarr", "t.zarr/X", matrix):
        with refused("is a sparse matrix"):
            open_dataset(source)


def test_som_paks_qualifiers_are_no_labels():
    Path("t.dat").write_text("2\n1 2 A weight=3\n4 5 A\n7 x weight=0.5 x\n")
    data, som = open_dataset("t.dat"), distsom.SOM((1, 1), missing="ignore")
    found = som.fit(data).node_statistics(data)
    assert found.classes.tolist() == ["A", "x"] and found.label_counts.ravel().tolist() == [4, 0.5]
    assert som.codebook_[0, 0, 1] == (3 * 2 + 5) / 4
    Path("t.dat").write_text("2\n1 2 A fixed=1,1\n4 5 A\n")
    with pytest.warns(UserWarning, match="fixed= is not followed"):
        data = open_dataset("t.dat")
    assert data.left_out == {"label": "label"} and som.node_statistics(data).classes.tolist() == ["A"]


def test_a_column_with_no_value_is_not_imputed():
    frame = pd.DataFrame({"a": [1, NAN, 3], "b": NAN, "c": [1.0, 1, 1]})
    with pytest.warns(UserWarning, match="no value in any row.*'b'"):
        distsom.SOM((1, 1), missing="ignore", normalization="zscore").fit(frame).save("m.npz")
    with pytest.warns(UserWarning, match="stay NaN: 'b'"):
        np.testing.assert_array_equal(distsom.load_model("m.npz").impute(frame)[1], [2, NAN, 1])
