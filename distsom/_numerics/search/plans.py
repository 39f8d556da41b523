"""Two exact ways through all nodes: in every feature, or for wide rows in a few principal ones."""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..simd import GROUP, LANES
from . import tile as steps
from .base import Match
from .hints import Hints
from .subspace import Subspace, fit_subspace, project
from .tile import Table, Tile

# The cost of measuring one node directly, in multiply-adds of the tile kernel: per feature, and fixed.
_MEASURE_PER_FEATURE, _MEASURE = 8, 600


def first_rows(count: int) -> Array:
    """Lists of rows take 4 bytes for each, since a block has far fewer than 2³¹."""
    return np.arange(count, dtype=np.int32)


class Ranks(NamedTuple):
    """Each row's nearest one to three nodes, and their distances, both as (ranks, rows)."""

    node: Array
    distance: Array

    @classmethod
    def empty(cls, n_rows: int, wanted: int) -> "Ranks":
        return cls(np.empty((wanted, n_rows), np.int64), np.empty((wanted, n_rows)))

    def match(self) -> Match:
        return Match(self.node[0], self.distance[0], self.node[-1])


@kernel
def _search(rows: Array, order: Array, table: Table, space: Subspace, tile: Tile, out: Ranks) -> int:
    n_groups, measured, wanted = len(table.labels), 0, len(out.node)
    coordinates = tile.projected if len(space.axes) else tile.coordinates
    for start in range(0, len(order), LANES):
        steps.take_members(tile, order, start)
        steps.load_rows(rows, table, tile)
        project(space, tile)
        for group in range(n_groups):
            steps.bound_group(table, tile, coordinates, group, group)
            for lane in range(group * LANES // n_groups, (group + 1) * LANES // n_groups):
                steps.expect(rows, order, start + LANES + lane)
        measured += steps.settle(rows, table, tile, n_groups, wanted)
        steps.write_out(tile, out.node, out.distance)
    return measured


class FullPlan:
    """Bound every node in every feature, which leaves hardly any but the winner to measure."""

    def __init__(self, nodes: Array) -> None:
        center, scale, points = steps.standardize(nodes)
        self.space = Subspace(frozen(np.empty((0, 0, GROUP)), np.float32), frozen(np.zeros(GROUP), np.float32), 0.0)
        self.table = steps.build_table(nodes, center, scale, points, steps.consecutive_labels(len(nodes)))

    def order(self, rows: Array, chosen: Array) -> Array:
        """The chosen rows in the order in which they should enter tiles."""
        return chosen

    def recall(self, rows: Array, hints: Hints, out: Ranks) -> None:
        """Match all rows, perhaps in an order that an earlier pass left in their `hints`."""
        self.run(rows, first_rows(len(rows)), out)

    def _tile(self) -> Tile:
        return steps.new_tile(self.table, len(self.space.axes) * GROUP)

    def run(self, rows: Array, order: Array, out: Ranks) -> float:
        """Match the rows in `order`. Returns the work, in multiply-adds."""
        measured = _search(rows, frozen(order), self.table, self.space, self._tile(), out)
        return len(order) * (self.table.factors.size + self.space.axes.size) + self.measuring(measured)

    def measuring(self, count: int) -> float:
        return count * (_MEASURE_PER_FEATURE * self.table.nodes.shape[1] + _MEASURE)


class ProjectedPlan(FullPlan):
    """Bound every node in a subspace, then in every feature those that remain, and measure the last few.

    Since x·w <= x'·w' + |x"||w"|, the tile's bound holds with x·w replaced by that product of short vectors.
    The errors of x' and of |x|² add at most `error` (|x|² + |w|²) to the slack, which then covers both bounds.
    """

    def __init__(self, nodes: Array, axes: Array) -> None:
        center, scale, points = steps.standardize(nodes)
        self.space, inside, outside = fit_subspace(points, axes)
        labels, short = steps.consecutive_labels(len(nodes)), np.column_stack([inside, outside])
        self.table = steps.build_table(nodes, center, scale, points, labels, short, self.space.error)

    def recall(self, rows: Array, hints: Hints, out: Ranks) -> None:
        """Rows that last had one winner look at the same few nodes, which then stay in the cache."""
        winners = hints.winners
        self.run(rows, first_rows(len(rows)) if winners is None else winners.argsort(kind="stable").astype("i4"), out)
        hints.winners = out.node[0].astype(np.uint16)  # which NumPy sorts in linear time; wrapping does no harm
