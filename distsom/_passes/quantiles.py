"""The passes that find quantiles in each cell of a table, once its totals are known.

Small cells are gathered and sorted, and the others narrow their brackets. Cells go in batches of bounded size. A batch
reads only the blocks that hold its keys, and matches only the rows that have them.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._execution import Blocks
from .._numerics import Array
from .._numerics.quantiles import SPARE_BINS, Bins, Brackets, count_in_bins, sorted_quantiles
from .._quantizer import Quantizer
from .rows import Rows
from .series import Ask, Passes
from .statistic import Statistic
from .tabulation import CellSums, Key, Tabulation

MOST_EXACT = 1000  # Rows in a cell.
_BATCH_BYTES = 2**26  # This must not depend on the machine, since the batches decide the order of additions.
_FINE, _COARSE = 256, 64  # Bins.
_LINEAR_ROUNDS = 3


class _Found(NamedTuple):
    gathered: list[tuple[Array, Array, Array]]  # The cell, the values and the weight of each row of a small cell.
    bins: Bins

    def merged_with(self, other: "_Found") -> "_Found":
        return _Found(self.gathered + other.gathered, self.bins.merged_with(other.bins))


@dataclass(eq=False)
class _Batch(Statistic):
    tabulation: Tabulation
    keys: dict[Key, int]  # Those of this batch, and their places among all.
    has_all_keys: bool
    cells: Array
    is_small: Array
    brackets: Brackets
    n_bins: int
    by_bits: bool
    partial_bytes: int
    task_name = "quantiles"

    def __post_init__(self) -> None:
        self.takes_sparse = self.tabulation.source != "features"

    def chunk(self, rows: Rows) -> _Found:
        codes, keys = self.tabulation.keys(rows)
        key = np.array([self.keys.get(key, -1) for key in keys])[codes]
        if not self.has_all_keys and key.min() < 0:
            rows, key = rows.subset(key >= 0), key[key >= 0]
        cells, values = self.tabulation.cells(rows, key), self.tabulation.values(rows)
        places = np.minimum(np.searchsorted(self.cells, cells), len(self.cells) - 1)
        places = np.where(self.cells[places] == cells, places, -1)
        is_small = (places >= 0) & self.is_small[places]
        bins = count_in_bins(
            values, rows.weights, np.where(is_small, -1, places), self.brackets, self.n_bins, self.by_bits
        )
        return _Found([(places[is_small], values[is_small], rows.weights[is_small])], bins)


@dataclass(frozen=True)
class Quantiles:
    blocks: Blocks
    quantizer: Quantizer
    tabulation: Tabulation
    totals: CellSums
    levels: Array
    averaged: bool = False  # As for `sorted_quantiles`.
    in_one_pass: bool = False  # Then large cells get what one narrowing gives, and memory is not bounded.

    def _batches(self, costs: Array) -> Iterator[Array]:
        wanted = np.flatnonzero(costs)
        batch = np.cumsum(costs[wanted]) // (np.inf if self.in_one_pass else _BATCH_BYTES)
        return iter(np.split(wanted, np.flatnonzero(np.diff(batch)) + 1) if len(wanted) else [])

    def _ask(self, chosen: Array, is_small: Array, brackets: Brackets, n_bins: int, number: int, size: int) -> Ask:
        every, cells = list(self.totals.keys), self.totals.cells[chosen]
        keys = {every[place]: place for place in np.unique(cells // self.tabulation.n_levels).tolist()}
        has_all = len(keys) == len(every)
        batch = _Batch(self.tabulation, keys, has_all, cells, is_small, brackets, n_bins, number > _LINEAR_ROUNDS, size)
        starts = {start for key in keys for start in self.totals.keys[key]}
        only = [i for i, start in enumerate(self.blocks.starts[:-1]) if start in starts]  # All, if they are uncounted.
        return Ask(batch, self.quantizer, number, only=None if has_all else only)

    def _sorted(self, found: _Found, n_cells: int) -> Array:
        places, values, weights = map(np.concatenate, zip(*found.gathered, strict=True))
        order, sizes = np.argsort(places, kind="stable"), np.bincount(places, minlength=n_cells)
        own = weights[order] if self.blocks.layout.weight else None
        return sorted_quantiles(values[order], own, sizes, self.levels, self.averaged)

    def passes(self) -> Passes[Array]:
        """(cells, values, levels)."""
        n_rows, n_values = self.totals.counts[:, 0], self.totals.moments.mean.shape[1]
        brackets = Brackets.first(self.totals.moments, self.totals.range, self.levels)
        is_small = (n_rows <= MOST_EXACT) & brackets.is_open.any(axis=(1, 2))
        brackets.is_open[is_small] = False
        for number in itertools.count(1):
            n_open = brackets.is_open.sum(axis=(1, 2))
            n_bins = _FINE if self.in_one_pass or n_open.sum() * 24 * _FINE <= _BATCH_BYTES / 4 else _COARSE
            costs = is_small * n_rows * 8 * (n_values + 2) + n_open * 24 * (n_bins + SPARE_BINS)
            for chosen in self._batches(costs):
                own = Brackets(*(field[chosen] for field in brackets))
                found = yield self._ask(chosen, is_small[chosen], own, n_bins, number, int(costs[chosen].sum()))
                for field, narrowed in zip(brackets, own.narrowed(found.bins, self.levels), strict=True):
                    field[chosen] = narrowed
                if (small := is_small[chosen]).any():
                    brackets.value[chosen[small]] = self._sorted(found, len(chosen))[small]
            is_small[:] = False
            if self.in_one_pass or not brackets.is_open.any():
                break
        return brackets.value
