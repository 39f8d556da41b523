"""One page of a TIFF file, through rasterio: its place on the map, and the cells of its bands."""

import io
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from ..._errors import import_extra
from ..._numerics import Array
from ..location import Location
from .marks import NO_MARKS, Marks, decode, with_fills, with_packing

_GDAL_CACHE = 2**25  # Each tile is read once, so GDAL's usual twentieth of all memory would be wasted.
SIDECARS = (".ovr", ".ovr.aux.xml", ".aux.xml", ".msk", ".msk.ovr")  # A raster's overviews, statistics and mask.
UNPLACED = (1, 0, 0, 0, 1, 0)  # The transform of a picture that has none.


def rasterio() -> Any:
    return import_extra("rasterio", "GeoTIFF", "geotiff")


@contextmanager
def gdal() -> Iterator[None]:
    with rasterio().Env(GDAL_CACHEMAX=_GDAL_CACHE):
        warnings.filterwarnings("ignore", category=rasterio().errors.NotGeoreferencedWarning)
        yield


@contextmanager
def open_scene(file: Location, page: int = 0) -> Iterator[Any]:
    """GDAL quotes parts of a file's name in its messages, so it gets one without a credential."""
    name = file.safe_path
    folder = name.removesuffix(file.name)

    def open_bytes(path: str, mode: str = "rb") -> IO[bytes]:
        """GDAL asks for a later page in the mode "r", which Python takes to mean text."""
        if not path.startswith(folder):
            raise FileNotFoundError(path)
        own = file if path == name else file.parent / path.removeprefix(folder)
        return io.BufferedReader(file.fs.open(own.path, "rb"))  # rasterio would confuse two equal streams of fsspec's.

    opener = None if file.local else open_bytes if page or name != file.path else file.fs
    with gdal(), ExitStack() as closing:
        scene = closing.enter_context(rasterio().open(name, driver="GTiff", opener=opener))
        if page:
            scene = closing.enter_context(rasterio().open(pages_of(scene)[page][0], driver="GTiff"))
        try:
            yield scene
        except rasterio().RasterioIOError as error:  # Its own message only points to its cause.
            raise OSError(str(error.__cause__ or error)) from None


def pages_of(scene: Any) -> list[tuple[str, str]]:
    """GDAL's name and description of each page, if there are several. Overviews and masks are no pages."""
    tags = scene.tags(ns="SUBDATASETS")
    return [(tags[key], tags[key.replace("_NAME", "_DESC")]) for key in tags if key.endswith("_NAME")]


class Georeference(NamedTuple):
    height: int
    width: int
    crs: str | None = None
    transform: tuple[float, ...] = UNPLACED
    control_points: tuple[tuple[float, ...], ...] = ()  # The row, column, x, y and z of each.
    rational_functions: str | None = None  # The RPCs of a scene that has not been rectified, in JSON.

    @classmethod
    def of(cls, scene: Any) -> "Georeference":
        points, their_crs = scene.gcps
        crs = scene.crs or their_crs
        return cls(
            scene.height,
            scene.width,
            crs.to_wkt() if crs else None,
            tuple(scene.transform)[:6],
            tuple((point.row, point.col, point.x, point.y, point.z) for point in points),
            json.dumps(scene.rpcs.to_dict()) if scene.rpcs else None,
        )

    def profile(self) -> dict[str, object]:
        """The arguments with which rasterio writes a raster in the same place."""
        profile: dict[str, object] = {"height": self.height, "width": self.width, "crs": self.crs}
        if self.transform != UNPLACED:
            profile["transform"] = rasterio().Affine(*self.transform)
        elif self.control_points:
            profile["gcps"] = [rasterio().control.GroundControlPoint(*point) for point in self.control_points]
            profile["crs"] = self.crs or rasterio().CRS()
        if self.rational_functions:
            profile["rpcs"] = rasterio().rpc.RPC(**json.loads(self.rational_functions))
        return profile


class Band(NamedTuple):
    file: Location
    page: int
    number: int
    marks: Marks
    has_mask: bool  # Whether GDAL knows of missing pixels that neither the marks nor an alpha band show.
    alphas: tuple[int, ...]  # The other bands of its file whose 0 says that a pixel is missing.


def band_type(scene: Any, number: int) -> np.dtype:
    return np.dtype(scene.dtypes[number - 1].replace("complex_int16", "complex64"))


def band_of(scene: Any, file: Location, page: int, number: int) -> Band:
    stored, nodata, marks = band_type(scene, number), scene.nodatavals[number - 1], NO_MARKS
    flags, kinds = scene.mask_flag_enums[number - 1], rasterio().enums.MaskFlags
    has_mask = kinds.all_valid not in flags and kinds.alpha not in flags and flags != [kinds.nodata]
    if flags == [kinds.nodata] and stored.kind != "f" and stored.itemsize > 4:
        has_mask = True  # rasterio gives nodata as a float, which does not hold every such value.
    elif nodata is not None and stored.kind in "iuf":
        marks = with_fills(marks, stored, [nodata])
        if marks.fills and stored.kind == "f" and np.isfinite(nodata):  # GDAL too allows for rounding.
            marks = marks._replace(tolerance=4 * float(np.finfo(np.float32).eps) * abs(nodata))
    if stored.kind in "iuf":
        marks = with_packing(marks, scene.scales[number - 1], scene.offsets[number - 1])
    alphas = [own for own, colour in enumerate(scene.colorinterp, 1) if colour.name == "alpha"]
    return Band(file, page, number, marks, has_mask, () if number in alphas else tuple(alphas))


def read_bands(scene: Any, bands: Sequence[Band], start: int, stop: int) -> Iterator[Array]:
    """The pixels of whole lines. Marks are applied here, since GDAL would decode the tiles again for its masks."""
    window = ((start // scene.width, stop // scene.width), (0, scene.width))
    numbers = list(dict.fromkeys(number for band in bands for number in (band.number, *band.alphas)))
    stored = dict(zip(numbers, scene.read(numbers, window=window), strict=True))
    for band in bands:
        cells, masks = decode(stored[band.number], band.marks), [stored[number] for number in band.alphas]
        if band.has_mask:
            masks.append(scene.read_masks(band.number, window=window))
        for mask in masks:
            cells = np.ma.masked_array(cells, mask == 0)
        yield cells.ravel()
