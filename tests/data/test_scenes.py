"""What a GeoTIFF says beside its pixels: nodata, alpha, packing, pages, control points and the files of its bands."""

from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC

import distsom
from distsom import open_dataset
from tests.data.suite import columns_of
from tests.support import refused, rows_of

pytestmark = [
    pytest.mark.usefixtures("in_tmp"),
    pytest.mark.filterwarnings("ignore:Skipped", "ignore:Columns were left", "ignore:Dataset has no geotransform"),
]
BANDS = np.arange(1, 73, dtype="u1").reshape(6, 3, 4)
PIXELS = BANDS.reshape(6, -1).T.astype(float)


def write(path, bands, pixel=10, west=0, settings=(), **options):
    count, height, width = bands.shape
    place = {"crs": "EPSG:32618", "transform": rasterio.Affine(pixel, 0, west, 0, -pixel, 500)} | options
    Path(path).parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **place) as scene:
        for name, value in dict(settings).items():
            setattr(scene, name, value)
        scene.write(bands)
    return path


@pytest.mark.parametrize(
    ("nodata", "cell"),
    [(-3.40282e38, np.finfo("f4").min), (-3.4e38, -3.4e38), (-np.inf, -np.inf), (3.4e38, np.finfo("f4").max)],
)
def test_nodata_that_is_declared_with_too_few_digits(nodata, cell):
    write("a.tif", np.array([[[1, cell]]], "f4"), nodata=nodata)
    np.testing.assert_array_equal(rows_of(open_dataset("a.tif")).ravel(), [1, np.nan])


@pytest.mark.parametrize("n_bands", [1, 3, 5])
@pytest.mark.parametrize("nodata", [None, 2])
def test_alpha_masks_any_number_of_bands(n_bands, nodata):
    bands, expected = BANDS[: n_bands + 1].copy(), np.where(nodata == PIXELS, np.nan, PIXELS)[:, :n_bands]
    bands[-1, 0, 0], expected[0] = 0, np.nan
    colours = [ColorInterp.gray, *[ColorInterp.undefined] * (n_bands - 1), ColorInterp.alpha]
    write("a.tif", bands, settings={"colorinterp": colours}, nodata=nodata, photometric="minisblack")
    np.testing.assert_array_equal(rows_of(open_dataset("a.tif")), expected)


def test_a_fourth_band_that_is_a_feature_is_a_measurement():
    bands = BANDS[:4].copy()
    bands[3, 0, 0] = 0
    pixels, path = bands.reshape(4, -1).T, write("a.tif", bands)
    assert open_dataset(path).left_out["band_4"] == "alpha band" and np.isnan(rows_of(open_dataset(path))[0]).all()
    data = open_dataset(path, features=["band_1", "band_2", "band_3", "band_4"])
    np.testing.assert_array_equal(rows_of(data), pixels)
    index = open_dataset(path, derive={"ndvi": "(band_4 - band_1) / (band_4 + band_1)"}, features="ndvi")
    assert rows_of(index)[0, 0] == -1
    for fitted in (data, index):
        model = distsom.KMeans(2, random_state=0).fit(fitted)
        assert model.score(path) == model.score(open_dataset(path)) == model.score(fitted)


def test_scale_and_offset_apply_after_nodata():
    write("a.tif", BANDS[:2], settings={"scales": [0.5, 1], "offsets": [-1, 100]}, nodata=2)
    expected = np.where(PIXELS == 2, np.nan, PIXELS)[:, :2] * [0.5, 1] + [-1, 100]
    np.testing.assert_array_equal(rows_of(open_dataset("a.tif")), expected)


def test_control_points_and_rational_functions_reach_the_results():
    points = [GroundControlPoint(row, column, 10 + column, 50 - row, 0) for row, column in [(0, 0), (3, 0), (0, 4)]]
    terms = {f"{axis}_{part}_coeff": [1.0] + [0.0] * 19 for axis in ("line", "samp") for part in ("num", "den")}
    terms |= {f"{name}_{part}": 2.0 for name in ("height", "lat", "long", "line", "samp") for part in ("off", "scale")}
    write("a.tif", BANDS[:2], transform=None, crs="EPSG:4326", gcps=points, rpcs=RPC(**terms))
    distsom.KMeans(2).fit("a.tif").predict_to("a.tif", "classes.tif")
    with rasterio.open("a.tif") as scene, rasterio.open("classes.tif") as classes:
        assert [point.asdict() for point in classes.gcps[0]] == [point.asdict() for point in scene.gcps[0]]
        assert len(classes.gcps[0]) == 3 and classes.gcps[1] == "EPSG:4326"
        assert classes.rpcs.to_dict() == scene.rpcs.to_dict()


def test_one_of_several_pages_must_be_named():
    for page in range(3):
        write("a.tif", BANDS[2 * page : 2 * page + 2], append_subdataset="YES" if page else "NO")
    with refused(r"several tables.*option table: '0' \(a page of 3 × 4 × 2\); '1'.*'2'"):
        open_dataset("a.tif")
    fsspec.filesystem("memory").put_file("a.tif", "/pages/a.tif")
    for source, page in (("a.tif", 0), ("a.tif", "1"), ("memory://pages/a.tif", 2)):
        np.testing.assert_array_equal(rows_of(open_dataset(source, table=page)), PIXELS[:, 2 * int(page) :][:, :2])
    with refused("has no table 1"):
        open_dataset(write("b.tif", BANDS), table=1)


def test_overviews_and_masks_are_neither_pages_nor_scenes(recwarn):
    with rasterio.open(write("inner/a.tif", BANDS[:2]), "r+") as scene:
        scene.build_overviews([2])
    with (
        rasterio.Env(TIFF_USE_OVR=True, GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open(write("outer/a.tif", BANDS[:2]), "r+") as scene,
    ):
        scene.build_overviews([2])
        scene.write_mask(BANDS[0] > 1)
    assert sorted(path.name for path in Path("outer").iterdir())[:2] == ["a.tif", "a.tif.msk"]
    np.testing.assert_array_equal(rows_of(open_dataset("inner")), PIXELS[:, :2])
    np.testing.assert_array_equal(rows_of(open_dataset("outer")), [[np.nan, np.nan], *PIXELS[1:, :2]])
    assert not [warning for warning in recwarn if "were not read" in str(warning.message)]


@pytest.mark.parametrize("pattern", ["HLS.S30.T10.{}.tif", "HLS.{}.v2.0.tif", "{}/ndvi.tif", "{}.tif"])
def test_band_files_are_named_by_what_tells_them_apart(pattern):
    names = ["band_1", "B03"]
    Path("scene").mkdir()
    for name, band in zip(names, BANDS, strict=False):
        write(f"scene/{pattern.format(name)}", band[None])
    data = open_dataset("scene")
    assert set(data.feature_names) == set(names) and set(columns_of(data, ["file"])["file"]) == {"scene"}
    np.testing.assert_array_equal(rows_of(open_dataset("scene", features=names)), PIXELS[:, :2])


def test_band_files_on_two_grids_are_refused_and_tiles_are_not():
    write("scene/B02.tif", np.ones((1, 6, 8), "u1")), write("scene/B05.tif", BANDS[:1], pixel=20)
    with refused(r"B02\.tif and .*B05\.tif cover the same ground.*features='band_1'"):
        open_dataset("scene")
    assert open_dataset("scene", features="band_1").n_samples == 60
    write("tiles/west.tif", BANDS[:1]), write("tiles/east.tif", BANDS[1:2], west=30)
    assert rows_of(open_dataset("tiles")).ravel().tolist() == [*range(13, 25), *range(1, 13)]


def test_a_sheet_with_a_row_for_each_band_file():
    write("d/a.tif", BANDS[:1]), write("d/b.tif", BANDS[1:2])
    sheet = pd.DataFrame({"file": ["a.tif", "b.tif"], "dose": [1, 2]})
    sheet.to_csv("sheet.csv", index=False)
    with refused("bands of one scene.*features='band_1'"):
        open_dataset("d", samples="sheet.csv")
    with refused("sample sheet"):
        open_dataset("d", samples=sheet)
    data = open_dataset("d", samples="sheet.csv", features="band_1")
    assert columns_of(data, ["band_1", "dose"]) == {"band_1": list(range(1, 25)), "dose": [1] * 12 + [2] * 12}


def test_what_gdal_derived_from_a_raster_goes_when_that_is_replaced():
    model = distsom.KMeans(2).fit(write("a.tif", BANDS[:3]))
    beside = [Path(f"o.tif.{suffix}") for suffix in ("ovr", "aux.xml", "msk", "notes")]
    for path in beside:
        path.write_text("old")
    model.predict_to("a.tif", "o.tif")
    with refused("holds only numbers"):
        model.predict_to("a.tif", "o.tif", keep="file")
    assert all(path.exists() for path in beside)
    model.predict_to("a.tif", "o.tif")
    assert [path.name for path in beside if path.exists()] == ["o.tif.notes"]


def write_band_files(date, bands):
    for name, cells in zip(bands, BANDS, strict=False):
        write(f"{date}/LC08_L2SP_{date}_{name}.TIF", cells[None])
    return date


def test_a_model_of_one_scene_takes_the_next():
    model = distsom.KMeans(2).fit(first := write_band_files("20200101", ["SR_B2", "SR_B3"]))
    assert list(model.feature_names_in_) == ["B2", "B3"]
    for scene in (
        write_band_files("20210101", ["SR_B2", "SR_B3"]),
        write_band_files("20220101", ["SR_B2", "SR_B3", "QA_PIXEL"]),
    ):
        assert model.score(scene) == model.score(open_dataset(scene)) == model.score(first)


def test_a_band_answers_to_the_whole_name_of_its_file():
    scene, names = write_band_files("20200101", ["B2", "B3"]), ["LC08_L2SP_20200101_B2", "LC08_L2SP_20200101_B3"]
    frame = pd.DataFrame(PIXELS[:, :2], columns=names)
    model = distsom.KMeans(2).fit(frame)
    assert model.score(scene) == model.score(open_dataset(scene)) == pytest.approx(model.score(frame))
    assert open_dataset(scene, where=f"{names[0]} > 2").n_samples == 10


@pytest.mark.parametrize("names", [["ndvi_2020", "ndvi_2021"], ["wind_x", "wind_y"], ["a_band_1", "a_band_2"]])
def test_a_band_keeps_a_name_whose_end_would_mislead(names):
    for name, cells in zip(names, BANDS, strict=False):
        write(f"scene/{name}.tif", cells[None])
    assert open_dataset("scene").feature_names == names
