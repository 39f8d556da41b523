"""Results as a raster on the grid of the scene that they came from."""

import numpy as np

from ..._errors import InputError
from ..location import Location, writing
from ..readers.geotiff import GeoTiffTable
from ..readers.scene import SIDECARS, Georeference, gdal, rasterio
from ..replacing import GEOTIFF_FILE, holds_something
from ..staging import through_links, written_locally
from ..table import Table
from .palette import pale_colours
from .raw_rows import NO_CODE, Results

_TILE = 256


def scene_of(raw: Table) -> Georeference:
    """A cube, or a field whose samples have two dimensions, is a picture without a place on the map."""
    rasterio()
    if len(raw.parts) == 1 and isinstance(scene := raw.parts[0], GeoTiffTable):
        return scene.georeference
    if len(raw.axes) != 2 or raw.on_grid(0) is not None:
        raise InputError(f"A GeoTIFF needs the pixels of one scene or cube, which {raw.name} is not.")
    height, width = map(len, raw.axes.values())
    return Georeference(height, width)


def _colour_table(results: Results) -> dict[int, tuple[int, ...]]:
    """For a raster that has one band, of classes, that fit in two bytes. Names take their colours in sorted order."""
    (name, kind), *others = results.types.items()
    if others or kind.kind != "i" or name not in ("group", "cluster", "node", "prediction"):
        return {}
    names = list(map(str, results.codes.get(name, ())))
    if (count := len(names) or int(results.largest()[name]) + 1) >= 2**16:
        return {}
    order = sorted(range(count), key=names.__getitem__) if names else range(count)
    return dict(zip(order, pale_colours(count), strict=True))


def _band_type(raw: Table, results: Results) -> tuple[str, float]:
    """With its nodata: whole numbers if every band has those, and else float32 unless a kept column needs more."""
    if all(kind.kind == "i" for kind in results.types.values()):
        return "int32", NO_CODE
    kept = [raw.columns[name].number_type for name in results.types if name in raw.columns]
    least = np.float32 if results.kept_fit_float32() else np.float64
    return np.result_type(least, *(kind for kind in kept if kind is not None)).name, np.nan


def _remove_sidecars(target: Location) -> None:
    """GDAL would apply an earlier raster's. It looks beside the name that it was given, which may be a link's."""
    for raster in (target, through_links(target)):
        for file in (raster.parent / f"{raster.name}{suffix}" for suffix in SIDECARS):
            if file.is_file():
                with writing(target):
                    file.fs.rm_file(file.path)


def write_geotiff(raw: Table, results: Results, target: Location) -> None:
    place, colours, (dtype, nodata) = scene_of(raw), _colour_table(results), _band_type(raw, results)
    if colours:
        dtype, nodata = ("uint8", 2**8 - 1) if len(colours) < 2**8 else ("uint16", 2**16 - 1)
    height, width, replaces = place.height, place.width, holds_something(target)
    bands = {"count": len(results.types), "dtype": dtype, "nodata": nodata, "interleave": "band"}
    layout = {"tiled": True, "blockxsize": _TILE, "blockysize": _TILE, "compress": "deflate", "bigtiff": "if_safer"}
    with (
        written_locally(target, GEOTIFF_FILE) as path,
        gdal(),
        rasterio().open(path, "w", "GTiff", **place.profile(), **bands, **layout) as scene,
    ):
        scene.descriptions = list(results.types)
        if colours:
            scene.write_colormap(1, colours)
        for number, name in enumerate(results.types, 1):
            scene.update_tags(
                number, **{f"class_{code}": label for code, label in enumerate(results.codes.get(name, ()))}
            )
        for top in range(0, height, _TILE):
            bottom = min(top + _TILE, height)
            for number, cells in enumerate(results.take((bottom - top) * width).values(), 1):
                cells = np.where(cells == NO_CODE, nodata, cells) if cells.dtype.kind == "i" else cells
                scene.write(cells.astype(dtype).reshape(-1, width), number, window=((top, bottom), (0, width)))
    if replaces:
        _remove_sidecars(target)
