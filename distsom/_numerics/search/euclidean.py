"""The Euclidean search."""

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..simd import LANES
from . import tile as steps
from .base import Match, Search
from .tile import Table, Tile


@kernel
def _search_all(rows: Array, order: Array, table: Table, tile: Tile, wanted: int, out: Match) -> int:
    n_groups, measured = len(table.labels), 0
    for start in range(0, len(order), LANES):
        steps.take_members(tile, order, start)
        steps.load_rows(rows, table, tile)
        for group in range(n_groups):
            steps.bound_group(table, tile, group, group)
        measured += steps.settle(rows, table, tile, n_groups, wanted)
        steps.write_out(tile, out.node, out.distance, out.second)
    return measured


@kernel
def _all_distances(rows: Array, nodes: Array) -> Array:
    out = np.empty((len(rows), len(nodes)), rows.dtype)
    for start in range(0, len(rows), LANES):
        for node in range(len(nodes)):
            for row in range(start, min(start + LANES, len(rows))):
                out[row, node] = np.sqrt(steps.squared_distance(rows, row, nodes, node))
    return out


class EuclideanSearch(Search):
    def _full_table(self) -> Table:
        center, scale, points = steps.standardize(self.nodes)
        norms = np.einsum("ij,ij->i", points, points)
        slack, labels = steps.dot_slack(points.shape[1]), steps.consecutive_labels(len(points))
        return steps.build_table(self.nodes, center, scale, slack, points, norms, labels)

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        table = self._table("full", self._full_table)
        out = Match.empty(len(rows))
        _search_all(frozen(rows), np.arange(len(rows)), table, steps.new_tile(table), 1 + second, out)
        return out

    def distances(self, rows: Array) -> Array:
        return _all_distances(frozen(rows), frozen(self.nodes))
