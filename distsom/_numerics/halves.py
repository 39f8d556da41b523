"""Clusters that are each kept as two halves, so that it is known what splitting one would gain.

Parting two halves of masses a and b, whose means lie g apart, lowers the squared error by g² ab / (a + b). Merging two
clusters raises it by at most the same expression. Where a split gains more than a merge costs, a centre moves from the
one to the other, which Lloyd's iterations could never make it do.
"""

from typing import NamedTuple

import numpy as np

from . import Array
from .jit import frozen, helper, kernel
from .records import record
from .rowwise import squared_distance
from .search.branches import sorted_by
from .search.tile import expect


@record
class Halves(NamedTuple):
    """The functions here change these arrays in place."""

    centers: Array  # (clusters, features)
    means: Array  # (2 × clusters, features), with the halves of a cluster side by side
    masses: Array  # (2 × clusters,)

    @classmethod
    def at(cls, centers: Array) -> "Halves":
        """Clusters that have no rows yet."""
        return cls(
            np.array(centers, np.float64), np.repeat(centers, 2, axis=0).astype(float), np.zeros(2 * len(centers))
        )


@kernel
def _absorb(rows: Array, weights: Array, node: Array, order: Array, halves: Halves, cells: Array) -> None:
    centers, means, masses = halves
    for place, row in enumerate(order):
        cluster = node[row]
        expect(rows, order, place + 1)
        for feature in range(rows.shape[1]):  # A missing cell is taken to be the centre's.
            cell = rows[row, feature]
            cells[0, feature] = centers[cluster, feature] if np.isnan(cell) else cell
        half = 2 * cluster
        half += squared_distance(cells, 0, means, half + 1) < squared_distance(cells, 0, means, half)
        masses[half] += weights[row]
        share = weights[row] / masses[half]
        for feature in range(rows.shape[1]):
            means[half, feature] += share * (cells[0, feature] - means[half, feature])
        if place + 1 == len(order) or node[order[place + 1]] != cluster:
            _recenter(halves, cluster)


@helper
def _recenter(halves: Halves, cluster: int) -> None:
    centers, means, masses = halves
    left, right = 2 * cluster, 2 * cluster + 1
    if masses[left] + masses[right] > 0:
        share = masses[right] / (masses[left] + masses[right])
        for feature in range(centers.shape[1]):
            centers[cluster, feature] = means[left, feature] + share * (means[right, feature] - means[left, feature])


def by_cluster(node: Array, n_clusters: int, n_parts: int) -> list[Array]:
    """The rows in order of their clusters, cut into parts of which no two share a cluster."""
    order = sorted_by(node.astype(np.int32), n_clusters, np.arange(len(node), dtype=np.int32))
    ranked = node[order]
    return np.split(order, np.searchsorted(ranked, ranked[len(node) * np.arange(1, n_parts) // n_parts]))


def absorb(halves: Halves, rows: Array, weights: Array, node: Array, part: Array) -> None:
    """Add each row of one part to the nearer half of its cluster, and move those centres to their means.

    Threads can take a part each, and the number of parts changes no bit of the result.
    """
    _absorb(frozen(rows), frozen(weights), frozen(node), frozen(part), halves, np.empty((1, rows.shape[1])))


@helper
def _rise(a: float, b: float, squared_gap: float) -> float:
    return a * b / (a + b) * squared_gap if a + b > 0 else 0.0


@helper
def _put(halves: Halves, half: int, source: Array, place: int, mass: float) -> None:
    halves.masses[half] = mass
    for feature in range(source.shape[1]):
        halves.means[half, feature] = source[place, feature]


@kernel
def _gains_and_costs(halves: Halves, neighbour: Array, gains: Array, costs: Array) -> None:
    centers, means, masses = halves
    for own in range(len(centers)):
        left, right, other = 2 * own, 2 * own + 1, neighbour[own]
        gains[own] = _rise(masses[left], masses[right], squared_distance(means, left, means, right))
        mass, other_mass = masses[left] + masses[right], masses[2 * other] + masses[2 * other + 1]
        costs[own] = _rise(mass, other_mass, squared_distance(centers, own, centers, other))


@kernel
def _move(halves: Halves, neighbour: Array, moves: Array) -> None:
    centers, means, masses = halves
    for move in range(len(moves)):
        spare, donor = moves[move, 0], moves[move, 1]
        heir, mass = neighbour[spare], masses[2 * spare] + masses[2 * spare + 1]
        if mass > 0:
            _put(halves, 2 * heir, centers, heir, masses[2 * heir] + masses[2 * heir + 1])
            _put(halves, 2 * heir + 1, centers, spare, mass)
            _recenter(halves, heir)
        for cluster, half in ((spare, 2 * donor + 1), (donor, 2 * donor)):
            mass = masses[half] / 2
            _put(halves, 2 * cluster, means, half, mass)
            _put(halves, 2 * cluster + 1, means, half, mass)
            _recenter(halves, cluster)


def exchange(halves: Halves, neighbour: Array, boldness: float, most: int) -> int:
    """Merge clusters into their `neighbour` and split others, wherever `boldness` times the gain covers the cost.

    With a boldness of 1 the error is sure to fall, and with 0 only empty clusters move. Returns the number of moves.
    """
    gains, costs = np.empty((2, len(halves.centers)))
    _gains_and_costs(halves, frozen(neighbour), gains, costs)
    donors = iter(np.argsort(-gains, kind="stable").tolist())
    busy: set[int] = set()
    moves: list[tuple[int, int]] = []
    for spare in np.argsort(costs, kind="stable").tolist():
        merged = {spare, int(neighbour[spare])} if halves.masses[2 * spare : 2 * spare + 2].any() else {spare}
        if not busy.isdisjoint(merged):
            continue
        donor = next((donor for donor in donors if donor not in busy and donor not in merged), None)
        if donor is None or len(moves) == most or not gains[donor] > 0 or boldness * gains[donor] < costs[spare]:
            break
        busy |= {donor, *merged}
        moves.append((spare, donor))
    _move(halves, frozen(neighbour), frozen(np.reshape(moves, (-1, 2)), np.int64))
    return len(moves)
