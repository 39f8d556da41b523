"""The eight normalisations: each subtracts a centre and divides by a spread."""

from typing import NamedTuple

import numpy as np

from . import Array
from .jit import frozen, kernel
from .sums import divide

PER_COLUMN = ("zscore", "robust", "01scale")
PER_ROW = ("zscore_sample", "robust_sample", "minmax_sample", "l2")
ALIASES = {"fwn": "zscore", "euclidean": "l2"}
NORMALIZATIONS = ("none", *PER_COLUMN, *PER_ROW, *ALIASES)
QUARTILES = np.array([0.25, 0.5, 0.75])


@kernel
def _shift_and_scale(rows: Array, center: Array, scale: Array) -> Array:
    out = np.empty(rows.shape, rows.dtype)
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            out[row, feature] = (rows[row, feature] - center[feature]) / scale[feature]
    return out


def usable_scale(center: Array, spread: Array, dtype: np.dtype) -> Array:
    """The spread, or 1 where it is no more than the rounding error of the values."""
    rounding = max(np.finfo(dtype).eps, 16 * np.finfo(np.float64).eps)
    return np.where(spread > rounding * np.abs(center), spread, 1.0)


def column_quartiles(rows: Array, weights: Array) -> Array:
    """(3, columns), interpolated linearly. A whole weight acts as that many copies of its row."""
    out = np.zeros((3, rows.shape[1]))
    copies = weights / min(weights.min(), 1.0)
    for column, cells in enumerate(rows.T):
        order = np.argsort(cells)[: np.count_nonzero(~np.isnan(cells))]
        if len(order):
            last = np.cumsum(copies[order]) - 1  # the ranks of the last and first copy of each cell
            ranks = np.column_stack([last - copies[order] + 1, last]).ravel()
            out[:, column] = np.interp(QUARTILES * last[-1], ranks, np.repeat(cells[order], 2))
    return out


def _row_statistics(kind: str, rows: Array) -> tuple[Array, Array]:
    cells = rows.astype(np.float64)
    present = ~np.isnan(cells)
    count = present.sum(axis=1, keepdims=True)
    if kind == "l2":
        center, spread = np.zeros(count.shape), np.sqrt(np.nansum(cells**2, axis=1, keepdims=True))
        spread *= np.sqrt(divide(np.array(rows.shape[1]), count, 1.0))
    elif kind == "zscore_sample":
        center = divide(np.nansum(cells, axis=1, keepdims=True), count, 0.0)
        spread = np.sqrt(divide(np.nansum((cells - center) ** 2, axis=1, keepdims=True), count, 0.0))
    elif kind == "minmax_sample":
        center = np.fmin.reduce(cells, axis=1, keepdims=True)
        spread = np.fmax.reduce(cells, axis=1, keepdims=True) - center
    else:
        cells.sort(axis=1)  # missing cells go last
        rank = QUARTILES * np.maximum(count - 1, 0)
        low, high = (np.take_along_axis(cells, pick(rank).astype(int), 1) for pick in (np.floor, np.ceil))
        quartiles = low + (high - low) * (rank % 1)
        center, spread = quartiles[:, 1:2], quartiles[:, 2:] - quartiles[:, :1]
    return center, usable_scale(center, spread, rows.dtype)


class Normalizer(NamedTuple):
    """`center` and `scale` have a value for each column, and are empty unless the kind is per column."""

    kind: str = "none"
    center: Array = np.empty(0)
    scale: Array = np.empty(0)

    def __call__(self, rows: Array) -> Array:
        if self.kind in PER_COLUMN:
            return _shift_and_scale(frozen(rows), frozen(self.center), frozen(self.scale))
        if self.kind in PER_ROW:
            center, scale = _row_statistics(self.kind, rows)
            return ((rows - center) / scale).astype(rows.dtype, copy=False)
        return rows

    def invert(self, points: Array, like: Array | None = None) -> Array:
        """Back to the original units. A per-row kind has those only beside the raw rows `like`."""
        if self.kind in PER_COLUMN:
            return points * self.scale + self.center
        if self.kind in PER_ROW and like is not None:
            center, scale = _row_statistics(self.kind, like)
            return points * scale + center
        return points.copy()
