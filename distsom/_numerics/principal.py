"""The directions in which points vary most."""

import numpy as np
from scipy import linalg

from . import Array


def principal_axes(points: Array, count: int, iterations: int = 6) -> tuple[Array, Array]:
    """Orthonormal axes (features, count) of centred points, and the sum of squares along each.

    Narrow data is solved directly. Wide data takes subspace iteration, whose axes are orthonormal
    however few the iterations, and only less well aimed.
    """
    width = points.shape[1]
    if width <= max(64, 2 * count):
        basis = np.eye(width)
    else:
        basis = np.random.default_rng(0).standard_normal((width, count + 6))
        for _ in range(iterations):
            pulled = (points @ basis.astype(points.dtype)).T @ points
            basis = linalg.qr(pulled.T.astype(np.float64), overwrite_a=True, mode="economic", check_finite=False)[0]
    projected = (points @ basis.astype(points.dtype)).astype(np.float64, copy=False)
    squares, rotation = np.linalg.eigh(projected.T @ projected)
    axes = basis @ rotation[:, ::-1][:, :count]
    largest = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return axes * np.sign(largest), np.maximum(squares[::-1][:count], 0)
