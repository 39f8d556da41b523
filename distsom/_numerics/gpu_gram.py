"""The Gram sums of Gaussian bases on a GPU, in float64."""

import functools
from typing import Any

import numpy as np

from . import Array
from .basis import LOWEST_EXPONENT, Basis
from .cuda import runtime
from .cuda.runtime import GpuArray
from .search.base import tiles

_TILE_CELLS = 2**23


@functools.cache
def _direct_exponents() -> Any:
    """-|x - c|² / 2σ² for each row and centre, from the cells that the row has."""
    return runtime.cupy().ElementwiseKernel(
        "raw T rows, raw float64 centers, raw float64 sigmas, int64 width",
        "float64 exponent",
        """
        long long row = i / sigmas.size(), center = i % sigmas.size(), present = 0;
        double squared = 0;
        for (long long feature = 0; feature < width; feature++) {
            double gap = rows[row * width + feature] - centers[center * width + feature];
            if (!isnan(gap)) squared += gap * gap, present++;
        }
        exponent = -0.5 * squared * width / present / (sigmas[center] * sigmas[center]);
        """,
        "direct_exponents",
    )


class _GpuBasis:
    def __init__(self, basis: Basis, stream: runtime.Stream) -> None:
        self.centers, self.sigmas, self.origin = map(stream.upload, (basis.centers, basis.sigmas, basis.origin))
        matrix = basis.exponent_matrix()
        self.matrix, self.ignores_gaps = None if matrix is None else stream.upload(matrix), basis.ignores_gaps

    def design(self, rows: GpuArray) -> GpuArray:
        """[Φ, 1], as `Basis.tiles` gives it."""
        cupy = runtime.cupy()
        if self.matrix is None or (self.ignores_gaps and cupy.isnan(rows).any()):
            exponents = cupy.zeros((len(rows), len(self.centers) + 1))
            _direct_exponents()(rows, self.centers, self.sigmas, rows.shape[1], exponents[:, :-1])
        else:
            x = rows - self.origin
            exponents = cupy.column_stack([x, (x * x).sum(axis=1), cupy.ones(len(x))]) @ self.matrix
        return cupy.exp(cupy.clip(exponents, LOWEST_EXPONENT, 0, out=exponents), out=exponents)


def gram_sums(basis: Basis, cells: GpuArray, roots: Array, targets: Array, n_outputs: int) -> tuple[Array, Array]:
    """DᵀD and YᵀD, where D is [Φ, 1] times the `roots` of the weights.

    `targets` is Y, already times those roots, or else it has each row's class, of which Y is the one-hot form.
    """
    cupy, width = runtime.cupy(), len(basis.centers) + 1
    with runtime.stream() as stream:
        own, factors, wanted = _GpuBasis(basis, stream), stream.upload(roots[:, None]), stream.upload(targets)
        design, cross = cupy.zeros((width, width)), cupy.zeros((n_outputs, width))
        for run in tiles(len(cells), max(width, n_outputs, cells.shape[1]), _TILE_CELLS):
            tile = cupy.where(factors[run] > 0, own.design(cells[run]) * factors[run], 0)  # A skipped row is NaN.
            is_classes = targets.ndim == 1
            y = (wanted[run, None] == cupy.arange(n_outputs)) * factors[run] if is_classes else wanted[run]
            design += tile.T @ tile
            cross += y.T @ tile
        upper = np.triu(stream.download(design))  # The two halves of a product may be rounded differently.
        return upper + np.triu(upper, 1).T, stream.download(cross)
