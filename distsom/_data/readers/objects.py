"""The choice of a table for an array or a frame that the caller holds."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from ..._errors import InputError
from ..._numerics.sparse import SparseRows
from ..columns import ARRAY
from ..inputs import Inputs
from ..table import Table
from .frames import as_frame
from .lazy import LazyArrayTable, LazyFrameTable
from .marks import NO_MARKS, decode, xarray_marks
from .memory import MemoryArray, MemoryFrame


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, without importing a module that the caller has not."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))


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
    if is_instance(data, "ray.data", "Dataset"):
        from .ray_data import RayDataTable

        return RayDataTable(data, name)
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
