"""From a value for each row back to the grid that the rows lie on."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._data import Table
from .._data.columns import PLACE
from .._data.writers.netcdf import grid_of
from .._errors import InputError
from .._execution.reading import scan
from .._numerics import Array

if TYPE_CHECKING:
    import xarray as xr


def _has_row(table: Table) -> Array:
    """For each point of the grid, whether it is a row of the table."""
    raw = table.innermost
    masks = [mask for number in range(len(raw.partitions)) if (mask := raw.on_grid(number)) is not None]
    found = np.concatenate(masks) if masks else np.ones(math.prod(map(len, raw.axes.values())), bool)
    if table.filters_rows:
        places = np.concatenate([part[PLACE] for part in scan(table, "find-rows", [PLACE], dict)])
        found[found] = np.isin(np.arange(found.sum()), places)
    return found


def _on_grid(values: Any, has_row: Array, grid: "xr.Dataset") -> "xr.DataArray":
    import xarray as xr

    if not hasattr(values, "dask") or np.isnan(values.shape).any():
        values = np.asarray(values)
    n_rows = int(has_row.sum())
    if values.shape[:1] != (n_rows,) or values.ndim > 2:
        raise InputError(f"Expected one value for each of {n_rows:,} rows, not {values.shape}.")
    further = ["result"] * (values.ndim - 1)
    flat = xr.Variable(["sample", *further], values)
    if not has_row.all():
        flat = flat.isel(sample=np.maximum(np.cumsum(has_row) - 1, 0)).where(xr.Variable("sample", has_row))
    shape = (*grid.sizes.values(), *values.shape[1:])
    return xr.DataArray(flat.data.reshape(shape), grid.coords, [*grid.sizes, *further])


def unstack_rows(table: Table, values: Any) -> "xr.DataArray | xr.Dataset":
    """A frame gives a variable for each of its columns, and a matrix gets the further dimension `result`."""
    if not table.innermost.axes:
        raise InputError(f"{table.name} is no gridded field. Open one with sample_dims.")
    grid, has_row = grid_of(table.innermost), _has_row(table)
    if not hasattr(values, "columns"):
        return _on_grid(values, has_row, grid)
    frame = pd.DataFrame(values.compute() if hasattr(values, "dask") else values)
    return grid.assign({name: _on_grid(frame[name], has_row, grid) for name in frame if name not in grid.dims})
