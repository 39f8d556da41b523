"""The caller's lazy arrays and frames, each of whose runs of rows is a partition."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from ..._errors import InputError
from ..._numerics import Array
from ..._numerics.sparse import SparseRows
from ..columns import ARRAY, Columns, array_column
from ..request import Request
from ..table import Chunk, Partition, Read, Table
from .marks import Marks, decode
from .memory import FrameTable, may_hold_vectors


class LazyArray(Protocol):
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[tuple[int, ...], ...]


class LazyFrame(Protocol):
    npartitions: int
    _meta: pd.DataFrame

    def __getitem__(self, labels: list[Hashable]) -> Any: ...

    def optimize(self) -> "LazyFrame": ...


def _whole_rows(marks: Marks, *chunks: Array) -> Columns:
    if any(hasattr(chunk, "tocsr") for chunk in chunks):
        return {ARRAY: SparseRows.of(sparse.hstack([chunk.tocsr() for chunk in chunks]))}  # type: ignore[attr-defined]
    join = np.ma.concatenate if any(map(np.ma.isMaskedArray, chunks)) else np.concatenate
    return {ARRAY: decode(chunks[0] if len(chunks) == 1 else join(chunks, axis=1), marks)}


class LazyArrayTable(Table):
    named, is_callers_chunks = False, True

    def __init__(self, array: LazyArray, name: str, marks: Marks) -> None:
        super().__init__(name)
        if np.isnan(array.shape[1:]).any():
            raise InputError(f"{name} has an unknown number of columns. Call compute_chunk_sizes() on it.")
        self._array, self._marks = array, marks
        self.columns[ARRAY] = array_column(ARRAY, array.shape, marks.decoded_type(array.dtype), name)
        if hasattr(getattr(array, "_meta", None), "tocsr"):  # How full its blocks are cannot be known beforehand.
            self.columns[ARRAY] = self.columns[ARRAY]._replace(density=0.1)
        lengths = array.chunks[0]
        if np.isnan(lengths).any():
            self.partitions = [Partition(None, f"{name}, block {number}") for number in range(len(lengths))]
        else:
            starts = itertools.accumulate(lengths, initial=0)
            self.partitions = [Partition(length, name, start) for length, start in zip(lengths, starts, strict=False)]
        self.details = {"format": "Dask array"}

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        across = len(self._array.chunks[1]) if len(self._array.chunks) > 1 else 1
        return Read(_whole_rows, self._marks, *(Chunk(self._array, number * across + i) for i in range(across)))


class LazyFrameTable(FrameTable):
    is_callers_chunks = True

    def __init__(self, frame: LazyFrame, name: str) -> None:
        super().__init__(name)
        self._frame = frame.optimize()  # This may change the number of partitions.
        empty = self._frame._meta  # noqa: SLF001  (Dask documents this name.)
        unknown = [label for label, dtype in empty.dtypes.items() if may_hold_vectors(dtype)]
        self.describe(empty, self._frame[unknown].partitions[0].compute() if unknown else empty)
        self.partitions = [Partition(None, f"{name}, partition {number}") for number in range(self._frame.npartitions)]
        self.details = {"format": "Dask frame"}

    def for_request(self, request: Request) -> Table:
        return self.with_model_vectors(request)

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        return self.reading(Chunk(self._frame, number), names, self.partitions[number])
