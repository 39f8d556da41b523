"""The count, moments and range of some values in each cell of a table: a key of `by` and a node or group."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._data import Columns
from .._data.columns import Values
from .._data.values import as_labels
from .._errors import InputError
from .._numerics import Array
from .._numerics.sums import Moments, Range, count_by_node, moments
from .rows import Rows
from .statistic import Statistic

Key: TypeAlias = tuple[Hashable, ...]  # None stands for a missing value.

TIME_PARTS = ("year", "season", "quarter", "month", "day", "dayofyear", "dayofweek", "date", "hour", "minute")
_SEASONS = np.array(["DJF", "MAM", "JJA", "SON"], object)
_IN_CALENDARS = {"dayofyear": "dayofyr", "dayofweek": "dayofwk"}  # What the dates of a model's calendar call them.


def _time_part(times: pd.Index, part: str, name: str) -> Array:
    """For distinct times, none of which is missing."""
    if part in ("season", "quarter"):
        months = _time_part(times, "month", name).astype(int)
        return _SEASONS[months % 12 // 3] if part == "season" else (months + 2) // 3
    if len(times) and hasattr(times[0], "calendar"):
        if part == "date":
            return np.array([time.strftime("%Y-%m-%d") for time in times], object)
        return np.array([getattr(time, _IN_CALENDARS.get(part, part)) for time in times])
    try:
        return np.asarray(getattr(pd.to_datetime(times.astype(object), format="ISO8601"), part))
    except (ValueError, TypeError):
        raise InputError(f"{name!r} needs times, or text such as 2024-01-31 12:00, but one is {times[0]!r}.") from None


class By(NamedTuple):
    name: str  # As it was given, and as the block's columns have it.
    time_part: str | None = None

    def encode(self, cells: Values) -> tuple[Array, list[Hashable]]:
        """Each row's place among the distinct values, and those values. The last is None, for a missing one."""
        codes, distinct = pd.factorize(pd.Series(as_labels(cells) if np.ma.isMaskedArray(cells) else cells, copy=False))
        if self.time_part:
            places, parts = pd.factorize(_time_part(distinct, self.time_part, self.name))
            codes, distinct = np.append(places, -1)[codes], pd.Index(parts)
        return codes % (len(distinct) + 1), [*distinct.tolist(), None]


def keys_of(by: Sequence[By], columns: Columns, n_rows: int) -> tuple[Array, list[Key]]:
    """Each row's place among the distinct keys, and those keys."""
    codes, keys = np.zeros(n_rows, np.int64), [tuple[Hashable, ...]()]
    for one in by:
        own, values = one.encode(columns[one.name])
        codes, pairs = pd.factorize(codes * len(values) + own)
        keys = [(*keys[pair // len(values)], values[pair % len(values)]) for pair in pairs.tolist()]
    return codes, keys


@dataclass(frozen=True, eq=False)
class Tabulation:
    """Which cell a row belongs to, and what its values are."""

    by: Sequence[By]
    level_of_node: Array
    source: str  # Where the values come from: "features", "values", "labels" or "nothing".
    distance_at: int | None = None  # The place at which the distance is put among them.

    @property
    def n_levels(self) -> int:
        return int(self.level_of_node.max()) + 1

    def keys(self, rows: Rows) -> tuple[Array, list[Key]]:
        return keys_of(self.by, rows.block.columns, len(rows))

    def cells(self, rows: Rows, key: Array) -> Array:
        """key × levels + level. A row with no node or no weight has -1."""
        return np.where((rows.node >= 0) & (rows.weights > 0), key * self.n_levels + self.level_of_node[rows.node], -1)

    def values(self, rows: Rows) -> Array:
        others = {"values": rows.block.values, "labels": rows.labels}
        values = rows.features if self.source == "features" else others.get(self.source)
        values = np.empty((len(rows), 0)) if values is None else values
        if self.distance_at is None:
            return values
        return np.insert(values.astype(np.float64, copy=False), self.distance_at, rows.distance, axis=1)


class CellSums(NamedTuple):
    """Only the cells that have rows are held."""

    keys: dict[Key, list[int]]  # For each, the first rows of the blocks in which it occurs.
    cells: Array  # In rising order, where a key counts by its place in `keys`.
    counts: Array  # (cells, 2): the rows, and their weight.
    moments: Moments
    range: Range


def spread_out(values: Array, places: Array, length: int, otherwise: float) -> Array:
    out = np.full((length, *values.shape[1:]), otherwise)
    out[places] = values
    return out


class CellTotals(Statistic):
    task_name = "summarize"

    def __init__(self, tabulation: Tabulation, n_values: int, most_rows: float) -> None:
        """A table that would have more than `most_rows` is refused as soon as that is known."""
        self.tabulation, self.most_rows, self.takes_sparse = tabulation, most_rows, tabulation.source != "features"
        self.partial_bytes = 40 * n_values * tabulation.n_levels * (100 if tabulation.by else 1)

    def check_size(self, n_keys: int) -> None:
        if n_keys * (n_levels := self.tabulation.n_levels) > self.most_rows:
            raise InputError(
                f"This table would have at least {n_keys:,} × {n_levels:,} rows, but there is memory for "
                f"{self.most_rows:,.0f}. Use a coarser by or level, or fewer values."
            )

    def chunk(self, rows: Rows) -> CellSums:
        key, keys = self.tabulation.keys(rows)
        self.check_size(len(keys))
        places, cells = pd.factorize(np.append(-1, self.tabulation.cells(rows, key)), sort=True)
        places, cells, values = places[1:] - 1, cells[1:], self.tabulation.values(rows)
        counts = np.column_stack(
            [count_by_node(places, each, len(cells)) for each in (np.ones(len(rows)), rows.weights)]
        )
        sums = moments(values, rows.weights, places, len(cells)), Range.by_node(values, places, len(cells))
        return CellSums({key: [rows.block.start] for key in keys}, cells, counts, *sums)

    def combine(self, a: CellSums, b: CellSums) -> CellSums:
        keys = a.keys | {key: a.keys.get(key, []) + starts for key, starts in b.keys.items()}
        self.check_size(len(keys))
        place_of, n_levels = {key: place for place, key in enumerate(keys)}, self.tabulation.n_levels
        renumbered = np.array([place_of[key] for key in b.keys])[b.cells // n_levels] * n_levels + b.cells % n_levels
        cells = np.union1d(a.cells, renumbered)

        def on_all(sums: CellSums, own: Array) -> tuple[Array, Moments, Range]:
            def wide(values: Array, otherwise: float = 0.0) -> Array:
                return spread_out(values, places, len(cells), otherwise)

            places, (low, high) = np.searchsorted(cells, own), sums.range
            return wide(sums.counts), Moments(*map(wide, sums.moments)), Range(wide(low, np.inf), wide(high, -np.inf))

        left, right = on_all(a, a.cells), on_all(b, renumbered)
        return CellSums(keys, cells, left[0] + right[0], left[1].merged_with(right[1]), left[2].merged_with(right[2]))
