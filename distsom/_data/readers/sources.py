"""From a source to its table: finding its files, and choosing the format that reads them."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._errors import InputError, listing, warn
from ..faults import fetching
from ..inputs import Inputs, glob_root, is_glob
from ..location import Location, common_folder
from ..request import TEXT_OPTIONS, Request
from ..stamps import Stamp
from ..table import Table
from .delta import LOG
from .entries import Entries, find_entries
from .objects import from_object, is_instance
from .recognize import DELTA, FORMATS, PARQUET, Format, Recognized, once_unpacked, recognize, unpacked

_APPLIES_TO = dict.fromkeys(TEXT_OPTIONS, "delimited text only, and this input is not text") | {
    "encoding": "delimited text, and the names and labels of FCS, HDF5, FITS and AnnData only",
    "absent_chunks": "Zarr and HDF5 only",
    "sample_dims": "xarray objects, NetCDF, Zarr and .npy only",
    "table": "AnnData, Excel, FCS, FITS, GeoTIFF, HDF5 and NetCDF only, and this input holds one table",
}


def is_path(value: object) -> bool:
    """Whether this is a path, or a list of them."""
    values = value if isinstance(value, list | tuple) and value else [value]
    return all(isinstance(item, str | os.PathLike) for item in values)


def _entries(source: Location) -> Entries:
    """Spark and Dask write a table as a folder named like a file, which a glob such as `*.parquet` means too."""
    files, passed_over = find_entries(source)
    tables = [entry for entry in passed_over if entry.suffix in PARQUET.suffixes and entry.name[0] not in "._"]
    for folder in filter(Location.is_folder, tables):
        inner = find_entries(folder)
        files, passed_over = files + inner.files, [*(own for own in passed_over if own != folder), *inner.passed_over]
    return Entries(files, passed_over)


def _find(
    at: Location, sources: Sequence[Location], others: Sequence[Location], request: Request
) -> tuple[Format, dict[Location, str | None]]:
    """The format, and the files, each with the packing that must be undone."""
    if len(sources) == 1 and not is_glob(at) and (at / LOG).is_folder():
        return DELTA, {at: None}
    files: list[Location] = []
    passed_over: list[Location] = []
    taken = {other.real_path for other in others}
    for source in sources:
        entries = _entries(source)
        if len(sources) > 1 and not entries.files:
            raise InputError(f"{source} matches no data file.")
        files += [file for file in entries.files if not taken or file.real_path not in taken]
        passed_over += entries.passed_over
    if twice := [path for path, count in Counter(file.path for file in files).items() if count > 1]:
        raise InputError(f"{next(file for file in files if file.path == twice[0])} is among the files twice.")
    found = dict(zip(files, recognize(files, request), strict=True))
    kinds = {own.kind for own in found.values()}
    if main := next((kind for kind in FORMATS if kind.shares_folders and kind in kinds), None):
        named = {source.path for source in sources}  # A file that was named is meant.
        found = {file: own for file, own in found.items() if own.kind is main or file.path in named}
        sidecars = {file.path + suffix for file in found for suffix in main.sidecars} - named
        passed_over += [file for file in files if file not in found and file.path not in sidecars]
        found = {file: own for file, own in found.items() if file.path not in sidecars}
    if not found:
        raise InputError(f"{at} matches no data file" + f", only {listing(passed_over)}" * bool(passed_over) + ".")
    kind = _one_format(at, found)
    if passed_over:
        warn(f"These entries of {at} were not read: {listing(passed_over, 20)}. To read one, name it itself.")
    return kind, {file: own.packing for file, own in found.items()}


def _one_format(at: Location, found: dict[Location, Recognized]) -> Format:
    examples = {}
    for file, (kind, _) in found.items():
        if isinstance(kind, str):
            raise InputError(f"{file} is {kind}, which distsom does not read. Save the table as Parquet or CSV.")
        examples[kind] = file
    if len(examples) > 1:
        listed = listing(f"{kind.name} ({file})" for kind, file in examples.items())
        raise InputError(f"{at} holds files of several formats: {listed}. Use a glob.")
    return next(iter(examples))


def _check_options(request: Request, allowed: Sequence[str]) -> None:
    for name, inputs in _APPLIES_TO.items():
        if getattr(request, name) is not None and name not in allowed:
            raise InputError(
                f"{name!r} applies to {inputs}." if name in TEXT_OPTIONS else f"{name} applies to {inputs}."
            )


def _standing_for(sources: Sequence[Location]) -> Location:
    """The common folder of several sources, under a name that lists them."""
    if len(sources) == 1:
        return sources[0]
    if len({type(source.fs) for source in sources}) > 1:
        raise InputError(f"The paths {listing(sources)} are on different kinds of storage.")
    common = common_folder([f"{glob_root(source)}/" for source in sources])
    return Location(sources[0].fs, common or "/", f"{sources[0]} and {len(sources) - 1:,} more")


def _from_anndata(data: Any, request: Request) -> Table:
    """One that is backed by a file is read from that."""
    if data.isbacked and not data.is_view:
        return open_table(data.filename, request)
    _check_options(request, ("table",))
    from .anndata import AnnDataInMemory  # It needs Zarr, which is slow to import.

    return AnnDataInMemory(data, request.table, lambda matrix: from_object(matrix, "the AnnData"))


def open_table(source: object, request: Request, sheet: Location | None = None) -> Table:
    """A `sheet` is no part of the data, even in its folder. It takes the text options that the data has no use for."""
    if is_path(source):
        paths = source if isinstance(source, list | tuple) else [source]
        sources = Location.of_each(paths, request.storage_options)
        at = _standing_for(sources)
        with fetching(at):
            kind, found = _find(at, sources, [sheet] if sheet else [], request)
        packed = [Stamp.of(file) for file, packing in found.items() if packing]
        files = [unpacked(file, packing, kind, request) for file, packing in found.items()]
        kind = once_unpacked(kind, files[0], request)
        _check_options(request, [*kind.options, *(TEXT_OPTIONS if sheet else ()), *["scratch"] * any(found.values())])
        table = kind.open(at, files, replace(request, sources=sources))
        table.inputs = Inputs(tuple(dict.fromkeys([*sources, *found])))
        table.files = table.files or list(found)
        table.originals = [*packed, *table.originals]
        table.details |= {"not_read": table.unread} if table.unread else {}
        return table
    if is_instance(source, "xarray", "Dataset", "DataArray"):
        from .field import FieldTable

        _check_options(request, ("sample_dims",))
        table = FieldTable(source, "the field", "xarray", request)
        table.inputs = Inputs(objects=(source,))
        return table
    if is_instance(source, "anndata", "AnnData"):
        return _from_anndata(source, request)
    _check_options(request, ("absent_chunks",) if is_instance(source, "zarr", "Array", "Group") else ())
    return from_object(source, "the data", request.absent_chunks)
