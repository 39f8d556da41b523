"""Hamerly's bound, for nodes that move little from one pass to the next.

Say that a row's own node a now lies at u, and that every node but a and the runner-up lay at least l from the row.
A node j that has moved by m lies at least l - m from it. It also lies at least |a - j| - u from it, so if
|a - j| >= u + l its move does not matter. With m the largest move that does, l - m is the new bound, and a row
with u below that needs no search. The runner-up has a bound of its own, and is measured when that falls to u:
so the many rows near the border of two clusters are spared too.

u is at most the last distance plus the move of a. Where that is enough to keep a, u is measured only as the row is
summed, so that the row comes from memory once.
"""

import uuid
from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..rowwise import add_row, padded_sums, squared_distance
from .base import Match, Ranks
from .euclidean import EuclideanSearch
from .hints import Drift, Hints, Known
from .plans import first_rows
from .table import standardize

_SAFE = 1e-9  # far more than the relative rounding error of a distance
_SMALL_MOVE = 0.25  # of a typical distance; beyond it, too few rows would be spared
_LATER = -np.inf  # for a distance that is known to be the least, but not yet measured
_STEPS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256])


class Moves(NamedTuple):
    """With the nodes ranked by their moves, and a few counts c of the first ranks."""

    length: Array  # (nodes,) at least its move, and 0 only if it has not moved
    clearance: Array  # (nodes, counts): no other node among the first c is nearer than this
    largest: Array  # (counts + 1,) the largest move of all, and then of those past each c


def _moves(nodes: Array, previous: Array) -> Moves:
    gaps = nodes - previous
    lengths = np.sqrt(np.einsum("ij,ij->i", gaps, gaps)) * (1 + _SAFE) + gaps.any(axis=1) * 1e-150  # for underflow
    ranked = np.argsort(-lengths)
    counts = _STEPS[: np.searchsorted(_STEPS, np.count_nonzero(lengths)) + 1]
    counts = counts[counts <= max(len(nodes) // 4, 1)]
    _, frame, points, norms = standardize(nodes)
    movers, norms = ranked[: counts[-1]], norms * (1 - 1e-7)  # This is less than any rounding could make them.
    squared = norms[:, None] + norms[movers] - 2 * (points @ points[movers].T)
    squared[movers, np.arange(len(movers))] = np.inf
    clearance = np.sqrt(np.maximum(np.minimum.accumulate(squared, axis=1)[:, counts - 1], 0)) / frame.scale
    return Moves(lengths, np.ascontiguousarray(clearance), np.append(lengths[ranked], 0)[[0, *counts]])


@kernel
def _carry_over(rows: Array, nodes: Array, moves: Moves, known: Known, out: Ranks, doubtful: Array) -> int:
    """Fill in each row's two nodes, its distance and its new bounds, and list the rows that need a search."""
    count = 0
    for row in range(len(rows)):
        node, second, distance = known.nodes[0, row], known.nodes[1, row], known.distance[row]
        rival, rest = known.lower[0, row] * (1 - _SAFE) - moves.length[second], known.lower[1, row] * (1 - _SAFE)
        clear, farthest = 0, distance * (1 + _SAFE) + moves.length[node]
        for step in range(moves.clearance.shape[1]):
            clear += moves.clearance[node, step] > farthest + rest
        rest -= moves.largest[clear]
        if moves.length[node]:
            distance = _LATER if farthest < min(rival, rest) else np.sqrt(squared_distance(rows, row, nodes, node))
        if rival <= distance < rest and second >= 0:
            rival = np.sqrt(squared_distance(rows, row, nodes, second))
            if rival < distance:
                node, second, distance, rival = second, node, rival, distance
        out.node[0, row], out.node[1, row], doubtful[count] = node, second, row
        out.distance[0, row], out.distance[1, row], out.distance[2, row] = distance, rival, rest
        count += not distance < min(rival, rest)
    return count


@kernel
def _finish(rows: Array, weights: Array, nodes: Array, out: Ranks, known: Known, counts: Array, sums: Array) -> None:
    """Sum the rows by node, measure those that were left for later while they are in the cache, and fill `known`."""
    for row in range(len(rows)):
        add_row(rows, row, out.node[0, row], weights[row], counts, sums)
        if out.distance[0, row] == _LATER:
            out.distance[0, row] = np.sqrt(squared_distance(rows, row, nodes, out.node[0, row]))
        known.distance[row] = out.distance[0, row]
        for rank in range(2):
            known.nodes[rank, row] = out.node[rank, row]
            known.lower[rank, row] = min(out.distance[rank + 1, row], 1e38) * (1 - 1e-6) - 1e-37  # never rounded up


class DriftingSearch(EuclideanSearch):
    def __init__(self, nodes: Array, previous: "DriftingSearch | None") -> None:
        super().__init__(nodes)
        self.name, self.previous = uuid.uuid4().hex, previous and previous.name
        self.moves = _moves(self.nodes, previous.nodes if previous else self.nodes)
        self.number: int = previous.number + 1 if previous else 1
        # The main directions settle long before the nodes do, so they are found anew only in passes 1, 2, 4, 8...
        self.axes: Array = previous.axes if previous and self.number.bit_count() > 1 else super()._axes()

    def _axes(self) -> Array:
        return self.axes

    def tally(self, rows: Array, weights: Array, hints: Hints) -> tuple[Match, Array, Array]:
        hint = hints.drift
        # With no hint from the last pass, the block was read afresh, and a new one would be lost as well.
        if not hint or hint.search != self.previous or self.moves.largest[0] > _SMALL_MOVE * hint.typical:
            match, counts, sums = super().tally(rows, weights, hints)
            hints.drift = Drift(self.name, float(np.sqrt((match.distance**2).sum() / max(len(rows), 1))))
            return match, counts, sums
        rows, out, doubtful = frozen(rows), Ranks.empty(len(rows), 3), first_rows(len(rows))
        if hint.known:
            moves, known = Moves(*map(frozen, self.moves)), Known(*map(frozen, hint.known))
            doubtful = doubtful[: _carry_over(rows, frozen(self.nodes), moves, known, out, doubtful)]
        self._match(rows, doubtful, out)
        known = Known.empty(len(rows))
        counts, sums = np.zeros((len(self.nodes), 1)), padded_sums(*self.nodes.shape)
        _finish(rows, frozen(weights), frozen(self.nodes), out, known, counts, sums)
        hints.drift = Drift(self.name, hint.typical, known)
        return out.match(), counts, sums[:, : rows.shape[1]]
