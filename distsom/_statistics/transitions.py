"""How often a row at one node is followed by a row at another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._data.columns import PLACE
from .._numerics import Array
from .._numerics.sums import count_by_node, divide
from .base import Statistic
from .keys import By, Key, keys_of
from .results import Transitions, as_counts
from .rows import Rows


class _Edge(NamedTuple):
    """The first or the last row of a run of blocks."""

    node: int
    weight: float
    key: Key
    place: int | None  # Its number among the raw rows, if some of those were left out.


class _Steps(NamedTuple):
    counts: sparse.csr_array
    hits: Array
    first: _Edge
    last: _Edge


class StepCounts(Statistic):
    """A step weighs what the row that it leaves does. A row with no node or no weight ends a run."""

    task_name = "transitions"

    def __init__(self, by: Sequence[By], n_nodes: int, weighted: bool) -> None:
        self.by, self.n_nodes, self.weighted = by, n_nodes, weighted

    def _matrix(self, weights: Array, sources: Array, targets: Array) -> sparse.csr_array:
        counts = sparse.csr_array((weights, (sources, targets)), (self.n_nodes, self.n_nodes))
        counts.sum_duplicates()
        return counts

    def chunk(self, rows: Rows) -> _Steps:
        node, place = np.where(rows.weights > 0, rows.node, -1), rows.block.columns.get(PLACE)
        key, keys = keys_of(self.by, rows.block.columns, len(rows))
        follows = (node[:-1] >= 0) & (node[1:] >= 0) & (key[:-1] == key[1:])
        steps = np.flatnonzero(follows if place is None else follows & (np.diff(place) == 1))
        first, last = (
            _Edge(node[i], rows.weights[i], keys[key[i]], None if place is None else place[i]) for i in (0, -1)
        )
        counts = self._matrix(rows.weights[steps], node[steps], node[steps + 1])
        return _Steps(counts, count_by_node(node, rows.weights, self.n_nodes), first, last)

    def combine(self, a: _Steps, b: _Steps) -> _Steps:
        before, after, counts = a.last, b.first, a.counts + b.counts
        adjoins = before.place is None or before.place + 1 == after.place
        if adjoins and before.key == after.key and min(before.node, after.node) >= 0:
            counts = counts + self._matrix(np.array([before.weight]), np.array([before.node]), np.array([after.node]))
        return _Steps(counts, a.hits + b.hits, a.first, b.last)

    def finalize(self, total: _Steps) -> Transitions:
        counts = total.counts.toarray()
        return Transitions(
            counts=as_counts(counts, self.weighted),
            probabilities=divide(counts, counts.sum(axis=1, keepdims=True), np.nan),
            mean_dwell=divide(total.hits, total.hits - counts.diagonal(), np.nan),
        )
