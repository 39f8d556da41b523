"""The cells of a column in the forms that the recipe's steps work on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._errors import InputError
from ..._numerics import Array
from ..._numerics.sparse import SparseRows
from ..block import as_numbers, first_non_number
from ..cells import Run
from ..columns import Column, Columns, Values
from ..recipe import Recipe
from ..table import Partition
from .evaluate import Operand


def as_text(cells: Values) -> pa.Array:
    """Any cells as text, with null for a missing one."""
    try:
        text = pa.array(cells, from_pandas=True).cast(pa.large_string())
    except pa.ArrowException:  # They are of mixed types, or such objects as the dates of a model's calendar.
        text = pa.array([None if pd.isna(cell) is True else str(cell) for cell in cells], pa.large_string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def float_type(column: Column) -> np.dtype:
    return np.dtype(np.float32 if column.number_type == np.float32 else np.float64)


def as_floats(cells: Values, dtype: np.dtype, name: str, partition: Partition) -> Array:
    """Of the same shape, with NaN where a cell is missing."""
    try:
        return as_numbers(cells, dtype).astype(dtype, copy=False).reshape(cells.shape)
    except ValueError:
        row, _, cell = first_non_number(cells)
        raise InputError(f"{partition.where(row)}: column {name!r} holds {cell!r}, which is not a number.") from None


class Reference(NamedTuple):
    """What a name in an expression stands for: a column, or one element of a column of vectors."""

    name: str
    run: Run
    column: Column

    @classmethod
    def to(cls, name: str, run: Run, column: Column) -> "Reference":
        """The names of a vector's elements may be millions, and a task needs none of them."""
        return cls(name, Run(name) if name == run.column else run, column._replace(elements=None))

    def cells(self, columns: Columns) -> Values:
        cells = columns[self.run.column]
        return cells if self.run.elements is None else cells[:, self.run.elements.start]

    def operand(self, columns: Columns, partition: Partition) -> Operand:
        cells, dtype = self.cells(columns), self.column.number_type
        if dtype is None:
            if self.column.dtype.kind != "M":
                return as_text(cells)
            return pd.to_datetime(pd.Series(cells).astype(object), utc=True).dt.tz_localize(None).to_numpy()
        if dtype.kind in "iu" and np.ma.isMaskedArray(cells):
            return cells
        if dtype.kind in "iu" and (is_missing := pd.isna(cells)).any():  # As floats, long ids would be rounded.
            return np.ma.masked_array(
                pa.array(cells).cast(pa.from_numpy_dtype(dtype)).fill_null(0).to_numpy(), is_missing
            )
        if dtype.kind == "f" or np.ma.is_masked(cells) or pd.isna(cells).any():
            numbers = as_floats(cells, float_type(self.column), self.name, partition)
            return numbers == 1 if dtype.kind == "b" else numbers
        return np.asarray(cells, dtype)


def marked_column(column: Column) -> Column:
    """The column, of a type that can say where a cell is missing. One that has no such cells comes back as it is."""
    dtype = column.number_type
    if dtype is None or dtype.kind == "b":
        return column._replace(dtype=pd.ArrowDtype(pa.large_string())) if _is_text(column) else column
    if dtype.kind == "f" or column.elements is not None:
        return column._replace(dtype=np.result_type(dtype, np.float32), numeric_text=False)
    return column._replace(dtype=pd.ArrowDtype(pa.from_numpy_dtype(dtype)))


def _is_text(column: Column) -> bool:
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    return pd.api.types.is_string_dtype(dtype)


def without_marks(cells: Values, column: Column, recipe: Recipe, name: str, partition: Partition) -> Values:
    """The cells of a raw column as `marked_column` declares them, with the recipe's missing values missing."""
    dtype = marked_column(column).dtype
    if isinstance(cells, SparseRows):
        return SparseRows(cells.with_values(without_marks(cells.matrix.data, column, recipe, name, partition)), dtype)
    if _is_text(column):
        text = pd.Series(pd.arrays.ArrowExtensionArray(as_text(cells.ravel())))
        spellings = [*recipe.missing_words, *(f"{n:{form}}" for n in recipe.missing_numbers for form in ("", ".15g"))]
        marked = text.mask(text.str.strip().isin(spellings)).array
        if not column.numeric_text:
            return marked if cells.ndim == 1 else marked.to_numpy(object, na_value=None).reshape(cells.shape)
        cells = marked.to_numpy(object, na_value=None)
    if isinstance(dtype, np.dtype) and dtype.kind == "f":
        numbers = as_floats(cells, dtype, name, partition)
        with np.errstate(over="ignore"):
            return np.where(np.isin(numbers, np.array(recipe.missing_numbers, dtype)), dtype.type(np.nan), numbers)
    if dtype.kind not in "iu":
        return cells
    series = pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(cells, from_pandas=True).cast(getattr(dtype, "pyarrow_dtype", None)))
    )
    return series.mask(np.isin(as_numbers(series.array, np.float64)[:, 0], recipe.missing_numbers)).array
