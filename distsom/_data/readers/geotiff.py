"""GeoTIFF scenes, whose pixels are rows, line after line, and whose bands are features."""

import copy
import functools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..._errors import InputError
from ..columns import Column, Columns, check_names, check_width
from ..inputs import glob_root
from ..location import Location, reading
from ..request import Request
from ..table import Table
from .band_files import band_names, check_are_tiles, short_names
from .choice import choose_table
from .ranges import RangeTable, stack
from .scene import Band, Georeference, band_of, band_type, open_scene, pages_of, read_bands


def _read(bands: Mapping[str, Band], _: Location, start: int, stop: int, names: Sequence[str]) -> Columns:
    columns: Columns = {}
    for file, page in dict.fromkeys((bands[name].file, bands[name].page) for name in names):
        own = [name for name in names if bands[name].file == file]
        with reading(file, "GeoTIFF"), open_scene(file, page) as scene:
            columns |= dict(zip(own, read_bands(scene, [bands[name] for name in own], start, stop), strict=True))
    return {name: columns[name] for name in names}


def _check_is_whole(scene: Any, file: Location, size: int) -> None:
    """The first and the last tile must lie within the file, and so must the list of all tiles."""
    high, wide = scene.block_shapes[0]
    down, across = -(-scene.height // high), -(-check_width(scene.width, file) // wide)
    if down * across > size and high > 1:  # GDAL shows one long strip as a tile for each line.
        raise EOFError(f"it declares {scene.height:,} × {scene.width:,} pixels, and has only {size:,} bytes")
    for place in ("0_0", f"{across - 1}_{down - 1}"):
        tags = (scene.get_tag_item(f"BLOCK_{key}_{place}", "TIFF", scene.count) for key in ("OFFSET", "SIZE"))
        if (lacking := sum(int(tag or 0) for tag in tags) - size) > 0:
            raise EOFError(f"it is cut short by {lacking:,} bytes")


def _choose_page(scene: Any, file: Location, asked: str | int | None) -> int:
    sizes = [re.sub(r".*\((\d+)P x (\d+)L x (\d+)B\)", r"\2 × \1 × \3", text) for _, text in pages_of(scene)]
    sizes = sizes or [f"{scene.height} × {scene.width} × {scene.count}"]
    return int(choose_table(file, asked, {str(page): f"a page of {size}" for page, size in enumerate(sizes)}))


class GeoTiffTable(RangeTable):
    def __init__(self, file: Location, asked: str | int | None) -> None:
        super().__init__(file, "GeoTIFF")
        with reading(file, "GeoTIFF"), open_scene(file) as scene:
            if not (page := _choose_page(scene, file, asked)):
                self._describe(scene, page)
        if page:
            with reading(file, "GeoTIFF"), open_scene(file, page) as scene:
                self._describe(scene, page)
        self.details |= {"height": self.georeference.height, "width": self.georeference.width}
        self.details |= {} if asked is None else {"table": page}
        self._set_grid()

    def _describe(self, scene: Any, page: int) -> None:
        _check_is_whole(scene, self.file, self.file_sizes[0])
        names = [(text or "").strip() for text in scene.descriptions]
        if not all(names) or len({*names, "x", "y"}) < scene.count + 2:
            names = [f"band_{number}" for number in scene.indexes]
        bands = {name: band_of(scene, self.file, page, number) for number, name in enumerate(names, 1)}
        for (name, band), colour, units in zip(bands.items(), scene.colorinterp, scene.units, strict=True):
            column = Column(band.marks.decoded_type(band_type(scene, band.number)), units=units)
            self.columns[name] = (
                column._replace(excluded="alpha band", guessed=True) if colour.name == "alpha" else column
            )
        self.georeference, self.unit = Georeference.of(scene), scene.block_shapes[0][0] * scene.width
        self._set_bands(bands)

    def _set_bands(self, bands: dict[str, Band]) -> None:
        self.bands, self.reader = bands, functools.partial(_read, bands)
        self.has_blanks = any(band.marks.fills or band.has_mask or band.alphas for band in bands.values())

    def _set_grid(self) -> None:
        """The centres of the pixels on the map or, in a scene that is turned, their numbers."""
        height, width, _, (a, b, c, d, e, f), *_ = self.georeference
        down, across = np.arange(check_width(height, self.file)), np.arange(width)
        self.set_axes({"y": down, "x": across} if b or d else {"y": f + e * (down + 0.5), "x": c + a * (across + 0.5)})

    def measuring(self, names: Collection[str]) -> "GeoTiffTable":
        """The scene in which these bands mask no others. GDAL calls any fourth band of bytes alpha, infrared too."""
        measured = {self.bands[name].number for name in names if name in self.bands}
        if not any(measured.intersection(band.alphas) for band in self.bands.values()):
            return self
        twin = copy.copy(self)
        twin._set_bands(  # noqa: SLF001
            {name: band._replace(alphas=tuple(set(band.alphas) - measured)) for name, band in self.bands.items()}
        )
        return twin

    def for_request(self, request: Request) -> Table:
        return self.measuring([*(request.model_features or ()), *request.recipe.needed])

    def take_bands_of(self, tables: Sequence["GeoTiffTable"], scene: Location, asked: Collection[str]) -> None:
        """Become the scene of which each of these files is one band, and name each band after its file."""
        whole = band_names([table.file for table in tables])
        check_names([*whole, *self.axes], f"The scene of {self.file} and the files beside it")
        pooled = [band for band in self.bands if all(band in table.bands for table in tables)]
        names = short_names(whole, [*self.axes, "file", *pooled], asked)
        files = dict(zip(names, tables, strict=True))
        self.aliases = {other: name for name, others in names.items() for other in others if other != name}
        self.columns = {name: next(iter(table.columns.values())) for name, table in files.items()}
        self._set_bands({name: next(iter(table.bands.values())) for name, table in files.items()})
        self.stamps = [table.stamps[0] for table in tables]
        self.name, self.file_sizes = str(scene), [stamp.size or 0 for stamp in self.stamps]
        self._set_grid()


def open_geotiff(at: Location, files: list[Location], request: Request) -> Table:
    """Files of one band each are the bands of a scene if they share a grid, unless the job names that one band."""
    measured = [*(request.features or request.model_features or ()), *request.recipe.needed]
    tables = [GeoTiffTable(file, request.table).measuring(measured) for file in files]
    first, band = tables[0], next(iter(tables[0].bands))
    if not tables[1:] or any(len(table.bands) > 1 for table in tables):
        return stack(at, tables, request)
    if band in measured and band not in band_names(files) and all(band in table.bands for table in tables):
        return stack(at, tables, request)
    if any(table.georeference != first.georeference for table in tables):
        check_are_tiles({table.file: table.georeference for table in tables}, band)
        return stack(at, tables, request)
    if request.samples is not None:
        raise InputError(
            f"The files of {at} are the bands of one scene, so a sample sheet cannot tell their rows apart. "
            f"If each file is a sample instead, pass features={band!r}."
        )
    first.take_bands_of(tables, scene := Location(at.fs, glob_root(at), str(at)), measured)
    table = stack(at, [first], request)
    table.files = [scene]
    return table
