"""Per-node sums over the rows of one block. Rows of node -1 and missing cells add nothing."""

import functools
from typing import NamedTuple

import numpy as np

from . import Array
from .jit import frozen, kernel
from .rowwise import add_row, padded_sums
from .simd import SIDE, load_first, load_strip, splat_strip, store, where_less, widen
from .sparse import SparseRows


@kernel
def _sum_by_node(rows: Array, node: Array, weights: Array, counts: Array, sums: Array) -> None:
    for row in range(len(rows)):
        add_row(rows, row, node[row], weights[row], counts, sums)


@kernel
def _distance_totals(node: Array, distance: Array, weights: Array) -> tuple[float, float, float]:
    weight = plain = squared = 0.0
    for row in range(len(node)):
        if node[row] >= 0:
            weight += weights[row]
            plain += weights[row] * distance[row]
            squared += weights[row] * distance[row] * distance[row]
    return weight, plain, squared


def distance_totals(node: Array, distance: Array, weights: Array) -> tuple[float, float, float]:
    """Σ weight, Σ weight × distance and Σ weight × distance², with no array as long as the rows."""
    return _distance_totals(frozen(node), frozen(distance), frozen(weights))


def count_by_node(node: Array, values: Array, n_nodes: int) -> Array:
    """The sum of one value per row, for each node."""
    return np.bincount(node + 1, values, n_nodes + 1)[1:].astype(np.float64, copy=False)


def sum_by_node(rows: Array, node: Array, weights: Array, n_nodes: int) -> tuple[Array, Array]:
    """The weight, as one column, and the weighted sum of complete rows."""
    counts, sums = np.zeros((n_nodes, 1)), padded_sums(n_nodes, rows.shape[1])
    _sum_by_node(frozen(rows), frozen(node), frozen(weights), counts, sums)
    return counts, sums[:, : rows.shape[1]]


@kernel
def _sum_present(rows: Array, node: Array, weights: Array, counts: Array, sums: Array) -> None:
    width, zero = rows.shape[1], splat_strip(0.0)
    for row in range(len(rows)):
        weight, start = splat_strip(weights[row]), node[row] * sums.shape[1]
        for feature in range(0, width * (node[row] >= 0), SIDE):
            cells, at = widen(load_first(rows, row * width + feature, width - feature)), start + feature
            store(counts, at, load_strip(counts, at) + where_less(cells, splat_strip(np.inf), weight, zero))
            store(sums, at, load_strip(sums, at) + where_less(cells, splat_strip(np.inf), weight * cells, zero))


def sum_present_by_node(rows: Array, node: Array, weights: Array, n_nodes: int) -> tuple[Array, Array]:
    """The weight and the weighted sum of the present cells, both per feature."""
    counts, sums = padded_sums(n_nodes, rows.shape[1]), padded_sums(n_nodes, rows.shape[1])
    _sum_present(frozen(rows), frozen(node), frozen(weights), counts, sums)
    return counts[:, : rows.shape[1]], sums[:, : rows.shape[1]]


@kernel
def _residuals(rows: Array, nodes: Array, node: Array, weights: Array, out: tuple[Array, Array, Array, Array]) -> None:
    width, (counts, sums, squares, lengths) = rows.shape[1], out
    for row in range(len(rows)):
        target = node[row]
        if target < 0:
            continue
        present = 0
        for feature in range(width):
            present += not np.isnan(rows[row, feature])
        weight, squared = weights[row] * width / present, 0.0
        for feature in range(width):
            gap = rows[row, feature] - nodes[target, feature]
            if not np.isnan(gap):
                counts[target, feature] += weight
                sums[target, feature] += weight * gap
                squared += gap * gap
        squares[target] += weight * squared
        lengths[row] = np.sqrt(squared * width / present)


def residuals(rows: Array, nodes: Array, node: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    """With r = row - node: per node the weight per feature, Σr and Σ|r|², and per row |r|.

    A row with missing cells counts features / present cells times.
    """
    out = np.zeros(nodes.shape), np.zeros(nodes.shape), np.zeros(len(nodes)), np.zeros(len(rows))
    _residuals(frozen(rows), frozen(nodes), frozen(node), frozen(weights), out)
    return out


class Moments(NamedTuple):
    """Weight, mean and sum of squared deviations, each (groups, columns)."""

    weight: Array
    mean: Array
    deviations: Array

    def merged_with(self, other: "Moments") -> "Moments":
        """Chan's update, which does not cancel as Σx² - (Σx)²/n does."""
        weight = self.weight + other.weight
        share = divide(other.weight, weight, 0.0)
        gap = other.mean - self.mean
        between = gap * (gap * (self.weight * share))
        return Moments(weight, self.mean + gap * share, self.deviations + other.deviations + between)

    @property
    def variance(self) -> Array:
        return divide(self.deviations, self.weight, 0.0)


@kernel
def _move_means(rows: Array, node: Array, weights: Array, found: Moments, gaps: Array) -> None:
    """One sweep about the means that `found` has. Its other arrays, and `gaps`, start as zeros."""
    weight, mean, deviations = found
    for row in range(len(rows)):
        target, row_weight = node[row], weights[row]
        if target >= 0:
            for column in range(rows.shape[1]):
                gap = rows[row, column] - mean[target, column]
                weight[target, column] += 0.0 if np.isnan(gap) else row_weight
                gap = 0.0 if np.isnan(gap) else gap
                gaps[target, column] += row_weight * gap
                deviations[target, column] += row_weight * gap * gap
    for target in range(len(mean)):
        for column in range(rows.shape[1]):
            if weight[target, column] > 0:
                step = gaps[target, column] / weight[target, column]
                mean[target, column] += step
                spread = deviations[target, column] - step * gaps[target, column]
                deviations[target, column] = max(spread, 0.0)


def moments(rows: Array, weights: Array, node: Array | None = None, n_nodes: int = 1) -> Moments:
    """Sparse rows are taken as one group."""
    if isinstance(rows, SparseRows):
        if rows.offset is None and weights.sum() > 0 and not rows.gaps().any():
            return Moments(np.full((1, rows.shape[1]), weights.sum()), *(part[None] for part in rows.moments(weights)))
        return functools.reduce(Moments.merged_with, (moments(rows[run].dense(), weights[run]) for run in rows.runs()))
    node = np.zeros(len(rows), np.int64) if node is None else node
    rows, mean = frozen(rows), np.zeros((n_nodes, rows.shape[1]))
    for _ in range(2):  # The second sweep is about the first one's mean, and corrects its rounding.
        found = Moments(np.zeros(mean.shape), mean, np.zeros(mean.shape))
        _move_means(rows, frozen(node), frozen(weights), found, np.zeros(mean.shape))
    return found


def divide(top: Array, bottom: Array, otherwise: Array | float) -> Array:
    """top / bottom where bottom is positive."""
    out = np.empty(np.broadcast_shapes(np.shape(top), np.shape(bottom)))
    out[...] = otherwise
    return np.divide(top, bottom, out=out, where=bottom > 0)


def explained_variance(nodes: Array, counts: Array, sums: Array, squares: float) -> float:
    """From the sums of `residuals`. Rows that do not vary give 1 if they lie on their nodes, and else 0."""
    centred = nodes - nodes[0]
    gaps = centred - divide((sums + counts * centred).sum(axis=0), counts.sum(axis=0), 0.0)
    total = squares + (gaps * (2 * sums + counts * gaps)).sum()
    return float(1 - squares / total) if total > 1e-12 * squares else float(squares == 0)


def filled_with_means(rows: Array, weights: Array) -> tuple[Array, Array]:
    """The rows with each missing cell set to the mean of its column, and those means."""
    present = ~np.isnan(rows)
    if present.all():
        return rows, weights @ rows / weights.sum()
    mean = divide(weights @ np.nan_to_num(rows), weights @ present, 0.0)
    return np.where(present, rows, mean), mean


@kernel
def _extremes(rows: Array, node: Array, low: Array, high: Array) -> None:
    for row in range(len(rows)):
        at = node[row]
        for column in range(rows.shape[1] * (at >= 0)):
            cell = rows[row, column]
            low[at, column] = cell if cell < low[at, column] else low[at, column]
            high[at, column] = cell if cell > high[at, column] else high[at, column]


class Range(NamedTuple):
    """The least and the greatest present cell of each column."""

    low: Array
    high: Array

    @classmethod
    def of(cls, rows: Array) -> "Range":
        if isinstance(rows, SparseRows):
            if len(rows) and not rows.gaps().any():
                return cls(*(pick(axis=0).toarray().ravel() for pick in (rows.matrix.min, rows.matrix.max)))
            return functools.reduce(Range.merged_with, (Range.of(rows[run].dense()) for run in rows.runs()))
        return cls(np.fmin.reduce(rows, initial=np.inf), np.fmax.reduce(rows, initial=-np.inf))

    @classmethod
    def by_node(cls, rows: Array, node: Array, n_nodes: int) -> "Range":
        found = cls(np.full((n_nodes, rows.shape[1]), np.inf), np.full((n_nodes, rows.shape[1]), -np.inf))
        _extremes(frozen(rows), frozen(node), *found)
        return found

    def merged_with(self, other: "Range") -> "Range":
        return Range(np.minimum(self.low, other.low), np.maximum(self.high, other.high))
