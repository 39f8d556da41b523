"""We replace only what we wrote: a folder must be our own earlier output, of the same kind, and hold nothing else."""

import functools
import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..._errors import InputError, listing
from ..location import Location
from ..notes import KEY, MARKER_KEY, PARQUET_MARKER, ZARR_MARKER, Notes, OutputKind, quote_name
from ..readers.fcs import RESULTS_KEYWORD
from ..readers.parquet import read_footer
from ..replacing import FileKind, check_is_not_protected, holds_something

_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db")
_FCS_COPY = FileKind.starting_with("an FCS file", rb"FCS3\.1 {4}.{49}" + RESULTS_KEYWORD.upper().encode())


def _attributes(metadata: Location) -> dict[str, Any]:
    with metadata.open() as file:
        return dict(json.load(file)["attributes"])


def _zarr_output(folder: Location, paths: Sequence[str]) -> tuple[OutputKind | None, list[str]]:
    """The kind of our output that a Zarr store is, and whatever else it holds. An unfinished one has no root."""
    try:
        attributes = _attributes(folder / ZARR_MARKER) if ZARR_MARKER in paths else {}
        notes = Notes.decode(attributes.get(KEY))
        arrays = {quote_name(name) for name in notes.columns}
        if ZARR_MARKER not in paths:
            described = [path for path in paths if path.partition("/")[2] == "zarr.json"]
            arrays = {path.partition("/")[0] for path in described if MARKER_KEY in _attributes(folder / path)}
    except (ValueError, KeyError, TypeError, AttributeError):
        return None, list(paths)

    def is_ours(path: str) -> bool:
        array, _, inner = path.partition("/")
        return path == "zarr.json" or (array in arrays and re.fullmatch(r"zarr\.json|c(/\d+)+", inner) is not None)

    others = [path.partition("/zarr.json")[0] for path in paths if not is_ours(path)]
    return notes.kind, others + [f"the attribute {name}" for name in attributes if name != KEY]


def _part_kind(folder: Location, path: str) -> OutputKind | None:
    if not re.fullmatch(r"((cluster|node|group)=[^/]*/)?part-\d{8}\.parquet", path):
        return None
    try:
        footer = read_footer(folder / path)
    except InputError:
        return None
    return footer.notes.kind


def _parquet_output(folder: Location, paths: Sequence[str]) -> tuple[OutputKind | None, list[str]]:
    with ThreadPoolExecutor(1 if folder.local else 32) as pool:
        kinds = dict(zip(paths, pool.map(functools.partial(_part_kind, folder), paths), strict=True))
    kind = next(filter(None, kinds.values()), None)
    others = [path for path, own in kinds.items() if own is None or own != kind]
    return kind, [path for path in others if not (kind and path == PARQUET_MARKER)]


def _is_folder_there(target: Location) -> bool:
    if target.exists() and not target.is_folder():
        raise InputError(f"{target.shown.rstrip('/')} is a file, and this output is a folder. Choose another path.")
    return target.exists()


def _refuse_others(target: Location, others: Sequence[str], own: str) -> None:
    if others:
        raise InputError(
            f"{target} is a folder with other files in it than distsom's own {own}: {listing(others, 4)}. "
            "Choose another path."
        )


def check_holds_only_copies(target: Location) -> None:
    if _is_folder_there(target):
        _refuse_others(
            target, [path for path in target.files_below() if not _FCS_COPY.is_kind_of(target / path)], "copies"
        )


def check_replaceable(target: Location, kind: OutputKind | None) -> None:
    if not _is_folder_there(target):
        return
    check_is_not_protected(target)
    paths = sorted(path for path in target.files_below() if path.rpartition("/")[2] not in _LEFT_BY_FILE_BROWSERS)
    is_zarr = any(path.rpartition("/")[2] == "zarr.json" for path in paths)
    found, others = (_zarr_output if is_zarr else _parquet_output)(target, paths)
    # An empty folder inside it is the user's too.
    listed = {path.partition("/")[0] for path in paths}.union(_LEFT_BY_FILE_BROWSERS)
    _refuse_others(target, others + [name for name in target.names_inside() if name not in listed], "output")
    if found not in (None, kind):
        raise InputError(f"{target} holds {found}, which {kind} would replace. Choose another path, or delete it.")


def job_of(target: Location) -> str | None:
    """The key of the job that wrote some Parquet or Zarr output, which has been found to be ours."""
    if (target / ZARR_MARKER).exists():
        return Notes.decode(_attributes(target / ZARR_MARKER).get(KEY)).job
    files = [target / path for path in target.files_below()] if target.is_folder() else [target]
    part = next((file for file in files if file.suffix == ".parquet" and holds_something(file)), None)
    return read_footer(part).notes.job if part else None
