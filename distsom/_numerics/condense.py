"""k-means on a few weighted points in memory: Ward's merges, then Fritzke's breathing."""

import numpy as np

from . import Array
from .linkage import ward_groups
from .search import EuclideanSearch, Match
from .search.base import match_by_tile
from .sums import count_by_node, divide, sum_by_node

_BREATHS = 12
_BREATHING_WORK = 3e8  # multiply-adds in one search per breath; with many centres, a few more gain next to nothing
_GAIN = 1e-4


def _nearest(centers: Array, points: Array) -> Match:
    """In pieces of about 2³³ multiply-adds, between which Ctrl-C is heard."""
    return match_by_tile(EuclideanSearch(centers).nearest, points, centers.size >> 15)


def _means(points: Array, weights: Array, node: Array, otherwise: Array) -> Array:
    counts, sums = sum_by_node(points, node, weights, len(otherwise))
    return divide(sums, counts, otherwise)


def _lloyd(points: Array, weights: Array, centers: Array) -> tuple[Array, Array]:
    """Centres that no longer gain, and the squared error of each."""
    previous = np.inf
    while True:
        match = _nearest(centers, points)
        errors = count_by_node(match.node, weights * match.distance**2, len(centers))
        if not errors.sum() < previous * (1 - _GAIN):
            return centers, errors
        previous, centers = errors.sum(), _means(points, weights, match.node, centers)


def _breathe_in(
    points: Array, weights: Array, centers: Array, errors: Array, depth: int, rng: np.random.Generator
) -> Array:
    """Split the clusters of largest error, by a new centre a short way towards one of their far points."""
    match = _nearest(centers, points)
    worst = np.argsort(-errors, kind="stable")[:depth]
    pull = weights * match.distance**2 * rng.random(len(points))
    far = [np.where(match.node == cluster, pull, -1).argmax() for cluster in worst]
    return np.concatenate([centers, centers[worst] + 0.01 * (points[far] - centers[worst])])


def _breathe_out(points: Array, weights: Array, centers: Array, depth: int) -> Array:
    """Drop the centres that would be missed least, but no centre's nearest neighbour along with it."""
    search = EuclideanSearch(centers)
    match = search.nearest(points, second=True)
    gaps = points - centers[match.second]
    loss = np.einsum("ij,ij->i", gaps, gaps) - match.distance**2
    neighbour = search.nearest(centers, second=True).second
    dropped: list[int] = []
    for center in np.argsort(count_by_node(match.node, weights * loss, len(centers)), kind="stable"):
        if center not in neighbour[dropped]:
            dropped.append(center)
            if len(dropped) == depth:
                break
    return np.delete(centers, dropped, axis=0)


def condense(points: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """k centres of low weighted squared error. With no more points than that, the points, repeated."""
    if len(points) <= k:
        return np.resize(points, (k, points.shape[1])).astype(np.float64)
    start = _means(points, weights, ward_groups(points, weights, k), np.zeros((k, points.shape[1])))
    best, errors = _lloyd(points, weights, start)
    depth = min(5, k - 1)
    for _ in range(min(_BREATHS, int(_BREATHING_WORK / (k * points.size)))):
        if depth == 0:
            break
        grown = _lloyd(points, weights, _breathe_in(points, weights, best, errors, depth, rng))[0]
        centers, new_errors = _lloyd(points, weights, _breathe_out(points, weights, grown, depth))
        if new_errors.sum() < errors.sum() * (1 - _GAIN):
            best, errors = centers, new_errors
        else:
            depth -= 1
    return best
