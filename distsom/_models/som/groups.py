"""Groups of similar nodes, and their names."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..._answers.summaries import warn_of_empty_groups
from ..._data import PathLike
from ..._data.steps.files import column_texts
from ..._dataset import open_dataset
from ..._dataset.opening import carrying_all
from ..._errors import InputError, check_choice, check_count, listing
from ..._execution import require_memory
from ..._execution.reading import scan_here
from ..._numerics import Array
from ..._numerics.condense import condense
from ..._numerics.linkage import average_groups, ward_groups
from ..._numerics.search import EuclideanSearch
from .fitted import FittedMap

USUAL_METHOD = "ward"


def grouped(fitted: FittedMap, n_groups: int, method: str, weights: ArrayLike | None = None) -> Array:
    """A node of weight 0 only joins its nearest node's group. By default that is one without rows.

    Busy nodes count for no more than others, which would split large populations and merge small ones.
    """
    nodes = fitted.quantizer.nodes
    check_choice("method", method, ("ward", "average", "kmeans"))
    if check_count("n_groups", n_groups) > len(nodes):
        raise InputError(f"n_groups={n_groups} exceeds the map's {len(nodes)} nodes.")
    if weights is None and fitted.hits is not None and np.count_nonzero(fitted.hits) >= n_groups:
        weights = fitted.hits > 0
    weights = np.ones(len(nodes)) if weights is None else np.asarray(weights, np.float64).ravel()
    if len(weights) != len(nodes) or not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise InputError(f"weights must be {len(nodes)} numbers of at least 0, one for each node, and not all 0.")
    takes_part = weights > 0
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
    return groups.reshape(fitted.grid.shape)


def read_names(path: PathLike, encoding: str | None) -> dict[str, str]:
    """Each group's name, from the columns `group` and `name`, or else the only two. An empty name changes nothing."""
    table = carrying_all(open_dataset(path, encoding=encoding))
    columns = {name.lower(): name for name in table.visible if table.columns[name].excluded != "empty"}
    if not {"group", "name"} <= columns.keys() and len(columns) != 2:
        raise InputError(f"{table.name} must have the columns group and name, but it has {listing(table.visible)}.")
    key = columns.get("group") or next(name for name in columns.values() if name.lower() != "name")
    other = columns.get("name") or next(name for name in columns.values() if name != key)
    groups, names = (column_texts(table, name, scan_here).to_pylist() for name in (key, other))
    if twice := [group for place, group in enumerate(groups) if group in groups[:place]]:
        raise InputError(f"{table.name} has the group {twice[0]!r} twice.")
    return {str(group): name for group, name in zip(groups, names, strict=True) if name}


def regrouped(
    fitted: FittedMap, n_groups: int | None, method: str | None, hits: Array | None, names: Mapping[str, str] | None
) -> Array:
    """New groups for a fitted map, or new names for those that it has. `hits` are those of some data."""
    groups = fitted.groups
    if n_groups:
        groups = grouped(fitted, n_groups, method or USUAL_METHOD, None if hits is None else hits > 0)
    if groups is None:
        raise InputError("This map has no groups to name. Give n_groups too.")
    if names is not None:
        texts = [str(group) for group in groups.flat]
        if unknown := [group for group in names if group not in texts]:
            raise InputError(
                f"The map has no group {listing(unknown)}. It has {listing(dict.fromkeys(np.sort(groups, None)), 40)}."
            )
        groups = np.array([names.get(text, text) for text in texts], object)
    if hits is not None:
        warn_of_empty_groups(groups, hits)
    return groups.reshape(fitted.grid.shape)
