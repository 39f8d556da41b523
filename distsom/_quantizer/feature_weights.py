"""From the argument `feature_weights` to one weight for each feature."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from .._data.columns import variables_of
from .._data.expression import nearest_name
from .._dataset import Dataset
from .._errors import InputError, check_number
from .._numerics import Array

_LATITUDE = re.compile(r"[\[ ]lat(?:itude)?=([-+.0-9e]+)[ \]]", re.IGNORECASE)


def plain_weights(given: object) -> object:
    """The argument as a file can hold it: None, "area", a dict or an array. A bad one is refused."""
    if isinstance(given, pd.Series) and all(isinstance(name, str) for name in given.index):
        given = given.to_dict()
    if given is None or (isinstance(given, str) and given == "area"):
        return given
    if isinstance(given, Mapping):
        return {str(name): check_number(f"The feature weight of {name!r}", weight) for name, weight in given.items()}
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.ndim != 1 or not len(weights) or not np.isfinite(weights).all() or weights.min() < 0:
        raise InputError(
            f'feature_weights must be "area", a dict, or an array of numbers of at least 0, not {given!r:.80}.'
        )
    return weights


def _by_name(given: Mapping[str, float], names: Sequence[str]) -> Array:
    """A name may be that of a variable or a categorical column too. That of a single feature has the last word."""
    variables, places = variables_of(names)
    weights, index = np.ones(len(names)), pd.Index(list(names), object)
    for name in sorted(given, key=index.__contains__):
        if name in index:
            chosen = index == name
        else:
            chosen = places == variables.index(name) if name in variables else index.str.startswith(f"{name}=")
        if not chosen.any():
            raise InputError(
                f"feature_weights names {name!r}, which is no feature.{nearest_name(name, variables[:10_000])}"
            )
        weights[chosen] = given[name]
    return weights


def _areas(data: Dataset) -> Array:
    """The cosine of each cell's latitude. A converted field has only the names of its cells to tell that."""
    pieces = []
    for span in data.features.spans:
        if (known := data.table.latitudes(span.column)) is None:
            pieces.append(
                np.array([float(match[1]) if match else np.nan for match in map(_LATITUDE.search, span.names)])
            )
        else:
            pieces.append(known[span.at])
    latitudes = np.concatenate(pieces, dtype=np.float64)
    if np.isnan(latitudes).all() or (np.abs(latitudes) > 90.001).any():
        raise InputError(
            f'feature_weights="area" needs a gridded field with latitudes in degrees, and {data.table.name} is '
            "none. Name the coordinate lat or latitude, or give the weights as an array."
        )
    return np.where(np.isnan(latitudes), 1.0, np.maximum(np.cos(np.radians(latitudes)), 0))


def resolve_weights(given: object, data: Dataset | int) -> Array | None:
    """`given` has been through `plain_weights`. A codebook that comes without data has only a number of features."""
    if given is None:
        return None
    if not isinstance(given, np.ndarray):
        if isinstance(data, int):
            raise InputError("Beside a codebook alone, feature_weights must be an array.")
        given = _by_name(given, data.features.names) if isinstance(given, Mapping) else _areas(data)
    if len(given) != (count := data if isinstance(data, int) else len(data.features)):
        raise InputError(f"feature_weights has {len(given):,} weights, but there are {count:,} features.")
    if not given.any():
        raise InputError("feature_weights are all 0.")
    return given
