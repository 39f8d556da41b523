"""The steps of the Euclidean search on one tile, whose LANES rows lie in vector lanes.

A float32 product gives every node a lower bound on its squared distance, and only nodes whose
bound reaches a row's best distance so far are measured, directly and in float64. So the result
is that of a direct float64 search, whatever the offset, scale or ties.

With x and w centred on the nodes' mean and scaled to about 1,

    |x - w|²  >=  (1 - slack) |x|²  +  [(1 - slack) |w|² - 2 x·w]

holds for the computed right side, because its rounding error is at most slack (|x|² + |w|²).
The bracket is the stored bound; the first term moves to the other side, into the row's limit.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .. import Array
from ..jit import frozen, helper
from ..simd import (
    GROUP,
    LANES,
    SIDE,
    Vector,
    fma,
    fma_group,
    lanes_at_most,
    load,
    load_first,
    maximum,
    minimum,
    narrow,
    prefetch,
    root,
    splat,
    splat_group,
    store,
    total,
    transpose,
    where_less,
    widen,
)

ROUNDING = 2.0**-24
INFINITY = np.float32(np.inf)
# Pulling a far row in to this box brings it no farther from any node, and keeps squares finite.
REACH = np.float32(1e15)
_NO_NODE = np.iinfo(np.int64).max


class Table(NamedTuple):
    """The nodes, laid out for the kernel."""

    nodes: Array  # (nodes, features) as given
    center: Array
    scale: float
    slack: float
    factors: Array  # (groups, coordinates, GROUP): -2 w
    offsets: Array  # (groups, GROUP): (1 - slack) |w|², infinite for padding
    labels: Array  # (groups, GROUP): the index of each node
    whole: Array  # (nodes, padded features): -2 w, or empty if `factors` has every feature


class Tile(NamedTuple):
    """Working memory. Slots hold the groups of nodes that have been bounded for this tile."""

    members: Array  # (LANES,) the row in each lane
    whole: Array  # (LANES, padded features) x, row by row
    coordinates: Array  # (features, LANES)
    projected: Array  # (axes + 2, LANES)
    norms: Array  # (LANES,) |x|²
    limits: Array  # (LANES,) a node whose bound is above this cannot matter
    groups: Array  # (slots,)
    bounds: Array  # (slots, GROUP, LANES)
    minima: Array  # (slots, LANES)
    scratch: Array  # (LANES,)
    node: Array  # (3, LANES) the nearest so far, in order
    squared: Array  # (3, LANES)


def standardize(nodes: Array) -> tuple[Array, float, Array]:
    """The centre, a power of two that scales the nodes into [-1, 1], and the nodes after both."""
    center = nodes.mean(axis=0)
    points = nodes - center
    exponent = np.frexp(max(points.max(), -points.min()))[1]
    scale = 2.0 ** -int(np.clip(exponent, -500, 500))
    points *= scale
    return frozen(center), scale, points


def dot_slack(n_terms: int) -> float:
    """Covers rounding x and w to float32 and summing `n_terms` products for x·w and for |x|²."""
    return min((2 * n_terms + 16) * ROUNDING, 1.0)


def in_groups(values: Array, labels: Array) -> Array:
    """Rows of `values` as (groups, columns, GROUP) float32, with zeros where the label is -1."""
    picked = values.astype(np.float32)[labels]
    picked[labels < 0] = 0
    return frozen(picked.transpose(0, 2, 1))


def consecutive_labels(count: int) -> Array:
    labels = np.arange(-(-count // GROUP) * GROUP)
    return np.where(labels < count, labels, -1).reshape(-1, GROUP)


def build_table(
    nodes: Array,
    center: Array,
    scale: float,
    points: Array,
    labels: Array,
    short: Array | None = None,
    error: float = 0,
) -> Table:
    """With `short`, the first bounds use those few coordinates, and `error` is what finding them adds to the slack."""
    coordinates, width = points if short is None else short, points.shape[1]
    slack = min(dot_slack(coordinates.shape[1]) + error, 1.0)
    offsets = np.where(labels < 0, np.inf, (1 - slack) * np.einsum("ij,ij->i", points, points)[labels])
    whole = _aligned(0, 0)
    if short is not None:
        whole = _aligned(len(points), _padded(width))
        whole[:, :width], whole[:, width:] = points, 0
        whole *= -2
    factors = in_groups(-2 * coordinates, labels)
    return Table(frozen(nodes), center, scale, slack, factors, frozen(offsets, np.float32), frozen(labels), whole)


def _padded(width: int) -> int:
    return (width // LANES + 1) * LANES


def _aligned(*shape: int) -> Array:
    """Memory that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, np.float32)
    start = -buffer.__array_interface__["data"][0] % 64 // 4
    return buffer[start : start + size].reshape(shape)


def new_tile(table: Table, n_axes: int = 0) -> Tile:
    slots, width = len(table.factors), table.nodes.shape[1]
    return Tile(
        members=np.zeros(LANES, np.int64),
        whole=_aligned(LANES, _padded(width)),
        coordinates=_aligned(width + LANES, LANES),
        projected=_aligned(n_axes + 2, LANES),
        norms=_aligned(LANES),
        limits=_aligned(LANES),
        groups=np.zeros(slots, np.int64),
        bounds=_aligned(slots, GROUP, LANES),
        minima=_aligned(slots, LANES),
        scratch=_aligned(LANES),
        node=np.zeros((3, LANES), np.int64),
        squared=np.zeros((3, LANES)),
    )


@helper
def squared_distance(rows: Array, row: int, nodes: Array, node: int) -> float:
    """The direct float64 distance that defines the winner."""
    width = rows.shape[1]
    whole = width - width % LANES
    sums = splat(0.0)
    for feature in range(0, whole, LANES):
        gap = widen(load(rows, row * width + feature)) - load(nodes, node * width + feature)
        sums = fma(gap, gap, sums)
    rest = width - whole
    gap = widen(load_first(rows, row * width + whole, rest)) - load_first(nodes, node * width + whole, rest)
    return total(fma(gap, gap, sums))


@helper
def _scaled(table: Table, gap: Vector) -> Vector:
    return maximum(minimum(narrow(gap * splat(table.scale)), splat(REACH)), splat(-REACH))


@helper
def load_rows(rows: Array, table: Table, tile: Tile) -> None:
    """Centre, scale and transpose the member rows into the tile."""
    width, norms = rows.shape[1], splat(np.float32(0))
    whole, stride = width - width % LANES, tile.whole.shape[1]
    for lane in range(LANES):
        start = tile.members[lane] * width
        for first in range(0, whole, LANES):
            gap = widen(load(rows, start + first)) - load(table.center, first)
            store(tile.whole, lane * stride + first, _scaled(table, gap))
        gap = widen(load_first(rows, start + whole, width - whole)) - load_first(table.center, whole, width - whole)
        store(tile.whole, lane * stride + whole, _scaled(table, gap))
    for first in range(0, width, SIDE):
        for lane in range(0, LANES, SIDE):
            transpose(tile.whole, lane * stride + first, stride, tile.coordinates, first * LANES + lane)
        for feature in range(first, min(first + SIDE, width)):
            x = load(tile.coordinates, feature * LANES)
            norms = fma(x, x, norms)
    store(tile.norms, 0, norms)


@helper
def multiply(coordinates: Array, factors: Array, group: int, sums: tuple[Vector, ...]) -> tuple[Vector, ...]:
    """The hot loop: add the products of LANES rows with GROUP vectors to `sums`, which stay in registers."""
    width = factors.shape[1]
    for axis in range(width):
        sums = fma_group(load(coordinates, axis * LANES), factors, (group * width + axis) * GROUP, sums)
    return sums


@helper
def bound_group(table: Table, tile: Tile, coordinates: Array, group: int, slot: int) -> None:
    sums = multiply(coordinates, table.factors, group, splat_group(table.offsets, group * GROUP))
    lowest = sums[0]
    for k in range(GROUP):
        store(tile.bounds, (slot * GROUP + k) * LANES, sums[k])
        lowest = minimum(sums[k], lowest)
    store(tile.minima, slot * LANES, lowest)
    tile.groups[slot] = group


@helper
def _measure(rows: Array, table: Table, tile: Tile, lane: int, node: int, wanted: int) -> None:
    """Rank one node for one row by its true distance, and tighten the row's limit."""
    squared = squared_distance(rows, tile.members[lane], table.nodes, node)
    for rank in range(wanted):
        held, other = tile.squared[rank, lane], tile.node[rank, lane]
        if (squared, node) < (held, other):
            tile.squared[rank, lane], tile.node[rank, lane], squared, node = squared, node, held, other
    reach = tile.squared[wanted - 1, lane] * table.scale * table.scale * (1 + 4 * ROUNDING)
    # The constant covers float32 underflow, and the cap keeps padding out.
    tile.limits[lane] = min(reach - (1 - table.slack) * tile.norms[lane] + 1e-30, 3e38)


@helper
def _measure_lowest(rows: Array, table: Table, tile: Tile, n_slots: int, wanted: int) -> None:
    """Measure each row's node of lowest bound, the likely winner, and strike that bound out."""
    lowest, where = splat(INFINITY), splat(np.float32(0))
    for slot in range(n_slots):
        minima = load(tile.minima, slot * LANES)
        where = where_less(minima, lowest, splat(np.float32(slot)), where)
        lowest = minimum(minima, lowest)
    store(tile.scratch, 0, where)
    for lane in range(LANES):
        slot = int(tile.scratch[lane])
        target, position = tile.minima[slot, lane], 0
        for k in range(GROUP):
            position = k if tile.bounds[slot, k, lane] == target else position
        tile.bounds[slot, position, lane] = rest = INFINITY
        for k in range(GROUP):
            rest = min(rest, tile.bounds[slot, k, lane])
        tile.minima[slot, lane] = rest
        if target < INFINITY:
            _measure(rows, table, tile, lane, table.labels[tile.groups[slot], position], wanted)


@helper
def _may_matter(table: Table, tile: Tile, lane: int, group: int, k: int) -> bool:
    """After a bound in a few coordinates, the bound in all of them. It costs a fraction of measuring."""
    width, node, sums = table.whole.shape[1], table.labels[group, k], splat(np.float32(0))
    for first in range(0, width, LANES):
        sums = fma(load(tile.whole, lane * width + first), load(table.whole, node * width + first), sums)
    return width == 0 or table.offsets[group, k] + total(sums) <= tile.limits[lane]


@helper
def settle(rows: Array, table: Table, tile: Tile, n_slots: int, wanted: int) -> int:
    """Find each row's `wanted` nearest among the bounded nodes. Returns how many were measured."""
    tile.node[:wanted] = _NO_NODE
    tile.squared[:wanted] = np.inf
    for _ in range(wanted):
        _measure_lowest(rows, table, tile, n_slots, wanted)
    measured = wanted * LANES
    for slot in range(n_slots):
        if lanes_at_most(load(tile.minima, slot * LANES), load(tile.limits, 0)):
            for k in range(GROUP):
                lanes = lanes_at_most(load(tile.bounds, (slot * GROUP + k) * LANES), load(tile.limits, 0))
                while lanes:
                    group, lane = tile.groups[slot], trailing_zeros(lanes)
                    if _may_matter(table, tile, lane, group, k):
                        _measure(rows, table, tile, lane, table.labels[group, k], wanted)
                    lanes &= lanes - 1
                    measured += 1
    return measured


@helper
def take_members(tile: Tile, order: Array, start: int) -> None:
    """The last tile repeats its last row in the spare lanes."""
    for lane in range(LANES):
        tile.members[lane] = order[min(start + lane, len(order) - 1)]


@helper
def expect(rows: Array, order: Array, position: int) -> None:
    """Have a row of the next tile fetched while this tile is being worked on."""
    if position < len(order):
        width = rows.shape[1]
        for feature in range(0, width, 64 // rows.itemsize):
            prefetch(rows, order[position] * width + feature)
        prefetch(rows, (order[position] + 1) * width - 1)


@helper
def write_out(tile: Tile, node: Array, distance: Array) -> None:
    for rank in range(len(node)):
        store(tile.squared, rank * LANES, root(load(tile.squared, rank * LANES)))
        for lane in range(LANES):
            found, row = tile.node[rank, lane], tile.members[lane]
            node[rank, row], distance[rank, row] = -1 if found == _NO_NODE else found, tile.squared[rank, lane]
