"""Search for rows that may have missing cells."""

import copy
from collections.abc import Callable

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..rowwise import squared_length
from ..sparse import SparseRows
from ..sums import sum_present_by_node
from .base import Match, Ranks, Search
from .groups import Probes
from .hints import Hints


@kernel
def _has_gap(rows: Array, found: Array) -> None:
    for row in range(len(rows)):
        found[row] = np.isnan(squared_length(rows, row))


def has_gap(rows: Array) -> Array:
    if isinstance(rows, SparseRows):
        return rows.gaps()
    _has_gap(frozen(rows), found := np.empty(len(rows), bool))
    return found


def is_empty(rows: Array) -> Array:
    """Which rows have no cell at all."""
    if isinstance(rows, SparseRows):
        return rows.with_values(np.isnan(rows.matrix.data)).sum(axis=1) == rows.shape[1]
    return np.asarray(np.isnan(rows).all(axis=1))


class MissingSearch(Search):
    """Whole rows take the fast search, and the others one that skips cells."""

    def __init__(self, whole: Search, gappy: Search) -> None:
        super().__init__(whole.nodes)
        self.whole, self.gappy = whole, gappy

    def _split(self, rows: Array) -> list[tuple[Search, Array]]:
        is_gappy = has_gap(rows)
        return [(self.whole, np.flatnonzero(~is_gappy)), (self.gappy, np.flatnonzero(is_gappy))]

    def _match(self, rows: Array, hints: Hints, find: Callable[[Search, Array, Hints], Match]) -> Match:
        hints.parts, out = (own := hints.parts or (Hints(), Hints())), Match.empty(len(rows))
        for (search, chosen), part in zip(self._split(rows), own, strict=True):
            if len(chosen) == len(rows):
                return find(search, rows, part)
            if len(chosen):
                for field, found in zip(out, find(search, rows.take(chosen, axis=0), part), strict=True):
                    field[chosen] = found
        return out

    def imitate(self, other: Search) -> None:
        if isinstance(other, MissingSearch):
            self.whole.imitate(other.whole)

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        return self._match(rows, Hints(), lambda search, some, _: search.nearest(some, second=second))

    def recall(self, rows: Array, hints: Hints) -> Match:
        return self._match(rows, hints, lambda search, some, part: search.recall(some, part))

    def ranked(self, rows: Array, count: int) -> Ranks:
        out = Ranks.empty(len(rows), count)
        for search, chosen in self._split(rows):
            out.node[:, chosen], out.distance[:, chosen] = search.ranked(rows[chosen], count)
        return out

    def probing(self, probes: Probes) -> Search:
        """Rows with missing cells still meet every node."""
        twin = copy.copy(self)
        twin.whole = self.whole.probing(probes)
        return twin

    def distances(self, rows: Array) -> Array:
        out = np.empty((len(rows), len(self.nodes)), rows.dtype)
        for search, chosen in self._split(rows):
            out[chosen] = search.distances(rows[chosen])
        return out

    def aligned(self, rows: Array, node: Array) -> Array:
        return self.whole.aligned(rows, node)

    def estimate(self, rows: Array, node: Array) -> Array:
        return self.whole.estimate(rows, node)

    def sums(self, rows: Array, node: Array, weights: Array) -> tuple[Array, Array]:
        return sum_present_by_node(self.whole.aligned(rows, node), node, weights, len(self.nodes))


class _NoSearch(Search):
    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        return Match(np.full(len(rows), -1), np.full(len(rows), np.nan), np.full(len(rows), -1))

    def distances(self, rows: Array) -> Array:
        return np.full((len(rows), len(self.nodes)), np.nan, rows.dtype)


class SkippingSearch(MissingSearch):
    """A row with a missing cell has no node."""

    def __init__(self, whole: Search) -> None:
        super().__init__(whole, _NoSearch(whole.nodes))

    def sums(self, rows: Array, node: Array, weights: Array) -> tuple[Array, Array]:
        kept = slice(None) if node.min(initial=0) >= 0 else np.flatnonzero(node >= 0)
        return self.whole.sums(rows[kept], node[kept], weights[kept])
