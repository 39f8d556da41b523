"""The formats, and the choice of the one that reads a source."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..._errors import InputError, listing, warn
from ..inputs import Inputs, glob_root
from ..location import Location, StorageOptions, common_folder, reading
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
    """Whether this is a path, or a list of them."""
    values = value if isinstance(value, list | tuple) and value else [value]
    return all(isinstance(item, str | os.PathLike) for item in values)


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


def _find(at: Location, sources: Sequence[Location], others: Sequence[Location]) -> tuple[Format, list[Location]]:
    files: list[Location] = []
    passed_over: list[Location] = []
    taken = {other.real_path for other in others}
    for source in sources:
        entries = find_entries(source)
        if len(sources) > 1 and not entries.files:
            raise InputError(f"{source} matches no data file.")
        files += [file for file in entries.files if not taken or file.real_path not in taken]
        passed_over += entries.passed_over
    if twice := [path for path, count in Counter(file.path for file in files).items() if count > 1]:
        raise InputError(f"{next(file for file in files if file.path == twice[0])} is among the files twice.")
    kinds = list(map(_format, files))
    if _PARQUET in kinds:  # Notes and schemas often lie beside Parquet files, but a file that was named is meant.
        named = {source.path for source in sources}
        meant = {file: kind for file, kind in zip(files, kinds, strict=True) if kind is _PARQUET or file.path in named}
        passed_over += [file for file in files if file not in meant]
        files, kinds = list(meant), list(meant.values())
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


def _standing_for(sources: Sequence[Location]) -> Location:
    """The common folder of several sources, under a name that lists them."""
    if len(sources) == 1:
        return sources[0]
    if len({type(source.fs) for source in sources}) > 1:
        raise InputError(f"The paths {listing(sources)} are on different kinds of storage.")
    common = common_folder([f"{glob_root(source)}/" for source in sources])
    return Location(sources[0].fs, common or "/", f"{sources[0]} and {len(sources) - 1:,} more")


def open_table(
    source: object, request: Request, storage_options: StorageOptions = None, sheet: Location | None = None
) -> Table:
    """A `sheet` is no part of the data, even in its folder. It takes the text options that the data has no use for."""
    if is_path(source):
        paths = source if isinstance(source, list | tuple) else [source]
        sources = [Location.of(path, storage_options) for path in paths]
        at = _standing_for(sources)
        kind, files = _find(at, sources, [sheet] if sheet else [])
        _check_options(request, (*kind.options, *(TEXT_OPTIONS if sheet else ())))
        table = kind.open(at, files, replace(request, sources=sources))
        table.inputs, table.files = Inputs(tuple(dict.fromkeys([*sources, *files]))), files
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
    return from_object(source, "the data").for_recipe(request.recipe)
