"""Zarr arrays, and groups whose arrays are the columns of one table."""

import math
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import numpy as np
import zarr
from dask.task_spec import Task

from ..._errors import InputError, listing
from ..location import Location, reading
from ..source import ARRAY, Columns, Source, even_parts, rows_per_block
from .memory import array_column

_PACKED = ("scale_factor", "add_offset", "missing_value")
_LARGEST_UNIT = 2**28


def zarr_store(at: Location) -> Any:
    return at.path if at.local else zarr.storage.FsspecStore.from_mapper(at.fs.get_mapper(at.path))


def open_zarr(at: Location) -> "ZarrSource":
    with reading(at, "Zarr"):
        source = ZarrSource(zarr.open(zarr_store(at), mode="r"), str(at))
    source.files = [at]
    return source


def _dimensions(array: Any) -> tuple[str, ...]:
    return tuple(getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ()))


class _Reader:
    """A class, so that the store, whose text may hold credentials, is not in the text of a task."""

    def __init__(self, arrays: dict[str, Any], where: str) -> None:
        self.arrays, self.where = arrays, where

    def __call__(self, start: int, stop: int) -> Columns:
        with reading(f"{self.where}, rows {start + 1:,} to {stop:,},", "Zarr"):
            columns = {name: array[start:stop] for name, array in self.arrays.items()}
        for name, cells in columns.items():
            if cells.ndim > 2:
                columns[name] = cells.reshape(len(cells), math.prod(cells.shape[1:]))
            elif cells.dtype.kind == "T":
                columns[name] = cells.astype(object)
        return columns


class ZarrSource(Source):
    def __init__(self, node: Any, name: str) -> None:
        super().__init__()
        self.name, self.columns = name, {}
        members = dict(sorted(node.arrays())) if isinstance(node, zarr.Group) else {ARRAY: node}
        if "distsom" in node.attrs:  # its writer quoted what cannot be in the name of a folder
            members = {unquote(key): array for key, array in members.items()}
        if not members:
            inside = listing(key for key, _ in node.groups())
            raise InputError(f"{name} is a Zarr group with no arrays. Name one of its groups: {inside}.")
        notes = node.attrs.get("distsom", {})
        largest = max(members.values(), key=lambda array: array.size)
        if not largest.shape:
            raise InputError(f"{name} is a single value, not an array of rows.")
        n_rows = largest.shape[0]
        order = [key for key in notes.get("columns", ()) if key in members]
        self.arrays = {key: members[key] for key in [*order, *members] if members[key].shape[:1] == (n_rows,)}
        self.named = ARRAY not in members and notes.get("named", True)
        for key, array in self.arrays.items():
            if any(mark in array.attrs for mark in _PACKED) or (array.ndim > 2 and _dimensions(array)):
                raise InputError(
                    f"{name} holds a gridded or packed field with the dimensions {listing(_dimensions(array))}. "
                    "Name those that count its samples in sample_dims."
                )
            dtype = np.dtype(object) if array.dtype.kind == "T" else array.dtype
            column = array_column(key, array.shape, dtype, name)
            names = array.attrs.get("feature_names")
            if column.elements and isinstance(names, list) and len(set(map(str, names))) == len(column.elements):
                column, self.named = (
                    column._replace(elements=tuple(map(str, names))),
                    notes.get("named", True),
                )
            aside = "coordinate" if _dimensions(array) == (key,) else notes.get("aside", {}).get(key)
            self.columns[key] = column._replace(aside=aside)
        self.roles = notes.get("roles", {})
        row_bytes = sum(max(a.dtype.itemsize, 4) * math.prod(a.shape[1:]) for a in self.arrays.values())
        unit = (largest.shards or largest.chunks)[0]
        if unit * row_bytes > _LARGEST_UNIT:  # too large a block: read inside the shard, or the chunk
            unit = largest.chunks[0] if largest.chunks[0] * row_bytes <= _LARGEST_UNIT else 1
            row_bytes = row_bytes if unit > 1 else -(-row_bytes // 8)
        self.parts = even_parts(n_rows, rows_per_block(n_rows, row_bytes, unit), name)
        self.details = {"format": f"Zarr {largest.metadata.zarr_format}", "chunks": list(largest.chunks)}
        if len(self.arrays) < len(members):
            self.details["arrays_of_other_length"] = [key for key in members if key not in self.arrays]

    def read(self, part: int, names: Sequence[str]) -> Any:
        reader = _Reader({name: self.arrays[name] for name in names}, self.name)
        return Task(None, reader, self.starts[part], self.starts[part + 1])
