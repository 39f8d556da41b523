"""Searches that measure one row against LANES nodes at a time, in float64."""

from abc import abstractmethod

import numpy as np

from .. import Array
from ..jit import frozen, helper, kernel
from ..simd import LANES, Vector, absolute, fma, load, maximum, root, splat, store, where_less
from .base import Match, Search, match_by_tile, tiles

_KINDS = ("euclidean", "manhattan", "chebyshev", "cosine", "correlation")
EUCLIDEAN, MANHATTAN, CHEBYSHEV, _COSINE, _CORRELATION = range(5)


def in_lanes(nodes: Array) -> Array:
    """Nodes as (runs, features, LANES), padded with zeros."""
    padded = np.pad(nodes, ((0, -len(nodes) % LANES), (0, 0)))
    return frozen(padded.reshape(-1, LANES, nodes.shape[1]).transpose(0, 2, 1))


@kernel
def _two_smallest(distances: Array, n_nodes: int, out: Match) -> None:
    for row in range(len(distances)):
        node, second, best, next_best = -1, -1, np.inf, np.inf
        for other in range(n_nodes):
            distance = distances[row, other]
            if distance < next_best:
                if distance < best:
                    node, second, best, next_best = other, node, distance, best
                else:
                    second, next_best = other, distance
        out.node[row], out.distance[row], out.second[row] = node, best if node >= 0 else np.nan, second


class SweepSearch(Search):
    @abstractmethod
    def _sweep(self, rows: Array, wanted: int, out: Array) -> None:
        """Fill `out` with distances. A node that cannot be among the `wanted` nearest may get infinity."""

    def _lanes(self) -> Array:
        return self._table("lanes", lambda: in_lanes(self.nodes))

    def _measure(self, rows: Array, wanted: int) -> Array:
        out = np.empty((len(rows), -(-len(self.nodes) // LANES) * LANES))
        self._sweep(frozen(rows, np.float64), wanted, out)
        return out

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        def match(tile: Array) -> Match:
            out = Match.empty(len(tile))
            _two_smallest(self._measure(tile, 1 + second), len(self.nodes), out)
            return out

        return match_by_tile(match, rows, max(len(self.nodes), rows.shape[1]))

    def distances(self, rows: Array) -> Array:
        n_nodes = len(self.nodes)
        out = np.empty((len(rows), n_nodes), rows.dtype)
        for tile in tiles(len(rows), n_nodes):
            out[tile] = self._measure(rows[tile], n_nodes)[:, :n_nodes]
        return out


@helper
def _norm(cells: Array, offsets: Array, count: int, nodes: Array, kind: int, factor: float) -> Vector:
    result = splat(0.0)
    for i in range(count):
        gap = absolute(load(nodes, offsets[i]) - splat(cells[i]))
        if kind == EUCLIDEAN:
            result = fma(gap, gap, result)
        elif kind == MANHATTAN:
            result = result + gap
        else:
            result = maximum(gap, result)
    result = result if kind == CHEBYSHEV else result * splat(factor)
    return root(result) if kind == EUCLIDEAN else result


@helper
def _angle(cells: Array, offsets: Array, count: int, nodes: Array, centred: bool) -> Vector:
    zero = splat(0.0)
    first, node_first, mean, node_mean = 0.0, zero, 0.0, zero
    if centred:
        first, node_first = cells[0], load(nodes, offsets[0])
        for i in range(count):
            mean += cells[i] - first
            node_mean = node_mean + (load(nodes, offsets[i]) - node_first)
        mean, node_mean = mean / count, node_mean / splat(np.float64(count))
    products, node_squares, squares = zero, zero, 0.0
    for i in range(count):
        x, w = cells[i] - first - mean, load(nodes, offsets[i]) - node_first - node_mean
        products, node_squares, squares = fma(splat(x), w, products), fma(w, w, node_squares), squares + x * x
    lengths = root(node_squares) * splat(np.sqrt(squares))
    cosine = where_less(zero, lengths, (absolute(products) if centred else products) / lengths, zero)
    return maximum(splat(1.0) - cosine, zero)


@kernel
def _sweep_cells(rows: Array, lanes: Array, kind: int, cells: Array, offsets: Array, out: Array) -> None:
    width = rows.shape[1]
    for row in range(len(rows)):
        count = 0
        for feature in range(width):
            cells[count], offsets[count] = rows[row, feature], feature * LANES
            count += not np.isnan(rows[row, feature])
        for run in range(len(lanes)):
            if count == 0:
                result = splat(np.nan)
            elif kind >= _COSINE:
                result = _angle(cells, offsets, count, lanes[run], kind == _CORRELATION)
            else:
                result = _norm(cells, offsets, count, lanes[run], kind, width / count)
            store(out, row * out.shape[1] + run * LANES, result)


class CellSearch(SweepSearch):
    """The distances that compare cell with cell, over the cells that a row has."""

    def __init__(self, nodes: Array, distance: str) -> None:
        super().__init__(nodes)
        self.kind = _KINDS.index(distance)

    def _sweep(self, rows: Array, wanted: int, out: Array) -> None:
        _sweep_cells(rows, self._lanes(), self.kind, np.empty(rows.shape[1]), np.empty(rows.shape[1], np.int64), out)
