"""Samples of rows that do not depend on how the rows are split into blocks."""

import math
import mmap
from typing import NamedTuple

import numpy as np

from . import Array
from .jit import kernel

_MOST_PIECES = 256
_OWN_PAGES = 2**20  # Bytes. A process may have only so many mappings.


@kernel
def _uniform(seed: np.uint64, start: int, out: Array) -> None:
    for row in range(len(out)):
        bits = np.uint64(start + row + 1) * np.uint64(0x9E3779B97F4A7C15) + seed
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        out[row] = (np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


def uniform(seed: int, start: int, count: int) -> Array:
    """A number in (0, 1) for each row from `start` on: SplitMix64 of the seed and the row's number."""
    _uniform(np.uint64(seed), int(start), out := np.empty(count))
    return out


def child_seed(seed: int, *purpose: int) -> int:
    return int(np.random.SeedSequence([seed, *purpose]).generate_state(1, np.uint64)[0])


def zeros_for_sample(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """For one of many pieces. A large one gets pages of its own, or the allocator would keep them all when freed."""
    n_bytes = math.prod(shape) * dtype.itemsize
    if n_bytes < _OWN_PAGES:
        return np.zeros(shape, dtype)
    return np.ndarray(shape, dtype, mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY))


class Sample(NamedTuple):
    """The `size` rows of lowest key, in order of key, with whatever else is known about each."""

    size: int
    keys: Array
    fields: tuple[Array, ...]


class Drawing(NamedTuple):
    """A sample that is still being drawn. Its rows are copied only when it has grown too large, and at its end."""

    size: int
    pieces: tuple[Sample, ...]

    @classmethod
    def of(cls, size: int, keys: Array, *fields: Array, below: float = np.inf) -> "Drawing":
        chosen = np.flatnonzero(keys < below)
        if len(chosen) > size:
            chosen = chosen[_lowest(keys[chosen], size)]
        if len(chosen) < len(keys) or not isinstance(fields[0], np.ndarray):  # Sparse rows are taken dense.
            keys, fields = keys[chosen], tuple(field.take(chosen, axis=0) for field in fields)
        return cls(size, (Sample(size, keys, fields),))

    def merged_with(self, other: "Drawing") -> "Drawing":
        merged = Drawing(self.size, self.pieces + other.pieces)
        if sum(len(piece.keys) for piece in merged.pieces) > 2 * self.size or len(merged.pieces) > _MOST_PIECES:
            return Drawing(self.size, (merged.finished(),))
        return merged

    def finished(self) -> Sample:
        pieces = [piece for piece in self.pieces if len(piece.keys)] or self.pieces[:1]
        keys = np.concatenate([piece.keys for piece in pieces])
        order, places = _lowest(keys, self.size), np.full(len(keys), self.size)
        places[order] = np.arange(len(order))
        targets = np.split(
            np.minimum(places, len(order)), np.cumsum([len(piece.keys) for piece in pieces[:-1]], dtype=int)
        )
        fields = []
        for parts in zip(*(piece.fields for piece in pieces), strict=True):
            # A spare last row takes all those that are not wanted.
            field = np.empty((len(order) + 1, *parts[0].shape[1:]), np.concatenate([part[:0] for part in parts]).dtype)
            for part, target in zip(parts, targets, strict=True):
                field[target] = part
            fields.append(field[:-1])
        return Sample(self.size, keys[order], tuple(fields))


def _lowest(keys: Array, count: int) -> Array:
    """The places of the lowest keys, in order. Of equal ones the first comes first."""
    few = (
        np.flatnonzero(keys <= np.partition(keys, count - 1)[count - 1]) if len(keys) > count else np.arange(len(keys))
    )
    order = few[np.argsort(keys[few])]
    if (np.diff(keys[order]) == 0).any():  # A stable sort is several times slower, and random keys seldom need it.
        order = few[np.argsort(keys[few], kind="stable")]
    return order[:count]


def priority_keys(seed: int, start: int, importance: Array) -> Array:
    """Keys whose lowest few are a sample in proportion to `importance`. Zero is never drawn."""
    with np.errstate(divide="ignore", over="ignore"):
        return uniform(seed, start, len(importance)) / importance


def draw_rows(rows: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Rows in proportion to their weights, none twice unless there are too few."""
    order = np.argsort(rng.exponential(size=len(rows)) / weights)
    return rows[np.resize(order, count)].astype(np.float64)
