"""Samples of rows that do not depend on how the rows are split into blocks."""

from typing import NamedTuple

import numpy as np

from . import Array


def uniform(seed: int, start: int, count: int) -> Array:
    """A number in (0, 1) for each row from `start` on: SplitMix64 of the seed and the row's number."""
    bits = np.arange(start + 1, start + count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


def child_seed(seed: int, *purpose: int) -> int:
    return int(np.random.SeedSequence([seed, *purpose]).generate_state(1, np.uint64)[0])


class Sample(NamedTuple):
    """The `size` rows of lowest key, in order of key, with whatever else is known about each."""

    size: int
    keys: Array
    fields: tuple[Array, ...]

    @classmethod
    def of(cls, size: int, keys: Array, *fields: Array, below: float = np.inf) -> "Sample":
        chosen = np.flatnonzero(keys < below)
        if len(chosen) > size:
            chosen = chosen[keys[chosen] <= np.partition(keys[chosen], size - 1)[size - 1]]
        chosen = chosen[np.argsort(keys[chosen], kind="stable")[:size]]
        return cls(size, keys[chosen], tuple(field[chosen] for field in fields))

    def merged_with(self, other: "Sample") -> "Sample":
        if not len(self.keys) or not len(other.keys):
            return self if len(self.keys) else other
        fields = (np.concatenate(pair) for pair in zip(self.fields, other.fields, strict=True))
        return Sample.of(self.size, np.concatenate([self.keys, other.keys]), *fields)


def priority_keys(seed: int, start: int, importance: Array) -> Array:
    """Keys whose lowest few are a sample in proportion to `importance`. Zero is never drawn."""
    with np.errstate(divide="ignore", over="ignore"):
        return uniform(seed, start, len(importance)) / importance


def draw_rows(rows: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Rows in proportion to their weights, none twice unless there are too few."""
    order = np.argsort(rng.exponential(size=len(rows)) / weights)
    return rows[np.resize(order, count)].astype(np.float64)
