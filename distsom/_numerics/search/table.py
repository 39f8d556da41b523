"""How the nodes and the working memory of the Euclidean search are laid out."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, kernel
from ..records import record
from ..rowwise import squared_length
from ..simd import GROUP, LANES

ROUNDING = 2.0**-24
_WIDEST_STRIP = 16  # Of any CPU, since a frame may be sent to another.
LENGTH = 32_000  # Of a row or node in 16-bit integers. No cell overflows, and nor does a product of two in 32 bits.


@record
class Frame(NamedTuple):
    """A centre, and a power of two that then scales the nodes into [-1, 1]."""

    center: Array  # Padded to whole strips.
    scale: float
    single: Array  # The centre as float32, or empty if float32 rows cannot be centred in their own type.


@record
class Table(NamedTuple):
    """The nodes, laid out for the kernel."""

    nodes: Array  # (nodes, features) as given
    frame: Frame
    slack: float
    factors: Array  # (groups, coordinates, GROUP): -2 w, as floats or in pairs of integers
    units: Array  # (groups, GROUP): what 1 stands for among a node's integers. Empty for floats.
    offsets: Array  # (groups, GROUP): (1 - slack) |w|², infinite for padding
    labels: Array  # (groups, GROUP): the index of each node
    whole: Array  # (nodes, padded features): -2 w, or empty if `factors` has every feature


@record
class Tile(NamedTuple):
    """Working memory. Slots hold the groups of nodes that have been bounded for this tile."""

    members: Array  # (LANES,) the row in each lane
    whole: Array  # (LANES, padded features) x, row by row
    coordinates: Array  # (features, LANES)
    projected: Array  # (axes + 2, LANES)
    pairs: Array  # (coordinates / 2, LANES) x in integers
    units: Array  # (LANES,) what 1 stands for among those
    norms: Array  # (LANES,) |x|²
    limits: Array  # (LANES,) a node whose bound is above this cannot matter
    groups: Array  # (slots,)
    bounds: Array  # (slots, GROUP, LANES)
    minima: Array  # (slots, LANES)
    scratch: Array  # (LANES,)
    branches: Array  # (64,) of a tree: one for each lane, or those that are still to be visited
    node: Array  # (ranks, LANES) the nearest so far, in order
    squared: Array  # (ranks, LANES)


class Points(NamedTuple):
    """Nodes in their frame."""

    nodes: Array
    frame: Frame
    scaled: Array  # (nodes, features)
    norms: Array  # (nodes,) |w|²


@kernel
def _centre(nodes: Array, center: Array, scale: float, scaled: Array, norms: Array) -> None:
    for node in range(len(nodes)):
        for feature in range(nodes.shape[1]):
            scaled[node, feature] = (nodes[node, feature] - center[feature]) * scale
        norms[node] = squared_length(scaled, node)


def frame_around(center: Array, nodes: Array) -> Frame:
    spread = nodes.max(axis=0) - center, center - nodes.min(axis=0)
    scale = 2.0 ** -int(np.clip(np.frexp(np.max(spread) * 1.01)[1], -500, 500))
    # Rounding the centre to float32 must move it little, and no step on a float32 row may leave that type's range.
    is_single = 1e-15 < scale < 1e15 and np.abs(center).max() * scale < 1e5
    center = np.concatenate([center.astype(np.float32) if is_single else center, np.zeros(_WIDEST_STRIP)])
    return Frame(frozen(center), scale, frozen(center if is_single else center[:0], np.float32))


def standardize(nodes: Array) -> Points:
    frame = frame_around(nodes.mean(axis=0), nodes)
    points = Points(frozen(nodes), frame, np.empty(nodes.shape), np.empty(len(nodes)))
    _centre(points.nodes, frame.center, frame.scale, points.scaled, points.norms)
    return points


def dot_slack(n_terms: int) -> float:
    """Covers rounding x and w to float32 and summing `n_terms` products for x·w and for |x|²."""
    return min((2 * n_terms + 16) * ROUNDING, 1.0)


@kernel
def _in_groups(values: Array, labels: Array, factor: float, out: Array) -> None:
    for group in range(len(labels)):
        for k in range(GROUP):
            for column in range(values.shape[1] * (labels[group, k] >= 0)):
                out[group, column, k] = factor * values[labels[group, k], column]


def in_groups(values: Array, labels: Array, factor: float = 1.0) -> Array:
    """Rows of `values`, times a factor, as (groups, columns, GROUP) float32, with zeros where the label is -1."""
    out = np.zeros((len(labels), values.shape[1], GROUP), np.float32)
    _in_groups(frozen(values, np.float64), frozen(labels), factor, out)
    return frozen(out)


def consecutive_labels(count: int) -> Array:
    labels = np.arange(-(-count // GROUP) * GROUP)
    return np.where(labels < count, labels, -1).reshape(-1, GROUP)


def _offsets(points: Points, labels: Array, slack: float) -> Array:
    return frozen(np.where(labels < 0, np.inf, (1 - slack) * points.norms[labels]), np.float32)


def bare_table(points: Points, labels: Array, slack: float) -> Table:
    """One with no factors, for a plan that has its own."""
    factors, units = (frozen(np.empty(shape), np.float32) for shape in ((len(labels), 0, GROUP), (0, GROUP)))
    offsets = _offsets(points, labels, slack)
    return Table(points.nodes, points.frame, slack, factors, units, offsets, frozen(labels), aligned(0, 0))


def build_table(points: Points, labels: Array, short: Array | None = None, error: float = 0) -> Table:
    """With `short`, the first bounds use those few coordinates, and `error` is what finding them adds to the slack."""
    coordinates, width = points.scaled if short is None else short, points.scaled.shape[1]
    slack, whole = min(dot_slack(coordinates.shape[1]) + error, 1.0), aligned(0, 0)
    if short is not None:
        whole = aligned(len(short), _padded(width))
        np.multiply(points.scaled, -2, out=whole[:, :width], casting="same_kind")
        whole[:, width:] = 0
    return bare_table(points, labels, slack)._replace(factors=in_groups(coordinates, labels, -2.0), whole=whole)


@kernel
def _in_pairs(factors: Array, stretch: Array, out: Array) -> None:
    for group in range(len(factors)):
        for column in range(factors.shape[1]):
            for k in range(GROUP):
                out[group, column // 2, 2 * k + column % 2] = np.rint(factors[group, column, k] * stretch[group, k])


def in_integers(table: Table, points: Points) -> Table:
    """The same table with each node stretched to `LENGTH` and rounded, as each row will be.

    Rounding d cells moves a vector by at most e = √d / 2 LENGTH of its length. So 2 x·w is off by at most
    2 (2e + e²) |x||w| <= (2e + e²) (|x|² + |w|²), which has the form of the slack and is added to it.
    """
    lengths = 2 * np.sqrt(np.maximum(points.norms, 1e-30))[table.labels]  # Those of the factors.
    error = 0.501 * math.sqrt(table.factors.shape[1]) / LENGTH
    slack = min(table.slack + 2 * error + error**2, 1.0)
    pairs = np.zeros((len(table.factors), (table.factors.shape[1] + 1) // 2, 2 * GROUP), np.int16)
    _in_pairs(table.factors, LENGTH / lengths, pairs)
    return table._replace(
        slack=slack,
        factors=frozen(pairs.view(np.float32)),
        units=frozen(lengths / LENGTH, np.float32),
        offsets=_offsets(points, table.labels, slack),
    )


def _padded(width: int) -> int:
    return (width // LANES + 1) * LANES


def aligned(*shape: int) -> Array:
    """Memory that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


def new_tile(table: Table, n_axes: int = 0, n_ranks: int = 3) -> Tile:
    slots, width = len(table.factors), table.nodes.shape[1]
    lines = [_padded(width), width + LANES, n_axes + 2, table.factors.shape[1], 1, 1, 1, slots * GROUP, slots, 1]
    memory, ends = aligned(sum(lines), LANES), list(itertools.accumulate(lines))
    memory[: lines[0]] = 0  # Sums along a row run over its padding.
    parts = (memory[end - count : end] for count, end in zip(lines, ends, strict=True))
    whole, coordinates, projected, pairs, units, norms, limits, bounds, minima, scratch = parts
    return Tile(
        members=np.zeros(LANES, np.int64),
        whole=whole.reshape(LANES, -1),
        coordinates=coordinates,
        projected=projected,
        pairs=pairs,
        units=units[0],
        norms=norms[0],
        limits=limits[0],
        groups=np.zeros(slots, np.int64),
        bounds=bounds.reshape(slots, GROUP, LANES),
        minima=minima,
        scratch=scratch[0],
        branches=np.zeros(64, np.int64),
        node=np.zeros((n_ranks, LANES), np.int64),
        squared=np.zeros((n_ranks, LANES)),
    )
