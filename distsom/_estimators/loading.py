"""Opening a saved model."""

from typing import Any

from .._data.location import Location, PathLike, StorageOptions
from .._errors import InputError
from .._persistence import format2
from .._persistence.archive import read_archive
from .._persistence.exchange import read_amber, read_som_pak
from .base import default_arguments, from_fitted, model_class
from .som import adopt_foreign

_FOREIGN = {".cod": read_som_pak, ".json": read_amber}


def load_model(path: PathLike, *, storage_options: StorageOptions = None) -> Any:
    """Open a file that `save` wrote, a SOM_PAK codebook (`.cod`), or a map that AMBER saved (`.json`)."""
    file = Location.of(path, storage_options)
    stored = _FOREIGN[file.suffix](file) if file.suffix in _FOREIGN else read_archive(file, "model")
    try:
        if not isinstance(stored, dict):
            return adopt_foreign(stored)
        return from_fitted(format2.decode_model(stored, lambda name: default_arguments(model_class(name))))
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"{file} is a damaged model file: {str(error).rstrip('.')}.") from None
