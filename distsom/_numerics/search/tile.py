"""The steps of the Euclidean search on one tile, whose LANES rows lie in vector lanes.

A float32 product gives every node a lower bound on its squared distance, and only nodes whose
bound reaches a row's best distance so far are measured, directly and in float64. So the result
is that of a direct float64 search, whatever the offset, scale or ties.

With x and w centred on the nodes' mean and scaled to about 1,

    |x - w|²  >=  (1 - slack) |x|²  +  [(1 - slack) |w|² - 2 x·w]

holds for the computed right side, because its rounding error is at most slack (|x|² + |w|²).
The bracket is the stored bound; the first term moves to the other side, into the row's limit.
"""

import numpy as np

from .. import Array
from ..compiler import trailing_zeros
from ..jit import helper
from ..pairs import ROUNDER, as_float, dot_group, pair
from ..rowwise import squared_distance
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
    load_strip,
    maximum,
    minimum,
    narrow,
    prefetch,
    root,
    splat,
    splat_group,
    splat_strip,
    store,
    total,
    transpose,
    where_less,
    widen,
)
from .table import LENGTH, ROUNDING, Frame, Table, Tile

INFINITY = np.float32(np.inf)
# Pulling a far row in to this box brings it no farther from any node, and keeps squares finite.
REACH = np.float32(1e15)
NO_NODE = np.iinfo(np.int64).max
ZEROS = np.zeros(GROUP, np.float32)


@helper
def in_frame(frame: Frame, cells: Vector, first: int, single: bool) -> Vector:
    if single:
        return (narrow(cells) - load_strip(frame.single, first)) * splat_strip(np.float32(frame.scale))
    return narrow((widen(cells) - load_strip(frame.center, first)) * splat_strip(frame.scale))


@helper
def _centre_each(rows: Array, frame: Frame, tile: Tile, single: bool) -> None:
    width, stride = rows.shape[1], tile.whole.shape[1]
    last = (width - 1) // SIDE * SIDE
    for lane in range(LANES):
        start = tile.members[lane] * width
        for first in range(0, last, SIDE):
            store(tile.whole, lane * stride + first, in_frame(frame, load_strip(rows, start + first), first, single))
        cells = load_first(rows, start + last, width - last)
        store(tile.whole, lane * stride + last, in_frame(frame, cells, last, single))


@helper
def centre_rows(rows: Array, frame: Frame, tile: Tile) -> None:
    """Fill `tile.whole`. There is a call for each precision, so that each gets a loop of its own."""
    if rows.itemsize == 4 and len(frame.single):
        _centre_each(rows, frame, tile, True)
    else:
        _centre_each(rows, frame, tile, False)


@helper
def load_rows(rows: Array, frame: Frame, tile: Tile) -> None:
    """Centre, scale and transpose the member rows into the tile."""
    centre_rows(rows, frame, tile)
    width, stride, norms = rows.shape[1], tile.whole.shape[1], splat(np.float32(0))
    for first in range(0, width, SIDE):
        for lane in range(0, LANES, SIDE):
            transpose(tile.whole, lane * stride + first, stride, tile.coordinates, first * LANES + lane)
        for feature in range(first, min(first + SIDE, width)):
            x = load(tile.coordinates, feature * LANES)
            norms = fma(x, x, norms)
    if lanes_at_most(splat(REACH * REACH), norms):
        norms = _pull_in(tile, width)
    store(tile.norms, 0, norms)


@helper
def _pull_in(tile: Tile, width: int) -> Vector:
    norms = splat(np.float32(0))
    for feature in range(width):
        x = maximum(splat(-REACH), minimum(splat(REACH), load(tile.coordinates, feature * LANES)))  # NaN stays.
        store(tile.coordinates, feature * LANES, x)
        norms = fma(x, x, norms)
        for lane in range(LANES):
            tile.whole[lane, feature] = tile.coordinates[feature, lane]
    return norms


@helper
def round_rows(table: Table, tile: Tile) -> None:
    """For a table in integers, bring the rows to that form too. A last odd cell is paired with a zero."""
    if len(table.units):
        length = root(maximum(load(tile.norms, 0), splat(np.float32(1e-30))))
        stretch = splat(np.float32(LENGTH)) / length
        store(tile.units, 0, length / splat(np.float32(LENGTH)))
        for place in range(table.factors.shape[1]):
            low, high = load(tile.coordinates, 2 * place * LANES), load(tile.coordinates, (2 * place + 1) * LANES)
            store(
                tile.pairs, place * LANES, pair(fma(low, stretch, splat(ROUNDER)), fma(high, stretch, splat(ROUNDER)))
            )


@helper
def multiply(coordinates: Array, factors: Array, group: int, sums: tuple[Vector, ...]) -> tuple[Vector, ...]:
    """The hot loop: add the products of LANES rows with GROUP vectors to `sums`, which stay in registers."""
    width = factors.shape[1]
    for axis in range(width):
        sums = fma_group(load(coordinates, axis * LANES), factors, (group * width + axis) * GROUP, sums)
    return sums


@helper
def bound_group(table: Table, tile: Tile, coordinates: Array, group: int, slot: int) -> None:
    lowest, offsets = splat(INFINITY), splat_group(table.offsets, group * GROUP)
    if len(table.units):
        width, sums = table.factors.shape[1], splat_group(ZEROS, 0)
        for place in range(width):
            sums = dot_group(load(tile.pairs, place * LANES), table.factors, (group * width + place) * GROUP, sums)
        for k in range(GROUP):
            product = as_float(sums[k]) * load(tile.units, 0)
            bound = fma(product, splat(table.units[group, k]), splat(table.offsets[group, k]))
            store(tile.bounds, (slot * GROUP + k) * LANES, bound)
            lowest = minimum(bound, lowest)
    else:
        sums = multiply(coordinates, table.factors, group, offsets)
        for k in range(GROUP):
            store(tile.bounds, (slot * GROUP + k) * LANES, sums[k])
            lowest = minimum(sums[k], lowest)
    store(tile.minima, slot * LANES, lowest)
    tile.groups[slot] = group


@helper
def reach(table: Table, tile: Tile, bound: Vector) -> Vector:
    """More than the squared distance of a node with this stored bound b.

    Such a node has |x - w|² <= b + (1 + slack) |x|² + 2 slack |w|², and with |w|² <= 2 |x|² + 2 |x - w|² that gives
    |x - w|² <= (b + (1 + 5 slack) |x|²) / (1 - 4 slack). One more slack |x|², and 0.2%, cover the caller's rounding.
    """
    squared = fma(load(tile.norms, 0), splat(np.float32(1 + 6 * table.slack)), bound)
    return fma(squared, splat(np.float32(1.002 / (1 - 4 * table.slack))), splat(np.float32(1e-20)))


@helper
def insert(tile: Tile, lane: int, node: int, squared: float, n_ranks: int) -> None:
    """Put a node in its place among a row's first ranks. The last of those is overwritten."""
    for rank in range(n_ranks - 1):
        held, other = tile.squared[rank, lane], tile.node[rank, lane]
        if (squared, node) < (held, other):
            tile.squared[rank, lane], tile.node[rank, lane], squared, node = squared, node, held, other
    tile.squared[n_ranks - 1, lane], tile.node[n_ranks - 1, lane] = squared, node


@helper
def _set_limits(table: Table, tile: Tile, wanted: int) -> None:
    scale = splat(table.frame.scale)
    farthest = load(tile.squared, (wanted - 1) * LANES) * scale * scale * splat(1 + 4 * ROUNDING)
    # The constant covers float32 underflow, and the cap keeps padding out.
    limits = farthest - splat(1 - table.slack) * widen(load(tile.norms, 0)) + splat(1e-30)
    store(tile.limits, 0, narrow(minimum(limits, splat(3e38))))


@helper
def _measure(rows: Array, table: Table, tile: Tile, lane: int, node: int, wanted: int) -> bool:
    """Rank one node for one row by its true distance. Returns whether it is among the `wanted` nearest so far."""
    squared = squared_distance(rows, tile.members[lane], table.nodes, node)
    is_nearer = (squared, node) < (tile.squared[wanted - 1, lane], tile.node[wanted - 1, lane])
    if is_nearer:
        insert(tile, lane, node, squared, wanted)
    return is_nearer


@helper
def _take_lowest(table: Table, tile: Tile, n_slots: int, rank: int) -> None:
    """Note each row's node of lowest bound, the likely winner, and strike that bound out."""
    lowest, where = splat(INFINITY), splat(np.float32(0))
    for slot in range(n_slots):
        minima = load(tile.minima, slot * LANES)
        where = where_less(minima, lowest, splat(np.float32(slot)), where)
        lowest = minimum(minima, lowest)
    store(tile.scratch, 0, where)
    for lane in range(LANES):
        own = np.uint64(np.int32(tile.scratch[lane]))  # An unsigned index needs no check for being negative.
        best, rest, position = tile.bounds[own, 0, lane], INFINITY, 0
        for k in range(1, GROUP):
            bound = tile.bounds[own, k, lane]
            position = k if bound < best else position
            other, best = bound if bound > best else best, bound if bound < best else best
            rest = other if other < rest else rest
        tile.bounds[own, position, lane], tile.minima[own, lane] = INFINITY, rest
        tile.node[rank, lane] = table.labels[np.uint64(tile.groups[own]), position] if best < INFINITY else NO_NODE


@helper
def _measure_lowest(rows: Array, table: Table, tile: Tile, n_slots: int, wanted: int) -> None:
    """Measure and rank the `wanted` nodes of lowest bound, and set each row's limit by the farthest of them."""
    for rank in range(wanted):
        _take_lowest(table, tile, n_slots, rank)
        for lane in range(LANES):
            node = tile.node[rank, lane]
            is_node = node != NO_NODE
            tile.squared[rank, lane] = (
                squared_distance(rows, tile.members[lane], table.nodes, node) if is_node else np.inf
            )
        for lane in range(LANES * (rank > 0)):
            insert(tile, lane, tile.node[rank, lane], tile.squared[rank, lane], rank + 1)
    _set_limits(table, tile, wanted)


@helper
def _may_matter(table: Table, tile: Tile, lane: int, group: int, k: int) -> bool:
    """After a bound in a few coordinates, the bound in all of them. It costs a fraction of measuring."""
    width, node = table.whole.shape[1], table.labels[group, k]
    if width == 0:
        return True
    sums = splat(np.float32(0))
    for first in range(0, width, LANES):
        sums = fma(load(tile.whole, lane * width + first), load(table.whole, node * width + first), sums)
    return table.offsets[group, k] + total(sums) <= tile.limits[lane]


@helper
def settle(rows: Array, table: Table, tile: Tile, n_slots: int, wanted: int) -> int:
    """Find each row's `wanted` nearest among the bounded nodes. Returns how many were measured."""
    _measure_lowest(rows, table, tile, n_slots, wanted)
    measured = wanted * LANES
    for slot in range(n_slots):
        if lanes_at_most(load(tile.minima, slot * LANES), load(tile.limits, 0)):
            group, improved = tile.groups[slot], False
            for k in range(GROUP):
                lanes = lanes_at_most(load(tile.bounds, (slot * GROUP + k) * LANES), load(tile.limits, 0))
                while lanes:
                    lane = trailing_zeros(lanes)
                    if _may_matter(table, tile, lane, group, k):
                        improved |= _measure(rows, table, tile, lane, table.labels[group, k], wanted)
                    lanes &= lanes - 1
                    measured += 1
            if improved:
                _set_limits(table, tile, wanted)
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
            node[rank, row], distance[rank, row] = -1 if found == NO_NODE else found, tile.squared[rank, lane]
