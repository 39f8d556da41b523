"""Format version 2: version 1, and the keys without which the first release would give wrong results."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from .._data.recipe import Recipe
from .._quantizer.attributes import from_attributes
from .._quantizer.fitted import Fitted, Origin
from .._quantizer.quantizer import Arguments
from . import format1
from .format1 import Content


def needs_version_2(origin: Origin) -> bool:
    """`n_passes` says only how a model came about, so the first release can use that model without it."""
    arguments = origin.arguments
    return (
        bool(origin.recipe or format1.later_arguments(origin).keys() - {"n_passes"})
        or any(isinstance(value, Fitted) for value in arguments.values())
        or arguments.get("missing") == "skip"
        or isinstance(arguments.get("width_scaling"), str)
        or origin.normalization.name == "zscore_variable"
        or origin.model not in format1.MODELS
    )


def encode_extras(origin: Origin) -> Content:
    """The first release passes over the first three of these, and needs none, so version 1 has them too."""
    extras = {
        "roles": {role: list(names) for role, names in origin.roles.items()} or None,
        "usual_distance": origin.usual_distance,
        "training_rows": origin.training_rows and list(origin.training_rows),
        "feature_weights": origin.feature_weights,
        "recipe": origin.recipe.encode() if origin.recipe else None,
    }
    return {key: value for key, value in extras.items() if value is not None}


def with_extras(origin: Origin, stored: Content) -> Origin:
    weights, usual, rows = map(stored.get, ("feature_weights", "usual_distance", "training_rows"))
    return replace(
        origin,
        roles={role: list(map(str, names)) for role, names in stored.get("roles", {}).items()},
        usual_distance=None if usual is None else float(usual),
        training_rows=None if rows is None else (int(rows[0]), int(rows[1])),
        feature_weights=None if weights is None else np.array(weights, np.float64),
        recipe=Recipe.decode(stored.get("recipe")),
    )


def _encode_argument(value: object) -> object:
    """A model to start from is stored whole. Users' names are never keys, lest one pass for the file's own."""
    if isinstance(value, Fitted):
        return {"model": encode_model(value)[0]}
    return {"pairs": [list(pair) for pair in value.items()]} if isinstance(value, Mapping) else value


def encode_model(fitted: Fitted) -> tuple[Content, int]:
    """The content, and the lowest version that can hold it."""
    content = {**format1.encode_model(fitted), **encode_extras(fitted.origin)}
    if not needs_version_2(fitted.origin) and fitted.outlier_limits is None:
        return content, 1
    content.pop("arguments_as_given", None)
    return content | {
        "arguments": {name: _encode_argument(value) for name, value in fitted.origin.arguments.items()}
    }, 2


def decode_model(content: Content, defaults_of: Callable[[str], Arguments]) -> Fitted:
    """This reads both versions."""

    def decoded(value: object) -> object:
        if not isinstance(value, Mapping):
            return value
        return decode_model(value["model"], defaults_of) if "model" in value else dict(value["pairs"])

    origin = format1.decode_origin(content, defaults_of(format1.model_name(content)))
    origin = replace(origin, arguments={name: decoded(value) for name, value in origin.arguments.items()})
    return from_attributes(with_extras(origin, content), content["fitted"])
