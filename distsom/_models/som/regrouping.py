"""New groups for a map that has been fitted, and names for them from a table."""

from collections.abc import Mapping

import numpy as np

from ..._answers.summaries import warn_of_empty_groups
from ..._data.location import PathLike
from ..._data.steps.files import column_texts
from ..._dataset.opening import carrying_all, open_dataset
from ..._errors import InputError, listing
from ..._execution.reading import scan_here
from ..._numerics import Array
from ..base import fitted_value
from .estimator import SOM
from .groups import USUAL_METHOD, group_nodes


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


def regroup(
    som: SOM, n_groups: int | None, method: str | None, hits: Array | None, names: Mapping[str, str] | None
) -> None:
    fitted = fitted_value(som)
    groups = fitted.groups
    if n_groups:  # Busy nodes count for no more than others, which would split large populations and merge small ones.
        weights = None if hits is None else hits > 0
        groups = group_nodes(fitted.quantizer.nodes, n_groups, method or USUAL_METHOD, weights, only_weighted=True)
    if groups is None:
        raise InputError("This map has no groups to name. Give n_groups too.")
    if names is not None:
        texts = [str(group) for group in groups.flat]
        if unknown := [group for group in names if group not in texts]:
            raise InputError(
                f"The map has no group {listing(unknown)}. It has {listing(dict.fromkeys(np.sort(groups, None)), 40)}."
            )
        groups = np.array([names.get(text, text) for text in texts], object)
    som.node_groups_ = groups.reshape(fitted.grid.shape)
    if hits is not None:
        warn_of_empty_groups(groups, hits)
