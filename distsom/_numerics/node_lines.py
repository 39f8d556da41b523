"""A robust linear model at each node of a map, from sums that are smoothed over the grid.

Each row adds the products of [1, z, y] with [1, z] to its node, where z are its coordinates and y is one target. A
Cauchy weight on its residual under an earlier model keeps a few wild targets from tilting the line.
"""

from typing import NamedTuple

import numpy as np

from . import Array
from .grid import Grid
from .jit import frozen, kernel
from .principal import principal_axes
from .search.base import tiles
from .sums import Range, divide, filled_with_means

_LEAST_SPREAD = 0.01  # Of that of all rows. Rows with few distinct values lie on their nodes, but for rounding.
_MOST_AXES, _MOST_CELLS = 24, 2**22  # Cells are those of all nodes' sums.
_CAUCHY = 2.4  # Robust standard deviations at which a residual has half its weight.


class NodeLines(NamedTuple):
    intercepts: Array  # (nodes, targets): the value at the node itself.
    slopes: Array  # (nodes, targets, features)
    limits: Array  # (nodes, targets, 2): the lowest and the highest prediction.

    def values(self, rows: Array, nodes: Array, node: Array) -> Array:
        """A missing cell counts as its node's. A row without a node gets NaN."""
        out = np.empty((len(rows), self.intercepts.shape[1]))
        for run in tiles(len(rows), self.slopes[0].size):
            own, gaps = node[run], _filled(rows[run], nodes, node[run]) - nodes[node[run]]
            out[run] = self.intercepts[own] + np.einsum("itf,if->it", self.slopes[own], gaps)
            out[run] = np.where(own[:, None] < 0, np.nan, out[run].clip(*np.moveaxis(self.limits[own], 2, 0)))
        return out


def _filled(rows: Array, nodes: Array, node: Array) -> Array:
    return np.where(gaps, nodes[node], rows) if (gaps := np.isnan(rows)).any() else rows


@kernel
def _add_products(points: Array, targets: Array, weights: Array, node: Array, sums: Array) -> None:
    width = points.shape[1]
    for row in range(len(points)):
        for target in range(targets.shape[1]):
            if node[row] >= 0 and weights[row, target] > 0:
                for i in range(width + 1):
                    factor = weights[row, target] * (points[row, i] if i < width else targets[row, target])
                    for j in range(width):
                        sums[node[row], target, i, j] += factor * points[row, j]


def robust_scales(residuals: Array) -> Array:
    """For each target. Where most residuals are 0, their mean size stands in, and where all are, 1."""
    sizes = np.ma.masked_invalid(np.abs(residuals))
    usual, mean = np.ma.median(sizes, axis=0).filled(0), sizes.mean(axis=0).filled(0)
    return np.where(usual > 0, 1.4826 * usual, np.where(mean > 0, mean, 1))


def cauchy_weights(weights: Array, residuals: Array, scales: Array) -> Array:
    """(rows, targets), and 0 where there is no residual."""
    with np.errstate(over="ignore"):
        return np.nan_to_num(weights[:, None] / (1 + (residuals / (_CAUCHY * scales)) ** 2))


def limits_around(grid: Grid, own: Range, otherwise: Array) -> Array:
    """The range of the targets at each node and its neighbours, widened to take in `otherwise`."""
    every, low, high = np.arange(grid.size), otherwise, otherwise
    for step in np.ndindex(3, 3):
        other = np.roll(every.reshape(grid.shape), np.subtract(step, 1), (0, 1)).ravel()
        other = np.where(grid.adjacent(every, other), other, every)
        low, high = np.fmin(low, own.low[other]), np.fmax(high, own.high[other])
    return np.stack([low, high], axis=2)


class LineFitting(NamedTuple):
    """The coordinates in which lines are fitted: the features or, if those are many, their first principal axes."""

    grid: Grid
    nodes: Array
    center: Array
    axes: Array  # (features, coordinates), scaled so that rows lie about 1 from their nodes along each.

    @classmethod
    def suiting(cls, grid: Grid, nodes: Array, rows: Array, node: Array, n_targets: int) -> "LineFitting":
        count = int(np.clip(np.sqrt(_MOST_CELLS / (len(nodes) * n_targets)) - 2, 1, _MOST_AXES))
        points = filled_with_means(rows, np.ones(len(rows)))[0]
        center = points.mean(axis=0, dtype=np.float64)
        axes = np.eye(len(center)) if len(center) <= count else principal_axes(points - center, count)[0]
        spread = np.sqrt(np.mean(((_filled(rows, nodes, node) - nodes[node]) @ axes) ** 2))
        least = _LEAST_SPREAD * np.sqrt(np.mean(((points - center) @ axes) ** 2))
        return cls(grid, nodes, center, axes / (max(spread, least) or 1))

    def _points(self, rows: Array) -> Array:
        return np.column_stack([np.ones(len(rows)), (rows - self.center) @ self.axes])

    def sums_shape(self, n_targets: int) -> tuple[int, ...]:
        return len(self.nodes), n_targets, self.axes.shape[1] + 2, self.axes.shape[1] + 1

    def sums(self, rows: Array, node: Array, targets: Array, weights: Array) -> Array:
        """`weights` has a column for each target."""
        sums = np.zeros(self.sums_shape(targets.shape[1]))
        for run in tiles(len(rows), rows.shape[1]):
            points = self._points(_filled(rows[run], self.nodes, node[run]))
            points, own, robust = (frozen(part, np.float64) for part in (points, targets[run], weights[run]))
            _add_products(points, own, robust, frozen(node[run], np.int64), sums)
        return sums

    def lines(self, sums: Array, sigma: float, ridge: float, medians: Array, limits: Array) -> NodeLines:
        """`ridge` is a weight of rows. A node that no row reaches predicts its median."""
        smooth = self.grid.smooth(sums, sigma)
        weight = np.where(smooth[..., :1, :1] > 1e-100, smooth[..., :1, :1], 0)
        means = divide(smooth[..., 1:, :1], weight, 0.0)  # Of z, and last of y.
        scatter = smooth[..., 1:, 1:] - weight * means * means[..., :-1, :].swapaxes(2, 3)
        system = scatter[..., :-1, :] + (ridge + 1e-9 * weight) * np.eye(self.axes.shape[1])
        slopes = np.linalg.solve(system, scatter[..., -1, :, None])[..., 0]
        to_node = self._points(self.nodes)[:, None, 1:] - means[..., :-1, 0]
        intercepts = np.where(weight[..., 0, 0] > 0, means[..., -1, 0] + (slopes * to_node).sum(axis=2), medians)
        return NodeLines(intercepts, slopes @ self.axes.T, limits)
