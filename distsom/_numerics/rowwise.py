"""Pieces of kernels that run along one row, in strips, and in float64."""

import numpy as np

from . import Array
from .jit import helper
from .simd import LANES, SIDE, Vector, fma, load_first, load_strip, splat_strip, store, total, widen


@helper
def _gaps(rows: Array, row: int, nodes: Array, node: int, first: int, count: int) -> Vector:
    width = rows.shape[1]
    return widen(load_first(rows, row * width + first, count)) - widen(load_first(nodes, node * width + first, count))


@helper
def squared_distance(rows: Array, row: int, nodes: Array, node: int) -> float:
    """The direct float64 distance that defines the winner.

    The order of its additions decides between nodes that tie but for rounding, so a change to it changes models.
    """
    width, even, odd = rows.shape[1], splat_strip(0.0), splat_strip(0.0)
    last = (width - 1) // LANES * LANES
    for first in range(0, last, LANES):
        a, b = _gaps(rows, row, nodes, node, first, SIDE), _gaps(rows, row, nodes, node, first + SIDE, SIDE)
        even, odd = fma(a, a, even), fma(b, b, odd)
    a = _gaps(rows, row, nodes, node, last, width - last)
    if width - last > SIDE:
        b = _gaps(rows, row, nodes, node, last + SIDE, width - last - SIDE)
        odd = fma(b, b, odd)
    return total(fma(a, a, even) + odd)


@helper
def squared_length(rows: Array, row: int) -> float:
    width, sums = rows.shape[1], splat_strip(0.0)
    for feature in range(0, width, SIDE):
        cells = widen(load_first(rows, row * width + feature, width - feature))
        sums = fma(cells, cells, sums)
    return total(sums)


def padded_sums(n_nodes: int, width: int) -> Array:
    """Zeros for `add_row`, of which the first `width` columns are meant."""
    return np.zeros((n_nodes, -(-width // SIDE) * SIDE))


@helper
def add_row(rows: Array, row: int, node: int, weight: float, counts: Array, sums: Array) -> None:
    if node >= 0:
        counts[node, 0] += weight
        width, last, start = rows.shape[1], sums.shape[1] - SIDE, node * sums.shape[1]
        for feature in range(0, last, SIDE):
            cells = widen(load_strip(rows, row * width + feature))
            store(sums, start + feature, load_strip(sums, start + feature) + splat_strip(weight) * cells)
        cells = widen(load_first(rows, row * width + last, width - last))
        store(sums, start + last, load_strip(sums, start + last) + splat_strip(weight) * cells)
