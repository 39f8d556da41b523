"""Models in files: opening one, checking beforehand that one can be saved, and writing its prototypes as NetCDF."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data import Location, PathLike, StorageOptions
from .._data.replacing import FileKind
from .._data.writers.netcdf import save_netcdf
from .._dataset import Data, Dataset
from .._errors import InputError, import_extra
from .._store.archive import archive_kind, read_archive
from .._store.model_file import decode_model
from .base import FOREIGN_SUFFIXES, FittedValue, Model, fitted_type, fitted_value, from_fitted, setup_of_fit
from .som.estimator import adopt_foreign
from .som.exchange import SOM_PAK_FILE, ForeignMap, check_fits_som_pak, read_amber, read_som_pak

_FOREIGN = {".cod": read_som_pak, ".json": read_amber}
_JSON_FILE = FileKind.starting_with("a JSON file", rb"\s*\{")


def _foreign_reader(file: Location) -> Callable[[Location], ForeignMap] | None:
    """By the suffix or, for one that is unknown, by the first bytes."""
    if file.suffix in (*_FOREIGN, ".npz") or not file.is_file():
        return _FOREIGN.get(file.suffix)
    if SOM_PAK_FILE.is_kind_of(file):
        return read_som_pak
    return read_amber if _JSON_FILE.is_kind_of(file) else None


def load_model(path: PathLike, *, storage_options: StorageOptions = None) -> Any:
    """Open a file that `save` wrote, a SOM_PAK codebook (`.cod`), or a map that AMBER saved (`.json`)."""
    file = Location.of(path, storage_options)
    foreign = _foreign_reader(file)
    stored = foreign(file) if foreign else read_archive(file, "model")
    try:
        if not isinstance(stored, dict):
            return adopt_foreign(stored)
        return from_fitted(decode_model(stored, fitted_type))
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"{file} is a damaged model file: {str(error).rstrip('.')}.") from None


def model_file_kind(target: Location) -> FileKind:
    return SOM_PAK_FILE if target.suffix in FOREIGN_SUFFIXES else archive_kind("model")


def check_can_be_saved(model: Model[FittedValue], data: Data, target: Location) -> None:
    """Refuse now a model that `save` would refuse once it had been fitted to this data."""
    if target.suffix in FOREIGN_SUFFIXES:
        check_fits_som_pak(setup_of_fit(model, data), target, lossy=False)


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
