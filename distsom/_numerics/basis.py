"""Gaussian and Laplace basis functions, and their Gram sums, in float64 tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from . import Array
from .jit import kernel
from .metric import Metric
from .ridge import Gram
from .rounding import first_copies
from .search import EuclideanSearch
from .search.missing import has_gap, is_empty
from .search.sweep import CellSearch
from .simd import LANES, fma, load, maximum, minimum, power_of_two, root, splat, store
from .sums import sum_by_node

TILE_ROWS = 2048
# Products of two values this small are still normal numbers; denormal ones slow BLAS many times over.
_LOWEST_EXPONENT = -300.0
_ROUNDER = 1.5 * 2.0**52
_TAYLOR = tuple(1 / math.factorial(n) for n in range(12, -1, -1))


@kernel
def _exponentiate(values: Array, is_laplace: bool) -> None:
    """The bases in place of -d² / 2σ², to about 1e-15: e^x = 2^n e^r, with |r| <= ln(2) / 2."""
    for offset in range(0, len(values), LANES):
        x = minimum(load(values, offset), splat(0.0))
        x = maximum(splat(-1.0) * root(splat(-2.0) * x) if is_laplace else x, splat(_LOWEST_EXPONENT))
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


@dataclass(frozen=True, eq=False)
class Basis:
    """Its design is [Φ, 1]. A linear term comes before the 1: the row's offset from the centres' mean, in widths."""

    centers: Array  # With a metric, these are points of that.
    sigmas: Array
    ignores_gaps: bool = False  # Otherwise a row with a missing cell has NaN for all.
    is_laplace: bool = False  # exp(-d / σ) in place of exp(-d² / 2σ²).
    metric: Metric | None = None  # Without one, a row with missing cells is measured on its others.
    has_linear_term: bool = False

    @property
    def width(self) -> int:
        return len(self.centers) + self.has_linear_term * self.centers.shape[1] + 1

    def _exponent_matrix(self, origin: Array) -> Array | None:
        """M with [x, |x|², 1] M = -|x - c|² / 2σ², and then columns of zeros, of which the last gives the bias.

        None where that sum would cancel: centres that are very narrow for their distance from the rest.
        """
        points, rate = self.centers - origin, 0.5 / self.sigmas**2
        constant = rate * np.einsum("ij,ij->i", points, points)
        if constant.max() > 1e6:
            return None
        return np.pad(np.vstack([2 * rate * points.T, -rate, -constant]), ((0, 0), (0, self.width - len(points))))

    def tiles(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        """The design for each run of rows, in a buffer that the next tile overwrites."""
        origin, k, most = self.centers.mean(axis=0), len(self.centers), min(TILE_ROWS, len(rows))
        matrix = self._exponent_matrix(origin)
        buffer, inputs = np.zeros(most * self.width + LANES), np.ones((most, len(origin) + 2))
        for start in range(0, len(rows), TILE_ROWS):
            cells = rows[run := slice(start, start + TILE_ROWS)]
            points = self.metric.points(self.metric.inputs(cells)) if self.metric else cells
            design = buffer[: len(cells) * self.width].reshape(len(cells), self.width)
            x = np.subtract(points, origin, out=inputs[: len(cells), :-2])
            if matrix is None:
                distances = EuclideanSearch(self.centers).distances(points.astype(np.float64))
                design[:, :k], design[:, k:] = -0.5 * (distances / self.sigmas) ** 2, 0
            else:
                inputs[: len(cells), -2] = np.einsum("ij,ij->i", x, x)
                np.matmul(inputs[: len(cells)], matrix, out=design)
            gappy = np.flatnonzero(has_gap(cells))
            if len(gappy) and self.ignores_gaps:
                if not self.metric:
                    distances = CellSearch(self.centers, "euclidean").distances(cells[gappy].astype(np.float64))
                    design[gappy, :k], design[gappy, k:] = -0.5 * (distances / self.sigmas) ** 2, 0
                gappy = gappy[is_empty(cells[gappy])]
            _exponentiate(buffer[: -(-design.size // LANES) * LANES], self.is_laplace)
            if self.has_linear_term:
                design[:, k:-1] = x / self.sigmas[0]
            design[gappy] = np.nan
            yield run, design

    def design(self, rows: Array) -> Array:
        out = np.empty((len(rows), self.width))
        for run, design in self.tiles(rows):
            out[run] = design
        return out

    def features(self, rows: Array) -> Array:
        return np.ascontiguousarray(self.design(rows)[:, : len(self.centers)])

    def outputs(self, rows: Array, weights: Array) -> Array:
        out = np.empty((len(rows), weights.shape[1]))
        for run, design in self.tiles(rows):
            out[run] = design @ weights
        return out

    def gram(self, rows: Array, weights: Array, targets: Array, n_outputs: int) -> Gram:
        """`targets` is Y, or else it has each row's class, of which Y is the one-hot form."""
        products, cross, roots = np.zeros((self.width, self.width)), np.zeros((n_outputs, self.width)), np.sqrt(weights)
        are_classes, is_weighted = targets.ndim == 1, (roots != 1).any()
        targets = targets if are_classes else np.where(roots[:, None] > 0, targets * roots[:, None], 0)
        for run, tile in self.tiles(rows):
            if is_weighted:
                tile *= roots[run, None]
                tile[roots[run] == 0] = 0  # A skipped row is NaN.
            products += tile.T @ tile
            cross += sum_by_node(tile, targets[run], roots[run], n_outputs)[1] if are_classes else targets[run].T @ tile
        return Gram(products, cross.T, weights.sum() if are_classes else float(np.vdot(targets, targets)))

    def penalty(self, on_linear_term: float) -> Array:
        """The centres' own bases, so that a ridge weighs how rough the function is. It has no line for the bias."""
        k, out = len(self.centers), np.zeros((self.width - 1, self.width - 1))
        for run, design in Basis(self.centers, self.sigmas, is_laplace=self.is_laplace).tiles(self.centers):
            out[:k][run, :k] = design[:, :k]
        out[np.diag_indices_from(out)] = np.where(np.arange(len(out)) < k, 1 + 1e-6, on_linear_term)
        return out

    def gradients(self, points: Array, design: Array, weights: Array, mixes: Array) -> Array:
        """Without a metric: at each point, the gradient of its own mix of the outputs."""
        k, sigma = len(self.centers), self.sigmas[0]
        pulls = mixes @ weights[:k].T * design[:, :k] / sigma**2
        if self.is_laplace:  # It has no gradient at its centre.
            distances = -np.log(design[:, :k])
            pulls /= np.where(distances > 1e-5, distances, np.inf)
        found = pulls @ self.centers - pulls.sum(axis=1, keepdims=True) * points
        return found + mixes @ weights[k:-1].T / sigma if self.has_linear_term else found
