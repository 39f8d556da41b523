"""The arithmetic of normalisations, each of which subtracts a centre and divides by a spread."""

from typing import NamedTuple

import numpy as np

from . import Array
from .jit import frozen, kernel
from .sparse import SparseRows

QUARTILES = np.array([0.25, 0.5, 0.75])


@kernel
def _shift_and_scale(rows: Array, center: Array, scale: Array, out: Array) -> None:
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            out[row, feature] = (rows[row, feature] - center[feature]) / scale[feature]


def shift_and_scale(rows: Array, center: Array, scale: Array) -> Array:
    if isinstance(rows, SparseRows):
        return rows.by_column(center, scale)
    _shift_and_scale(frozen(rows), frozen(center), frozen(scale), out := np.empty(rows.shape, rows.dtype))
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


def row_quartiles(cells: Array) -> Array:
    """(rows, 3), interpolated linearly among the present cells."""
    cells = np.sort(cells, axis=1)  # Missing cells go last.
    rank = QUARTILES * np.maximum((~np.isnan(cells)).sum(axis=1, keepdims=True) - 1, 0)
    low, high = (np.take_along_axis(cells, pick(rank).astype(int), 1) for pick in (np.floor, np.ceil))
    return low + (high - low) * (rank % 1)


class Normalizer(NamedTuple):
    """How the first release's pickles hold a normalisation. They name this class, so it must stay here."""

    kind: str
    center: Array
    scale: Array
