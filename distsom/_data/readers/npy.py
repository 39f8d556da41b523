"""NumPy's .npy files, read a run of rows at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from ..columns import ARRAY, Columns, array_column
from ..location import Location, reading
from ..stamps import Stamp, unchanged
from ..table import Read, Stacked, Table, even_partitions, rows_per_block
from .format import Format, Request


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype
    offset: int


def _read_header(stamp: Stamp) -> _Header:
    with reading(stamp.file, "a .npy file"), stamp.file.open() as stream:
        read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        header = _Header(*read(stream), stream.tell())
        if header.dtype.hasobject or not header.shape or 0 in header.shape[1:] or min(header.shape) < 0:
            raise ValueError("it holds no rows of numbers")
        missing = header.offset + math.prod(header.shape) * header.dtype.itemsize - (stamp.size or 0)
        if missing > 0:
            raise EOFError(f"it is cut short by {missing:,} bytes")
    return header


def _read_rows(stamp: Stamp, header: _Header, start: int, count: int, names: Sequence[str]) -> Columns:
    shape, fortran, dtype, offset = header
    width = math.prod(shape[1:])
    runs = (
        [(column * shape[0] + start, count) for column in range(width)] if fortran else [(start * width, count * width)]
    )
    cells = np.empty((len(runs), runs[0][1]), dtype)
    with unchanged([stamp]), reading(stamp.file, "a .npy file"), stamp.file.open() as stream:
        for (first, length), out in zip(runs, cells, strict=True):
            stream.seek(offset + first * dtype.itemsize)
            if stream.readinto(out.view(np.uint8)) != length * dtype.itemsize:  # type: ignore[attr-defined]
                raise EOFError("it has been cut short")
    rows = cells.reshape(*shape[:0:-1], count).T if fortran else cells
    rows = rows.reshape((count, width) if shape[1:] else count).astype(dtype.newbyteorder("="), copy=False)
    return {name: rows[name] if dtype.names else rows for name in names}


class NpyTable(Table):
    def __init__(self, file: Location) -> None:
        super().__init__(str(file))
        self.stamps = [Stamp.of(file)]
        self._header = header = _read_header(self.stamps[0])
        dtype = header.dtype.newbyteorder("=")
        fields = {name: dtype[name] for name in dtype.names} if dtype.names else {ARRAY: dtype}
        for name, field in fields.items():
            self.columns[name] = array_column(name, header.shape + field.shape, field.base, file)
        n_rows, row_bytes = header.shape[0], max(dtype.itemsize, 4) * math.prod(header.shape[1:])
        self.partitions = even_partitions(n_rows, rows_per_block(n_rows, row_bytes), self.name)
        self.named, self.file_sizes, self.details = bool(dtype.names), [self.stamps[0].size or 0], {"format": "NumPy"}

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        partition = self.partitions[number]
        return Read(_read_rows, self.stamps[0], self._header, partition.first_row, partition.n_rows, names)


class Npy(Format):
    name, suffixes, magic = "NumPy", (".npy",), b"\x93NUMPY"

    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        return Stacked(str(at), [NpyTable(file) for file in files])
