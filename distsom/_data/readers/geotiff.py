"""GeoTIFF scenes, whose pixels are rows, line after line, and whose bands are features."""

import functools
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..._errors import import_extra
from ..._numerics import Array
from ..columns import Column, Columns, check_names, check_width
from ..location import Location, reading
from ..stamps import Stamp
from ..table import Table
from .format import Format, Request
from .ranges import RangeTable, stack

_GDAL_CACHE = 2**25  # Each tile is read once, so GDAL's usual twentieth of all memory would be wasted.


def rasterio() -> Any:
    return import_extra("rasterio", "GeoTIFF", "geotiff")


class Georeference(NamedTuple):
    height: int
    width: int
    crs: str | None
    transform: tuple[float, ...]


@contextmanager
def gdal() -> Iterator[None]:
    with rasterio().Env(GDAL_CACHEMAX=_GDAL_CACHE):
        warnings.filterwarnings("ignore", category=rasterio().errors.NotGeoreferencedWarning)
        yield


@contextmanager
def _opened(file: Location) -> Iterator[Any]:
    with gdal(), rasterio().open(file.path, driver="GTiff", opener=None if file.local else file.fs) as scene:
        try:
            yield scene
        except rasterio().RasterioIOError as error:  # Its own message only points to its cause.
            raise OSError(str(error.__cause__ or error)) from None


def _bands(scene: Any, numbers: list[int], start: int, stop: int) -> Iterator[Array]:
    window = ((start // scene.width, stop // scene.width), (0, scene.width))
    flags, masks = rasterio().enums.MaskFlags, scene.mask_flag_enums
    for number, cells in zip(numbers, scene.read(numbers, window=window), strict=True):
        if flags.all_valid in masks[number - 1]:
            yield cells.ravel()
        elif masks[number - 1] == [flags.nodata]:  # GDAL would decode the tiles again for this.
            yield np.ma.masked_array(cells, cells == scene.nodatavals[number - 1]).ravel()
        else:
            yield np.ma.masked_array(cells, scene.read_masks(number, window=window) == 0).ravel()


def _read(
    bands: Mapping[str, tuple[Location, int]], _: Location, start: int, stop: int, names: Sequence[str]
) -> Columns:
    columns: Columns = {}
    for file in dict.fromkeys(bands[name][0] for name in names):
        own = [name for name in names if bands[name][0] == file]
        with reading(file, "GeoTIFF"), _opened(file) as scene:
            columns |= dict(zip(own, _bands(scene, [bands[name][1] for name in own], start, stop), strict=True))
    return {name: columns[name] for name in names}


def _check_is_whole(scene: Any, size: int) -> None:
    """The first and the last tile must lie within the file, and so must the list of all tiles."""
    high, wide = scene.block_shapes[0]
    down, across = -(-scene.height // high), -(-check_width(scene.width, scene.name) // wide)
    if down * across > size and high > 1:  # GDAL shows one long strip as a tile for each line.
        raise EOFError(f"it declares {scene.height:,} × {scene.width:,} pixels, and has only {size:,} bytes")
    for place in ("0_0", f"{across - 1}_{down - 1}"):
        tags = (scene.get_tag_item(f"BLOCK_{key}_{place}", "TIFF", scene.count) for key in ("OFFSET", "SIZE"))
        if (lacking := sum(int(tag or 0) for tag in tags) - size) > 0:
            raise EOFError(f"it is cut short by {lacking:,} bytes")


class GeoTiffTable(RangeTable):
    def __init__(self, file: Location) -> None:
        super().__init__(file, "GeoTIFF")
        with reading(file, "GeoTIFF"), _opened(file) as scene:
            _check_is_whole(scene, self.file_sizes[0])
            names = [(text or "").strip() for text in scene.descriptions]
            if not all(names) or len({*names, "x", "y"}) < scene.count + 2:
                names = [f"band_{number}" for number in scene.indexes]
            for name, dtype, colour in zip(names, scene.dtypes, scene.colorinterp, strict=True):
                is_alpha = colour.name == "alpha"
                self.columns[name] = Column(np.dtype(dtype), aside="alpha band" if is_alpha else None, guessed=is_alpha)
            self.bands = {name: (file, number) for number, name in enumerate(names, 1)}
            crs, self.unit = scene.crs.to_wkt() if scene.crs else None, scene.block_shapes[0][0] * scene.width
            self.georeference = Georeference(scene.height, scene.width, crs, tuple(scene.transform)[:6])
        self.reader = functools.partial(_read, self.bands)
        self.details |= {"height": self.georeference.height, "width": self.georeference.width}
        self._set_grid()

    def _set_grid(self) -> None:
        """The centres of the pixels on the map or, in a scene that is turned, their numbers."""
        height, width, _, (a, b, c, d, e, f) = self.georeference
        down, across = np.arange(check_width(height, self.file)), np.arange(width)
        self.set_axes({"y": down, "x": across} if b or d else {"y": f + e * (down + 0.5), "x": c + a * (across + 0.5)})

    def take_bands_of(self, tables: Sequence["GeoTiffTable"]) -> None:
        """Become the scene of which each of these files is one band, and name each band after its file."""
        names = [table.file.name.partition(".")[0] for table in tables]
        check_names([*names, *self.axes], f"The scene of {self.file} and the files beside it")
        columns = {name: next(iter(table.columns.values())) for name, table in zip(names, tables, strict=True)}
        self.columns, self.stamps = columns, [Stamp.of(table.file) for table in tables]
        self.file_sizes = [stamp.size or 0 for stamp in self.stamps]
        self.reader = functools.partial(
            _read, {name: (table.file, 1) for name, table in zip(names, tables, strict=True)}
        )
        self._set_grid()


class GeoTiff(Format):
    name, suffixes, magic = "GeoTIFF", (".tif", ".tiff"), re.compile(rb"II[*+]\0|MM\0[*+]")
    has_company = True

    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        tables = [GeoTiffTable(file) for file in files]
        first = tables[0]
        if tables[1:] and all(len(own.bands) == 1 and own.georeference == first.georeference for own in tables):
            first.take_bands_of(tables)
            tables = [first]
        return stack(at, tables, request)
