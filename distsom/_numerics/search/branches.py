"""A k-d tree whose leaves are groups of nodes, and the order in which rows should walk it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, helper, kernel
from ..records import record
from ..simd import GROUP
from .hints import Hints
from .table import consecutive_labels

_ORDER_USES = 12  # Passes. Rows that were alike stay so, however the nodes move.


@record
class Tree(NamedTuple):
    """Branches in depth-first order, so that a left child follows its parent."""

    boxes: Array  # (branches, GROUP + 1, 2): least and greatest coordinates
    axis: Array
    split: Array
    right: Array  # the right child, or for a leaf -1 - its group


@helper
def select(keys: Array, order: Array, place: int) -> None:
    """Hoare's selection: rearrange `order`, so that no key before this place exceeds one at or after it."""
    low, high = 0, len(order) - 1
    while low < high:
        pivot, left, right = keys[order[(low + high) // 2]], low, high
        while left <= right:
            while keys[order[left]] < pivot:
                left += 1
            while keys[order[right]] > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        low, high = left if right < place else low, right if place < left else high


@kernel
def _grow(points: Array, order: Array, runs: Array, tree: Tree) -> None:
    """Sort `order` into groups, halving each run of groups along its widest axis. `runs` has the root's."""
    for branch in range(len(runs)):
        first, last = runs[branch, 0], runs[branch, 1]
        members, box = order[first * GROUP : last * GROUP], tree.boxes[branch]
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
        keys, n_left, right = points[:, widest], (middle - first) * GROUP, branch + 2 * (middle - first)
        select(keys, members, n_left)
        below = -np.inf
        for member in members[:n_left]:
            below = keys[member] if keys[member] > below else below
        tree.axis[branch], tree.right[branch], tree.split[branch] = widest, right, (below + keys[members[n_left]]) / 2
        runs[branch + 1, 0], runs[branch + 1, 1], runs[right, 0], runs[right, 1] = first, middle, middle, last


def grow_tree(inside: Array, outside: Array) -> tuple[Tree, Array]:
    """From the nodes' coordinates in a subspace and their distances from it: the tree, and the nodes of each leaf."""
    labels, order = consecutive_labels(len(inside)), np.arange(len(inside))
    size = 2 * len(labels) - 1
    numbers = [np.zeros(size, dtype) for dtype in (np.int64, np.float32, np.int64)]
    tree = Tree(np.tile(np.array([np.inf, -np.inf], np.float32), (size, GROUP + 1, 1)), *numbers)
    _grow(frozen(np.column_stack([inside[:, :GROUP], outside])), order, np.tile([0, len(labels)], (size, 1)), tree)
    labels.flat[: len(order)] = order
    return tree, labels


@kernel
def _sort_by_counting(keys: Array, chosen: Array, starts: Array, order: Array) -> None:
    for key in keys:
        starts[key + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for place, key in enumerate(keys):
        order[starts[key]] = chosen[place]
        starts[key] += 1


def sorted_by(keys: Array, n_keys: int, chosen: Array) -> Array:
    """The chosen rows in the order of their keys."""
    order = np.empty(len(chosen), np.int32)
    _sort_by_counting(frozen(keys), frozen(chosen), np.zeros(n_keys + 1, np.int64), order)
    return order


def remembered_order(hints: Hints, n_nodes: int, sort: Callable[[], Array]) -> Array:
    """The order that an earlier pass left in the hints, or a new one, which is left there."""
    order = hints.order
    if order is None or hints.order_nodes != n_nodes or hints.order_uses >= _ORDER_USES:
        order = sort()
        hints.order, hints.order_nodes, hints.order_uses = order, n_nodes, 0
    hints.order_uses += 1
    return order
