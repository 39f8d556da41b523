"""The choice of a table for an array or a frame that the caller holds."""

import sys
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import interchange

from ..._errors import InputError
from ..._numerics.sparse import SparseRows
from ..columns import ARRAY
from ..inputs import Inputs
from ..table import Table
from .lazy import LazyArrayTable, LazyFrameTable
from .marks import NO_MARKS, decode, xarray_marks
from .memory import MemoryArray, MemoryFrame
from .vectors import is_list


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, without importing a module that the caller has not."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))


def _without_views(kind: pa.DataType) -> pa.DataType:
    """Polars gives text as views, which Arrow cannot filter and not every version can write."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if is_list(kind) and (inner := _without_views(kind.value_type)) != kind.value_type:
        return pa.large_list(inner)
    return pa.large_string() if kind == pa.string_view() else pa.large_binary() if kind == pa.binary_view() else kind


def _from_arrow(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """What NumPy has no type for stays in Arrow's: lists, dates, and whole numbers beside a null."""
    with_nulls = {cells.type for cells in table.columns if cells.null_count and pa.types.is_integer(cells.type)}

    def own_type(kind: pa.DataType) -> pd.ArrowDtype | None:
        return pd.ArrowDtype(kind) if kind in with_nulls or pa.types.is_nested(kind) or pa.types.is_date(kind) else None

    for place, field in enumerate(table.schema):
        if pa.types.is_nested(field.type) and (plain := _without_views(field.type)) != field.type:
            table = table.set_column(place, field.with_type(plain), table.column(place).cast(plain))
    return table.to_pandas(types_mapper=own_type)


def as_frame(data: object) -> pd.DataFrame | None:
    """Any library's data frame, or a structured array, as a pandas frame. Anything else gives None."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1:
        return pd.DataFrame(data)
    if hasattr(data, "dtype"):  # An array or a series may speak Arrow too, but it has one type for all its cells.
        return None
    if hasattr(data, "__arrow_c_stream__"):
        try:
            stream = pa.chunked_array(data)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"A column of this frame has a type that Arrow lacks. Cast it or drop it: {error}"
            ) from None
        if pa.types.is_struct(stream.type):
            is_table = isinstance(data, pa.Table | pa.RecordBatch)
            return _from_arrow(data if is_table else pa.Table.from_struct_array(stream))
    elif hasattr(data, "__dataframe__"):
        return _from_arrow(interchange.from_dataframe(data))
    return None


def _table(data: Any, name: str, absent_chunks: str | None) -> Table:
    if isinstance(data, pd.Series) or is_instance(data, "dask.dataframe", "Series"):
        data = data.to_frame(ARRAY)
    if is_instance(data, "scipy.sparse", "sparray", "spmatrix"):
        if data.ndim != 2:
            raise InputError(f"{name} has shape {data.shape}. Reshape your data to (rows, features).")
        return MemoryArray(SparseRows.of(data), name)
    if is_instance(data, "polars", "LazyFrame"):
        raise InputError(f"{name} is a lazy polars frame. Collect it, or write it to Parquet and open that.")
    if is_instance(data, "dask.dataframe", "DataFrame"):
        return LazyFrameTable(data, name)
    if is_instance(data, "zarr", "Array", "Group"):
        from .zarr import ZarrTable  # Zarr is slow to import.

        return ZarrTable(data, name, None, absent_chunks)
    if (frame := as_frame(data)) is not None:
        return MemoryFrame(frame, name)
    marks = NO_MARKS
    if is_instance(data, "xarray", "DataArray"):
        marks, data = xarray_marks(data), data.data
    lazy = is_instance(data, "dask.array", "Array")
    if not lazy and not np.ma.isMaskedArray(data):
        try:
            data = decode(np.asarray(data), marks)
        except ValueError as error:
            raise InputError(f"{name} is not an array: {error}") from None
    if data.ndim > 2:
        raise InputError(f"{name} has shape {data.shape}. Reshape your data to (rows, features).")
    return LazyArrayTable(data, name, marks) if lazy else MemoryArray(data, name)


def from_object(data: object, name: str, absent_chunks: str | None = None) -> Table:
    table = _table(data, name, absent_chunks)
    if not isinstance(data, list | tuple):  # These hold their values, and walking them would be slow.
        table.inputs = Inputs(objects=(data,))
    return table
