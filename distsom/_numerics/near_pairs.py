"""For each of some rows, the first of some others that lies within a distance. A row is done once it has found one.

The Euclidean search bounds each pair in a few principal axes, in float32, and measures in float64 those that pass.
With p and q the projections of the centred rows x and y, each off by at most e times its row's length,

    |x - y| <= r   implies   |p - q|² <= (r + e |x| + e |y|)² <= 1.01 r² + 202 e² (|x|² + |y|²).

The left side is found as (1 - slack) (|p|² + |q|²) - 2 p·q, as in `search/tile.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import Array
from .compiler import trailing_zeros
from .jit import frozen, helper, kernel
from .principal import principal_axes
from .records import record
from .rowwise import squared_length
from .search import Search
from .search.base import tiles
from .search.probing import median_frame
from .search.table import ROUNDING, Frame, consecutive_labels, dot_slack, in_groups
from .search.tile import INFINITY, REACH, multiply
from .simd import (
    GROUP,
    LANES,
    SIDE,
    fma,
    lanes_at_most,
    load,
    load_first,
    minimum,
    splat,
    splat_group,
    splat_strip,
    total,
    widen,
)

_AXES = (32, 128)  # The numbers of them that are tried.
_FEWEST_TO_PROJECT, _TRIED = 512, 256  # Rows.
_MEASURE = 8  # What a feature costs in measuring a pair, beside one in a bound.
_SWEPT = 1024  # Rows on each side, for any other distance.


class Pairs(NamedTuple):
    """For each row: the place of the other, or -1, and the distance to it."""

    place: Array
    distance: Array

    @classmethod
    def none(cls, n_rows: int) -> "Pairs":
        return cls(np.full(n_rows, -1), np.full(n_rows, np.nan))


@record
class _Points(NamedTuple):
    rows: Array
    scales: Array  # A point is its row times this. One without a direction has NaN, and so is near no other.


@record
class _Bounds(NamedTuple):
    coordinates: Array  # (tiles, axes, LANES) of the rows
    limits: Array  # For each row. Once it is done, -inf.
    factors: Array  # Of the others, as in a `Table`.
    offsets: Array


@kernel
def _inverse_lengths(rows: Array, out: Array) -> None:
    for row in range(len(rows)):
        squared = squared_length(rows, row)
        out[row] = 1 / np.sqrt(squared) if squared > 0 else np.nan


def _points(rows: Array, on_sphere: bool) -> _Points:
    rows, scales = frozen(rows), np.ones(len(rows))
    if on_sphere:
        _inverse_lengths(rows, scales)
    return _Points(rows, frozen(scales))


@kernel
def _centre(points: _Points, frame: Frame, out: Array) -> None:
    """Pulling far points in to a box brings no two farther apart."""
    for row in range(len(out)):
        for feature in range(out.shape[1]):
            cell = (points.rows[row, feature] * points.scales[row] - frame.center[feature]) * frame.scale
            out[row, feature] = -REACH if cell < -REACH else REACH if cell > REACH else cell


@helper
def _squared_gap(a: _Points, row: int, b: _Points, other: int) -> float:
    width, sums = a.rows.shape[1], splat_strip(0.0)
    for first in range(0, width, SIDE):
        left = widen(load_first(a.rows, row * width + first, width - first)) * splat_strip(a.scales[row])
        gaps = left - widen(load_first(b.rows, other * width + first, width - first)) * splat_strip(b.scales[other])
        sums = fma(gaps, gaps, sums)
    return total(sums)


@kernel
def _find(
    rows: _Points, others: _Points, ends: Array, bounds: _Bounds, within: float, on_sphere: bool, out: Pairs
) -> None:
    for tile in range(len(bounds.coordinates)):
        first, n_open, end = tile * LANES, 0, 0
        for row in range(first, min(first + LANES, len(ends))):
            n_open, end = n_open + (ends[row] > 0), max(end, ends[row])
        for group in range(-(-end // GROUP)):
            sums = multiply(bounds.coordinates[tile], bounds.factors, group, splat_group(bounds.offsets, group * GROUP))
            lowest = splat(INFINITY)
            for k in range(GROUP):
                lowest = minimum(sums[k], lowest)
            for k in range(GROUP * (lanes_at_most(lowest, load(bounds.limits, first)) != 0)):
                other, lanes = group * GROUP + k, lanes_at_most(sums[k], load(bounds.limits, first))
                while lanes:
                    row, lanes = first + trailing_zeros(lanes), lanes & (lanes - 1)
                    if row < len(ends) and other < ends[row] and out.place[row] < 0:
                        squared = _squared_gap(rows, row, others, other)
                        if (distance := squared / 2 if on_sphere else np.sqrt(squared)) <= within:
                            out.place[row], out.distance[row], bounds.limits[row] = other, distance, -INFINITY
                            n_open -= 1
            if not n_open:
                break


def _squared_gaps(points: Array) -> Array:
    norms = np.einsum("ij,ij->i", points, points)
    return norms[:, None] + norms - 2 * points @ points.T


def _axes(some: Array, squared_reach: float) -> Array | None:
    """The fewest that leave few pairs to be measured in vain, or None for all features."""
    width = some.shape[1]
    fitted, judged = some[::2], some[1::2]
    for count in (count for count in _AXES if 2 * count <= width):
        axes = principal_axes(fitted, count, iterations=1)[0]
        in_vain = (_squared_gaps(judged @ axes) <= squared_reach) & (_squared_gaps(judged) > squared_reach)
        if in_vain.mean() * _MEASURE * width < count:
            return axes.astype(np.float32)
    return None


def _projected(points: _Points, frame: Frame, axes: Array | None) -> tuple[Array, Array]:
    """With each one's part of the bound."""
    width = points.rows.shape[1]
    count = width if axes is None else axes.shape[1]
    error = ROUNDING if axes is None else np.sqrt(count) * (width + 4) * ROUNDING
    out, own = np.empty((len(points.rows), count), np.float32), np.empty(len(points.rows))
    for run in tiles(len(out), width):
        centred = np.empty(points.rows[run].shape, np.float32)
        _centre(_Points(points.rows[run], points.scales[run]), frame, centred)
        out[run] = centred if axes is None else centred @ axes
        own[run] = -202 * error**2 * np.einsum("ij,ij->i", centred, centred)
    return out, own + (1 - dot_slack(count)) * np.einsum("ij,ij->i", out, out)


def first_within(rows: Array, others: Array, ends: Array, within: float, on_sphere: bool = False) -> Pairs:
    """Each row looks at the others before its end. `on_sphere`, the distance is 1 - cosine."""
    out, own, theirs = Pairs.none(len(rows)), _points(rows, on_sphere), _points(others, on_sphere)
    step = len(others) // _TRIED + 1
    some = np.nan_to_num(theirs.rows[::step] * theirs.scales[::step, None])
    frame = median_frame(some[:: len(some) // 32 + 1])
    reach = min((np.sqrt(2 * within) if on_sphere else within) * frame.scale, 1e18)
    is_large = min(len(rows), len(others)) >= _FEWEST_TO_PROJECT
    centred = np.clip((some - frame.center[: some.shape[1]]) * frame.scale, -REACH, REACH)
    axes = _axes(centred, reach**2) if is_large else None

    targets, offsets = _projected(theirs, frame, axes)
    coordinates, limits = (targets, offsets) if rows is others else _projected(own, frame, axes)
    padding, labels = -len(rows) % LANES, consecutive_labels(len(others))
    bounds = _Bounds(
        frozen(np.pad(coordinates, [(0, padding), (0, 0)]).reshape(-1, LANES, targets.shape[1]).transpose(0, 2, 1)),
        np.pad(1.011 * reach**2 + 1e-30 - limits, (0, padding), constant_values=-np.inf).astype(np.float32),
        in_groups(targets, labels, -2.0),
        frozen(np.where(labels < 0, np.inf, offsets[labels]), np.float32),
    )
    _find(own, theirs, frozen(ends, np.int64), bounds, float(within), on_sphere, out)
    return out


def first_within_by(
    search_of: Callable[[Array], Search], rows: Array, others: Array, ends: Array, within: float, noise: float
) -> Pairs:
    """The same under any distance. One of no more than the `noise` of its rounding is 0."""
    out = Pairs.none(len(rows))
    for start in range(0, len(others), _SWEPT):
        left = np.flatnonzero((out.place < 0) & (ends > start))
        search = search_of(others[start : start + _SWEPT].astype(np.float64))
        for chosen in (left[run] for run in tiles(len(left), 1, _SWEPT) if len(left)):
            distances = search.distances(rows[chosen].astype(np.float64))
            distances[distances <= noise] = 0
            is_near = (distances <= within) & (start + np.arange(distances.shape[1]) < ends[chosen, None])
            found, place = is_near.any(axis=1), is_near.argmax(axis=1)
            out.place[chosen[found]], out.distance[chosen[found]] = start + place[found], distances[found, place[found]]
    return out
