"""Ward's clustering of weighted points, in memory linear in their number."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from . import Array
from .jit import kernel
from .search.tile import squared_distance


@kernel
def _merges(means: Array, weights: Array) -> tuple[Array, Array]:
    """Every merge and its cost, by following nearest neighbours until two are each other's."""
    n = len(means)
    pairs, costs = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    alive, chain, depth = np.arange(n), np.empty(n, np.int64), 0
    for done in range(n - 1):
        while True:
            if depth == 0:
                chain[0], depth = alive[0], 1
            a = chain[depth - 1]
            previous = chain[depth - 2] if depth > 1 else -1
            b, cost = -1, np.inf
            for other in alive[: n - done]:
                if other != a:
                    share = weights[a] * weights[other] / (weights[a] + weights[other])
                    rise = share * squared_distance(means, a, means, other)
                    if b < 0 or rise < cost or (rise == cost and other == previous):
                        b, cost = other, rise
            if b == previous or depth == n:
                break
            chain[depth], depth = b, depth + 1
        depth = depth - 2 if b == previous else 0
        pairs[done, 0], pairs[done, 1], costs[done] = a, b, cost
        weights[a] += weights[b]
        for feature in range(means.shape[1]):
            means[a, feature] += (means[b, feature] - means[a, feature]) * (weights[b] / weights[a])
        for slot in range(n - done):
            if alive[slot] == b:
                alive[slot] = alive[n - done - 1]
                break
    return pairs, costs


def ward_groups(points: Array, weights: Array, n_groups: int) -> Array:
    """The group of each point, numbered in order of first appearance. Weights must be positive."""
    n = len(points)
    pairs, costs = _merges(np.array(points, np.float64, order="C"), np.array(weights, np.float64))
    cheapest = pairs[np.argsort(costs, kind="stable")[: n - n_groups]]
    links = coo_array((np.ones(len(cheapest)), (cheapest[:, 0], cheapest[:, 1])), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.int64)
