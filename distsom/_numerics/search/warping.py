"""Dynamic time warping, with one node in each vector lane."""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, helper, kernel
from ..simd import LANES, Vector, fma, load, maximum, minimum, root, splat, store
from .branches import select
from .sweep import SweepSearch


@helper
def _warp(series: Array, nodes: Array, band: int, line: Array) -> Vector:
    """Distances to the (length, LANES) nodes. `line` holds one row of the cost table, shifted by one."""
    length = len(series)
    line[:] = np.inf
    for i in range(length):
        first, x = max(0, i - band), splat(series[i])
        diagonal = load(line, first * LANES) if i else splat(0.0)
        left = splat(np.inf)
        for j in range(first, min(length, i + band + 1)):
            above, gap = load(line, (j + 1) * LANES), x - load(nodes, j * LANES)
            left = fma(gap, gap, minimum(left, minimum(above, diagonal)))
            store(line, (j + 1) * LANES, left)
            diagonal = above
    return root(load(line, length * LANES))


@helper
def _lower_bounds(series: Array, lanes: Array, band: int, envelope: Array, out: Array) -> None:
    """Keogh's bound: every point of a node is paired with some point of the series within the band, so
    it costs at least its distance to the range of those. The two ends are always paired with each other."""
    length = len(series)
    for j in range(length):
        reach = 0 if j == 0 or j == length - 1 else band
        low = high = series[j]
        for i in range(max(0, j - reach), min(length, j + reach + 1)):
            low, high = min(low, series[i]), max(high, series[i])
        envelope[j, 0], envelope[j, 1] = low, high
    for run in range(len(lanes)):
        bound = splat(0.0)
        for j in range(length):
            w = load(lanes, (run * length + j) * LANES)
            gap = maximum(maximum(w - splat(envelope[j, 1]), splat(envelope[j, 0]) - w), splat(0.0))
            bound = fma(gap, gap, bound)
        store(out, run * LANES, root(bound) * splat(1 - 1e-9))  # less than any rounding of the distance


class _Room(NamedTuple):
    """Working memory."""

    line: Array  # ((length + 1) × LANES,)
    envelope: Array  # (length, 2)
    bounds: Array  # (padded nodes,)
    order: Array  # (nodes,)
    batch: Array  # (length, LANES) the nodes that are being measured
    found: Array  # (LANES,) their distances


@kernel
def _sweep_warps(rows: Array, nodes: Array, lanes: Array, band: int, wanted: int, room: _Room, out: Array) -> None:
    (n_nodes, length), (line, envelope, bounds, order, batch, found) = nodes.shape, room
    for row in range(len(rows)):
        if wanted > 2 or len(lanes) == 1:
            for run in range(len(lanes)):
                store(out, row * out.shape[1] + run * LANES, _warp(rows[row], lanes[run], band, line))
            continue
        _lower_bounds(rows[row], lanes, band, envelope, bounds)
        out[row] = best = second = np.inf
        for start in range(0, n_nodes, LANES):
            count = min(LANES, n_nodes - start)
            select(bounds, order[start:], count - 1)
            select(bounds, order[start : start + count], 0)
            if bounds[order[start]] > (best if wanted == 1 else second):
                break
            for lane in range(count):
                for j in range(length):
                    batch[j, lane] = nodes[order[start + lane], j]
            store(found, 0, _warp(rows[row], batch, band, line))
            for lane in range(count):
                out[row, order[start + lane]] = found[lane]
                best, second = min(best, found[lane]), min(second, max(best, found[lane]))


@kernel
def _sum_along_paths(
    rows: Array, nodes: Array, node: Array, weights: Array, cost: Array, counts: Array, sums: Array
) -> None:
    """Barycentre averaging: each point of a row adds to the points of its node that it is paired with."""
    length, band = rows.shape[1], (cost.shape[1] - 3) // 2
    # The cost of the cell (i, j) lies at [i + 1, j - i + band + 1], so only the band takes memory.
    cost[0, band + 1] = 0.0
    for row in range(len(rows)):
        target = node[row]
        for i in range(length):
            left = np.inf
            for j in range(max(0, i - band), min(length, i + band + 1)):
                k, gap = j - i + band + 1, rows[row, i] - nodes[target, j]
                cost[i + 1, k] = left = gap * gap + min(left, min(cost[i, k], cost[i, k + 1]))
        i = j = length - 1
        while i >= 0 and j >= 0:
            counts[target, j] += weights[row]
            sums[target, j] += weights[row] * rows[row, i]
            k = j - i + band + 1
            diagonal, above, left = cost[i, k], cost[i, k + 1], cost[i + 1, k - 1]
            if diagonal <= min(above, left):
                i, j = i - 1, j - 1
            elif above <= left:
                i -= 1
            else:
                j -= 1


class WarpingSearch(SweepSearch):
    def __init__(self, nodes: Array, band: int | None) -> None:
        super().__init__(nodes)
        widest = nodes.shape[1] - 1
        self.band = widest if band is None else min(int(band), widest)

    def _sweep(self, rows: Array, wanted: int, out: Array) -> None:
        n_nodes, length = self.nodes.shape
        room = _Room(
            line=np.empty((length + 1) * LANES),
            envelope=np.empty((length, 2)),
            bounds=np.empty(out.shape[1]),
            order=np.arange(n_nodes),
            batch=np.zeros((length, LANES)),
            found=np.empty(LANES),
        )
        _sweep_warps(rows, frozen(self.nodes), self._lanes(), self.band, wanted, room, out)

    def sums(self, rows: Array, node: Array, weights: Array) -> tuple[Array, Array]:
        nodes, cost = frozen(self.nodes), np.full((rows.shape[1] + 1, 2 * self.band + 3), np.inf)
        counts, sums = np.zeros(nodes.shape), np.zeros(nodes.shape)
        _sum_along_paths(frozen(rows, np.float64), nodes, frozen(node), frozen(weights), cost, counts, sums)
        return counts, sums
