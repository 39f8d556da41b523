"""Scenes, cubes and fields: their rows, and results that go back onto their grids."""

from pathlib import Path

import cftime
import fsspec
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr

import distsom
from tests.support import refused, rows_of, run

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore:Skipped")]
PLACE = {"crs": "EPSG:32618", "transform": rasterio.Affine(30, 0, 1000, 0, -30, 5000)}
BANDS = np.random.default_rng(0).integers(0, 40, (3, 300, 130)).astype("u1")
PIXELS = np.where(BANDS == 0, np.nan, BANDS).reshape(3, -1).T


def write_scene(path, bands=BANDS, **options):
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **PLACE | options) as scene:
        scene.write(bands)
    return path


@pytest.mark.parametrize("layout", [{}, {"tiled": True, "compress": "lzw"}, {"interleave": "band", "blockysize": 300}])
def test_pixels_are_rows_and_nodata_is_missing(layout):
    data = distsom.open_dataset(write_scene("a.tif", nodata=0, **layout))
    assert data.feature_names == ["band_1", "band_2", "band_3"] and data.n_blocks > 3
    np.testing.assert_array_equal(rows_of(data), PIXELS)
    found = distsom.KMeans(2, missing="skip").fit(data).assign(data).compute()
    assert found[["x", "y"]].iloc[131].tolist() == [1045, 4955]
    fsspec.filesystem("memory").put_file("a.tif", "/scenes/a")
    np.testing.assert_array_equal(rows_of(distsom.open_dataset("memory://scenes/a")), PIXELS)


def test_a_mask_names_of_bands_and_a_file_for_each_band():
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(write_scene("a.tif"), "r+") as scene:
        scene.write_mask(BANDS[0] > 5)
        scene.descriptions = ("red", "green", "nir")
    data = distsom.open_dataset("a.tif", derive={"ndvi": "(nir - red) / (nir + red)"}, features="ndvi")
    red, _, nir = BANDS.reshape(3, -1).astype(float)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(rows_of(data)[:, 0], np.where(red > 5, (nir - red) / (nir + red), np.nan))
    Path("scene").mkdir()
    for number, band in zip((2, 3, 10), BANDS, strict=True):
        write_scene(f"scene/B{number}.TIF", band[None], nodata=0)
    assert distsom.open_dataset("scene").feature_names == ["B2", "B3", "B10"]
    np.testing.assert_array_equal(rows_of(distsom.open_dataset("scene")), PIXELS)


def test_a_scene_that_is_cut_short_is_refused_by_name():
    Path("b.tif").write_bytes(Path(write_scene("a.tif")).read_bytes()[:-5000])
    with refused(r"b\.tif cannot be read as GeoTIFF"):
        distsom.open_dataset("b.tif")


def test_classes_go_onto_the_map():
    write_scene("a.tif", nodata=0)
    run("fit", "kmeans", "a.tif", "--n-clusters", 4, "--missing", "skip", "-o", "k.npz")
    run("predict", "k.npz", "a.tif", "-o", "classes.tif", "--where", "x > 1100")
    expected = distsom.load_model("k.npz").predict(PIXELS).reshape(300, 130)
    expected[:, :3] = -1
    with rasterio.open("classes.tif") as scene:
        assert (scene.crs, scene.transform, scene.nodata) == (PLACE["crs"], PLACE["transform"], 255)
        assert scene.dtypes == ("uint8",) and scene.descriptions == ("cluster",)
        np.testing.assert_array_equal(scene.read(1), np.where(expected < 0, 255, expected))
    with refused("needs the pixels of one scene"):
        distsom.load_model("k.npz").predict_to(PIXELS, "b.tif")
    with refused("bands must be among .*'cluster', 'distance'"):
        distsom.load_model("k.npz").predict_to("a.tif", "b.tif", bands="probability")


def test_named_classes_have_codes_and_probabilities_a_band_each():
    labels = np.where(BANDS[0].ravel() > 20, "water", "forest")
    model = distsom.RBFClassifier(8, missing="skip", random_state=0).fit(write_scene("a.tif", nodata=0), labels)
    model.predict_to("a.tif", "classes.tif")
    model.predict_to("a.tif", "memory://scenes/chances.tif", bands="probability")
    with rasterio.open("classes.tif") as scene:
        assert [scene.tags(1).get(f"class_{code}") for code in scene.read(1).ravel()] == model.predict(PIXELS).tolist()
    with rasterio.open("/scenes/chances.tif", opener=fsspec.filesystem("memory")) as scene:
        assert scene.descriptions == ("probability_forest", "probability_water") and np.isnan(scene.nodata)
        np.testing.assert_allclose(scene.read().reshape(2, -1).T, model.predict_proba(PIXELS), atol=1e-6)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0), (2, 0, 1)])
def test_a_cube_is_a_scene(axes, order):
    np.save("cube.npy", np.array(BANDS.transpose(axes), order=order))
    data = distsom.open_dataset("cube.npy", sample_dims=[axes.index(1), axes.index(2)])
    np.testing.assert_array_equal(rows_of(data), BANDS.reshape(3, -1).T)
    model = distsom.KMeans(3, max_iter=2).fit(data)
    model.predict_to("cube.npy", "classes.tif")
    with rasterio.open("classes.tif") as scene:
        np.testing.assert_array_equal(scene.read(1), data.unstack_samples(model.predict(data)))


def field(times=None):
    values = np.random.default_rng(0).normal(size=(40, 3, 4))
    values[5], values[:, 0, 0] = np.nan, np.nan
    coordinates = {
        "time": pd.date_range("2000", periods=40) if times is None else times,
        "lat": ("lat", [0.1, 0.2, 0.3], {"units": "degrees_north"}),
        "lon": [1.5, 2.5, 3.5, 4.5],
    }
    return xr.Dataset({"sst": (["time", "lat", "lon"], values, {"units": "K"})}, coordinates)


@pytest.mark.parametrize(
    ("units", "calendar", "first"),
    [
        ("days since 2000-01-01", "standard", "2000-01-01"),
        ("hours since 1-1-1 00:00:0.0", "standard", "0001-01-01T00:00:00"),
        ("days since 2000-02-29", "360_day", "2000-02-29T00:00:00"),
        ("days since 1850-01-01", "noleap", "1850-01-01T00:00:00"),
        ("hours since 0000-01-01 00:00:00", "standard", "0"),
        ("months since 1960-01-01", "standard", "0"),
    ],
)
def test_every_calendar_opens_and_is_written(units, calendar, first):
    original = field(("time", np.arange(40.0), {"units": units, "calendar": calendar}))
    original.to_netcdf("a.cdf", engine="scipy")
    run("fit", "som", "a.cdf", "--sample-dims", "time", "--shape", "2x2", "-o", "som.npz")
    for suffix in ("csv", "parquet", "zarr", "nc"):
        run("predict", "som.npz", "a.cdf", "-o", f"nodes.{suffix}")
    table = pd.read_csv("nodes.csv", dtype={"time": str})
    assert table.time[0].startswith(first) and len(pd.read_parquet("nodes.parquet")) == 39
    np.testing.assert_array_equal(xr.open_zarr("nodes.zarr", consolidated=False).node, table.node)
    with xr.open_dataset("nodes.nc", decode_times=False) as nodes:
        np.testing.assert_array_equal(nodes.node, np.insert(table.node.to_numpy(float), 5, np.nan))
        if first == "0":
            assert nodes.time.units == units and nodes.time.values.tolist() == list(range(40))
        else:
            written = cftime.num2date(nodes.time, nodes.time.units, nodes.time.calendar)
            assert list(map(str, written)) == list(map(str, cftime.num2date(original.time, units, calendar)))


def test_patterns_have_coordinates_and_units():
    field().to_netcdf("a.nc4", engine="h5netcdf")
    run("fit", "som", "a.nc4", "--sample-dims", "time", "--shape", "2x3", "--normalization", "zscore", "-o", "som.npz")
    run("convert", "som.npz", "a.nc4", "-o", "patterns.nc")
    run("convert", "som.npz", "-o", "plain.nc")
    prototypes = distsom.load_model("som.npz").prototypes()
    with xr.open_dataset("patterns.nc") as patterns, xr.open_dataset("plain.nc") as plain:
        assert patterns.sst.dims == ("row", "column", "lat", "lon")
        assert (patterns.sst.units, patterns.lat.units) == ("K", "degrees_north")
        np.testing.assert_array_equal(patterns.sst.values.reshape(2, 3, 12)[..., 1:], prototypes)
        np.testing.assert_array_equal(plain.prototypes.sel(feature="sst[lat=0.1 lon=2.5]"), prototypes[..., 0])


def test_frames_and_matrices_are_unstacked():
    data = distsom.open_dataset(field(), sample_dims="time")
    som = distsom.SOM((2, 2)).fit(data)
    results, distances = data.unstack_samples(som.assign(data)), data.unstack_samples(som.transform(data))
    assert list(results) == ["node", "row", "column", "distance"] and distances.dims == ("time", "result")
    np.testing.assert_allclose(results.distance, distances.min("result", skipna=False))
    xr.testing.assert_equal(results.node, data.unstack_samples(som.predict(data)))


def test_the_same_grid_in_another_form_is_accepted():
    original = field()
    som = distsom.SOM((2, 2), missing="ignore").fit(distsom.open_dataset(original, sample_dims="time"))
    expected = som.predict(original).compute()
    for other in (original.transpose("lon", "time", "lat"), original.assign_coords(lat=original.lat.astype("f4"))):
        data = distsom.open_dataset(other, sample_dims="time")
        for given in (other, data):
            np.testing.assert_array_equal(som.predict(given).compute(), expected)
    masked = original.where((original.lat != 0.3) | (original.lon != 4.5))
    rows = np.delete(masked.sst.values.reshape(40, 12)[:, 1:], 5, axis=0)
    np.testing.assert_array_equal(som.predict(masked).compute(), som.predict(rows))
