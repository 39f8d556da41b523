"""The definitions, written as slowly and plainly as possible."""

import itertools

import numpy as np


def dtw(a, b, band=None):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0
    for i, j in np.ndindex(len(a), len(b)):
        if band is None or abs(i - j) <= band:
            cost[i + 1, j + 1] = (a[i] - b[j]) ** 2 + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    return np.sqrt(cost[-1, -1])


def distance(name, a, b, band=None):
    present = ~np.isnan(a)
    factor = len(a) / present.sum()
    a, b = a[present], b[present]
    if name == "euclidean":
        return np.sqrt(((a - b) ** 2).sum() * factor)
    if name == "manhattan":
        return np.abs(a - b).sum() * factor
    if name == "chebyshev":
        return np.abs(a - b).max()
    if name == "dtw":
        return dtw(a, b, band)
    if name == "correlation":
        return 1 - abs(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else 1.0
    if not a.any() or not b.any():
        return 1.0
    product = a @ b if name == "cosine" else np.abs(np.correlate(a, b, "full")).max()
    return 1 - product / np.linalg.norm(a) / np.linalg.norm(b)


def distances(name, rows, nodes, band=None):
    return np.array([[distance(name, row, node, band) for node in nodes] for row in rows])


def grid_distances(shape, hexagonal=False, toroidal=False):
    pitch = np.sqrt(3) / 2 if hexagonal else 1
    points = np.array([(c + (hexagonal and r % 2) / 2, r * pitch) for r, c in np.ndindex(shape)])
    turns = [(-1, 0, 1) if toroidal and side > 1 else (0,) for side in shape]
    shifts = [(across * shape[1], down * shape[0] * pitch) for down, across in itertools.product(*turns)]
    return np.min([np.linalg.norm(points[:, None] - points + shift, axis=2) for shift in shifts], axis=0)


def neighborhood(on_grid, sigma, bubble=False):
    return (on_grid <= sigma + 1e-9).astype(float) if bubble else np.exp(-(on_grid**2) / (2 * sigma**2))


def som_epoch(rows, weights, nodes, reach, name="euclidean"):
    pull = reach[distances(name, rows, nodes).argmin(axis=1)] * weights[:, None]
    counts = pull.T @ ~np.isnan(rows)
    return np.where(counts > 0, pull.T @ np.nan_to_num(rows) / np.where(counts > 0, counts, 1), nodes)


def warping_path(a, b):
    """The pairs of points on the cheapest path, found by trying every path."""

    def paths(i, j):
        if (i, j) == (0, 0):
            return [[(0, 0)]]
        steps = [(i - 1, j - 1), (i - 1, j), (i, j - 1)]
        return [[*path, (i, j)] for step in steps if min(step) >= 0 for path in paths(*step)]

    return min(paths(len(a) - 1, len(b) - 1), key=lambda path: sum((a[i] - b[j]) ** 2 for i, j in path))


def aligned_epoch(rows, weights, nodes, reach, name):
    """An epoch under a distance that aligns each row with its node before it is averaged."""
    counts, sums = np.zeros(nodes.shape), np.zeros(nodes.shape)
    for row, weight, best in zip(rows, weights, distances(name, rows, nodes).argmin(axis=1), strict=True):
        pairs = warping_path(row, nodes[best]) if name == "dtw" else [(i, i) for i in range(len(row))]
        if name == "cosine":
            row = row / np.linalg.norm(row)
        if name == "correlation":
            row = row * np.sign(np.corrcoef(row, nodes[best])[0, 1])
        for i, j in pairs:
            counts[:, j] += reach[best] * weight
            sums[:, j] += reach[best] * weight * row[i]
    return sums / counts


def rbf_features(rows, centers, scaling):
    gaps = distances("euclidean", centers, centers) + np.diag(np.full(len(centers), np.inf))
    return np.exp(-(distances("euclidean", rows, centers) ** 2) / (2 * (scaling * gaps.min(axis=1)) ** 2))
