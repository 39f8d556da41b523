"""What a sample of rows tells of its columns: whether they are on one scale, and which are very skewed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from . import Array
from .sparse import SparseRows
from .sums import Range

_FEWEST_PIXELS, _SPANNING_SHARE = 16, 0.5
_VERY_SKEWED, _FEWEST_VALUES, _LONG_TAIL = 3, 10, 200


class Likeness(NamedTuple):
    """The widest spread is at most `factor` times this `quantile` of the spreads."""

    factor: float
    quantile: float


ROUGHLY_EQUAL, NEARLY_EQUAL = Likeness(10, 0.5), Likeness(3, 0.1)
_MANY, _EQUAL_FOR_MANY = 20, Likeness(10, 0.1)  # So many columns in different units would hardly ever be so alike.


def _are_pixels(rows: Array) -> bool:
    """Many of an image's pixels run from black to white, though those at its edge may hardly vary."""
    low, high = Range.of(rows)
    span = high.max() - low.min()
    return len(low) >= _FEWEST_PIXELS and span > 0 and np.mean(high - low >= 0.9 * span) >= _SPANNING_SHARE


def is_on_one_scale(rows: Array, spreads: Array, likeness: Likeness | None) -> bool:
    """`likeness` is None unless something else suggests one unit. Then only very many like spreads do."""
    if not len(spreads := spreads[spreads > 0]) or (likeness and _are_pixels(rows)):
        return True
    tests = filter(None, [likeness, _EQUAL_FOR_MANY if len(spreads) >= _MANY else None])
    return any(spreads.max() <= test.factor * np.quantile(spreads, test.quantile, method="lower") for test in tests)


def _skewness(cells: Array) -> float:
    gaps = cells - cells.mean()
    gaps /= np.abs(gaps).max()
    return float(abs(np.mean(gaps * gaps * gaps)) / np.mean(gaps * gaps) ** 1.5)


def straightening_knees(rows: Array, least_skewness: float = _VERY_SKEWED) -> Array:
    """For each column that arcsinh(x / knee) makes far less skewed, the median size of its cells but 0. Else 0."""
    knees = np.zeros(rows.shape[1])
    for place, column in enumerate(rows.T):
        cells = column[~np.isnan(column)].astype(np.float64)
        if len(np.unique(cells)) > _FEWEST_VALUES and (before := _skewness(cells)) > least_skewness:
            knee = np.median(np.abs(cells[cells != 0]))
            # In a column that is mostly noise about 0, a few values some way above it are the signal.
            is_noise = min(np.mean(cells < 0), np.mean(cells > 0)) > 0.1 and np.abs(cells).max() < _LONG_TAIL * knee
            knees[place] = knee * (not is_noise and _skewness(np.arcsinh(cells / knee)) < 0.8 * before)
    return knees


def straighten(rows: Array, knees: Array) -> Array:
    """A copy with arcsinh(x / knee) in each column that has a knee: nearly linear below it, and a logarithm above."""
    if isinstance(rows, SparseRows):  # Zeros stay zeros.
        values, own = rows.matrix.data.astype(rows.dtype), knees[rows.matrix.indices]
        values[own > 0] = np.arcsinh(values[own > 0] / own[own > 0])
        return replace(rows, matrix=rows.with_values(values))
    out, bent = np.array(rows), np.flatnonzero(knees)
    out[:, bent] = np.arcsinh(out[:, bent] / knees[bent])
    return out
