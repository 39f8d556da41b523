"""Two exact ways through all nodes: in every feature, or for wide rows in a few principal ones."""

import copy
from typing import Self

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..simd import GROUP, LANES, fma, lanes_at_most, load, minimum, splat
from . import tile as steps
from .base import Ranks
from .hints import Hints
from .subspace import Subspace, fit_subspace, project
from .table import Points, Table, Tile, build_table, consecutive_labels, in_integers, new_tile

# The cost of measuring one node directly, in multiply-adds of the tile kernel: per feature, and fixed.
_MEASURE_PER_FEATURE, _MEASURE = 8, 600
_BOUND = 3  # What it costs to keep a bound and look at it again.


def first_rows(count: int) -> Array:
    """Lists of rows take 4 bytes for each, since a block has far fewer than 2³¹."""
    return np.arange(count, dtype=np.int32)


@kernel
def _search(rows: Array, order: Array, table: Table, space: Subspace, tile: Tile, out: Ranks) -> int:
    n_groups, measured, wanted = len(table.labels), 0, len(out.node)
    fetches = -(-LANES // n_groups)
    coordinates = tile.projected if len(space.axes) else tile.coordinates
    # Otherwise a group in which no row has its winner gives up its slot, so that the slots stay in the cache.
    keeps_all = wanted > 1 or len(space.axes) > 0 or table.slack > 0.1
    for start in range(0, len(order), LANES):
        steps.take_members(tile, order, start)
        steps.load_rows(rows, table.frame, tile)
        steps.round_rows(table, tile)
        project(space, tile)
        lowest, n_slots = splat(steps.INFINITY), 0
        for group in range(n_groups):
            steps.bound_group(table, tile, coordinates, group, n_slots)
            minima = load(tile.minima, n_slots * LANES)
            lowest, least = (
                minimum(minima, lowest),
                fma(load(tile.norms, 0), splat(np.float32(1 - table.slack)), minima),
            )
            n_slots += keeps_all or lanes_at_most(least, steps.reach(table, tile, lowest)) != 0
            for lane in range(group * fetches, min((group + 1) * fetches, LANES)):
                steps.expect(rows, order, start + LANES + lane)
        measured += steps.settle(rows, table, tile, n_slots, wanted)
        steps.write_out(tile, out.node, out.distance)
    return measured


class FullPlan:
    """Bound every node in every feature, which leaves hardly any but the winner to measure."""

    most_ranks: float = np.inf

    def __init__(self, points: Points, axes: Array | None = None) -> None:
        self.axes = axes
        self.space = Subspace(frozen(np.empty((0, 0, GROUP)), np.float32), frozen(np.zeros(GROUP), np.float32), 0.0)
        self.table = build_table(points, consecutive_labels(len(points.nodes)))

    def in_integers(self, points: Points) -> Self:
        """The same plan with products that cost half as much, and bounds that leave more nodes to measure."""
        twin = copy.copy(self)
        twin.table = in_integers(self.table, points)
        return twin

    def for_other(self, points: Points) -> Self:
        """A plan of the same kind, and with the same axes, for other nodes."""
        plan = type(self)(points, self.axes)
        return plan.in_integers(points) if len(self.table.units) else plan

    def order(self, rows: Array, chosen: Array) -> Array:
        """The chosen rows in the order in which they should enter tiles."""
        return chosen

    def recall(self, rows: Array, hints: Hints, out: Ranks) -> None:
        """Match all rows, perhaps in an order that an earlier pass left in their `hints`."""
        self.run(rows, first_rows(len(rows)), out)

    def _tile(self, n_ranks: int = 3) -> Tile:
        return new_tile(self.table, len(self.space.axes) * GROUP, n_ranks)

    def run(self, rows: Array, order: Array, out: Ranks) -> float:
        """Match the rows in `order`. Returns the work, in multiply-adds."""
        measured = _search(rows, frozen(order), self.table, self.space, self._tile(len(out.node)), out)
        return len(order) * self.bounding(len(self.table.labels)) + self.measuring(measured)

    def bounding(self, n_groups: float) -> float:
        """The work for one row to be projected, and bounded against so many groups of nodes."""
        return self.space.axes.size + n_groups * GROUP * (self.table.factors.shape[1] + _BOUND)

    def measuring(self, count: int) -> float:
        return count * (_MEASURE_PER_FEATURE * self.table.nodes.shape[1] + _MEASURE)


class ProjectedPlan(FullPlan):
    """Bound every node in a subspace, then in every feature those that remain, and measure the last few.

    Since x·w <= x'·w' + |x"||w"|, the tile's bound holds with x·w replaced by that product of short vectors.
    The errors of x' and of |x|² add at most `error` (|x|² + |w|²) to the slack, which then covers both bounds.
    """

    def __init__(self, points: Points, axes: Array) -> None:
        self.space, inside, outside = fit_subspace(points, axes)
        self.axes, labels, short = axes, consecutive_labels(len(inside)), np.column_stack([inside, outside])
        self.table = build_table(points, labels, short, self.space.error)

    def recall(self, rows: Array, hints: Hints, out: Ranks) -> None:
        """Rows that last had one winner look at the same few nodes, which then stay in the cache."""
        winners = hints.winners
        self.run(rows, first_rows(len(rows)) if winners is None else winners.argsort(kind="stable").astype("i4"), out)
        hints.winners = out.node[0].astype(np.uint16)  # which NumPy sorts in linear time; wrapping does no harm
