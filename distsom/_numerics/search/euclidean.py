"""The Euclidean search. Every plan gives the same result, and a probe chooses the one with the least work."""

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..simd import LANES
from .base import Match, Search
from .hints import Hints
from .plans import FullPlan, ProjectedPlan, Ranks, first_rows
from .subspace import NARROW, main_axes
from .tile import squared_distance, standardize
from .tree import TreePlan

_LEAST_ROWS, _LEAST_NODES, _LEAST_WORK = 2048, 64, 4096  # below these, setting up costs more than it saves
_PROBED_ROWS, _PROBED_TILES = 16384, 8


@kernel
def _all_distances(rows: Array, nodes: Array) -> Array:
    out = np.empty((len(rows), len(nodes)), rows.dtype)
    for start in range(0, len(rows), LANES):
        for node in range(len(nodes)):
            for row in range(start, min(start + LANES, len(rows))):
                out[row, node] = np.sqrt(squared_distance(rows, row, nodes, node))
    return out


class EuclideanSearch(Search):
    def _full(self) -> FullPlan:
        return self._table("full", lambda: FullPlan(self.nodes))

    def _axes(self) -> Array:
        return main_axes(standardize(self.nodes)[2])

    def _trial(self, rows: Array) -> tuple[FullPlan, Array]:
        """The plan that prunes, and a few tiles of rows as it would group them."""
        plan = (TreePlan if rows.shape[1] <= NARROW else ProjectedPlan)(self.nodes, self._axes())
        order = plan.order(rows, first_rows(min(len(rows), _PROBED_ROWS)))
        tiles = order[: len(order) // LANES * LANES].reshape(-1, LANES)
        return plan, frozen(rows[tiles[np.linspace(0, len(tiles), 2 * _PROBED_TILES + 1, dtype=int)[1::2]].ravel()])

    def _probe(self, rows: Array, wanted: int) -> FullPlan:
        """Try pruning on a few tiles, and count its work against that of the full search."""
        plan, tried = self._table("trial", lambda: self._trial(rows))
        work = plan.run(tried, first_rows(len(tried)), Ranks.empty(len(tried), wanted))
        return plan if work < 0.9 * len(tried) * (self.nodes.size + plan.measuring(wanted)) else self._full()

    def _plan(self, rows: Array, wanted: int) -> FullPlan:
        if len(rows) < _LEAST_ROWS or len(self.nodes) < _LEAST_NODES or self.nodes.size < _LEAST_WORK:
            return self._tables.get(f"probed {wanted}") or self._full()
        return self._table(f"probed {wanted}", lambda: self._probe(rows, wanted))

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        out = Ranks.empty(len(rows), 1 + second)
        self._match(frozen(rows), first_rows(len(rows)), out)
        return out.match()

    def recall(self, rows: Array, hints: Hints) -> Match:
        rows, out = frozen(rows), Ranks.empty(len(rows), 1)
        self._plan(rows, 1).recall(rows, hints, out)
        return out.match()

    def _match(self, rows: Array, chosen: Array, out: Ranks) -> None:
        plan = self._plan(rows, len(out.node))
        plan.run(rows, plan.order(rows, chosen), out)

    def distances(self, rows: Array) -> Array:
        return _all_distances(frozen(rows), frozen(self.nodes))
