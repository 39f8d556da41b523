"""Arrays and frames in the caller's memory."""

import copy
import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..._numerics import Array
from ..._numerics.sparse import SparseRows
from ..columns import ARRAY, INDEX, Column, Columns, array_column, check_names
from ..recipe import Recipe
from ..table import Read, Table, even_partitions, rows_per_block

# The names under which pandas and Dask store an index that has none.
STORED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def frame_columns(frame: pd.DataFrame) -> Columns:
    columns = {
        str(label): series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
        for label, series in frame.items()
    }
    return columns | {INDEX: frame.index}


def describe_frame(table: Table, frame: pd.DataFrame) -> None:
    """Give a table the columns and the index of a frame."""
    check_names([str(label) for label in frame.columns], table.name)
    table.named = all(isinstance(label, str) for label in frame.columns)
    table.empty_index = frame.index[:0]
    for label, dtype in frame.dtypes.items():
        table.columns[str(label)] = Column(dtype, aside="row index" if STORED_INDEX.fullmatch(str(label)) else None)


def _is_mostly_numbers(series: pd.Series, missing_words: Sequence[str] = ()) -> bool:
    """Whether a column of text or objects holds mostly numbers, and so is a numeric one with bad cells."""
    cells = (series[~series.isin(missing_words)] if missing_words else series).iloc[:1000].dropna()
    return len(cells) > 0 and pd.to_numeric(cells.astype(str), errors="coerce").notna().mean() >= 0.5


class MemoryTable(Table):
    in_memory = True

    def __init__(self, data: pd.DataFrame | Array | SparseRows, name: str) -> None:
        super().__init__(name)
        if isinstance(data, pd.DataFrame):
            describe_frame(self, data)
            self._data = frame_columns(data)
            for label, column in self.columns.items():
                if pd.api.types.is_string_dtype(column.dtype) and _is_mostly_numbers(pd.Series(self._data[label])):
                    self.columns[label] = column._replace(numeric_text=True)
            row_bytes: float = 8 * data.shape[1]
        else:
            self.named, self._data = False, {ARRAY: data}
            self.columns[ARRAY] = array_column(ARRAY, data.shape, data.dtype, name)
            self.view_type = data.dtype if type(data) is np.ndarray and data.flags.c_contiguous else None
            if isinstance(data, SparseRows):
                self.columns[ARRAY] = self.columns[ARRAY]._replace(
                    density=data.matrix.nnz / max(math.prod(data.shape), 1)
                )
            row_bytes = max(data.dtype.itemsize, 4) * self.columns[ARRAY].stored_cells
        self.partitions = even_partitions(len(data), rows_per_block(len(data), row_bytes), name)
        self.details = {"format": "data in memory"}

    def for_recipe(self, recipe: Recipe) -> Table:
        twin = copy.copy(self)
        twin.columns = dict(self.columns)
        for name, column in self.columns.items():
            if pd.api.types.is_string_dtype(column.dtype) and column.elements is None:
                is_numeric = _is_mostly_numbers(pd.Series(self._data[name]), recipe.missing_words)
                twin.columns[name] = column._replace(numeric_text=is_numeric and name not in recipe.categorical)
        return twin if recipe else self

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        return self.read_rows(self.starts[number], self.starts[number + 1], names)

    def read_rows(self, start: int, stop: int, names: Sequence[str]) -> Read[Columns]:
        return Read(dict, {name: self._data[name][start:stop] for name in names})
