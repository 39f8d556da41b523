"""A k-d tree over groups of nodes, of which a tile of similar rows visits few.

Each branch has a box around its nodes' coordinates (w', |w"|) in a subspace. By the bound in `subspace`, no
node in it is nearer to a row than the box is to (x', |x"|). A branch is skipped when, for every row of the
tile, that is farther than some node that has been seen.

`reach` gives that distance. The box's distance g is computed with an error e of far less than |x| slack^½ / 32, and
(g - e)² >= 0.999 g² - 1000 e², which `reach` allows for.

The nodes of a wide row are bounded in the subspace first, as in `ProjectedPlan`. That bound takes x" and w" to be
parallel, and at worst they are opposed, so there 4 |x"||w"| is added to it.
"""

import numpy as np

from .. import Array
from ..jit import frozen, helper, kernel
from ..simd import GROUP, LANES, Vector, fma, lanes_at_most, load, maximum, minimum, splat
from . import tile as steps
from .base import Ranks
from .branches import Tree, grow_tree, remembered_order, sorted_by
from .hints import Hints
from .plans import FullPlan, first_rows
from .subspace import NARROW, Subspace, fit_subspace, project
from .table import Points, Table, Tile, build_table
from .tile import INFINITY

WIDEST = 4096  # Features. With more, the error of a box's distance is too large for the reasoning above.
_LEVELS = 8  # of distance from the subspace, by which rows are sorted first


@helper
def _children(tree: Tree, tile: Tile, branch: int, lane: int) -> tuple[int, int]:
    """The child on a row's side of the split, and the other."""
    axis = tree.axis[branch]
    left = tile.projected[axis if axis < GROUP else len(tile.projected) - 2, lane] < tree.split[branch]
    return (branch + 1, tree.right[branch]) if left else (tree.right[branch], branch + 1)


@kernel
def _sorting_keys(
    rows: Array, chosen: Array, table: Table, space: Subspace, tree: Tree, tile: Tile, keys: Array
) -> None:
    """Rows go by their distance from the subspace, which sets how far they must look, and then by their leaf."""
    n_groups, branches = len(table.labels), tile.branches
    for start in range(0, len(chosen), LANES):
        steps.take_members(tile, chosen, start)
        steps.load_rows(rows, table.frame, tile)
        project(space, tile)
        branches[:], depth = 0, 1
        while depth < n_groups:  # all rows step together, so that their steps overlap
            for lane in range(LANES):
                branch = branches[lane]
                branches[lane] = branch if tree.right[branch] < 0 else _children(tree, tile, branch, lane)[0]
            depth *= 2
        for lane in range(min(LANES, len(chosen) - start)):
            octave = int(np.float32(tile.projected[len(tile.projected) - 2, lane]).view(np.int32)) >> 23
            level = min(max(octave - 121, 0), _LEVELS - 1)
            keys[start + lane] = level * n_groups - 1 - tree.right[branches[lane]]


@helper
def _outside(tile: Tile) -> Vector:
    """An upper bound on |x"|. The lower one follows it."""
    return load(tile.projected, (len(tile.projected) - 2) * LANES)


@helper
def _box_distance(tree: Tree, tile: Tile, branch: int) -> Vector:
    """Two sums run side by side, since the next step waits for the result."""
    high, low = _outside(tile), load(tile.projected, (len(tile.projected) - 1) * LANES)
    below, above = splat(tree.boxes[branch, GROUP, 0]) - high, low - splat(tree.boxes[branch, GROUP, 1])
    other = splat(np.float32(0))
    gap = maximum(maximum(below, above), other)
    squared = gap * gap
    for axis in range(GROUP):
        x = load(tile.projected, axis * LANES)
        gap = x - minimum(maximum(x, splat(tree.boxes[branch, axis, 0])), splat(tree.boxes[branch, axis, 1]))
        squared, other = fma(gap, gap, other), squared
    return squared + other


@kernel
def _search(
    rows: Array, order: Array, table: Table, space: Subspace, tree: Tree, tile: Tile, out: Ranks
) -> tuple[int, int, int]:
    stack, wanted = tile.branches, len(out.node)
    tested = bounded = measured = 0
    is_short = len(table.whole) > 0
    coordinates = tile.projected if is_short else tile.coordinates
    for start in range(0, len(order), LANES):
        steps.take_members(tile, order, start)
        steps.load_rows(rows, table.frame, tile)
        steps.round_rows(table, tile)
        project(space, tile)
        fetched = 0
        lowest = second = third = reach = splat(INFINITY)
        stack[0], depth, n_slots = 0, 1, 0
        while depth:
            depth -= 1
            branch = stack[depth]
            tested += 1
            for _ in range(2 * (fetched < LANES)):  # Fetching is spread out, so that it overlaps with the work.
                steps.expect(rows, order, start + LANES + fetched)
                fetched += 1
            if not lanes_at_most(_box_distance(tree, tile, branch), reach):
                continue
            if tree.right[branch] >= 0:
                stack[depth + 1], stack[depth] = _children(tree, tile, branch, LANES // 2)
                depth += 2
                continue
            steps.bound_group(table, tile, coordinates, -1 - tree.right[branch], n_slots)
            opposed = _outside(tile) * splat(np.float32(4.001 * is_short) * tree.boxes[branch, GROUP, 1])
            if wanted == 1:
                lowest = minimum(load(tile.minima, n_slots * LANES) + opposed, lowest)
            for k in range(GROUP * (wanted > 1)):
                bound = load(tile.bounds, (n_slots * GROUP + k) * LANES) + opposed
                third = minimum(maximum(bound, second), third)
                lowest, second = minimum(bound, lowest), minimum(maximum(bound, lowest), second)
            reach = steps.reach(table, tile, lowest if wanted == 1 else second if wanted == 2 else third)
            n_slots += 1
        for lane in range(fetched, LANES):
            steps.expect(rows, order, start + LANES + lane)
        bounded += n_slots
        measured += steps.settle(rows, table, tile, n_slots, wanted)
        steps.write_out(tile, out.node, out.distance)
    return tested, bounded, measured


class TreePlan(FullPlan):
    most_ranks = 3

    def __init__(self, points: Points, axes: Array) -> None:
        self.space, inside, outside = fit_subspace(points, axes)
        self.tree, labels = grow_tree(inside, outside)
        self.axes, short = axes, None if len(axes) <= NARROW else np.column_stack([inside, outside])
        self.table = build_table(points, labels, short, 0 if short is None else self.space.error)

    def order(self, rows: Array, chosen: Array) -> Array:
        keys = np.empty(len(chosen), np.int32)
        _sorting_keys(rows, frozen(chosen), self.table, self.space, self.tree, self._tile(), keys)
        return sorted_by(keys, _LEVELS * len(self.table.labels), chosen)

    def recall(self, rows: Array, hints: Hints, out: Ranks) -> None:
        order = remembered_order(hints, len(self.table.nodes), lambda: self.order(rows, first_rows(len(rows))))
        self.run(rows, order, out)

    def run(self, rows: Array, order: Array, out: Ranks) -> float:
        tested, bounded, measured = _search(rows, frozen(order), self.table, self.space, self.tree, self._tile(), out)
        sorting = len(order) * (12 * rows.shape[1] + self.space.axes.size + 1000)
        bounding = len(order) * self.bounding(LANES * bounded / max(len(order), 1))
        return sorting + LANES * tested * 5 * GROUP + bounding + self.measuring(measured)
