"""Average linkage of weighted points."""

import numpy as np
from scipy.spatial.distance import cdist

from . import Array
from .ward import groups_after


def average_groups(points: Array, weights: Array, n_groups: int) -> Array:
    """The group of each point. Two groups lie as far apart as their points do on average, by weight.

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
    return groups_after(pairs, costs, n_groups)
