"""Several tables in one file, and one table in several files."""

import anndata
import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from astropy.io import fits
from astropy.table import Table
from scipy import sparse

import distsom
from distsom import open_dataset
from tests.data.suite import columns_of
from tests.support import refused, rows_of

pytestmark = [
    pytest.mark.usefixtures("in_tmp"),
    pytest.mark.filterwarnings("ignore::UserWarning:zarr", "ignore::UserWarning:anndata"),
]
ROWS = np.arange(12.0).reshape(4, 3)


@pytest.fixture(autouse=True)
def plain_strings():
    """Not every anndata can write the strings of pandas 3."""
    with pd.option_context("future.infer_string", False):
        yield


def write_groups(**variables):
    """The coordinates are the root's. Each keyword is the path of a variable, with `_` for a slash."""
    with h5netcdf.File("a.nc", "w") as file:
        file.dimensions = {"time": 4, "x": 3}
        file.create_variable("time", ("time",), data=np.arange(4)).attrs["units"] = "days since 2000-01-01"
        file.create_variable("x", ("x",), data=np.array([10, 20, 30]))
        for path, cells in variables.items():
            dims = [{4: "time", 3: "x"}[side] for side in cells.shape]
            file.create_variable("/" + path.replace("_", "/"), dims, data=cells)


def test_the_only_netcdf_group_along_the_samples_is_read_on_the_roots_coordinates():
    write_groups(ocean_surface_t=ROWS, grid_depth=ROWS[0])
    data = open_dataset("a.nc", sample_dims="time")
    assert data.feature_names == ["t[x=10]", "t[x=20]", "t[x=30]"]
    assert data.unstack_samples(np.zeros(4)).time[1] == np.datetime64("2000-01-02")
    np.testing.assert_array_equal(rows_of(data), ROWS)
    with pytest.warns(UserWarning, match=r"/grid \(another group\)"):
        distsom.KMeans(2).fit(data)


def test_table_picks_a_netcdf_group_or_variable():
    write_groups(t=ROWS, u=ROWS + 20, season=np.arange(4) // 2, ocean_t=ROWS + 40, ocean_salt=ROWS + 60)
    with refused(r"several tables.*'/' \(a group of .*'ocean' \(a group of"):
        open_dataset("a.nc", sample_dims="time")
    firsts = {"t": [0], "u": [20], "ocean": [40, 60], "/ocean/t": [40], "salt": [60]}
    for table, expected in firsts.items():
        assert sorted(rows_of(open_dataset("a.nc", sample_dims="time", table=table))[0, ::3]) == expected
    assert len(open_dataset("a.nc", sample_dims="time", table="/").feature_names) == 7
    assert rows_of(open_dataset("a.nc", sample_dims="time", features="salt"))[0, 0] == 60
    labelled = open_dataset("a.nc", sample_dims="time", table="u", label="season")
    assert distsom.RBFClassifier(2).fit(labelled).classes_.tolist() == [0, 1]
    with refused("has no table 'v'.*'ocean/salt'"):
        open_dataset("a.nc", sample_dims="time", table="v")


def test_a_variable_that_is_not_along_the_samples_is_named():
    write_groups(t=ROWS, depth=ROWS[0])
    with pytest.warns(UserWarning, match=r"depth \(not along 'time'\)"):
        distsom.KMeans(2).fit(open_dataset("a.nc", sample_dims="time"))


def write_hdf5(path, cells, **attributes):
    with h5py.File(path, "w") as file:
        file["t"], file["u"] = cells, np.arange(len(cells))
        file["t"].attrs.update(attributes)


WITH_UNITS = {
    ".nc": lambda path, units: xr.Dataset({"t": ("row", ROWS[:, 0], {"units": units})}).to_netcdf(path),
    ".h5": lambda path, units: write_hdf5(path, ROWS[:, 0], units=np.bytes_(units)),
    ".zarr": lambda path, units: zarr.create_array(path, name="t", data=ROWS[:, 0], attributes={"units": units}),
    ".fits": lambda path, units: fits.BinTableHDU.from_columns(
        [fits.Column("t", "D", units, array=ROWS[:, 0])]
    ).writeto(path),
}


@pytest.mark.parametrize("suffix", WITH_UNITS)
def test_files_in_other_units_are_refused(suffix):
    WITH_UNITS[suffix](f"a{suffix}", "K"), WITH_UNITS[suffix](f"b{suffix}", "degC")
    with refused(f"'t' is in 'degC' in b{suffix}, but in 'K' in a{suffix}"):
        open_dataset([f"a{suffix}", f"b{suffix}"], sample_dims="row" if suffix == ".nc" else None)


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("K", "kelvin", True),
        ("degC", "degrees_Celsius", True),
        ("m s-1", "m/s", True),
        ("kg m**-2 s**-1", "kg/m^2/s", True),
        ("K", "", True),
        ("months since 1960-01-01", "months since 1960-1-1 00:00:00", True),
        ("months since 1960-01-01", "months since 1970-01-01", False),
        ("Pa", "hPa", False),
        ("mJy", "MJy", False),
        ("1", "1e-3", False),
        ("kg/(m2 s)", "kg m-2 s-1", True),
        ("kg/(m2 s)", "kg m-2 s", False),
        ("(m/s)^2", "m2 s^(-2)", True),
        ("1e-3", "0.001", True),
        ("10^-3 m", "1.0E-3 m", True),
        ("1", "‰", False),
        ("permil", "‰", True),
        ("°", "degrees", True),
        ("mm/day", "mm/s", False),
    ],
)
def test_units_are_compared_by_their_meaning(one, other, are_alike):
    write_hdf5("a.h5", ROWS[:, 0], units=one), write_hdf5("b.h5", ROWS[:, 0], units=other)
    if are_alike:
        assert open_dataset("*.h5").n_samples == 8
    else:
        with refused("'t' is in"):
            open_dataset("*.h5")


def test_times_that_stay_numbers_must_count_from_one_origin():
    for name, year in (("a.nc", 1960), ("b.nc", 1950)):
        times = ("time", np.arange(4) + year - 1950, {"units": f"months since {year}-01-01"})
        xr.Dataset({"t": (("time", "x"), ROWS)}, {"time": times}).to_netcdf(name)
    with refused("'time' is in 'months since 1950-01-01' in b.nc"):
        open_dataset("*.nc", sample_dims="time")


def cells(genes, matrix=np.array):
    columns = [ord(gene) - ord("a") for gene in genes]
    return anndata.AnnData(matrix(ROWS[:, columns]), var=pd.DataFrame(index=list(genes)))


@pytest.mark.filterwarnings("ignore:.*several features named")
@pytest.mark.parametrize("matrix", [np.array, sparse.csr_matrix])
def test_genes_in_another_order_are_joined_by_name(matrix):
    for name, genes in {"a": "abc", "b": "cab", "c": "ab", "d": "aab", "e": "aba"}.items():
        cells(genes, matrix).write_h5ad(f"{name}.h5ad")
    np.testing.assert_array_equal(rows_of(open_dataset("[ab].h5ad")), [*ROWS, *ROWS])
    with refused("c.h5ad has other columns than a.h5ad: it lacks 'c'"):
        open_dataset("[ac].h5ad")
    with refused("names that repeat cannot be matched"):
        open_dataset("[de].h5ad")


def test_a_frame_in_obsm_has_its_own_names():
    data = cells("abc")
    data.obsm["scores"] = pd.DataFrame({"u": ROWS[:, 0], "n": [1, 2, 3, 4], "note": list("xxyy")}, data.obs_names)
    data.obs["u"] = [9, 8, 7, 6]
    data.write_h5ad("a.h5ad"), data.write_zarr("a.zarr")
    for source in (data, "a.h5ad", "a.zarr"):
        scores = open_dataset(source, table="scores")
        assert scores.feature_names == ["u", "n"] and rows_of(scores).tolist() == [[0, 1], [3, 2], [6, 3], [9, 4]]
        assert columns_of(scores, ["note", "obs.u"]) == {"note": list("xxyy"), "obs.u": [9, 8, 7, 6]}


def test_the_tables_that_were_not_chosen_are_named(recwarn):
    fits.HDUList([fits.PrimaryHDU(np.ones((2, 3, 4))), fits.table_to_hdu(Table({"u": ROWS[:, 0]}))]).writeto("a.fits")
    with h5py.File("a.h5", "w") as file:
        file["spectra"], file["more/wavelength"] = ROWS, ROWS[0]
    assert open_dataset("a.fits", table=1).n_samples == open_dataset("a.h5", table="spectra").n_samples == 4
    assert rows_of(open_dataset("a.fits", table=0)).shape == (2, 12) and not recwarn
    for path, other in (("a.fits", "PRIMARY"), ("a.h5", "more/wavelength")):
        with pytest.warns(UserWarning, match=f"Only the table .* is read, and not '{other}'"):
            assert open_dataset(path).n_samples == 4


def test_a_compressed_fits_image_is_refused_by_that_name():
    fits.CompImageHDU(ROWS).writeto("a.fits")
    with refused("compressed in tiles.*funpack"):
        open_dataset("a.fits")
