"""What a model file and a pickle hold. `docs/files.md` lists the keys, whose names never change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from .._data import Recipe
from .._quantizer import Arguments, Fitted, Normalization, Setup
from .._quantizer.normalizations import Straightened, parse_normalization
from .archive import Content
from .upgrade import upgrade_model


def _encode_normalization(normalization: Normalization) -> Content:
    return {
        "kind": normalization.name,
        **{field.name: getattr(normalization, field.name) for field in fields(normalization)},
    }


def _decode_normalization(stored: Content) -> Normalization:
    if "knees" in stored:
        return Straightened(stored["center"], stored["scale"], knees=np.array(stored["knees"], np.float64))
    return parse_normalization(stored["kind"])(stored["center"], stored["scale"])


def _encode_extras(setup: Setup) -> Content:
    extras = {
        "roles": {role: list(names) for role, names in setup.roles.items()} or None,
        "usual_distance": setup.usual_distance,
        "training_rows": setup.training_rows and list(setup.training_rows),
        "provenance": dict(setup.provenance) or None,
        "feature_weights": setup.feature_weights,
        "recipe": setup.recipe.encode() if setup.recipe else None,
    }
    return {key: value for key, value in extras.items() if value is not None}


def _decode_setup(model: str, arguments: Arguments, stored: Content) -> Setup:
    weights, usual, rows = map(stored.get, ("feature_weights", "usual_distance", "training_rows"))
    return Setup(
        model=model,
        arguments=arguments,
        normalization=_decode_normalization(stored["normalizer"]),
        empty_features=tuple(stored.get("empty_features", ())),
        roles={role: list(map(str, names)) for role, names in stored.get("roles", {}).items()},
        usual_distance=None if usual is None else float(usual),
        training_rows=None if rows is None else (int(rows[0]), int(rows[1])),
        feature_weights=None if weights is None else np.array(weights, np.float64),
        recipe=Recipe.decode(stored.get("recipe")),
        provenance=dict(stored.get("provenance", {})),
    )


def _encode_argument(value: object) -> object:
    """A model to start from is stored whole. Users' names are never keys, lest one pass for the file's own."""
    if isinstance(value, Fitted):
        return {"model": encode_model(value)}
    return {"pairs": [list(pair) for pair in value.items()]} if isinstance(value, Mapping) else value


def encode_model(fitted: Fitted) -> Content:
    setup = fitted.setup
    return {
        "model": setup.model,
        "arguments": {name: _encode_argument(value) for name, value in setup.arguments.items()},
        "fitted": fitted.attributes(),
        "normalizer": _encode_normalization(setup.normalization),
        "empty_features": list(setup.empty_features),
        **_encode_extras(setup),
    }


def decode_model(content: Content, fitted_type: Callable[[str], type[Fitted]]) -> Fitted:
    def decoded(value: object) -> object:
        if not isinstance(value, Mapping):
            return value
        return decode_model(value["model"], fitted_type) if "model" in value else dict(value["pairs"])

    content = upgrade_model(content)
    arguments = {name: decoded(value) for name, value in content["arguments"].items()}
    setup = _decode_setup(content["model"], arguments, content)
    return fitted_type(setup.model).from_attributes(setup, content["fitted"])


def pickled_setup(setup: Setup, arguments: Arguments) -> tuple[object, ...]:
    """A pickle has this under `_origin`. `arguments` are the setup's, with an estimator for any model to start from."""
    return arguments, _encode_normalization(setup.normalization), setup.empty_features, _encode_extras(setup)


def unpickled_setup(model: str, stored: Sequence[Any]) -> Setup:
    arguments, normalizer, empty_features, extras = stored
    return _decode_setup(model, arguments, {"normalizer": normalizer, "empty_features": empty_features, **extras})
