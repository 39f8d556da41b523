"""Other libraries' frames and batches, as pandas frames."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import interchange

from ..._errors import InputError
from .vectors import is_list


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
        if isinstance(field.type, pa.BaseExtensionType) and is_list(stored := field.type.storage_type):  # Tensors.
            chunks = getattr(table.column(place), "chunks", [table.column(place)])
            lists = pa.chunked_array([chunk.storage for chunk in chunks], stored)
            table = table.set_column(place, field.name, lists if hasattr(table, "to_batches") else lists.chunk(0))
        elif pa.types.is_nested(field.type) and (plain := _without_views(field.type)) != field.type:
            table = table.set_column(place, field.with_type(plain), table.column(place).cast(plain))
    return table.to_pandas(types_mapper=own_type)


def _flat_or_lists(cells: np.ndarray) -> object:
    if cells.ndim == 1:
        return cells
    width = math.prod(cells.shape[1:])
    return pd.arrays.ArrowExtensionArray(pa.FixedSizeListArray.from_arrays(pa.array(cells.reshape(-1)), width))


def _from_arrays(columns: Mapping[object, np.ndarray]) -> pd.DataFrame:
    """Ray's usual batch. An array of more dimensions is a column of vectors."""
    if len(lengths := {len(cells) for cells in columns.values()}) > 1:
        raise InputError(f"The arrays of this dict differ in length, from {min(lengths):,} to {max(lengths):,}.")
    return pd.DataFrame({name: _flat_or_lists(cells) for name, cells in columns.items()})


def as_frame(data: object) -> pd.DataFrame | None:
    """Any library's data frame, a structured array or a dict of arrays, as a pandas frame. Anything else gives None."""
    if isinstance(data, pd.DataFrame):
        tensors = [name for name, dtype in data.dtypes.items() if hasattr(dtype, "element_shape")]  # Ray's own type.
        return (
            data.assign(**{name: _flat_or_lists(data[name].array.to_numpy()) for name in tensors}) if tensors else data
        )
    if isinstance(data, dict) and all(isinstance(cells, np.ndarray) and cells.ndim for cells in data.values()):
        return _from_arrays(data)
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
