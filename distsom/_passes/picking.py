"""The pass that picks a few rows of each cell: a key of `by` and, if that is asked for, a node, group or cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._errors import InputError
from .._numerics import Array
from .._numerics.sampling import uniform
from .rows import Rows
from .statistic import Statistic
from .tabulation import By, Key, keys_of

PICKS = ("random", "nearest", "farthest")


class Picked(NamedTuple):
    """The best rows so far, in their order."""

    keys: dict[Key, int]  # The place of each.
    cells: Array  # key × levels + level
    ranks: Array  # The lowest are the best, and of equal ones the first.
    numbers: Array


@dataclass(frozen=True, eq=False)
class Picking(Statistic):
    """It gives the numbers of up to `count` rows of each cell, in order."""

    count: int
    pick: str
    seed: int
    by: Sequence[By]
    level_of_node: Array  # -1 for a node whose rows are not wanted.
    most_rows: float  # That the driver has memory for.
    task_name, takes_sparse = "pick-rows", True

    @property
    def _n_levels(self) -> int:
        return max(int(self.level_of_node.max()), 0) + 1

    def _ranks(self, rows: Rows, numbers: Array) -> Array:
        """A random one is an exponential wait, so that the first to end are draws by weight without replacement."""
        if self.pick != "random":
            return rows.distance if self.pick == "nearest" else -rows.distance
        draws = uniform(self.seed, numbers[0], numbers[-1] - numbers[0] + 1)[numbers - numbers[0]]
        with np.errstate(divide="ignore"):
            return np.log(-np.log(draws)) - np.log(rows.weights)

    def _best(self, keys: dict[Key, int], cells: Array, ranks: Array, numbers: Array) -> Picked:
        _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        crowded = np.flatnonzero(counts[places] > self.count)
        crowded = crowded[np.lexsort([ranks[crowded], cells[crowded]])]
        is_kept = np.ones(len(cells), bool)
        is_kept[crowded[self.count :]] = cells[crowded[self.count :]] != cells[crowded[: -self.count]]
        if (n_kept := np.count_nonzero(is_kept)) > self.most_rows:
            raise InputError(
                f"This sample has at least {n_kept:,} rows, but there is memory to choose {self.most_rows:,.0f}. "
                "Ask for fewer, or use a coarser by."
            )
        return Picked(keys, cells[is_kept], ranks[is_kept], numbers[is_kept])

    def chunk(self, rows: Rows) -> Picked:
        (key, keys), numbers = keys_of(self.by, rows.block.columns, len(rows)), rows.block.row_numbers
        level = np.append(self.level_of_node, -1)[rows.node]
        wanted = (level >= 0) & (rows.weights > 0)
        fields = (key * self._n_levels + level, self._ranks(rows, numbers), numbers)
        return self._best({key: place for place, key in enumerate(keys)}, *(field[wanted] for field in fields))

    def combine(self, a: Picked, b: Picked) -> Picked:
        keys = dict(a.keys)
        places = np.array([keys.setdefault(key, len(keys)) for key in b.keys])
        renumbered = places[b.cells // self._n_levels] * self._n_levels + b.cells % self._n_levels
        pairs = (a.cells, renumbered), (a.ranks, b.ranks), (a.numbers, b.numbers)
        return self._best(keys, *map(np.concatenate, pairs))

    def finalize(self, total: Picked) -> Array:
        return total.numbers
