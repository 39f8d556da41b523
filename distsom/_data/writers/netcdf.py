"""Results as NetCDF variables on the coordinates of their samples."""

from typing import Any

import numpy as np

from ..._errors import InputError, import_extra
from ..location import Location
from ..replacing import NETCDF_FILE
from ..staging import written_locally
from ..table import Table
from .raw_rows import Results


def grid_of(raw: Table) -> Any:
    """An xarray dataset with the coordinates alone."""
    xr = import_extra("xarray", "Writing NetCDF", "xarray")
    if not raw.axes:
        raise InputError(f"NetCDF needs rows that lie on one grid, which those of {raw.name} do not. Write Parquet.")
    return xr.Dataset(coords={dim: (dim, values, raw.axis_attributes.get(dim, {})) for dim, values in raw.axes.items()})


def save_netcdf(data: Any, target: Location) -> None:
    with written_locally(target, NETCDF_FILE) as path:
        data.to_netcdf(path, engine="h5netcdf")


def write_netcdf(raw: Table, results: Results, target: Location) -> None:
    """xarray encodes the coordinates, in whatever calendar, and the results follow block by block."""
    grid, (_, *inner) = grid_of(raw), map(len, raw.axes.values())
    with written_locally(target, NETCDF_FILE) as path:
        grid.to_netcdf(path, engine="h5netcdf")
        with import_extra("h5netcdf", "Writing NetCDF", "xarray").File(path, "a") as file:
            variables, step = {}, 0
            for name, fill in results.empty(1).items():
                own = name.replace("/", "_") + "_" * (name in raw.axes)
                variables[name] = file.create_variable(own, tuple(raw.axes), fill.dtype, fillvalue=fill[0])
            for name, labels in results.codes.items():
                variables[name].attrs["flag_values"] = np.arange(len(labels), dtype=np.int32)
                variables[name].attrs["flag_meanings"] = " ".join("_".join(str(label).split()) for label in labels)
            for number, partition in enumerate(raw.partitions):
                found, is_row = results.take(partition.n_rows or 0), raw.on_grid(number)
                if is_row is not None:
                    spread = results.empty(len(is_row))
                    for name, cells in found.items():
                        spread[name][is_row] = cells
                    found = spread
                for name, cells in found.items():
                    steps = cells.reshape(-1, *inner)
                    variables[name][step : step + len(steps)] = steps
                step += len(steps)
