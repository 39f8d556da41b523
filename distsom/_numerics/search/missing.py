"""Search for rows that may have missing cells."""

import numpy as np

from .. import Array
from ..sums import sum_present_by_node
from .base import Match, Search


class MissingSearch(Search):
    """Whole rows take the fast search, and the others one that skips cells."""

    def __init__(self, whole: Search, gappy: Search) -> None:
        super().__init__(whole.nodes)
        self.whole, self.gappy = whole, gappy

    def _split(self, rows: Array) -> list[tuple[Search, Array]]:
        has_gap = np.asarray(np.isnan(rows).any(axis=1))
        return [(self.whole, ~has_gap), (self.gappy, has_gap)]

    def nearest(self, rows: Array, *, second: bool = False) -> Match:
        out = Match.empty(len(rows))
        for search, chosen in self._split(rows):
            for field, found in zip(out, search.nearest(rows[chosen], second=second), strict=True):
                field[chosen] = found
        return out

    def distances(self, rows: Array) -> Array:
        out = np.empty((len(rows), len(self.nodes)), rows.dtype)
        for search, chosen in self._split(rows):
            out[chosen] = search.distances(rows[chosen])
        return out

    def estimate(self, rows: Array, node: Array) -> Array:
        return self.whole.estimate(rows, node)

    def sums(self, rows: Array, node: Array, weights: Array) -> tuple[Array, Array]:
        return sum_present_by_node(self.whole.aligned(rows, node), node, weights, len(self.nodes))
