"""Groups of similar nodes."""

import numpy as np
from numpy.typing import ArrayLike

from ..._errors import InputError, check_choice, check_count
from ..._execution.refusals import require_memory
from ..._numerics import Array
from ..._numerics.condense import condense
from ..._numerics.linkage import average_groups, ward_groups
from ..._numerics.search import EuclideanSearch

USUAL_METHOD = "ward"


def group_nodes(
    nodes: Array, n_groups: int, method: str, weights: ArrayLike | None, only_weighted: bool = False
) -> Array:
    """Under average linkage, or if `only_weighted`, a node of weight 0 only joins its nearest node's group."""
    check_choice("method", method, ("ward", "average", "kmeans"))
    if check_count("n_groups", n_groups) > len(nodes):
        raise InputError(f"n_groups={n_groups} exceeds the map's {len(nodes)} nodes.")
    weights = np.ones(len(nodes)) if weights is None else np.asarray(weights, np.float64).ravel()
    if len(weights) != len(nodes) or not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise InputError(f"weights must be {len(nodes)} numbers of at least 0, one for each node, and not all 0.")
    takes_part = weights > 0 if only_weighted or method == "average" else np.ones(len(nodes), bool)
    points, weights = nodes[takes_part], np.maximum(weights / weights.max(), 1e-12)[takes_part]
    if n_groups > len(points):
        raise InputError(f"n_groups={n_groups} exceeds the {len(points)} nodes that have rows or weight.")
    if method == "kmeans":
        found = EuclideanSearch(condense(points, weights, n_groups, np.random.default_rng(0))).nearest(points).node
    elif method == "ward":
        found = ward_groups(points, weights, n_groups)
    else:
        require_memory(f"Average linkage of {len(points):,} nodes", 2 * len(points) ** 2, 'Use method="ward".')
        found = average_groups(points, weights, n_groups)
    groups = found[EuclideanSearch(points).nearest(nodes).node]
    groups[takes_part] = found
    return groups
