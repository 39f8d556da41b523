"""The Euclidean search. Every plan gives the same result, and a probe chooses the one with the least work."""

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..pairs import PAIRS_ARE_FAST
from ..rowwise import squared_distance
from ..simd import LANES
from . import byte_plan
from .base import Match, Ranks, Search
from .codes import WIDEST as WIDEST_IN_BYTES
from .groups import Probes
from .hints import Hints
from .plans import FullPlan, ProjectedPlan, first_rows
from .probing import Index, ProbingSearch
from .subspace import NARROW, main_axes, share_along
from .table import Points, standardize
from .tree import WIDEST, TreePlan

_LEAST_ROWS, _LEAST_NODES, _LEAST_WORK = 2048, 32, 2048  # below these, setting up costs more than it saves
_NARROWEST_IN_BYTES = 32  # Features. With fewer, a bound costs more than its product.
_INTEGER_WORK = 5000  # Multiply-adds for a row. With fewer, too little of the time goes into products to halve.
_LEAST_SHARE = 0.6  # Of the variance of wide nodes. Where their main axes hold less, nothing can be pruned.
_PROBED_ROWS, _PROBED_CELLS, _PROBED_TILES = 16384, 2**20, 8


@kernel
def _all_distances(rows: Array, nodes: Array, out: Array) -> None:
    for start in range(0, len(rows), LANES):
        for node in range(len(nodes)):
            for row in range(start, min(start + LANES, len(rows))):
                out[row, node] = np.sqrt(squared_distance(rows, row, nodes, node))


class EuclideanSearch(Search):
    def imitate(self, other: Search) -> None:
        if isinstance(other, EuclideanSearch) and (plan := other.chosen_plan):
            self._table("probed 1", lambda: plan.for_other(self._points()))

    @property
    def chosen_plan(self) -> FullPlan | None:
        return self._tables.get("probed 1")

    def _points(self) -> Points:
        return self._table("points", lambda: standardize(self.nodes))

    def _full(self) -> FullPlan:
        return self._table("full", lambda: FullPlan(self._points()))

    def _axes(self) -> Array:
        return main_axes(self._points().scaled)

    def _trial(self, rows: Array) -> tuple[list[FullPlan], Array]:
        """The plans that prune, and a few tiles of rows as the first of them would group them."""
        width, axes = rows.shape[1], self._axes()
        if width > NARROW and share_along(self._points().scaled, axes) < _LEAST_SHARE:
            return [], frozen(rows[:: len(rows) // (_PROBED_TILES * LANES)][: _PROBED_TILES * LANES].copy())
        kinds = [TreePlan] * (width <= WIDEST) + [ProjectedPlan] * (width > NARROW)
        plans: list[FullPlan] = [kind(self._points(), axes) for kind in kinds]
        order = plans[0].order(rows, first_rows(min(len(rows), _PROBED_ROWS, max(_PROBED_CELLS // width, 1024))))
        tiles = order[: len(order) // LANES * LANES].reshape(-1, LANES)
        return plans, frozen(rows[tiles[np.linspace(0, len(tiles), 2 * _PROBED_TILES + 1, dtype=int)[1::2]].ravel()])

    def _probe(self, rows: Array, wanted: int) -> FullPlan:
        """Try the plans on a few tiles, and take the one that counts the least work for a row."""
        pruning, tried = self._table("trial", lambda: self._trial(rows))

        def work(plan: FullPlan, n_rows: int = len(tried)) -> float:
            return plan.run(tried, first_rows(n_rows), Ranks.empty(len(tried), wanted)) / n_rows

        def least() -> float:
            return min(works.values(), default=np.inf)

        works = {plan: work(plan) for plan in pruning if wanted <= plan.most_ranks}
        if PAIRS_ARE_FAST and rows.shape[1] <= NARROW and works and least() > _INTEGER_WORK:
            twin = pruning[0].in_integers(self._points())
            works[twin] = work(twin)
        suits_bytes = _NARROWEST_IN_BYTES <= rows.shape[1] <= WIDEST_IN_BYTES
        if suits_bytes and least() > byte_plan.least_work(*self.nodes.shape):
            in_bytes = self._table("bytes", lambda: byte_plan.BytePlan(self._points()))
            works[in_bytes] = work(in_bytes, 2 * LANES)
        if least() > self.nodes.size / (1 + PAIRS_ARE_FAST):  # Otherwise no full search can be cheaper.
            full = self._full()
            works[full] = full.bounding(len(full.table.labels)) + full.measuring(wanted)
            if PAIRS_ARE_FAST:
                twin = full.in_integers(self._points())
                works[twin] = work(twin, 2 * LANES)
        return min(works, key=works.__getitem__)

    def _plan(self, rows: Array, wanted: int) -> FullPlan:
        if len(rows) < _LEAST_ROWS or len(self.nodes) < _LEAST_NODES or self.nodes.size < _LEAST_WORK:
            return self._tables.get(f"probed {wanted}") or self._full()
        return self._table(f"probed {wanted}", lambda: self._probe(rows, wanted))

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        return self.ranked(rows, 1 + second).match()

    def ranked(self, rows: Array, count: int) -> Ranks:
        self._match(frozen(rows), first_rows(len(rows)), out := Ranks.empty(len(rows), count))
        return out

    def probing(self, probes: Probes) -> Search:
        index = self._table("index", lambda: Index.of(self.nodes))
        return ProbingSearch(self, index, probes) if index and probes.n_groups < index.groups.n_groups else self

    def recall(self, rows: Array, hints: Hints) -> Match:
        rows, out = frozen(rows), Ranks.empty(len(rows), 1)
        self._plan(rows, 1).recall(rows, hints, out)
        return out.match()

    def _match(self, rows: Array, chosen: Array, out: Ranks) -> None:
        plan = self._plan(rows, len(out.node))
        plan.run(rows, plan.order(rows, chosen), out)

    def distances(self, rows: Array) -> Array:
        _all_distances(frozen(rows), frozen(self.nodes), out := np.empty((len(rows), len(self.nodes)), rows.dtype))
        return out
