"""A two-dimensional histogram that needs no range beforehand."""

from typing import NamedTuple

import numpy as np

from . import Array

_BINS = 96


class Histogram(NamedTuple):
    """Bins are a power of two wide and start at a multiple of that, so finer ones nest in coarser ones."""

    exponents: Array  # (2,)
    cells: Array  # (bins in use, 2): the number of each bin along each axis
    weights: Array

    @classmethod
    def of(cls, x: Array, y: Array, weights: Array) -> "Histogram":
        points = np.column_stack([x, y])
        exponents = np.frexp(np.abs(points).max(axis=0, initial=1e-200))[1] - 40
        return cls._coarsened(exponents, np.floor(np.ldexp(points, -exponents)).astype(np.int64), weights)

    @classmethod
    def _coarsened(cls, exponents: Array, cells: Array, weights: Array) -> "Histogram":
        if not len(cells):
            return cls(exponents, cells, weights)
        low, high, shifts = cells.min(axis=0), cells.max(axis=0), np.zeros(2, np.int64)
        while (too_wide := (high >> shifts) - (low >> shifts) >= _BINS).any():
            shifts += too_wide
        first = low >> shifts
        totals = np.bincount(((cells >> shifts) - first) @ [_BINS, 1], weights, _BINS**2).reshape(_BINS, _BINS)
        return cls(exponents + shifts, np.argwhere(totals) + first, totals[totals != 0])

    def merged_with(self, other: "Histogram") -> "Histogram":
        exponents = np.maximum(self.exponents, other.exponents)
        cells = [part.cells >> np.minimum(exponents - part.exponents, 63) for part in (self, other)]
        return self._coarsened(exponents, np.concatenate(cells), np.concatenate([self.weights, other.weights]))

    def dense(self) -> tuple[Array, Array, Array]:
        """The edges along x and y, and the (x, y) weights."""
        first = self.cells.min(axis=0)
        weights = np.zeros(self.cells.max(axis=0) - first + 1)
        weights[tuple((self.cells - first).T)] = self.weights
        x, y = (np.ldexp(first[i] + np.arange(weights.shape[i] + 1.0), self.exponents[i]) for i in (0, 1))
        return x, y, weights
