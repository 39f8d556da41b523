"""Opening a saved model."""

import os
from typing import Any

from .._data.location import Location
from .._errors import InputError
from .archive import read_archive
from .exchange import import_amber, import_som_pak
from .kmeans import KMeans
from .rbf import RBFClassifier, RBFNetwork, RBFRegressor
from .som import SOM

_MODELS = {model.__name__: model for model in (SOM, KMeans, RBFRegressor, RBFClassifier, RBFNetwork)}


def load_model(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save` wrote, a SOM_PAK codebook (`.cod`), or a map that AMBER saved (`.json`)."""
    file = Location.of(path)
    if file.name.lower().endswith(".cod"):
        return import_som_pak(file)
    if file.name.lower().endswith(".json"):
        return import_amber(file)
    content = read_archive(file, "model")
    try:
        return _MODELS[content["model"]]._restore(content)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{file} is a damaged model file: {str(error).rstrip('.')}.") from None
