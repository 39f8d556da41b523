"""The grid of a map: who neighbours whom, and sums weighted by distance on it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from . import Array
from .sums import divide


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, int]
    hexagonal: bool = False
    toroidal: bool = False

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def positions(self) -> Array:
        """(x, y) of each node, in row-major order."""
        row, column = np.divmod(np.arange(self.size), self.shape[1])
        if self.hexagonal:
            return np.column_stack([column + row % 2 / 2, row * np.sqrt(0.75)])
        return np.column_stack([column, row]).astype(float)

    def row_and_column(self, node: Array) -> tuple[Array, Array]:
        """Both are -1 for node -1."""
        row, column = np.divmod(node, self.shape[1])
        return row, np.where(node < 0, -1, column)

    def _wraps(self, axis: int) -> bool:
        return self.toroidal and self.shape[axis] > 1

    def _squared(self, gap: Array, axis: int) -> Array:
        """The squared length of a step along one axis. Multiples of ¼, so comparisons are exact."""
        gap = np.abs(gap)
        if self._wraps(axis):
            gap = np.minimum(gap, self.shape[axis] - gap)
        return gap * gap * (0.75 if self.hexagonal and axis == 0 else 1.0)

    def adjacent(self, a: Array, b: Array) -> Array:
        (row_a, column_a), (row_b, column_b) = np.divmod(a, self.shape[1]), np.divmod(b, self.shape[1])
        shift = (row_a % 2 - row_b % 2) / 2 if self.hexagonal else 0
        squared = self._squared(row_a - row_b, 0) + self._squared(column_a - column_b + shift, 1)
        return squared <= (1 if self.hexagonal else 2)

    def smooth(self, values: Array, sigma: float, bubble: bool = False) -> Array:
        """Σ_b h(b, j) values[b] for each node j, by products along the rows and the columns in turn."""
        n_rows, n_columns = self.shape
        field = values.reshape(n_rows, n_columns, -1)
        out = np.zeros(field.shape)
        rows, columns = np.arange(n_rows), np.arange(n_columns)
        step = 2 if self.hexagonal else 1  # odd and even rows are two rectangular lattices
        for to, source in np.ndindex(min(step, n_rows), min(step, n_rows)):
            down = self._squared(rows[to::step, None] - rows[source::step], 0)
            across = self._squared(columns[:, None] - columns + (to - source) / 2, 1)
            for by_row, by_column in _factors(down, across, sigma, bubble):
                out[to::step] += np.tensordot(by_row, by_column @ field[source::step], 1)
        return out.reshape(values.shape)

    def u_matrix(self, nodes: Array) -> Array:
        field = nodes.reshape(*self.shape, -1)
        right, below = np.roll(field, -1, 1), np.roll(field, -1, 0)
        # Build it for a torus, then cut off the lines that this grid does not have.
        u = np.zeros((2 * self.shape[0], 2 * self.shape[1]))
        u[::2, 1::2] = np.linalg.norm(field - right, axis=2)
        u[1::2, ::2] = np.linalg.norm(field - below, axis=2)
        falling = np.linalg.norm(field - np.roll(below, -1, 1), axis=2)
        rising = np.linalg.norm(right - below, axis=2)
        odd = np.arange(self.shape[0])[:, None] % 2 == 1
        u[1::2, 1::2] = np.where(odd, falling, rising) if self.hexagonal else (falling + rising) / 2
        exists = np.zeros(u.shape)
        kept = tuple(slice(None if self._wraps(axis) else -1) for axis in (0, 1))
        exists[kept] = 1
        u[::2, ::2] = divide(self._around_nodes(u * exists, odd), self._around_nodes(exists, odd), 0.0)
        return u[kept]

    def _around_nodes(self, cells: Array, odd: Array) -> Array:
        """For each node, the sum of the U-matrix cells of its edges."""

        def at(down: int, across: int) -> Array:
            return np.roll(cells, (-down, -across), (0, 1))[::2, ::2]

        result = at(0, 1) + at(0, -1) + at(1, 0) + at(-1, 0)
        if self.hexagonal:
            result += np.where(odd, at(1, 1) + at(-1, 1), at(1, -1) + at(-1, -1))
        return result


def _factors(down: Array, across: Array, sigma: float, bubble: bool) -> Iterator[tuple[Array, Array]]:
    """Pairs of matrices whose Kronecker products add up to the neighbourhood, given squared gaps."""
    if not bubble:
        yield np.exp(down / (-2 * sigma**2)), np.exp(across / (-2 * sigma**2))
        return
    for level in np.unique(down[np.sqrt(down) <= sigma]):  # a disc is a stack of bars
        yield (down == level).astype(float), (np.sqrt(across + level) <= sigma).astype(float)


def distortion(grid: Grid, nodes: Array, counts: Array, sums: Array, squares: Array, sigma: float) -> float:
    """Σ_i Σ_j h(b_i, j) |x_i - w_j|², from the per-node sums of `residuals`.

    With H = Σ_j h, the mean m = Σ_j h w_j / H and the spread V = Σ_j h (w_j - m)² around each node b,
    the rows of b give H Σ|x - m|² + n V, and x - m is the residual plus w_b - m.
    """
    centred = nodes - nodes.mean(axis=0)
    reach = grid.smooth(np.ones((grid.size, 1)), sigma)
    mean = grid.smooth(centred, sigma) / reach
    spread = np.maximum(grid.smooth(centred**2, sigma) - reach * mean**2, 0)
    gap = centred - mean
    about_mean = squares + (2 * sums * gap + counts * gap**2).sum(axis=1)
    return float((reach[:, 0] * about_mean).sum() + (counts * spread).sum())
