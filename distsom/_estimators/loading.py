"""Opening a saved model."""

from collections.abc import Callable
from typing import Any

from .._data.location import Location, PathLike, StorageOptions
from .._data.replacing import FileKind
from .._errors import InputError
from .._persistence import format2
from .._persistence.archive import read_archive
from .._persistence.exchange import SOM_PAK_FILE, ForeignMap, read_amber, read_som_pak
from .base import default_arguments, from_fitted, model_class
from .som import adopt_foreign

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
        return from_fitted(format2.decode_model(stored, lambda name: default_arguments(model_class(name))))
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f"{file} is a damaged model file: {str(error).rstrip('.')}.") from None
