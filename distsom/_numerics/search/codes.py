"""Rows and nodes in one byte for each cell, and their products.

A vector is centred in a frame, stretched until its largest cell is 127, and rounded. These codes are
laid out alike on every CPU, so they can be sent to any worker.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .. import Array
from ..jit import frozen, helper, kernel
from ..pairs import ROUNDER
from ..quads import RAISES_ROWS, as_rows, dot_quads, store_bytes
from ..records import record
from ..simd import (
    LANES,
    SIDE,
    Vector,
    absolute,
    fma,
    greatest,
    load,
    load_first,
    load_strip,
    maximum,
    minimum,
    splat_group,
    splat_strip,
    store,
    total,
    transpose,
)
from .table import Frame, aligned
from .tile import REACH, ZEROS, in_frame

WIDEST = 2**16  # Features. With more, a sum of products could overflow.
SPARE = 8  # Nodes past the last, since any CPU's kernel reads a whole group of them.
_LARGEST = 127
_TINY = np.float32(1e-30)


def padded_width(width: int) -> int:
    """A whole number of any CPU's strips."""
    return -(-width // 16) * 16


@record
class Codes(NamedTuple):
    """With x a vector in its frame, and x̂ what its integers stand for."""

    words: Array  # (vectors, padded features / 4)
    units: Array  # What 1 stands for.
    norms: Array  # |x|²
    errors: Array  # |x - x̂|
    starts: Array  # -128 times the total of its integers, as the bits of an int32.

    @classmethod
    def zeros(cls, count: int, width: int, zeros: Callable[..., Array] = np.zeros) -> "Codes":
        return cls(zeros((count, padded_width(width) // 4), np.dtype(np.float32)), *np.zeros((4, count), np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Codes"]) -> "Codes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def cells(self) -> Array:
        return self.words.view(np.int8)

    def floats(self) -> Array:
        return self.cells * self.units[:, None]

    def part(self, chosen: slice | Array) -> "Codes":
        return Codes(*(field[chosen] for field in self))

    def frozen(self) -> "Codes":
        return Codes(*map(frozen, self))


@record
class Lanes(NamedTuple):
    """Working memory for LANES rows."""

    by_row: Array  # (LANES, padded words)
    words: Array  # (words, LANES), with room behind it for the padding
    units: Array  # (LANES,)

    @classmethod
    def for_width(cls, width: int) -> "Lanes":
        padded = -(-width // (4 * SIDE)) * SIDE
        return cls(aligned(LANES, padded), aligned(padded, LANES)[: -(-width // 4)], aligned(LANES))


@helper
def _centre(rows: Array, row: int, frame: Frame, single: bool, cells: Array) -> float:
    """Put one row into `cells`, in its frame and within reach, and return its largest."""
    width, largest = rows.shape[1], splat_strip(_TINY)
    for first in range(0, width, SIDE):
        x = in_frame(frame, load_first(rows, row * width + first, width - first), first, single)
        x = maximum(splat_strip(-REACH), minimum(splat_strip(REACH), x))
        store(cells, first, x)
        largest = maximum(absolute(x), largest)
    return greatest(largest)


@helper
def encode_row(rows: Array, row: int, frame: Frame, cells: Array, out: Codes, place: int) -> None:
    """`cells` is room for a row of floats."""
    if rows.itemsize == 4 and len(frame.single):  # Each precision gets a loop of its own.
        unit = np.float32(_centre(rows, row, frame, True, cells) / _LARGEST)
    else:
        unit = np.float32(_centre(rows, row, frame, False, cells) / _LARGEST)
    stretch, rounder = splat_strip(np.float32(1) / unit), splat_strip(ROUNDER)
    norm = error = whole = splat_strip(np.float32(0))
    for first in range(0, rows.shape[1], SIDE):
        x = load_strip(cells, first)
        rounded = fma(x, stretch, rounder)
        store_bytes(out.words, place * out.words.shape[1] + first // 4, rounded)
        gap = fma(rounded - rounder, splat_strip(-unit), x)
        norm, error, whole = fma(x, x, norm), fma(gap, gap, error), whole + (rounded - rounder)
    out.units[place], out.norms[place], out.errors[place] = unit, total(norm), np.sqrt(total(error))
    out.starts[place] = np.int32(-128 * total(whole)).view(np.float32)


@kernel
def _encode(rows: Array, frame: Frame, cells: Array, out: Codes, places: Array) -> None:
    for row in range(len(rows)):
        encode_row(rows, row, frame, cells, out, places[row])


def encode_into(out: Codes, places: Array, rows: Array, frame: Frame) -> None:
    frame = Frame(frozen(frame.center), frame.scale, frozen(frame.single))  # Pickling may have made it writable.
    _encode(frozen(rows), frame, aligned(rows.shape[1] + SIDE), out, frozen(places, np.int64))


def encode(rows: Array, frame: Frame, spare: int = 0) -> Codes:
    encode_into(out := Codes.zeros(len(rows) + spare, rows.shape[1]), np.arange(len(rows)), rows, frame)
    return out


@helper
def take_row(codes: Codes, row: int, lanes: Lanes, lane: int) -> None:
    width, stride = codes.words.shape[1], lanes.by_row.shape[1]
    for first in range(0, stride, SIDE):
        store(lanes.by_row, lane * stride + first, as_rows(load_first(codes.words, row * width + first, width - first)))
    lanes.units[lane] = codes.units[row]


@helper
def into_lanes(lanes: Lanes) -> None:
    """Transpose the rows that have been taken."""
    stride = lanes.by_row.shape[1]
    for first in range(0, stride, SIDE):
        for lane in range(0, LANES, SIDE):
            transpose(lanes.by_row, lane * stride + first, stride, lanes.words, first * LANES + lane)


@helper
def products(lanes: Lanes, nodes: Codes, first: int) -> tuple[Vector, ...]:
    """The hot loop: the integer products of LANES rows with the GROUP nodes from `first` on."""
    stride, sums = nodes.words.shape[1], splat_group(nodes.starts, first) if RAISES_ROWS else splat_group(ZEROS, 0)
    for place in range(len(lanes.words)):
        sums = dot_quads(load(lanes.words, place * LANES), nodes.words, first * stride + place, stride, sums)
    return sums
