"""The cells of a column in some rows, as numbers, labels or text."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import DTypeLike

from .._errors import InputError
from .._numerics import Array
from .columns import Values
from .table import Partition

UNSIGNED_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"  # As text.


def _is_number(cell: object) -> bool:
    try:
        return pd.isna(cell) is True or float(cell) is not None  # type: ignore[arg-type]
    except ValueError:
        return False


def first_non_number(cells: Values) -> tuple[int, int, object]:
    """Its row, its place in the row, and the cell."""
    flat = np.asarray(cells, object).reshape(len(cells), -1)
    return next((row, place, cell) for (row, place), cell in np.ndenumerate(flat) if not _is_number(cell))


def as_labels(cells: Values) -> Array:
    """A NumPy array of the values, which keep their type. If any is missing, they are objects."""
    if isinstance(cells, np.ma.MaskedArray):
        return np.where(cells.mask, np.array(None), cells.data) if cells.mask.any() else cells.data
    if isinstance(cells, np.ndarray):
        return cells
    return np.asarray(cells.astype(object) if cells.isna().any() else cells)


def as_numbers(cells: Values, dtype: DTypeLike) -> Array:
    """(rows, columns) of a type that converts to `dtype` safely, with NaN where a cell is missing."""
    if isinstance(cells, np.ma.MaskedArray):
        cells = np.ma.filled(cells.astype(dtype), np.nan)
    elif isinstance(cells, pd.arrays.ArrowExtensionArray) and cells.dtype.kind in "iuf":
        cells = cells.__arrow_array__().to_numpy()
    elif not isinstance(cells, np.ndarray):
        cells = pd.Series(cells).to_numpy(dtype, na_value=np.nan)
    if cells.dtype.kind not in "biuf":
        cells = np.where(pd.isna(cells), np.nan, cells.astype(object)).astype(dtype)
    return cells if cells.ndim == 2 else cells[:, None]


def as_text(cells: Values) -> pa.Array:
    """Any cells as text, with null for a missing one."""
    try:
        text = pa.array(cells, from_pandas=True).cast(pa.large_string())
    except pa.ArrowException:  # They are of mixed types, or such objects as the dates of a model's calendar.
        text = pa.array([None if pd.isna(cell) is True else str(cell) for cell in cells], pa.large_string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def as_floats(cells: Values, dtype: np.dtype, name: str, partition: Partition) -> Array:
    """Of the same shape, with NaN where a cell is missing."""
    try:
        return as_numbers(cells, dtype).astype(dtype, copy=False).reshape(cells.shape)
    except ValueError:
        row, _, cell = first_non_number(cells)
        raise InputError(f"{partition.where(row)}: column {name!r} holds {cell!r}, which is not a number.") from None


def decoded_text(cells: Array, encoding: str | None, where: str) -> Array:
    """Text that a binary format holds as bytes, as Python's strings."""
    encoding = encoding or "UTF-8"
    try:
        texts = [cell.decode(encoding) if isinstance(cell, bytes) else cell for cell in cells.ravel().tolist()]
    except UnicodeDecodeError as error:
        raise InputError(
            f"{where} holds {error.object[:60]!r}, which is not {encoding}. "
            'Give its encoding, such as encoding="latin-1".'
        ) from None
    return np.array(texts, object).reshape(cells.shape)
