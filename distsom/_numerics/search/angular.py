"""Cosine and correlation, as Euclidean searches on the unit sphere: |u - v|² = 2 (1 - u·v)."""

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..sums import divide
from .base import Match, Search, match_by_tile
from .euclidean import EuclideanSearch


@kernel
def _directions(rows: Array, centred: bool, out: Array) -> None:
    for row in range(len(rows)):
        cells, target = rows[row], out[row]
        first, mean, present = 0.0, 0.0, 0
        for cell in cells:
            if not np.isnan(cell):
                # Measuring from the first cell makes a constant row exactly zero.
                first = cell if centred and not present else first
                mean += cell - first
                present += 1
        mean = mean / present if centred else 0.0
        squared = 0.0
        for feature in range(len(cells)):
            target[feature] = gap = cells[feature] - first - mean
            squared += 0.0 if np.isnan(gap) else gap * gap
        if squared > 0:
            length = np.sqrt(squared * (len(cells) / present))
            for feature in range(len(cells)):
                target[feature] /= length


def directions(rows: Array, *, centred: bool = False, spare: int = 0) -> Array:
    """Rows of length 1, or 0 if they have no direction, followed by `spare` zeros."""
    out = np.zeros((len(rows), rows.shape[1] + spare))
    _directions(frozen(rows), centred, out)
    return out


class CosineSearch(Search):
    centred = False

    def __init__(self, nodes: Array) -> None:
        super().__init__(nodes)
        # A node with no direction points along a spare axis, at right angles to every row.
        points = directions(nodes, centred=self.centred, spare=1)
        points[:, -1] = ~points.any(axis=1)
        self.copies = 2 if self.centred else 1  # correlation ignores the sign, so -v stands beside v
        signed = np.stack([points, -points][: self.copies], axis=1)
        self.sphere = EuclideanSearch(signed.reshape(-1, points.shape[1]))

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        return match_by_tile(lambda tile: self._match(tile, second), rows, rows.shape[1] // 8)

    def _match(self, rows: Array, second: bool) -> Match:
        points = directions(rows, centred=self.centred, spare=1)
        found = self.sphere.nearest(points, second=second)
        flat = ~points.any(axis=1)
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

    def aligned(self, rows: Array, node: Array) -> Array:
        points = np.nan_to_num(directions(rows, centred=True, spare=1), copy=False)
        agreement = np.einsum("ij,ij->i", points, self.sphere.nodes[2 * node])
        return np.where(agreement[:, None] < 0, -rows, rows)
