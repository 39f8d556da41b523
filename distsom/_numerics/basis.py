"""Gaussian basis functions, and their Gram sums, in float64 tiles."""

import math
from collections.abc import Iterator

import numpy as np

from . import Array
from .jit import kernel
from .rounding import first_copies
from .search import EuclideanSearch
from .search.missing import has_gap
from .search.sweep import CellSearch
from .simd import LANES, fma, load, maximum, minimum, power_of_two, splat, store

TILE_ROWS = 2048
# Products of two values this small are still normal numbers; denormal ones slow BLAS many times over.
_LOWEST_EXPONENT = -300.0
_ROUNDER = 1.5 * 2.0**52
_TAYLOR = tuple(1 / math.factorial(n) for n in range(12, -1, -1))


@kernel
def _exponentiate(values: Array) -> None:
    """exp in place, to about 1e-15, for exponents up to 0: e^x = 2^n e^r, with |r| <= ln(2) / 2."""
    for offset in range(0, len(values), LANES):
        x = minimum(maximum(load(values, offset), splat(_LOWEST_EXPONENT)), splat(0.0))
        shifted = fma(x, splat(1 / math.log(2)), splat(_ROUNDER))
        r = fma(shifted - splat(_ROUNDER), splat(-math.log(2)), x)
        series = splat(0.0)
        for coefficient in _TAYLOR:
            series = fma(series, r, splat(coefficient))
        store(values, offset, series * power_of_two(shifted))


def widths(centers: Array, scaling: float, n_rows: int = 1, *, merge: bool = False) -> Array:
    """`scaling` times the distance to the nearest other centre, or 1 where there is none apart from it.

    Centres coincide if they differ only by the rounding of a mean of `n_rows`. With `merge` they then count as one.
    """
    distinct, place, copies = np.unique(first_copies(centers, n_rows), return_inverse=True, return_counts=True)
    points = centers[distinct]
    gaps = np.linalg.norm(points - points[EuclideanSearch(points).nearest(points, second=True).second], axis=1)
    return np.where((gaps > 0) & (merge | (copies == 1)), scaling * gaps, 1.0)[place]


class Basis:
    def __init__(self, centers: Array, sigmas: Array, ignores_gaps: bool = False) -> None:
        """A row with missing cells is measured on the others if it `ignores_gaps`, and otherwise has NaN for all."""
        self.centers, self.sigmas, self.ignores_gaps = centers, sigmas, ignores_gaps
        self.origin = centers.mean(axis=0)

    def _exponent_matrix(self) -> Array | None:
        """M with [x, |x|², 1] M = -|x - c|² / 2σ², and a last column of zeros that gives the bias.

        None where that sum would cancel: centres that are very narrow for their distance from the rest.
        """
        points, rate = self.centers - self.origin, 0.5 / self.sigmas**2
        constant = rate * np.einsum("ij,ij->i", points, points)
        if constant.max() > 1e6:
            return None
        return np.pad(np.vstack([2 * rate * points.T, -rate, -constant]), ((0, 0), (0, 1)))

    def tiles(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        """[Φ, 1] for each run of rows, in a buffer that the next tile overwrites."""
        matrix, width = self._exponent_matrix(), len(self.centers) + 1
        most = min(TILE_ROWS, len(rows))
        buffer, inputs = np.zeros(most * width + LANES), np.ones((most, rows.shape[1] + 2))
        for start in range(0, len(rows), TILE_ROWS):
            run = slice(start, start + TILE_ROWS)
            count = len(rows[run])
            design = buffer[: count * width].reshape(count, width)
            if matrix is None:
                distances = EuclideanSearch(self.centers).distances(rows[run].astype(np.float64))
                design[:, :-1], design[:, -1] = -0.5 * (distances / self.sigmas) ** 2, 0
            else:
                x = np.subtract(rows[run], self.origin, out=inputs[:count, :-2])
                inputs[:count, -2] = np.einsum("ij,ij->i", x, x)
                np.matmul(inputs[:count], matrix, out=design)
            gappy = np.flatnonzero(has_gap(rows[run]))
            if len(gappy) and self.ignores_gaps:
                distances = CellSearch(self.centers, "euclidean").distances(rows[run][gappy].astype(np.float64))
                design[gappy, :-1], design[gappy, -1] = -0.5 * (distances / self.sigmas) ** 2, 0
                gappy = gappy[np.isnan(distances[:, 0])]
            _exponentiate(buffer[: -(-design.size // LANES) * LANES])
            design[gappy] = np.nan
            yield run, design

    def features(self, rows: Array) -> Array:
        out = np.empty((len(rows), len(self.centers)))
        for run, design in self.tiles(rows):
            out[run] = design[:, :-1]
        return out

    def outputs(self, rows: Array, weights: Array) -> Array:
        out = np.empty((len(rows), weights.shape[1]))
        for run, design in self.tiles(rows):
            out[run] = design @ weights
        return out
