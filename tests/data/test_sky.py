"""HDF5 and FITS tables, against h5py and Astropy."""

import gzip
import shutil
from pathlib import Path

import fsspec
import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

import distsom
from tests.data.suite import columns_of
from tests.support import refused, rows_of

pytestmark = pytest.mark.usefixtures("in_tmp")
X = np.random.default_rng(0).normal(size=(20_000, 3))
NAMES = np.array([f"galaxy {i % 7}" for i in range(len(X))], "S")


def read(path, **options):
    return rows_of(distsom.open_dataset(path, **options))


def kept(path, name, **options):
    data = distsom.open_dataset(path, **options)
    return distsom.KMeans(1, missing="ignore").fit(data).assign(data, keep=name).compute()[name].tolist()


def remote(path, name="catalogue"):
    fsspec.filesystem("memory").put_file(path, f"/sky/{name}")
    return f"memory://sky/{name}"


@pytest.mark.parametrize("dtype", ["<f4", ">f8", ">i2"])
def test_an_array_that_lies_in_one_piece_after_a_user_block(dtype):
    cube = (100 * X[:, [0, 1, 2, 0]]).astype(dtype).reshape(-1, 2, 2)
    with h5py.File("a.h5", "w", userblock_size=1024) as file:
        file["cube"] = cube
    with h5py.File("link.h5", "w") as file:
        file["cube"] = h5py.ExternalLink("a.h5", "cube")
    for path in ("a.h5", remote("a.h5", "a.h5")):
        np.testing.assert_array_equal(read(path), cube.reshape(-1, 4))
    np.testing.assert_array_equal(read("link.h5"), cube.reshape(-1, 4))


def test_a_group_of_columns():
    with h5py.File("a.hdf5", "w", userblock_size=512) as file:
        group = file.create_group("photometry")
        group.create_dataset("flux", data=X[:, :2].astype(">f8"), compression="gzip", chunks=(999, 1))
        group["name"], group["note"], group["version"] = NAMES, NAMES.astype(object), 3
        group["z"] = np.where(X[:, 2] > 2, -99, X[:, 2] * 100).astype("i2")
        group["z"].attrs.update(_FillValue=np.int16(-99), scale_factor=0.01, add_offset=1)
        stored = group["z"][:]
    data = distsom.open_dataset("a.hdf5")
    assert data.feature_names == ["flux[0]", "flux[1]", "z"] and data.info()["table"] == "photometry"
    expected = np.column_stack([X[:, :2], np.where(stored == -99, np.nan, stored * 0.01 + 1)])
    np.testing.assert_array_equal(rows_of(data), expected)
    assert kept("a.hdf5", "name") == kept("a.hdf5", "note") == NAMES.astype(str).tolist()


def test_an_array_and_a_compound_table_must_be_told_apart():
    records = np.rec.fromarrays([X[:, 0], X[:, 1:], NAMES], [("u", ">f8"), ("v", "f8", 2), ("name", "S10")])
    with h5py.File("a.h5", "w") as file:
        file["deep/catalogue"], file["spectra"], file["wavelength"] = records, X[:100], np.arange(3)
    with refused(r"several tables.*'spectra' \(100 × 3\); 'deep/catalogue' \(20,000\)"):
        distsom.open_dataset("a.h5")
    with refused("has no table 'nothing'"):
        distsom.open_dataset("a.h5", table="nothing")
    np.testing.assert_array_equal(read(remote("a.h5"), table="spectra"), X[:100])
    np.testing.assert_array_equal(read("a.h5", table="/deep/catalogue"), X)


def test_layouts_that_are_no_columns_are_refused():
    with h5py.File("a.h5", "w") as file:
        file["df/block0_values"], file["df/axis1"] = X, np.arange(len(X))
        file["df"].attrs["pandas_type"] = "frame"
    with refused("pandas' own HDF5 layout"):
        distsom.open_dataset("a.h5")


@pytest.fixture
def catalogue():
    table = Table({"u": X[:, 0].astype("f4"), "flux": X[:, 1:], "name": NAMES, "seen": X[:, 0] > 0})
    table["count"] = MaskedColumn(np.arange(len(X)), mask=X[:, 0] > 1, dtype="i4", fill_value=-5)
    table["unsigned"], table["scaled"] = np.arange(len(X), dtype="u2") * 3, np.arange(len(X), dtype="i2")
    table["varying"] = np.array([np.arange(i % 3) for i in range(len(X))], object)
    hdu = fits.table_to_hdu(table)
    hdu.name = "GALAXIES"
    fits.HDUList([fits.PrimaryHDU(np.ones((4, 5))), hdu]).writeto("a.fits")
    fits.setval("a.fits", "TSCAL7", value=0.5, ext=1)
    fits.setval("a.fits", "TZERO7", value=10, ext=1)
    stored = fits.getdata("a.fits", 1)
    count = np.where(X[:, 0] > 1, np.nan, stored["count"])
    return np.column_stack([stored["u"], stored["flux"], stored["seen"], count, stored["unsigned"], stored["scaled"]])


def test_a_fits_table_with_nulls_scaling_and_vectors(catalogue):
    assert catalogue[3, -2:].tolist() == [9, 11.5]
    Path("a.fits.gz").write_bytes(gzip.compress(Path("a.fits").read_bytes(), 1))
    for path, table in (("a.fits", None), ("a.fits.gz", "galaxies"), (remote("a.fits"), 1)):
        np.testing.assert_array_equal(read(path, table=table), catalogue)
    with pytest.warns(UserWarning) as said:
        assert kept("a.fits", "name") == NAMES.astype(str).tolist()
    assert "varying (of varying length)" in str([str(warning.message) for warning in said])
    assert distsom.open_dataset("a.fits", table=1).info()["not_read"] == {"varying": "of varying length"}
    np.testing.assert_array_equal(read("a.fits", table=0), np.ones((4, 5)))


@pytest.mark.parametrize("dtype", ["u2", "u4", "u8"])
def test_unsigned_cells_that_astropy_masked(dtype):
    Table({"count": MaskedColumn([1, 2, 49_727], mask=[False, True, False], dtype=dtype)}).write("a.fits")
    np.testing.assert_array_equal(read("a.fits").ravel(), [1, np.nan, 49_727])


@pytest.mark.parametrize(("null", "expected"), [(32_767, [0, 32_767, np.nan]), (-32_768, [np.nan, 32_767, 65_535])])
def test_an_unsigned_null_as_the_standard_gives_it(null, expected):
    Table({"count": np.array([0, 32_767, 65_535], "u2")}).write("a.fits")
    fits.setval("a.fits", "TNULL1", value=null, ext=1)
    np.testing.assert_array_equal(read("a.fits").ravel(), expected)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("path", "options"),
    [("a.fits", {"serialize_method": "data_mask"}), ("a.h5", {"path": "table", "serialize_meta": True})],
)
def test_a_mask_that_astropy_stores_as_a_column(path, options):
    holes = [False, True, False]
    Table({"n": MaskedColumn([1, 2, 3], mask=holes), "name": MaskedColumn(list("abc"), mask=holes)}).write(
        path, **options
    )
    np.testing.assert_array_equal(read(path), [[1], [np.nan], [3]])
    assert columns_of(distsom.open_dataset(path), ["name"]) == {"name": ["a", None, "c"]}


def test_a_table_of_text_and_a_scaled_image():
    columns = [fits.Column("a", "I5", array=[1, 22]), fits.Column("b", "E12.4", array=[0.5, 2e-3])]
    image = fits.ImageHDU(np.array([[1, 2], [3, 40_000]], "u2"))
    fits.HDUList([fits.PrimaryHDU(), fits.TableHDU.from_columns(columns), image]).writeto("a.fits")
    np.testing.assert_allclose(read("a.fits"), [[1, 0.5], [22, 2e-3]])
    np.testing.assert_array_equal(read("a.fits", table=2), fits.getdata("a.fits", 2))


def test_a_file_that_is_cut_short_or_claims_too_much_is_refused_by_name(catalogue):
    with h5py.File("a.h5", "w") as file:
        file["x"] = X
    shutil.copy("a.fits", "b.fits")
    for path in (Path("a.fits"), Path("a.h5")):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with refused(f"{path} cannot be read as .*(cut short|truncated)"):
            distsom.open_dataset(path)
    content = Path("b.fits").read_bytes().replace(b"               20000", b"      20000000000000", 1)
    Path("b.fits").write_bytes(content)
    with refused(r"b\.fits cannot be read as FITS"):
        distsom.open_dataset("b.fits")
