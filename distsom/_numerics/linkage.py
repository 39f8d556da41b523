"""Hierarchical clustering of weighted points: by Ward's linkage, in memory linear in their number, or by average."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from . import Array
from .jit import helper, kernel
from .principal import principal_axes
from .rowwise import squared_distance

_SKETCH = 32  # axes
_WORK_AT_ONCE = 10**8  # Python hears Ctrl-C only between two calls of a kernel.


@helper
def _rise(points: Array, weights: Array, a: int, b: int) -> float:
    """What merging two clusters adds to the squared error."""
    return weights[a] * weights[b] / (weights[a] + weights[b]) * squared_distance(points, a, points, b)


class _Merging(NamedTuple):
    means: Array
    sketch: Array  # Empty, or the means on a few orthonormal axes, where no distance is longer than it really is.
    weights: Array
    alive: Array
    chain: Array
    pairs: Array  # Every merge so far, and its cost.
    costs: Array


@kernel
def _merge(state: _Merging, first: int, last: int, depth: int) -> int:
    """Make these merges, by following nearest neighbours until two are each other's. Returns the chain's new depth."""
    means, sketch, weights, alive, chain, pairs, costs = state
    n = len(means)
    for done in range(first, last):
        while True:
            if depth == 0:
                chain[0], depth = alive[0], 1
            a = chain[depth - 1]
            previous = chain[depth - 2] if depth > 1 else -1
            b, cost = previous, np.inf if previous < 0 else _rise(means, weights, a, previous)
            for other in alive[: n - done]:
                if other != a and not (len(sketch) and _rise(sketch, weights, a, other) > cost):
                    rise = _rise(means, weights, a, other)
                    if b < 0 or rise < cost:
                        b, cost = other, rise
            if b == previous or depth == n:
                break
            chain[depth], depth = b, depth + 1
        depth = depth - 2 if b == previous else 0
        pairs[done, 0], pairs[done, 1], costs[done] = a, b, cost
        weights[a] += weights[b]
        for points in (means, sketch):
            for feature in range(points.shape[1]):
                points[a, feature] += (points[b, feature] - points[a, feature]) * (weights[b] / weights[a])
        for slot in range(n - done):
            if alive[slot] == b:
                alive[slot] = alive[n - done - 1]
                break
    return depth


def ward_groups(points: Array, weights: Array, n_groups: int) -> Array:
    return groups_after(*ward_merges(points, weights), n_groups)


def ward_merges(points: Array, weights: Array) -> tuple[Array, Array]:
    """Every merge, as a pair of points, and its cost. Weights must be positive."""
    n, means, sketch = len(points), np.array(points, np.float64, order="C"), np.empty((0, 0))
    if min(means.shape) > 4 * _SKETCH:
        centred = means - means.mean(axis=0)
        sketch = centred @ principal_axes(centred, _SKETCH, iterations=1)[0]
    pairs, costs = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    state = _Merging(means, sketch, np.array(weights, np.float64), np.arange(n), np.empty(n, np.int64), pairs, costs)
    depth, step = 0, max(_WORK_AT_ONCE // (n * (means.shape[1] + 32)), 1)
    for first in range(0, n - 1, step):
        depth = _merge(state, first, min(first + step, n - 1), depth)
    return pairs, costs


def groups_after(pairs: Array, costs: Array, n_groups: int) -> Array:
    """The groups that the cheapest of all merges make, numbered in order of first appearance."""
    n = len(pairs) + 1
    cheapest = pairs[np.argsort(costs, kind="stable")[: n - n_groups]]
    links = coo_array((np.ones(len(cheapest)), (cheapest[:, 0], cheapest[:, 1])), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.int64)


def average_merges(points: Array, weights: Array) -> tuple[Array, Array]:
    """As `ward_merges`. Two groups lie as far apart as their points do on average, by weight.

    It follows nearest neighbours until two are each other's, and holds the distances between all points.
    """
    gaps, weights, chain = cdist(points, points), weights.astype(np.float64), [0]
    np.fill_diagonal(gaps, np.inf)
    pairs, costs = np.empty((len(points) - 1, 2), np.int64), np.empty(len(points) - 1)
    for done in range(len(pairs)):
        while len(chain) < 2 or gaps[chain[-1], chain[-2]] > gaps[chain[-1]].min():
            chain.append(int(gaps[chain[-1]].argmin()))
        b, a = chain.pop(), chain.pop()
        pairs[done], costs[done] = (a, b), gaps[a, b]
        gaps[a] = gaps[:, a] = (weights[a] * gaps[a] + weights[b] * gaps[b]) / (weights[a] + weights[b])
        gaps[b] = gaps[:, b] = np.inf
        weights[a], chain = weights[a] + weights[b], chain or [a]
    return pairs, costs
