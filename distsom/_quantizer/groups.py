"""Groups of similar nodes."""

import numpy as np
from numpy.typing import ArrayLike

from .._errors import InputError, check_choice, check_count
from .._numerics import Array
from .._numerics.condense import condense
from .._numerics.search import EuclideanSearch
from .._numerics.ward import ward_groups


def group_nodes(nodes: Array, n_groups: int, method: str, weights: ArrayLike | None) -> Array:
    check_choice("method", method, ("ward", "kmeans"))
    if check_count("n_groups", n_groups) > len(nodes):
        raise InputError(f"n_groups={n_groups} exceeds the map's {len(nodes)} nodes.")
    weights = np.ones(len(nodes)) if weights is None else np.asarray(weights, np.float64).ravel()
    if len(weights) != len(nodes) or not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise InputError(f"weights must be {len(nodes)} numbers of at least 0, one for each node, and not all 0.")
    weights = np.maximum(weights / weights.max(), 1e-12)
    if method == "ward":
        return ward_groups(nodes, weights, n_groups)
    return EuclideanSearch(condense(nodes, weights, n_groups, np.random.default_rng(0))).nearest(nodes).node
