"""NumPy's .npy files, read a run of rows at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import Task
from numpy.lib import format as npy

from ..._errors import InputError
from ..location import Location, reading
from ..source import ARRAY, Columns, Source, even_parts, rows_per_block
from .memory import array_column


class _Array(NamedTuple):
    file: Location
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype
    offset: int

    def read(self, start: int, count: int, names: Sequence[str]) -> Columns:
        width, size = math.prod(self.shape[1:]), self.dtype.itemsize
        runs = [(start * width, count * width)]
        if self.fortran:
            runs = [(column * self.shape[0] + start, count) for column in range(width)]
        cells = np.empty((len(runs), runs[0][1]), self.dtype)
        with reading(self.file, "a .npy file"), self.file.open() as stream:
            for (first, length), out in zip(runs, cells, strict=True):
                stream.seek(self.offset + first * size)
                if stream.readinto(out.view(np.uint8)) != length * size:
                    raise EOFError("it has been cut short")
        rows = cells.reshape(*self.shape[:0:-1], count).T if self.fortran else cells
        rows = rows.reshape((count, width) if self.shape[1:] else count)
        rows = rows.astype(self.dtype.newbyteorder("="), copy=False)
        return {name: rows[name] if self.dtype.names else rows for name in names}


def _inspect(file: Location) -> _Array:
    with reading(file, "a .npy file"), file.open() as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        array = _Array(file, *read_header(stream), stream.tell())
        if array.dtype.hasobject or not array.shape or 0 in array.shape[1:] or min(array.shape) < 0:
            raise ValueError("it holds no rows of numbers")
        missing = array.offset + math.prod(array.shape) * array.dtype.itemsize - file.fs.size(file.path)
        if missing > 0:
            raise EOFError(f"it is cut short by {missing:,} bytes")
    return array


class NpySource(Source):
    def __init__(self, at: Location, files: list[Location]) -> None:
        super().__init__()
        self.name, self.files, self.parts = str(at), files, []
        self.arrays: list[_Array] = []
        first = _inspect(files[0])
        for array in map(_inspect, files):
            if (array.shape[1:], array.dtype) != (first.shape[1:], first.dtype):
                raise InputError(
                    f"{array.file} holds {array.dtype} of shape {array.shape}, "
                    f"but {first.file} holds {first.dtype} of shape {first.shape}."
                )
            n_rows, row_bytes = array.shape[0], max(array.dtype.itemsize, 4) * math.prod(array.shape[1:])
            parts = even_parts(n_rows, rows_per_block(n_rows, row_bytes), str(array.file))
            self.parts += parts
            self.arrays += [array] * len(parts)
            self.sizes.append(array.file.fs.size(array.file.path))
        dtype = first.dtype.newbyteorder("=")
        fields = {name: dtype[name] for name in dtype.names} if dtype.names else {ARRAY: dtype}
        self.named = bool(dtype.names)
        self.columns = {
            name: array_column(name, first.shape + field.shape, field.base, at) for name, field in fields.items()
        }
        self.details = {"format": "NumPy", "files": len(files)}

    def read(self, part: int, names: Sequence[str]) -> Any:
        return Task(None, self.arrays[part].read, self.parts[part].first_row, self.parts[part].n_rows, names)
