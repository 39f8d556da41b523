"""Quantiles of many groups at once: by sorting where a group is small, and else by narrowing a bracket around each.

One pass counts the values in bins across the bracket, and the bin in which the quantile lies is the next bracket. The
values that equal either end, or zero, have bins of their own, since real data piles up there.
"""

from typing import NamedTuple

import numpy as np

from . import Array
from .jit import frozen, helper, kernel
from .sums import Moments, Range, divide

_SETTLED = 0.004  # The share of a group's weight at which a bin is narrow enough. Interpolation may add 0.1%.
SPARE_BINS = 6  # Below, the low end, zero and the rest of its bin, the high end, above.


def sorted_quantiles(values: Array, weights: Array | None, sizes: Array, levels: Array, averaged: bool) -> Array:
    """(groups, columns, levels) for rows that lie group after group: NumPy's `linear`, or with weights `inverted_cdf`.

    If `averaged`, a level that falls just between two weighted rows gives their mean, as it would for repeated rows.
    """
    out, starts = np.full((len(sizes), values.shape[1], len(levels)), np.nan), np.cumsum(sizes) - sizes
    padded = np.concatenate([values, np.full((1, values.shape[1]), np.nan, values.dtype)])
    classes = np.ceil(2 * np.log2(np.maximum(sizes, 1)))  # Groups of like size are padded to one, and sorted together.
    for chosen in (np.flatnonzero(classes == size_class) for size_class in np.unique(classes)):
        steps = np.arange(max(sizes[chosen].max(), 1))
        rows = np.where(steps < sizes[chosen, None], starts[chosen, None] + steps, len(values))
        cells = np.ascontiguousarray(padded[rows].transpose(0, 2, 1))
        if weights is None:
            out[chosen] = _linear(cells, levels)
        else:
            out[chosen] = _inverted(cells, np.append(weights, 0)[rows][:, None], levels, averaged)
    return out


def _linear(cells: Array, levels: Array) -> Array:
    cells.sort(axis=2)
    rank = levels * np.maximum(np.count_nonzero(~np.isnan(cells), axis=2, keepdims=True) - 1, 0)
    low, high = (
        np.take_along_axis(cells, pick(rank).astype(int), 2).astype(np.float64) for pick in (np.floor, np.ceil)
    )
    return low + (high - low) * (rank % 1)


def _inverted(cells: Array, weights: Array, levels: Array, averaged: bool) -> Array:
    order = np.argsort(cells, axis=2, kind="stable")
    cells = np.take_along_axis(cells, order, 2).astype(np.float64)
    shares = np.cumsum(np.where(np.isnan(cells), 0, np.take_along_axis(weights, order, 2)), axis=2)
    shares, last = divide(shares, shares[..., -1:], 1.0), np.count_nonzero(~np.isnan(cells), axis=2, keepdims=True) - 1
    found = []
    for is_before in (np.less, np.less_equal)[: 1 + averaged]:
        places = np.stack([np.count_nonzero(is_before(shares, level), axis=2) for level in levels], axis=2)
        found.append(np.take_along_axis(cells, np.minimum(places, np.maximum(last, 0)), 2))
    return np.mean(found, axis=0)


class Bins(NamedTuple):
    """For each bracket and bin: the weight of its values, and the least and the greatest of them."""

    weight: Array
    low: Array
    high: Array

    def merged_with(self, other: "Bins") -> "Bins":
        return Bins(self.weight + other.weight, np.minimum(self.low, other.low), np.maximum(self.high, other.high))


class Brackets(NamedTuple):
    """Each is (groups, columns, levels)."""

    low: Array
    high: Array
    value: Array  # The best guess so far.
    is_open: Array

    @classmethod
    def first(cls, moments: Moments, extremes: Range, levels: Array) -> "Brackets":
        """By Cantelli's inequality, a quantile lies within a known number of standard deviations of the mean."""
        mean, spread = moments.mean[..., None], 1.001 * np.sqrt(moments.variance)[..., None]
        least, most = extremes.low[..., None], extremes.high[..., None]
        odds = np.sqrt(np.clip(levels, 1e-12, 1) / np.clip(1 - levels, 1e-12, 1))
        low = np.where(levels == 1, most, np.maximum(least, mean - spread / odds))
        high = np.where(levels == 0, least, np.minimum(most, mean + spread * odds))
        low, high = np.where(levels == 0, least, low), np.where(levels == 1, most, high)
        value = np.where(least <= most, np.where(levels == 1, most, least), np.nan)
        return cls(np.minimum(low, high), np.maximum(low, high), value, (least < most) & (levels > 0) & (levels < 1))

    def narrowed(self, bins: Bins, levels: Array) -> "Brackets":
        """`bins` has a line for each open bracket, in their order."""
        low, high, value, is_open = (field.copy() for field in self)
        totals = np.cumsum(bins.weight, axis=1)
        wanted = np.broadcast_to(levels, is_open.shape)[self.is_open] * totals[:, -1]
        at = np.arange(len(wanted)), np.count_nonzero(totals < wanted[:, None], axis=1)
        least, most, weight = bins.low[at], bins.high[at], bins.weight[at]
        low[self.is_open], high[self.is_open] = least, most
        value[self.is_open] = np.clip(most - (most - least) * (totals[at] - wanted) / weight, least, most)
        is_open[self.is_open] = (least < most) & (weight > _SETTLED * totals[:, -1])
        return Brackets(low, high, value, is_open)


@helper
def _place(x: float, by_bits: bool) -> float:
    """The bits of a float rise as its logarithm does, which suits a bracket that spans many orders of magnitude."""
    return np.copysign(np.float64(np.float64(abs(x)).view(np.int64)), x) if by_bits else x


@kernel
def _count(values: Array, weights: Array, group: Array, lines: Array, ends: Array, by_bits: Array, bins: Bins) -> None:
    n_bins = bins.weight.shape[1] - SPARE_BINS
    for row in range(len(values)):
        for column in range(values.shape[1] * (group[row] >= 0)):
            x = np.float64(values[row, column])
            for line in lines[group[row], column]:
                if line < 0 or np.isnan(x):
                    continue
                low, high, start, rate = ends[line, 0], ends[line, 1], ends[line, 2], ends[line, 3]
                at = 0 if x < low else 1 if x == low else n_bins + 5 if x > high else n_bins + 4
                if low < x < high:
                    at = 2 + min(int((_place(x, by_bits[line]) - start) * rate), n_bins - 1) + (x >= 0) + (x > 0)
                bins.weight[line, at] += weights[row]
                bins.low[line, at], bins.high[line, at] = min(bins.low[line, at], x), max(bins.high[line, at], x)


def count_in_bins(values: Array, weights: Array, group: Array, brackets: Brackets, n_bins: int, by_bits: bool) -> Bins:
    """A row of the group -1 is passed over. `by_bits` makes every bracket logarithmic, and not only the wide ones."""
    lines = np.where(brackets.is_open, np.cumsum(brackets.is_open).reshape(brackets.is_open.shape) - 1, -1)
    ends = np.column_stack([brackets.low[brackets.is_open], brackets.high[brackets.is_open]])
    sizes = np.abs(ends)
    is_wide = sizes.max(axis=1) > 2 * sizes.min(axis=1)
    has_one_sign = (ends[:, 0] > 0) | (ends[:, 1] < 0)
    logarithmic = np.where(has_one_sign, is_wide, by_bits)
    places = np.where(logarithmic[:, None], np.copysign(sizes.view(np.int64), ends), ends)
    rate = n_bins / np.maximum(places[:, 1] - places[:, 0], 1e-300)
    shape = (len(ends), n_bins + SPARE_BINS)
    bins = Bins(np.zeros(shape), np.full(shape, np.inf), np.full(shape, -np.inf))
    table = frozen(np.column_stack([ends, places[:, 0], rate]))
    _count(frozen(values), frozen(weights), frozen(group), frozen(lines), table, frozen(logarithmic), bins)
    return bins
