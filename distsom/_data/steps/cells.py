"""The cells of a column in the forms that the recipe's steps work on."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._numerics.sparse import SparseRows
from ..cells import Span
from ..columns import Column, Columns, Values
from ..recipe import Recipe
from ..table import Partition
from ..values import as_floats, as_numbers, as_text
from .evaluate import Operand


def float_type(column: Column) -> np.dtype:
    return np.dtype(np.float32 if column.number_type == np.float32 else np.float64)


def operand(span: Span, columns: Columns, partition: Partition) -> Operand:
    """What a name in an expression stands for: a column, or one element of a column of vectors."""
    cells, dtype = span.values(columns), span.kind.number_type
    if dtype is None:
        if span.kind.dtype.kind != "M":
            return as_text(cells)
        return pd.to_datetime(pd.Series(cells).astype(object), utc=True).dt.tz_localize(None).to_numpy()
    if dtype.kind in "iu" and np.ma.isMaskedArray(cells):
        return cells
    if dtype.kind in "iu" and (is_missing := pd.isna(cells)).any():  # As floats, long ids would be rounded.
        return np.ma.masked_array(pa.array(cells).cast(pa.from_numpy_dtype(dtype)).fill_null(0).to_numpy(), is_missing)
    if dtype.kind == "f" or np.ma.is_masked(cells) or pd.isna(cells).any():
        numbers = as_floats(cells, float_type(span.kind), span.names[0], partition)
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
    """The cells of a raw column as `marked_column` declares them, with the recipe's general missing values missing."""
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
