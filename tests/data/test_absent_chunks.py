"""Chunks that an array lacks, and consolidated metadata that is out of date."""

import os

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

from distsom import open_dataset
from tests.support import refused, rows_of
from tests.web import serving

pytestmark = [
    pytest.mark.usefixtures("in_tmp"),
    pytest.mark.filterwarnings("ignore::UserWarning:zarr", "ignore::UserWarning:anndata", "error:.*lacks"),
]
NEAR_50 = np.random.default_rng(0).normal(50, 2, (80, 2))
HALF = np.concatenate([NEAR_50[:40], np.zeros((40, 2))])


def half_written(store="t.zarr", rows=NEAR_50, **options):
    array = zarr.create_array(store, shape=rows.shape, dtype=rows.dtype, chunks=(10, 2), **options)
    array[:40] = rows[:40]
    return array


def in_hdf5():
    with h5py.File("t.h5", "w") as file:
        file.create_dataset("rows", (80, 2), "f8", chunks=(10, 2))[:40] = NEAR_50[:40]
    return "t.h5", {}


def in_a_field():
    half_written(name="v", dimension_names=["time", "x"])
    return "t.zarr", {"sample_dims": "time"}


def in_anndata():
    with pd.option_context("future.infer_string", False):
        anndata.AnnData(HALF).write_zarr("t.zarr", chunks=(10, 2))
    return "t.zarr", {}


STORES = {
    "Zarr 3": lambda: (str(half_written().store.root), {}),
    "Zarr 2": lambda: (str(half_written(zarr_format=2).store.root), {}),
    "shards": lambda: (str(half_written(shards=(20, 2)).store.root), {}),
    "an open array": lambda: (half_written(), {}),
    "shards in memory": lambda: (half_written({}, shards=(20, 2)), {}),
    "a field": in_a_field,
    "AnnData": in_anndata,
    "HDF5": in_hdf5,
}


@pytest.mark.parametrize("store", STORES)
def test_a_fill_value_far_from_the_written_values_is_refused_unless_it_is_meant(store):
    source, options = STORES[store]()
    with refused(r'lacks (4 of its 8 chunks|2 of its 4 shards), whose cells are read as 0, far.*absent_chunks="fill"'):
        open_dataset(source, **options)
    np.testing.assert_array_equal(rows_of(open_dataset(source, absent_chunks="fill", **options)), HALF)


def test_one_column_far_from_the_fill_value_is_enough():
    half_written(rows=NEAR_50 - [50, 0])
    with refused("far from written values of 4"):
        open_dataset("t.zarr")


@pytest.mark.parametrize("rows", [NEAR_50 - 50, np.abs(NEAR_50 - 50), np.ones((80, 2), int), np.ones((80, 2), bool)])
def test_chunks_of_zeros_among_such_values_are_read(rows):
    array = half_written(rows=rows)
    with pytest.warns(UserWarning, match="lacks 4 of its 8 chunks"):
        np.testing.assert_array_equal(rows_of(open_dataset("t.zarr")), array[:])


@pytest.mark.parametrize("options", [{"fill_value": np.nan}, {"fill_value": -9, "attributes": {"_FillValue": -9}}])
def test_a_fill_value_that_marks_missing_cells_gives_missing_cells(options):
    half_written(**options)
    np.testing.assert_array_equal(rows_of(open_dataset("t.zarr")), np.where(HALF, HALF, np.nan))


def test_absent_chunks_are_found_on_a_web_server(in_tmp):
    half_written()
    open_dataset(NEAR_50).write("ours.zarr")
    os.remove("ours.zarr/features/c/0/0")
    with serving(in_tmp) as server:
        with refused("lacks 4 of its 8 chunks"):
            open_dataset(f"{server.url}/t.zarr")
        with refused("lacks 1 of its 1 chunks, which were there when it was written"):
            open_dataset(f"{server.url}/ours.zarr")


def test_a_virtual_array_that_has_lost_a_file_is_refused():
    layout = h5py.VirtualLayout((80, 2), "f8")
    for name, rows in {"a.h5": slice(0, 40), "b.h5": slice(40, 80)}.items():
        with h5py.File(name, "w") as file:
            layout[rows] = h5py.VirtualSource(file.create_dataset("rows", data=NEAR_50[rows]))
    with h5py.File("t.h5", "w") as file:
        file.create_virtual_dataset("rows", layout)
    np.testing.assert_array_equal(rows_of(open_dataset("t.h5")), NEAR_50)
    os.remove("b.h5")
    with refused("other files, of which 'b.h5' cannot be found"):
        open_dataset("t.h5")
    np.testing.assert_array_equal(rows_of(open_dataset("t.h5", absent_chunks="fill")), HALF)


def test_an_hdf5_column_that_was_never_written_and_a_broken_link_are_named():
    with h5py.File("t.h5", "w") as file:
        file["a"], file["c"] = np.ones(4), h5py.ExternalLink("lost.h5", "c")
        file.create_dataset("b", (4,), "f8")
    with pytest.warns(UserWarning, match="'b' of t.h5 lacks its only chunk"):
        assert open_dataset("t.h5").info()["not_read"] == {"c": "a broken link"}


def test_the_option_is_refused_where_there_are_no_chunks():
    np.save("t.npy", NEAR_50)
    for source in ("t.npy", NEAR_50):
        with refused("absent_chunks applies to Zarr"):
            open_dataset(source, absent_chunks="fill")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_rows_that_were_appended_after_the_metadata_was_consolidated(in_tmp, zarr_format):
    xr.Dataset({"v": (("time", "x"), NEAR_50[:4])}).to_zarr("t.zarr", zarr_format=zarr_format, consolidated=True)
    zarr.open_array("t.zarr/v").append(NEAR_50[4:8])
    with serving(in_tmp) as server:
        for source in ("t.zarr", zarr.open_group("t.zarr"), f"{server.url}/t.zarr"):
            np.testing.assert_array_equal(rows_of(open_dataset(source)), NEAR_50[:8])
        np.testing.assert_array_equal(rows_of(open_dataset("t.zarr", sample_dims="time")), NEAR_50[:8])
        with refused(r"has the shape \(8, 2\), but \(4, 2\) in the store's consolidated metadata"):
            open_dataset(f"{server.url}/t.zarr", sample_dims="time")
