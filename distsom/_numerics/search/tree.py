"""For narrow rows: a k-d tree over groups of nodes, of which a tile of similar rows visits few.

Each branch has a box around its nodes' coordinates (w', |w"|) in a subspace. By the bound in `subspace`, no
node in it is nearer to a row than the box is to (x', |x"|). A branch is skipped when, for every row of the
tile, that is farther than some node that has been seen.

From a stored bound b, such a node has |x - w|² <= b + (1 + slack) |x|² + 2 slack |w|², and with
|w|² <= 2 |x|² + 2 |x - w|² that gives |x - w|² <= (b + (1 + 5 slack) |x|²) / (1 - 4 slack). The box's distance
g is computed with an error e of far less than |x| slack^½ / 32, and (g - e)² >= 0.999 g² - 1000 e². So
`_reach` adds one more slack |x|², and 0.2%.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, helper, kernel
from ..simd import GROUP, LANES, Vector, fma, lanes_at_most, load, maximum, minimum, splat
from . import tile as steps
from .hints import Hints
from .plans import FullPlan, Ranks, first_rows
from .subspace import Subspace, fit_subspace, project
from .tile import INFINITY, Table, Tile

_LEVELS = 8  # of distance from the subspace, by which rows are sorted first
_ORDER_USES = 12  # passes; rows that were alike stay so, however the nodes move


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


@helper
def _children(tree: Tree, tile: Tile, branch: int, lane: int) -> tuple[int, int]:
    """The child on a row's side of the split, and the other."""
    left = tile.projected[tree.axis[branch], lane] < tree.split[branch]
    return (branch + 1, tree.right[branch]) if left else (tree.right[branch], branch + 1)


@kernel
def _sort_rows(rows: Array, chosen: Array, table: Table, space: Subspace, tree: Tree, tile: Tile) -> Array:
    """Rows by their distance from the subspace, which sets how far they must look, and then by their leaf."""
    n_groups, order = len(table.labels), np.empty(len(chosen), np.int32)
    keys, starts = np.empty(len(chosen), np.int32), np.zeros(_LEVELS * n_groups + 1, np.int64)
    branches = np.empty(LANES, np.int64)
    for start in range(0, len(chosen), LANES):
        steps.take_members(tile, chosen, start)
        steps.load_rows(rows, table, tile)
        project(space, tile)
        branches[:], depth = 0, 1
        while depth < n_groups:  # all rows step together, so that their steps overlap
            for lane in range(LANES):
                branch = branches[lane]
                branches[lane] = branch if tree.right[branch] < 0 else _children(tree, tile, branch, lane)[0]
            depth *= 2
        for lane in range(min(LANES, len(chosen) - start)):
            octave = int(np.float32(tile.projected[GROUP, lane]).view(np.int32)) >> 23
            level = min(max(octave - 121, 0), _LEVELS - 1)
            keys[start + lane] = key = level * n_groups - 1 - tree.right[branches[lane]]
            starts[key + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for place, key in enumerate(keys):
        order[starts[key]] = chosen[place]
        starts[key] += 1
    return order


@helper
def _box_distance(tree: Tree, tile: Tile, branch: int) -> Vector:
    squared = zero = splat(np.float32(0))
    for axis in range(GROUP + 1):
        high = load(tile.projected, axis * LANES)
        low = load(tile.projected, (axis + (axis == GROUP)) * LANES)  # |x"| is known only as a range
        below, above = splat(tree.boxes[branch, axis, 0]) - high, low - splat(tree.boxes[branch, axis, 1])
        gap = maximum(maximum(below, above), zero)
        squared = fma(gap, gap, squared)
    return squared


@helper
def _reach(table: Table, tile: Tile, bound: Vector) -> Vector:
    squared = fma(load(tile.norms, 0), splat(np.float32(1 + 6 * table.slack)), bound)
    return fma(squared, splat(np.float32(1.002 / (1 - 4 * table.slack))), splat(np.float32(1e-20)))


@kernel
def _search(
    rows: Array, order: Array, table: Table, space: Subspace, tree: Tree, tile: Tile, out: Ranks
) -> tuple[int, int, int]:
    stack, wanted = np.empty(64, np.int64), len(out.node)
    tested = bounded = measured = 0
    for start in range(0, len(order), LANES):
        steps.take_members(tile, order, start)
        steps.load_rows(rows, table, tile)
        project(space, tile)
        for lane in range(LANES):
            steps.expect(rows, order, start + LANES + lane)
        lowest = second = third = reach = splat(INFINITY)
        stack[0], depth, n_slots = 0, 1, 0
        while depth:
            depth -= 1
            branch = stack[depth]
            tested += 1
            if not lanes_at_most(_box_distance(tree, tile, branch), reach):
                continue
            if tree.right[branch] >= 0:
                stack[depth + 1], stack[depth] = _children(tree, tile, branch, LANES // 2)
                depth += 2
                continue
            steps.bound_group(table, tile, tile.coordinates, -1 - tree.right[branch], n_slots)
            for k in range(GROUP):
                bound = load(tile.bounds, (n_slots * GROUP + k) * LANES)
                third = minimum(maximum(bound, second), third)
                lowest, second = minimum(bound, lowest), minimum(maximum(bound, lowest), second)
            reach = _reach(table, tile, lowest if wanted == 1 else second if wanted == 2 else third)
            n_slots += 1
        bounded += n_slots
        measured += steps.settle(rows, table, tile, n_slots, wanted)
        steps.write_out(tile, out.node, out.distance)
    return tested, bounded, measured


class TreePlan(FullPlan):
    def __init__(self, nodes: Array, axes: Array) -> None:
        center, scale, points = steps.standardize(nodes)
        self.space, inside, outside = fit_subspace(points, axes)
        labels, order = steps.consecutive_labels(len(nodes)), np.arange(len(nodes))
        size = 2 * len(labels) - 1
        numbers = [np.zeros(size, dtype) for dtype in (np.int64, np.float32, np.int64)]
        self.tree = Tree(np.empty((size, GROUP + 1, 2), np.float32), *numbers)
        _grow(np.column_stack([inside, outside]), order, self.tree)
        labels.flat[: len(order)] = order
        self.table = steps.build_table(nodes, center, scale, points, labels)

    def order(self, rows: Array, chosen: Array) -> Array:
        return _sort_rows(rows, chosen, self.table, self.space, self.tree, self._tile())

    def recall(self, rows: Array, hints: Hints, out: Ranks) -> None:
        order, n_nodes = hints.order, len(self.table.nodes)
        if order is None or hints.order_nodes != n_nodes or hints.order_uses >= _ORDER_USES:
            order = self.order(rows, first_rows(len(rows)))
            hints.order, hints.order_nodes, hints.order_uses = order, n_nodes, 0
        hints.order_uses += 1
        self.run(rows, order, out)

    def run(self, rows: Array, order: Array, out: Ranks) -> float:
        tested, bounded, measured = _search(rows, frozen(order), self.table, self.space, self.tree, self._tile(), out)
        width = rows.shape[1]
        sorting = len(order) * (40 * width + 1000)
        return sorting + LANES * (tested * 6 * GROUP + bounded * GROUP * (width + 4)) + self.measuring(measured)
