"""A k-d tree whose leaves are groups of nodes, and the order in which rows should walk it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import kernel
from ..simd import GROUP
from .hints import Hints
from .table import consecutive_labels

_ORDER_USES = 12  # Passes. Rows that were alike stay so, however the nodes move.


class Tree(NamedTuple):
    """Branches in depth-first order, so that a left child follows its parent."""

    boxes: Array  # (branches, GROUP + 1, 2): least and greatest coordinates
    axis: Array
    split: Array
    right: Array  # the right child, or for a leaf -1 - its group


@kernel
def _grow(points: Array, order: Array, tree: Tree) -> None:
    """Sort `order` into groups, halving each run of groups along its widest axis."""
    pending = [(0, 0, -(-len(points) // GROUP))]
    while pending:
        branch, first, last = pending.pop()
        members = order[first * GROUP : last * GROUP]
        box = tree.boxes[branch]
        box[:, 0], box[:, 1] = np.inf, -np.inf
        for member in members:
            for axis in range(GROUP + 1):
                x = points[member, axis]
                margin = 1e-6 * abs(x) + 1e-12  # so that rounding to float32 can only widen the box
                box[axis, 0], box[axis, 1] = min(box[axis, 0], x - margin), max(box[axis, 1], x + margin)
        if last - first == 1:
            tree.right[branch] = -1 - first
            continue
        widest, middle = 0, (first + last) // 2
        for axis in range(GROUP + 1):
            widest = axis if box[axis, 1] - box[axis, 0] > box[widest, 1] - box[widest, 0] else widest
        keys, unsorted = np.empty(len(members)), members.copy()
        for i, member in enumerate(members):
            keys[i] = points[member, widest]
        for i, place in enumerate(np.argsort(keys)):
            members[i] = unsorted[place]
        tree.axis[branch], tree.right[branch] = widest, branch + 2 * (middle - first)
        tree.split[branch] = (points[order[middle * GROUP - 1], widest] + points[order[middle * GROUP], widest]) / 2
        pending.append((branch + 1, first, middle))
        pending.append((tree.right[branch], middle, last))


def grow_tree(inside: Array, outside: Array) -> tuple[Tree, Array]:
    """From the nodes' coordinates in a subspace and their distances from it: the tree, and the nodes of each leaf."""
    labels, order = consecutive_labels(len(inside)), np.arange(len(inside))
    size = 2 * len(labels) - 1
    numbers = [np.zeros(size, dtype) for dtype in (np.int64, np.float32, np.int64)]
    tree = Tree(np.empty((size, GROUP + 1, 2), np.float32), *numbers)
    _grow(np.column_stack([inside[:, :GROUP], outside]), order, tree)
    labels.flat[: len(order)] = order
    return tree, labels


@kernel
def sorted_by(keys: Array, n_keys: int, chosen: Array) -> Array:
    """A counting sort of the chosen rows."""
    starts, order = np.zeros(n_keys + 1, np.int64), np.empty(len(chosen), np.int32)
    for key in keys:
        starts[key + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for place, key in enumerate(keys):
        order[starts[key]] = chosen[place]
        starts[key] += 1
    return order


def remembered_order(hints: Hints, n_nodes: int, sort: Callable[[], Array]) -> Array:
    """The order that an earlier pass left in the hints, or a new one, which is left there."""
    order = hints.order
    if order is None or hints.order_nodes != n_nodes or hints.order_uses >= _ORDER_USES:
        order = sort()
        hints.order, hints.order_nodes, hints.order_uses = order, n_nodes, 0
    hints.order_uses += 1
    return order
