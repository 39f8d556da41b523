"""The search under L1 and L∞, and under those and L2 on the cells that a row has.

No product gives these distances, so a tile of rows is compared with nodes cell by cell, in float32. A box around the
nodes of a branch bounds all three norms, on any subset of the cells, so the tile skips the branches that lie too far.

Rounding to float32 moves a scaled cell of x - w by at most 2⁻²³ (|x - w| + 2), and a sum of d terms by d more roundings
of its value. Every node within twice that error of the nearest is measured directly, in float64.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..compiler import trailing_zeros
from ..jit import frozen, helper, kernel
from ..records import record
from ..simd import (
    GROUP,
    LANES,
    SIDE,
    Vector,
    absolute,
    fma,
    lanes_at_most,
    load,
    load_strip,
    maximum,
    minimum,
    root,
    splat,
    splat_strip,
    store,
    total,
    where_less,
)
from . import tile as steps
from .base import Match, Ranks
from .branches import grow_tree, remembered_order, sorted_by
from .hints import Hints
from .plans import first_rows
from .subspace import fit_subspace, main_axes
from .sweep import CHEBYSHEV, EUCLIDEAN, MANHATTAN, CellSearch
from .table import ROUNDING, Table, Tile, aligned, build_table, new_tile, standardize
from .tile import INFINITY, NO_NODE, REACH

_LEAST_ROWS, _LEAST_NODES = 512, 16  # Below these, setting up costs more than it saves.


@record
class Boxes(NamedTuple):
    """For each branch of a `Tree`, in the table's frame."""

    right: Array
    low: Array  # (branches, padded features)
    high: Array
    middle: Array  # Halfway between the means of its two children.
    across: Array  # From the mean of the left one to that of the right one.


@kernel
def _fill_boxes(points: Array, labels: Array, boxes: Boxes, means: Array) -> None:
    width = points.shape[1]
    for branch in range(len(boxes.right) - 1, -1, -1):
        left, right = branch + 1, boxes.right[branch]
        for feature in range(width):
            if right >= 0:
                low = min(boxes.low[left, feature], boxes.low[right, feature])
                high = max(boxes.high[left, feature], boxes.high[right, feature])
                means[branch, feature] = boxes.middle[branch, feature] = (
                    means[left, feature] + means[right, feature]
                ) / 2
                boxes.across[branch, feature] = means[right, feature] - means[left, feature]
            else:
                low, high = INFINITY, -INFINITY
                for node in labels[-1 - right]:
                    cell = np.float32(points[node if node >= 0 else labels[-1 - right, 0], feature])
                    low, high = min(low, cell), max(high, cell)
                    means[branch, feature] += cell / GROUP
            boxes.low[branch, feature], boxes.high[branch, feature] = low, high


@helper
def _goes_right(boxes: Boxes, tile: Tile, branch: int, lane: int, width: int) -> bool:
    sums = zero = splat_strip(np.float32(0))
    for first in range(0, width, SIDE):
        at = branch * boxes.middle.shape[1] + first
        x = load_strip(tile.whole, lane * tile.whole.shape[1] + first)
        term = (x - load_strip(boxes.middle, at)) * load_strip(boxes.across, at)
        sums = sums + where_less(x, splat_strip(INFINITY), term, zero)
    return total(sums) > 0


@kernel
def _leaves(rows: Array, chosen: Array, table: Table, boxes: Boxes, tile: Tile, leaves: Array) -> None:
    branches = tile.branches
    for start in range(0, len(chosen), LANES):
        steps.take_members(tile, chosen, start)
        steps.centre_rows(rows, table.frame, tile)
        branches[:], depth = 0, 1
        while depth < len(table.labels):  # All rows step together, so that their steps overlap.
            for lane in range(LANES):
                branch, right = branches[lane], boxes.right[branches[lane]]
                step = _goes_right(boxes, tile, branch, lane, rows.shape[1]) * (right - branch - 1) + 1
                branches[lane] += step * (right >= 0)
            depth *= 2
        for lane in range(min(LANES, len(chosen) - start)):
            leaves[start + lane] = -1 - boxes.right[branches[lane]]


@helper
def _mark_present(tile: Tile, present: Array) -> Vector:
    """Set each missing cell to 0, note 1 for the others, and count them."""
    count = zero = splat(np.float32(0))
    for feature in range(len(present)):
        x = load(tile.coordinates, feature * LANES)
        pulled_in = maximum(splat(-REACH), minimum(splat(REACH), x))  # NaN stays.
        mark = where_less(pulled_in, splat(INFINITY), splat(np.float32(1)), zero)
        store(tile.coordinates, feature * LANES, where_less(zero, mark, pulled_in, zero))
        store(present, feature * LANES, mark)
        count = count + mark
    return count


@helper
def _joined(kind: int, norm: Vector, gap: Vector) -> Vector:
    if kind == EUCLIDEAN:
        return fma(gap, gap, norm)
    return norm + absolute(gap) if kind == MANHATTAN else maximum(absolute(gap), norm)


@helper
def _box_norm(boxes: Boxes, tile: Tile, present: Array, branch: int, kind: int) -> Vector:
    norm = other = splat(np.float32(0))
    for feature in range(len(present)):
        x = load(tile.coordinates, feature * LANES)
        nearest = minimum(maximum(x, splat(boxes.low[branch, feature])), splat(boxes.high[branch, feature]))
        norm, other = _joined(kind, other, (x - nearest) * load(present, feature * LANES)), norm
    return maximum(norm, other) if kind == CHEBYSHEV else norm + other


@helper
def _group_norms(table: Table, tile: Tile, present: Array, group: int, slot: int, kind: int) -> None:
    """The table holds -w, which a missing cell's mark turns to 0. Two nodes go at a time."""
    lowest = splat(INFINITY)
    for k in range(0, GROUP, 2):
        first, second = splat(table.offsets[group, k]), splat(table.offsets[group, k + 1])
        for feature in range(len(present)):
            x, mark = load(tile.coordinates, feature * LANES), load(present, feature * LANES)
            first = _joined(kind, first, fma(mark, splat(table.factors[group, feature, k]), x))
            second = _joined(kind, second, fma(mark, splat(table.factors[group, feature, k + 1]), x))
        store(tile.bounds, (slot * GROUP + k) * LANES, first)
        store(tile.bounds, (slot * GROUP + k + 1) * LANES, second)
        lowest = minimum(minimum(first, second), lowest)
    store(tile.minima, slot * LANES, lowest)
    tile.groups[slot] = group


@helper
def _with_error(norm: Vector, width: int, kind: int) -> Vector:
    """A node whose computed norm is above this is truly farther than one whose computed norm is `norm`."""
    factor, margin = splat(np.float32(1 + (4 * width + 32) * ROUNDING)), splat(np.float32(16 * width * ROUNDING))
    length = fma(root(norm) if kind == EUCLIDEAN else norm, factor, margin)
    return minimum(length * length if kind == EUCLIDEAN else length, splat(np.float32(3e38)))


@helper
def _walk(
    rows: Array, table: Table, boxes: Boxes, tile: Tile, present: Array, stack: Array, wanted: int, kind: int
) -> int:
    """Bound the groups that may hold a row's `wanted` nearest, set the limits, and give the number of slots."""
    lowest = second = splat(INFINITY)
    ceiling = where_less(splat(np.float32(0)), load(tile.norms, 0), splat(np.float32(3e38)), splat(np.float32(-1)))
    limits, stack[0], depth, n_slots = ceiling, 0, 1, 0
    while depth:
        depth -= 1
        branch, right = stack[depth], boxes.right[stack[depth]]
        if n_slots and not lanes_at_most(_box_norm(boxes, tile, present, branch, kind), limits):
            continue
        if right >= 0:
            goes_right = _goes_right(boxes, tile, branch, LANES // 2, len(present))
            stack[depth + 1], stack[depth] = (right, branch + 1) if goes_right else (branch + 1, right)
            depth += 2
            continue
        _group_norms(table, tile, present, -1 - right, n_slots, kind)
        for k in range(GROUP):
            norm = load(tile.bounds, (n_slots * GROUP + k) * LANES)
            lowest, second = minimum(norm, lowest), minimum(maximum(norm, lowest), second)
        limits = minimum(_with_error(lowest if wanted == 1 else second, len(present), kind), ceiling)
        n_slots += 1
    store(tile.limits, 0, limits)
    return n_slots


@helper
def _distance(rows: Array, row: int, nodes: Array, node: int, count: float, kind: int) -> float:
    """Cell after cell, as `CellSearch` adds them, so that both break a tie alike."""
    norm = 0.0
    for feature in range(rows.shape[1]):
        gap = abs(nodes[node, feature] - rows[row, feature])
        gap = gap if gap > 0 else 0.0
        norm = max(norm, gap) if kind == CHEBYSHEV else norm + (gap * gap if kind == EUCLIDEAN else gap)
    norm = norm if kind == CHEBYSHEV else norm * (rows.shape[1] / count)
    return np.sqrt(norm) if kind == EUCLIDEAN else norm


@helper
def _settle(rows: Array, table: Table, tile: Tile, n_slots: int, wanted: int, kind: int) -> None:
    tile.node[:wanted], tile.squared[:wanted], limits = NO_NODE, np.inf, load(tile.limits, 0)
    for slot in range(n_slots):
        for k in range(GROUP if lanes_at_most(load(tile.minima, slot * LANES), limits) else 0):
            lanes, node = (
                lanes_at_most(load(tile.bounds, (slot * GROUP + k) * LANES), limits),
                table.labels[tile.groups[slot], k],
            )
            while lanes:
                lane, lanes = trailing_zeros(lanes), lanes & (lanes - 1)
                distance = _distance(rows, tile.members[lane], table.nodes, node, np.float64(tile.norms[lane]), kind)
                if (distance, node) < (tile.squared[wanted - 1, lane], tile.node[wanted - 1, lane]):
                    steps.insert(tile, lane, node, distance, wanted)


@kernel
def _search(
    rows: Array, order: Array, table: Table, boxes: Boxes, tile: Tile, present: Array, kind: int, out: Ranks
) -> None:
    """In this tile, `norms` counts each row's cells and `squared` holds plain distances."""
    stack, wanted = tile.branches, len(out.node)
    for start in range(0, len(order), LANES):
        steps.take_members(tile, order, start)
        steps.load_rows(rows, table.frame, tile)
        store(tile.norms, 0, _mark_present(tile, present))
        for lane in range(LANES):
            steps.expect(rows, order, start + LANES + lane)
        _settle(rows, table, tile, _walk(rows, table, boxes, tile, present, stack, wanted, kind), wanted, kind)
        for rank in range(wanted):
            for lane in range(LANES):
                node, row = tile.node[rank, lane], tile.members[lane]
                out.node[rank, row] = -1 if node == NO_NODE else node
                out.distance[rank, row] = np.nan if node == NO_NODE else tile.squared[rank, lane]


class BoxSearch(CellSearch):
    def _build(self) -> tuple[Table, Boxes]:
        points = standardize(self.nodes)
        tree, labels = grow_tree(*fit_subspace(points, main_axes(points.scaled))[1:])
        shape = (len(tree.right), -(-self.nodes.shape[1] // SIDE) * SIDE)
        boxes = Boxes(tree.right, *(np.zeros(shape, np.float32) for _ in range(4)))
        _fill_boxes(points.scaled, labels, boxes, np.zeros(shape))
        table, starts = build_table(points, labels), np.where(labels < 0, np.inf, 0)
        return table._replace(factors=frozen(table.factors / 2), offsets=frozen(starts, np.float32)), boxes

    def _pruned(self, rows: Array, hints: Hints, wanted: int) -> Match:
        (table, boxes), every = self._table("boxes", self._build), first_rows(len(rows))
        tile, out = new_tile(table), Ranks.empty(len(rows), wanted)

        def sort() -> Array:
            _leaves(rows, frozen(every), table, boxes, tile, leaves := np.empty(len(rows), np.int32))
            return sorted_by(leaves, len(table.labels), every)

        order = frozen(remembered_order(hints, len(self.nodes), sort))
        _search(rows, order, table, boxes, tile, aligned(rows.shape[1], LANES), self.kind, out)
        return out.match()

    def _pays(self, rows: Array) -> bool:
        return len(rows) >= _LEAST_ROWS and len(self.nodes) >= _LEAST_NODES

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        if self._pays(rows):
            return self._pruned(frozen(rows), Hints(), 1 + second)
        return super().nearest(rows, second=second)

    def recall(self, rows: Array, hints: Hints) -> Match:
        return self._pruned(frozen(rows), hints, 1) if self._pays(rows) else super().nearest(rows)
