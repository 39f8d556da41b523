"""Arrays and frames in the caller's memory."""

import copy
import math
import re
from abc import ABC
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._numerics import Array
from ..._numerics.sparse import SparseRows
from ..columns import (
    ARRAY,
    INDEX,
    Column,
    Columns,
    Numbered,
    array_column,
    check_names,
    is_internal,
    shown_name,
    twin_column,
    twin_of,
)
from ..location import reading
from ..recipe import Recipe
from ..request import Request
from ..table import Partition, Read, Table, even_partitions, rows_per_block
from .text.cells import MISSING, mostly_numeric
from .vectors import as_vectors, holds_vectors, vector_column

# The names under which pandas and Dask store an index that has none.
STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def cells_of(series: pd.Series) -> Array | pd.api.extensions.ExtensionArray:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _as_arrow(cells: pd.Series) -> pa.ChunkedArray:
    found = pa.array(cells, from_pandas=True)
    return found if isinstance(found, pa.ChunkedArray) else pa.chunked_array([found])


def may_hold_vectors(dtype: object) -> bool:
    return dtype == np.dtype(object) or (isinstance(dtype, pd.ArrowDtype) and holds_vectors(dtype.pyarrow_dtype))


def _vector_columns(name: str, cells: pd.Series, where: str) -> dict[str, Column]:
    """If each cell is a list or an array of numbers: the column of vectors, and its twin that stays as it is."""
    firsts = cells.iloc[:1000].dropna()
    if not len(firsts) or not isinstance(firsts.iloc[0], list | tuple | np.ndarray):
        return {}
    try:
        lists = _as_arrow(firsts)
    except pa.ArrowException:
        return {}
    if not holds_vectors(lists.type):
        return {}
    column = vector_column(name, lists.type, lists.combine_chunks(), where)
    return {name: column, twin_of(name, "carried"): twin_column(pd.ArrowDtype(lists.type))}


class FrameTable(Table, ABC):
    """The columns and the index of a pandas frame, whether that is in memory or lazy."""

    def describe(self, frame: pd.DataFrame, first_rows: pd.DataFrame) -> None:
        """`first_rows` has those columns that may hold vectors, whose type in a frame does not tell."""
        check_names([str(label) for label in frame.columns], self.name)
        self.named = all(isinstance(label, str) for label in frame.columns)
        self.empty_index = frame.index[:0]
        for label, dtype in frame.dtypes.items():
            self.columns[str(label)] = Column(
                dtype, excluded="row index" if STORED_INDEX.fullmatch(str(label)) else None
            )
            if may_hold_vectors(dtype):
                self.columns |= _vector_columns(str(label), first_rows[label], self.name)

    def with_model_vectors(self, request: Request) -> Self:
        """Where no row has a vector, as in an empty batch, the model's features tell its width."""
        widths = Counter(name.rpartition("[")[0] for name in request.model_features or () if name.endswith("]"))
        twin = copy.copy(self)
        twin.columns = dict(self.columns)
        for name in widths.keys() & self.columns.keys():
            if self.columns[name].elements is None and may_hold_vectors(self.columns[name].dtype):
                twin.columns[name] = Column(np.dtype(np.float32), Numbered(name, range(widths[name])))
        return twin

    def reading(self, frame: object, names: Sequence[str], partition: Partition) -> Read[Columns]:
        kinds = {name: None if name == INDEX else self.columns[name] for name in names}
        return Read(_frame_columns, frame, kinds, partition)


def _frame_columns(frame: pd.DataFrame, wanted: Mapping[str, Column | None], partition: Partition) -> Columns:
    by_name = {str(label): series for label, series in frame.items()}
    columns: Columns = {}
    for name, column in wanted.items():
        if column is None:
            columns[name] = frame.index
            continue
        series = by_name[shown_name(name)]
        if column.elements is None and not is_internal(name):
            columns[name] = cells_of(series)
            continue
        with reading(f"Column {shown_name(name)!r} of {partition.origin}", "vectors"):
            lists = _as_arrow(series)
            if column.elements is None:
                columns[name] = pd.arrays.ArrowExtensionArray(lists.cast(getattr(column.dtype, "pyarrow_dtype", None)))
            else:
                columns[name] = as_vectors(lists, column.width, False, name, partition)
    return columns


def _is_mostly_numbers(series: pd.Series, missing_words: Sequence[str] = ()) -> bool:
    """Whether a column of text or objects holds mostly numbers, and so is a numeric one with bad cells."""
    return bool(mostly_numeric(map(str, series.iloc[:1000].dropna()), [*MISSING, *missing_words]))


class _InMemory(Table, ABC):
    in_memory = True

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        return self.read_rows(self.starts[number], self.starts[number + 1], names)


class MemoryFrame(_InMemory, FrameTable):
    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        super().__init__(name)
        self._frame = frame
        self.describe(frame, frame)
        row_bytes = 8 * sum(self.columns[name].width for name in self.visible)
        self.partitions = even_partitions(len(frame), rows_per_block(len(frame), row_bytes), name)
        self.details = {"format": "data in memory"}
        self._find_numbers_in_text(Recipe())

    def _find_numbers_in_text(self, recipe: Recipe) -> None:
        for label, dtype in self._frame.dtypes.items():
            column = self.columns[name := str(label)]
            if column.elements is None and pd.api.types.is_string_dtype(dtype):
                is_numeric = _is_mostly_numbers(self._frame[label], recipe.missing_words)
                self.columns[name] = column._replace(numeric_text=is_numeric and name not in recipe.categorical)

    def for_request(self, request: Request) -> Table:
        twin = self.with_model_vectors(request)
        if request.recipe:
            twin._find_numbers_in_text(request.recipe)  # noqa: SLF001
        return twin

    def read_rows(self, start: int, stop: int, names: Sequence[str]) -> Read[Columns]:
        """Only these columns go to a worker."""
        wanted = set(map(shown_name, names))
        chosen = [str(label) in wanted for label in self._frame.columns]
        rows = self._frame.iloc[start:stop]
        return self.reading(
            rows if all(chosen) else rows.loc[:, chosen], names, Partition(stop - start, self.name, start)
        )


class MemoryArray(_InMemory):
    named = False

    def __init__(self, data: Array | SparseRows, name: str) -> None:
        super().__init__(name)
        self._data, column = data, array_column(ARRAY, data.shape, data.dtype, name)
        self.view_type = data.dtype if type(data) is np.ndarray and data.flags.c_contiguous else None
        if isinstance(data, SparseRows):
            column = column._replace(density=data.matrix.nnz / max(math.prod(data.shape), 1))
        self.columns[ARRAY], row_bytes = column, max(data.dtype.itemsize, 4) * column.stored_cells
        self.partitions = even_partitions(len(data), rows_per_block(len(data), row_bytes), name)
        self.details = {"format": "data in memory"}

    def read_rows(self, start: int, stop: int, names: Sequence[str]) -> Read[Columns]:
        return Read(dict, dict.fromkeys(names, self._data[start:stop]))
