"""The means of the rows at each of very many nodes, in no more room than the rows themselves take."""

from typing import NamedTuple

import numpy as np

from . import Array
from .jit import frozen, kernel
from .search.branches import sorted_by
from .search.tile import expect
from .sums import count_by_node


@kernel
def _mean_offsets(
    rows: Array, shares: Array, order: Array, node: Array, nodes: Array, total: Array, offsets: Array
) -> None:
    place = 0
    for step, row in enumerate(order):
        expect(rows, order, step + 2)
        share, own = shares[row], node[row]
        for feature in range(rows.shape[1]):
            total[feature] += share * rows[row, feature]
        if step + 1 == len(order) or node[order[step + 1]] != own:
            for feature in range(rows.shape[1]):
                offsets[place, feature], total[feature] = total[feature] - nodes[own, feature], 0.0
            place += 1


@kernel
def _blend(offsets: Array, places: Array, shares: Array, out: Array) -> None:
    for row in range(len(offsets)):
        place, share = places[row], shares[row]
        for feature in range(offsets.shape[1]):
            out[place, feature] += share * offsets[row, feature]


class Offsets(NamedTuple):
    """Only of the nodes that have a row.

    A mean is held as its offset from the node. That is small, so the rows' own precision is ample for it.
    """

    used: Array  # In rising order.
    weights: Array
    offsets: Array  # (used, features)

    @classmethod
    def of(cls, rows: Array, node: Array, weights: Array, nodes: Array) -> "Offsets":
        counts, counted = count_by_node(node, weights, len(nodes)), np.flatnonzero((node >= 0) & (weights > 0))
        order = sorted_by(node[counted].astype(np.int32), len(nodes), counted.astype(np.int32))
        used, shares = np.flatnonzero(counts), np.zeros(len(rows))
        shares[counted] = weights[counted] / counts[node[counted]]
        offsets, total = np.empty((len(used), rows.shape[1]), rows.dtype), np.zeros(rows.shape[1])
        _mean_offsets(frozen(rows), frozen(shares), frozen(order), frozen(node), frozen(nodes), total, offsets)
        return cls(used, counts[used], offsets)

    def merged_with(self, other: "Offsets") -> "Offsets":
        used = np.union1d(self.used, other.used)
        parts = [(part, np.searchsorted(used, part.used)) for part in (self, other)]
        weights, offsets = np.zeros(len(used)), np.zeros((len(used), self.offsets.shape[1]), self.offsets.dtype)
        for part, places in parts:
            weights[places] += part.weights
        for part, places in parts:
            _blend(frozen(part.offsets), frozen(places), frozen(part.weights / weights[places]), offsets)
        return Offsets(used, weights, offsets)

    def as_sums(self, nodes: Array) -> tuple[Array, Array]:
        """For every node, the weight, as one column, and the weighted sum of its rows."""
        counts = np.zeros((len(nodes), 1))
        counts[self.used, 0] = self.weights
        sums = nodes * counts
        _blend(frozen(self.offsets), frozen(self.used), frozen(self.weights), sums)
        return counts, sums
