"""Cosine and correlation, as Euclidean searches on the unit sphere: |u - v|² = 2 (1 - u·v)."""

import copy

import numpy as np

from .. import Array
from ..jit import frozen, helper, kernel
from ..simd import SIDE, fma, load_first, load_strip, splat_strip, store, total, widen
from ..sums import divide, sum_by_node
from .base import Match, Ranks, Search, match_by_tile, tiles
from .euclidean import EuclideanSearch
from .groups import Probes
from .hints import Hints


@helper
def _center(rows: Array, row: int) -> tuple[float, float]:
    """The first present cell, and the mean from there. Measuring from that cell makes a constant row exactly zero."""
    first, whole, present = 0.0, 0.0, 0
    for cell in rows[row]:
        if not np.isnan(cell):
            first = first if present else np.float64(cell)
            whole += cell - first
            present += 1
    return first, whole / present


@helper
def _squares(rows: Array, row: int, first: float, mean: float) -> tuple[float, int]:
    """The sum of the squared deviations of the present cells, and their number. Whole rows take a quicker loop."""
    squared, present, sums = 0.0, rows.shape[1], splat_strip(0.0)
    last = rows.shape[1] // SIDE * SIDE
    for feature in range(0, last, SIDE):
        gaps = widen(load_strip(rows, row * rows.shape[1] + feature)) - splat_strip(first) - splat_strip(mean)
        sums = fma(gaps, gaps, sums)
    for feature in range(last, rows.shape[1]):
        gap = rows[row, feature] - first - mean
        squared += gap * gap
    squared += total(sums)
    if np.isnan(squared):
        squared = 0.0
        for feature in range(rows.shape[1]):
            gap = rows[row, feature] - first - mean
            squared += 0.0 if np.isnan(gap) else gap * gap
            present -= np.isnan(gap)
    return squared, present


@kernel
def _directions(rows: Array, centred: bool, out: Array, stride: int, flat: Array) -> None:
    """Each row's last strip spills into the next row. `flat` is to say which rows have no direction."""
    width = rows.shape[1]
    for row in range(len(rows)):
        first, mean = 0.0, 0.0
        if centred:
            first, mean = _center(rows, row)
        squared, present = _squares(rows, row, first, mean)
        flat[row] = not squared > 0
        length = splat_strip(1.0 if flat[row] else np.sqrt(squared * (width / present)))
        for feature in range(0, width, SIDE):
            cells = widen(load_first(rows, row * width + feature, width - feature))
            store(out, row * stride + feature, (cells - splat_strip(first) - splat_strip(mean)) / length)
        for feature in range(width, stride):
            out[row * stride + feature] = 0.0


def _on_sphere(rows: Array, centred: bool, spare: int) -> tuple[Array, Array]:
    stride = rows.shape[1] + spare
    out = np.empty(len(rows) * stride + SIDE)
    _directions(frozen(rows), centred, out, stride, flat := np.empty(len(rows), bool))
    return out[:-SIDE].reshape(len(rows), stride), flat


def directions(rows: Array, *, centred: bool = False, spare: int = 0) -> Array:
    """Rows of length 1, or 0 if they have no direction, followed by `spare` zeros."""
    return _on_sphere(rows, centred, spare)[0]


class CosineSearch(Search):
    centred = False

    def __init__(self, nodes: Array) -> None:
        super().__init__(nodes)
        # A node with no direction points along a spare axis, at right angles to every row.
        points = directions(nodes, centred=self.centred, spare=1)
        points[:, -1] = ~points.any(axis=1)
        self.copies = 2 if self.centred else 1  # correlation ignores the sign, so -v stands beside v
        signed = np.stack([points, -points][: self.copies], axis=1)
        self.sphere: Search = EuclideanSearch(signed.reshape(-1, points.shape[1]))

    def imitate(self, other: Search) -> None:
        if isinstance(other, CosineSearch):
            self.sphere.imitate(other.sphere)

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        def match(tile: Array) -> Match:
            points, flat = _on_sphere(tile, self.centred, 1)
            return self._from_sphere(self.sphere.nearest(points, second=second), flat)

        return match_by_tile(match, rows, rows.shape[1] // 8)

    def ranked(self, rows: Array, count: int) -> Ranks:
        def of_tile(tile: Array) -> Ranks:
            points, flat = _on_sphere(tile, False, 1)
            node, distance = self.sphere.ranked(points, count)
            return Ranks(np.where(flat, np.arange(count)[:, None], node), np.where(flat, 1.0, distance**2 / 2))

        return Ranks.joined(of_tile(rows[tile]) for tile in tiles(len(rows), rows.shape[1] // 8))

    def probing(self, probes: Probes) -> Search:
        twin = copy.copy(self)
        twin.sphere = self.sphere.probing(probes)
        return twin

    def tally(self, rows: Array, weights: Array, hints: Hints) -> tuple[Match, Array, Array]:
        points, flat = _on_sphere(rows, self.centred, 1)
        match = self._from_sphere(self.sphere.recall(points, hints), flat)
        if self.centred:
            return match, *self.sums(rows, match.node, weights)
        counts, sums = sum_by_node(points, match.node, weights, len(self.nodes))
        return match, counts, sums[:, :-1]

    def _from_sphere(self, found: Match, flat: Array) -> Match:
        if self.copies == 1 and not flat.any():
            return found._replace(distance=found.distance**2 / 2)
        node = np.where(flat, 0, found.node // self.copies)
        runner_up = found.second // self.copies
        # Only where every node is at distance 1 can a node's mirror image come second.
        tied = flat | (runner_up == node)
        runner_up[tied] = (node[tied] == 0) if len(self.nodes) > 1 else -1
        return Match(node, np.where(flat, 1.0, found.distance**2 / 2), runner_up)

    def distances(self, rows: Array) -> Array:
        products = directions(rows, centred=self.centred, spare=1) @ self.sphere.nodes[:: self.copies].T
        return np.maximum(1 - (np.abs(products) if self.centred else products), 0).astype(rows.dtype)

    def aligned(self, rows: Array, node: Array) -> Array:
        return directions(rows)

    def estimate(self, rows: Array, node: Array) -> Array:
        """A node has only a shape, so it is fitted to the row's present cells by least squares."""
        present = ~np.isnan(rows)

        def mean(values: Array) -> Array:
            return divide(values.sum(axis=1, where=present, keepdims=True), present.sum(axis=1, keepdims=True), 0.0)

        shape, level = self.nodes[node], mean(rows) * self.centred
        shape = shape - mean(shape) * self.centred
        return level + shape * divide(mean((rows - level) * shape), mean(shape**2), 0.0)


class CorrelationSearch(CosineSearch):
    centred = True
    ranked = Search.ranked  # On the sphere, each node would come up twice.

    def aligned(self, rows: Array, node: Array) -> Array:
        points = np.nan_to_num(directions(rows, centred=True, spare=1), copy=False)
        agreement = np.einsum("ij,ij->i", points, self.sphere.nodes[2 * node])
        return np.where(agreement[:, None] < 0, -rows, rows)
