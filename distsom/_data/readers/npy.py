"""NumPy's .npy files, read a run of rows at a time."""

import functools
import io
import math
from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from ..._errors import InputError
from ..columns import ARRAY, Columns, array_column
from ..location import Location, reading
from ..request import Request
from ..stamps import Stamp
from ..table import Stacked, Table
from .ranges import RangeTable, as_rows, fill, native


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype
    offset: int


def _description(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Version 3 is version 2 in UTF-8. NumPy has no public reader for it, so its names are given as escapes."""
    major, _ = npy.read_magic(stream)
    if major == 3:
        text = stream.read(int.from_bytes(stream.read(4), "little")).decode()
        escaped = text.encode("ascii", "backslashreplace")
        stream = io.BytesIO(len(escaped).to_bytes(4, "little") + escaped)
    return (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(stream)


def _read_header(stamp: Stamp) -> _Header:
    with reading(stamp.file, "a .npy file"), stamp.file.open() as stream:
        header = _Header(*_description(stream), stream.tell())
        if header.dtype.hasobject or not header.shape or 0 in header.shape[1:] or min(header.shape) < 0:
            raise ValueError("it holds no rows of numbers")
        missing = header.offset + math.prod(header.shape) * header.dtype.itemsize - (stamp.size or 0)
        if missing > 0:
            raise EOFError(f"it is cut short by {missing:,} bytes")
    return header


def _read_rows(
    header: _Header, dims: list[int], file: Location, start: int, stop: int, names: Sequence[str]
) -> Columns:
    """The rows make whole steps along the first of the `dims` that count them. In the file those are several runs."""
    shape, fortran, dtype, offset = header
    stored, axis = (shape[::-1], len(shape) - 1 - dims[0]) if fortran else (shape, dims[0])
    per_step, inner = math.prod(shape[dim] for dim in dims[1:]), math.prod(stored[axis + 1 :])
    first, count = start // per_step, (stop - start) // per_step
    runs = np.empty((math.prod(stored[:axis]), count * inner), dtype)
    with file.open() as stream:
        for number, out in enumerate(runs):
            fill(out, stream, offset + (number * stored[axis] + first) * inner * dtype.itemsize)
    cells = runs.reshape(*stored[:axis], count, *stored[axis + 1 :])
    cells = np.moveaxis(cells.T if fortran else cells, dims, range(len(dims)))
    cell_shape = cells.shape[len(dims) :]
    rows = native(cells.reshape((stop - start, math.prod(cell_shape)) if cell_shape else stop - start))
    return {name: as_rows(rows[name]) if dtype.names else rows for name in names}


def _sample_axes(given: Sequence[str], shape: tuple[int, ...], file: Location) -> list[int]:
    if len(set(given)) < len(given) or not set(given) <= set(map(str, range(len(shape)))):
        raise InputError(f"{file} has the shape {shape}, so sample_dims takes the numbers of its axes, such as [0, 1].")
    return list(map(int, given))


class NpyTable(RangeTable):
    def __init__(self, file: Location, sample_dims: Sequence[str] | None) -> None:
        super().__init__(file, "a .npy file")
        header = _read_header(self.stamps[0])
        shape, dtype, self.length = header.shape, header.dtype.newbyteorder("="), header.shape[0]
        dims = _sample_axes(sample_dims or ["0"], shape, file)
        cell_shape = tuple(side for axis, side in enumerate(shape) if axis not in dims)
        fields = {name: dtype[name] for name in dtype.names} if dtype.names else {ARRAY: dtype}
        for name, field in fields.items():
            self.columns[name] = array_column(name, (0, *cell_shape, *field.shape), field.base, file)
        self._row_bytes = max(dtype.itemsize, 4) * math.prod(cell_shape)
        self.reader = functools.partial(_read_rows, header, dims)
        self.named, self.details = bool(dtype.names), {"format": "NumPy"}
        if sample_dims:
            self.details["sample_dims"] = list(sample_dims)
            self.set_axes({f"dim_{dim}": np.arange(shape[dim]) for dim in dims})

    def row_bytes(self) -> float:
        """Without `sample_dims`, the blocks are those of the same array in memory."""
        return super().row_bytes() if self.axes else self._row_bytes


def open_npy(at: Location, files: list[Location], request: Request) -> Table:
    tables = [NpyTable(file, request.sample_dims) for file in files]
    for table in tables:
        table.cut(table.length)
    return Stacked(str(at), tables, request.wanted)
