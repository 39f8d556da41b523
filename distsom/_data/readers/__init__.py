"""The formats, and the choice of the one that reads a source."""

import os

from ..._errors import InputError, listing, warn
from ..inputs import Inputs
from ..location import Location, StorageOptions, reading
from ..table import Table
from .entries import find_entries
from .format import TEXT_OPTIONS, Format, Request
from .netcdf import NetCdf
from .npy import Npy
from .objects import from_object, is_instance
from .parquet import Parquet
from .text import Text
from .zarr import Zarr

FORMATS: tuple[Format, ...] = (Parquet(), Zarr(), Npy(), NetCdf(), Text())

_PARQUET, _ZARR, _TEXT = FORMATS[0], FORMATS[1], FORMATS[-1]
_FOREIGN = (".xls", ".xlsx", ".ods", ".npz", ".json", ".fcs", ".h5", ".hdf5", ".feather", ".pkl")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _format(file: Location) -> Format | None:
    """A file is known by its suffix, else by its first bytes, else it is text. None is one that we cannot read."""
    if known := next((kind for kind in FORMATS if file.suffix in kind.suffixes), None):
        return known
    if file.suffix in _FOREIGN:
        return None
    if not file.fs.isfile(file.path) and file.is_folder():
        return _ZARR
    with reading(file, "a file"), file.open() as stream:
        first_bytes = stream.read(8)
    return next((kind for kind in FORMATS if kind.magic and first_bytes.startswith(kind.magic)), _TEXT)


def _find(at: Location) -> tuple[Format, list[Location]]:
    files, passed_over = find_entries(at)
    kinds = list(map(_format, files))
    if _PARQUET in kinds:  # Notes and schemas often lie beside Parquet files.
        passed_over += [file for file, kind in zip(files, kinds, strict=True) if kind is not _PARQUET]
        files, kinds = [file for file, kind in zip(files, kinds, strict=True) if kind is _PARQUET], [_PARQUET]
    if not files:
        raise InputError(f"{at} matches no data file" + f", only {listing(passed_over)}" * bool(passed_over) + ".")
    if None in kinds:
        file = files[kinds.index(None)]
        raise InputError(f"{file}: distsom does not read {file.suffix} files. Save the table as Parquet or CSV.")
    examples = {kind: file for file, kind in zip(files, kinds, strict=False) if kind}
    if len(examples) > 1:
        found = listing(f"{kind.name} ({file})" for kind, file in examples.items())
        raise InputError(f"{at} holds files of several formats: {found}. Use a glob.")
    if passed_over:
        warn(f"These entries of {at} were not read: {listing(passed_over, 20)}. To read one, name it itself.")
    return next(iter(examples)), files


def _check_options(request: Request, allowed: tuple[str, ...]) -> None:
    if given := [name for name in TEXT_OPTIONS if getattr(request, name) is not None and name not in allowed]:
        raise InputError(f"{listing(given)} applies to delimited text only, and this input is not text.")
    if request.sample_dims is not None and "sample_dims" not in allowed:
        raise InputError("sample_dims applies to xarray objects, NetCDF and Zarr only.")


def open_table(source: object, request: Request, storage_options: StorageOptions = None) -> Table:
    if is_path(source):
        at = Location.of(source, storage_options)
        kind, files = _find(at)
        _check_options(request, kind.options)
        table = kind.open(at, files, request)
        table.inputs = Inputs(tuple(files) if files == [at] else (at, *files))
        return table
    if storage_options:
        raise InputError("storage_options applies to a URL only.")
    if is_instance(source, "xarray", "Dataset", "DataArray"):
        from .field import FieldTable

        _check_options(request, ("sample_dims",))
        table = FieldTable(source, "the field", "xarray", request)
        table.inputs = Inputs(objects=(source,))
        return table
    _check_options(request, ())
    return from_object(source, "the data")
