"""A model's prototypes as a NetCDF file."""

import numpy as np

from .._data.location import Location
from .._data.writers.netcdf import save_netcdf
from .._dataset.dataset import Dataset
from .._errors import import_extra
from .base import FittedValue, Model, fitted_value


def write_patterns(model: Model[FittedValue], data: Dataset | None, path: str) -> None:
    """On the grid of the field that the model was fitted on or, without one, along the names of the features."""
    xr, fitted = import_extra("xarray", "Writing NetCDF", "xarray"), fitted_value(model)
    prototypes = fitted.prototypes()
    leading = ["row", "column"] if prototypes.ndim == 3 else ["node"]
    if data is None:
        patterns = xr.DataArray(prototypes, {"feature": list(fitted.names)}, [*leading, "feature"], "prototypes")
    else:
        patterns = data.unstack_features(model)
    numbers = {dim: np.arange(size) for dim, size in zip(leading, prototypes.shape, strict=False)}
    save_netcdf(patterns.assign_coords(numbers), Location.of(path))
