"""One source for each kind of input, and the choice among them."""

import os
import sys
from typing import Any

from ..._errors import InputError, listing
from ..location import Location, in_natural_order
from ..source import Source
from .memory import from_object

_TEXT_OPTIONS = ("separator", "decimal", "header", "encoding", "scratch")
_FORMATS = {".parquet": "Parquet", ".parq": "Parquet", ".pq": "Parquet", ".npy": "NumPy", ".nc": "NetCDF"}
_FOREIGN = (".xls", ".xlsx", ".ods", ".npz", ".json", ".fcs", ".h5", ".hdf5", ".feather", ".pkl")


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _format(file: Location) -> str:
    suffix = os.path.splitext(file.name.lower())[1]
    if suffix in _FOREIGN:
        raise InputError(f"{file}: distsom does not read {suffix} files. Save the table as Parquet or CSV.")
    if suffix in _FORMATS:
        return _FORMATS[suffix]
    with file.open() as stream:  # Hive and Impala write Parquet with no suffix
        return "Parquet" if not suffix and stream.read(4) == b"PAR1" else "text"


def _find(at: Location) -> tuple[str, list[Location]]:
    """The format and the files of a file, a folder or a glob."""
    if at.exists():
        if at.fs.isfile(at.path) and not at.name.endswith(".zarr"):
            return _format(at), [at]
        if any((at / marker).exists() for marker in ("zarr.json", ".zarray", ".zgroup")):
            return "Zarr", [at]
        paths = at.fs.find(at.path)
    elif any(sign in at.path for sign in "*?["):
        paths = [path for path, info in at.fs.glob(at.path, detail=True).items() if info["type"] == "file"]
    else:
        raise FileNotFoundError(f"{at} does not exist.")
    root = len(at.folder)
    visible = [p for p in paths if not any(n.startswith((".", "_")) and "=" not in n for n in p[root:].split("/"))]
    files = in_natural_order(at.found(visible))
    if not files or at.name.endswith(".zarr"):
        raise InputError(f"{at} is no Zarr store." if files else f"{at} matches no data file.")
    parquet = [file for file in files if _FORMATS.get(os.path.splitext(file.name)[1]) == "Parquet"]
    if parquet:  # notes and checksums may lie beside them
        return "Parquet", parquet
    formats = {_format(file) for file in files}
    if len(formats) > 1:
        raise InputError(f"{at} holds files of several formats: {listing(sorted(formats))}. Use a glob.")
    return formats.pop(), files


def open_source(
    source: Any, roles: dict[str, Any], sample_dims: Any, storage_options: Any, **text_options: Any
) -> Source:
    at, kind, files = None, "memory", list[Location]()
    if is_path(source):
        at = Location.of(source, storage_options)
        kind, files = _find(at)
    elif storage_options:
        raise InputError("storage_options applies to a URL only.")
    given = {name: text_options[name] for name in _TEXT_OPTIONS if text_options[name] is not None}
    if given and kind != "text":
        raise InputError(f"{listing(given)} applies to delimited text only, and this input is not text.")
    xarray = sys.modules.get("xarray")
    gridded = xarray is not None and isinstance(source, xarray.Dataset | xarray.DataArray)
    if gridded or kind == "NetCDF" or (kind == "Zarr" and sample_dims is not None):
        from .field import open_field

        return open_field(source if at is None else files, kind, sample_dims, roles)
    if sample_dims is not None:
        raise InputError("sample_dims applies to xarray objects, NetCDF and Zarr only.")
    if at is None:
        return from_object(source, "the data")
    if kind == "Parquet":
        from .parquet import ParquetSource

        return ParquetSource(at, files)
    if kind == "Zarr":
        from .zarr import open_zarr

        return open_zarr(at)
    if kind == "NumPy":
        from .npy import NpySource

        return NpySource(at, files)
    from ..text import TextSource

    return TextSource(at, files, roles, **given)
