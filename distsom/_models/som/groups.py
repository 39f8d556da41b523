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
from ..._numerics.linkage import average_merges, groups_after, ward_merges
from ..._numerics.search import EuclideanSearch
from ..._passes.results import as_in_data
from .fitted import FittedMap

METHODS, USUAL_METHOD = ("ward", "average", "kmeans"), "ward"


class Grouping:
    """A map's nodes in any number of groups. A node of weight 0 only joins its nearest node's group."""

    def __init__(self, nodes: Array, method: str, weights: Array) -> None:
        self.method, self.takes_part = method, weights > 0
        self.points, self.weights = nodes[self.takes_part], np.maximum(weights / weights.max(), 1e-12)[self.takes_part]
        self.nearest = EuclideanSearch(self.points).nearest(nodes).node
        self.nearest[self.takes_part] = np.arange(len(self.points))
        if method == "average":
            count = len(self.points)
            require_memory(f"Average linkage of {count:,} nodes", 2 * count**2, 'Use method="ward".')
        if method != "kmeans":
            self.merges = (ward_merges if method == "ward" else average_merges)(self.points, self.weights)

    def __call__(self, n_groups: int) -> Array:
        """Each node's group. There are no more groups than nodes that take part."""
        n_groups = min(n_groups, len(self.points))
        if self.method != "kmeans":
            return groups_after(*self.merges, n_groups)[self.nearest]
        centers = condense(self.points, self.weights, n_groups, np.random.default_rng(0))
        return EuclideanSearch(centers).nearest(self.points).node[self.nearest]


def grouped(fitted: FittedMap, n_groups: int, method: str, weights: ArrayLike | None = None) -> Array:
    """By default a node without rows has the weight 0.

    Busy nodes count for no more than others, which would split large populations and merge small ones.
    """
    nodes = fitted.quantizer.nodes
    check_choice("method", method, METHODS)
    if check_count("n_groups", n_groups) > len(nodes):
        raise InputError(f"n_groups={n_groups} exceeds the map's {len(nodes)} nodes.")
    if weights is None and fitted.hits is not None and np.count_nonzero(fitted.hits) >= n_groups:
        weights = fitted.hits > 0
    weights = np.ones(len(nodes)) if weights is None else np.asarray(weights, np.float64).ravel()
    if len(weights) != len(nodes) or not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise InputError(f"weights must be {len(nodes)} numbers of at least 0, one for each node, and not all 0.")
    if n_groups > (n_used := np.count_nonzero(weights)):
        raise InputError(f"n_groups={n_groups} exceeds the {n_used} nodes that have rows or weight.")
    return Grouping(nodes, method, weights)(n_groups).reshape(fitted.grid.shape)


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
        names = {as_in_data(group, texts): name for group, name in names.items()}
        if unknown := [group for group in names if group not in texts]:
            raise InputError(
                f"The map has no group {listing(unknown)}. It has {listing(dict.fromkeys(np.sort(groups, None)), 40)}."
            )
        groups = np.array([names.get(text, text) for text in texts], object)
    if hits is not None:
        warn_of_empty_groups(groups, hits)
    return groups.reshape(fitted.grid.shape)
