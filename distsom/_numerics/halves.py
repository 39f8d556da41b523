"""Clusters that are each kept as two halves, so that it is known what splitting one would gain.

Parting two halves of masses a and b, whose means lie g apart, lowers the squared error by g² ab / (a + b). Merging two
clusters raises it by at most the same expression. Where a split gains more than a merge costs, a centre moves from the
one to the other, which Lloyd's iterations could never make it do.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import Array
from .jit import frozen, helper, kernel
from .quads import load_bytes
from .records import record
from .rowwise import squared_distance
from .search.branches import sorted_by
from .search.codes import Codes
from .search.tile import expect
from .simd import SIDE, fma, load_strip, splat_strip, store, total

_FADED = 1.0  # Of a row's weight.


@record
class Halves(NamedTuple):
    """The functions here change these arrays in place."""

    centers: Array  # (clusters, features)
    means: Array  # (2 × clusters, features), with the halves of a cluster side by side
    masses: Array  # (2 × clusters,)

    @classmethod
    def at(cls, centers: Array, dtype: DTypeLike = np.float64) -> "Halves":
        """Clusters that have no rows yet."""
        centers = np.array(centers, dtype)
        return cls(centers, np.repeat(centers, 2, axis=0), np.zeros(2 * len(centers)))


@helper
def _half_for(masses: Array, cluster: int, is_right: bool, weight: float) -> int:
    """The nearer one, unless the other has faded away. That would get no row again, nor show what a split gains."""
    nearer = 2 * cluster + is_right
    return nearer ^ (masses[nearer ^ 1] < min(_FADED * weight, masses[nearer]))


@kernel
def _absorb(rows: Array, weights: Array, node: Array, order: Array, halves: Halves, cells: Array) -> None:
    centers, means, masses = halves
    for place, row in enumerate(order):
        cluster = node[row]
        expect(rows, order, place + 1)
        for feature in range(rows.shape[1]):  # A missing cell is taken to be the centre's.
            cell = rows[row, feature]
            cells[0, feature] = centers[cluster, feature] if np.isnan(cell) else cell
        is_right = squared_distance(cells, 0, means, 2 * cluster + 1) < squared_distance(cells, 0, means, 2 * cluster)
        half = _half_for(masses, cluster, is_right, weights[row])
        masses[half] += weights[row]
        share = weights[row] / masses[half]
        for feature in range(rows.shape[1]):
            means[half, feature] += share * (cells[0, feature] - means[half, feature])
        if place + 1 == len(order) or node[order[place + 1]] != cluster:
            _recenter(halves, cluster)


@kernel
def _absorb_codes(rows: Codes, weights: Array, node: Array, order: Array, halves: Halves) -> None:
    """The same for rows in bytes, whose halves are float32 and as wide as the padded codes."""
    (_, means, masses), width = halves, halves.means.shape[1]
    for place, row in enumerate(order):
        cluster, unit, leaning = node[row], splat_strip(rows.units[row]), splat_strip(np.float32(0))
        expect(rows.words, order, place + 4)
        for first in range(0, width, SIDE):
            cells, at = load_bytes(rows.words, (row * width + first) // 4) * unit, 2 * cluster * width + first
            left, right = cells - load_strip(means, at), cells - load_strip(means, at + width)
            leaning = fma(left - right, left + right, leaning)
        half = _half_for(masses, cluster, total(leaning) > 0, weights[row])
        masses[half] += weights[row]
        share = splat_strip(np.float32(weights[row] / masses[half]))
        for first in range(0, width, SIDE):
            cells, mean = (
                load_bytes(rows.words, (row * width + first) // 4) * unit,
                load_strip(means, half * width + first),
            )
            store(means, half * width + first, fma(cells - mean, share, mean))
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


def by_cluster(node: Array, order: Array, n_clusters: int, n_parts: int) -> list[Array]:
    """The rows by their clusters, and then in this order, cut into parts of which no two share a cluster."""
    order = sorted_by(node[order].astype(np.int32), n_clusters, order.astype(np.int32))
    ranked = node[order]
    return np.split(order, np.searchsorted(ranked, ranked[len(node) * np.arange(1, n_parts) // n_parts]))


def absorb(halves: Halves, rows: Array | Codes, weights: Array, node: Array, part: Array) -> None:
    """Add each row of one part to the nearer half of its cluster, and move those centres to their means.

    Threads can take a part each, and the number of parts changes no bit of the result.
    """
    given = frozen(weights), frozen(node, np.int64), frozen(part), halves
    if isinstance(rows, Codes):
        _absorb_codes(rows.frozen(), *given)
    else:
        _absorb(frozen(rows), *given, np.empty((1, rows.shape[1])))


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
