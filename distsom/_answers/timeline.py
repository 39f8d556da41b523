"""Which row follows which in time: the column of times, the longest step, and a field's parallel series."""

import datetime
import functools
import math
import numbers
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._data import Block, Cells, Column, Columns, Table
from .._data.columns import INDEX, PLACE, Values, is_internal
from .._data.steps.prepared import require_columns
from .._data.values import as_labels, as_numbers
from .._errors import InputError
from .._execution import Blocks
from .._execution.reading import scan
from .._numerics import Array

TimeColumn: TypeAlias = str | Literal[False] | None
Duration: TypeAlias = float | str | datetime.timedelta | np.timedelta64 | None

_LONGEST_STEP = 1.5  # Times the median step. Months of 28 to 31 days lie within it, and a lacking row does not.
_TIME_NAME = re.compile(r"(.*[ _.])?(time|date|datetime|timestamp|day|month|year)(_utc)?", re.IGNORECASE)
_LOCAL_DATE = re.compile(r"\d{1,2}[/.-](\d{1,2}|[A-Za-z]{3})[/.-]\d{2}")
_EPOCH = pd.Timestamp(0, tz="UTC")


def _is_dated(dtype: object) -> bool:
    return isinstance(dtype, pd.PeriodDtype) or getattr(dtype, "kind", None) == "M"


def _dated_level(index: pd.Index) -> int | None:
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    return next((place for place, level in enumerate(levels) if _is_dated(level.dtype)), None)


def _refuse_local_dates(unread: pd.Series) -> None:
    if len(unread) and _LOCAL_DATE.match(example := str(unread.iloc[0])):
        raise InputError(
            f"Dates such as {example!r} can be read in several ways. Write them as 2024-01-31. To take the rows as "
            "they come, pass time=False."
        )


def as_times(cells: Values | pd.Index) -> Array:
    """Numbers as they are, and dates and durations in seconds. What is no time is NaN."""
    if isinstance(cells, pd.MultiIndex):
        return as_times(cells.get_level_values(_dated_level(cells)))
    if isinstance(cells.dtype, pd.PeriodDtype):
        return as_times(pd.PeriodIndex(cells).to_timestamp())
    if Column(cells.dtype).number_type is not None:
        return as_numbers(cells, np.float64)[:, 0].astype(np.float64)
    if len(cells) and hasattr(cells[0], "calendar"):
        return np.array([date.toordinal(fractional=True) * 86_400 for date in cells], np.float64)
    series = pd.Series(cells)
    if cells.dtype.kind != "m":
        dates = pd.to_datetime(series, utc=True, format="ISO8601", errors="coerce")
        _refuse_local_dates(series[dates.isna()].dropna())
        series = dates - _EPOCH
    return series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


class _Stretch(NamedTuple):
    """The times of some neighbouring rows: those at both ends, and how often each step occurs, to three digits."""

    ends: Array
    steps: Counter[float]

    @classmethod
    def of(cls, times: Array) -> "_Stretch":
        steps = np.diff(times)
        fraction, exponent = np.frexp(steps[np.isfinite(steps) & (steps != 0)])
        sizes, counts = np.unique(np.ldexp(np.round(fraction * 1024) / 1024, exponent), return_counts=True)
        ends = np.concatenate([times[:1], times[-1:]])
        return cls(ends, Counter(dict(zip(sizes.tolist(), counts.tolist(), strict=True))))

    def then(self, later: "_Stretch") -> "_Stretch":
        across, ends = np.concatenate([self.ends[1:], later.ends[:1]]), np.concatenate([self.ends, later.ends])
        return _Stretch(np.concatenate([ends[:1], ends[-1:]]), self.steps + later.steps + _Stretch.of(across).steps)

    def count(self, direction: int) -> int:
        return sum(count for step, count in self.steps.items() if step * direction > 0)

    def runs_in(self, direction: int) -> bool:
        """Time may start again with each series, so a few steps go the other way."""
        return self.count(direction) > 2 * self.count(-direction)

    def median(self, direction: int) -> float:
        sizes = np.array([step * direction for step in self.steps if step * direction > 0])
        counts = np.array([self.steps[size * direction] for size in sizes])
        return float(np.quantile(sizes, 0.5, weights=counts, method="inverted_cdf")) if len(sizes) else math.inf


def _stretches(names: Sequence[str], columns: Columns) -> list[_Stretch]:
    return [_Stretch.of(as_times(columns[name])) for name in names]


@dataclass(frozen=True)
class Timeline:
    time: str | None = None
    direction: int = 1  # An axis such as a depth may fall from row to row.
    longest: float = math.inf
    is_longest_guessed: bool = False
    tracks: Mapping[str, pd.Index] = field(default_factory=dict)  # The other axes of a field, such as its members.
    has_places: bool = False  # Whether some raw rows were left out.

    @classmethod
    def of(cls, table: Table, time: TimeColumn = None, max_step: Duration = None) -> "Timeline":
        """A field's axes tell their steps. A table's take a pass over the columns that may be its time."""
        axes, timeline = table.innermost.axes, cls(has_places=table.filters_rows)
        if time not in (None, False):
            require_columns(table, [str(time)], "time")
        if axes and (time is None or time in axes):
            along = time or _time_axis(axes)
            tracks = {name: pd.Index(pd.unique(values)) for name, values in axes.items() if name != along}
            timeline, found = replace(timeline, tracks=tracks), {along: _Stretch.of(as_times(axes[along]))}
        else:
            found = _scanned(table, [time] if time else [] if time is False else _time_columns(table))
        name = max(found, key=lambda name: found[name].count(1) * found[name].runs_in(1), default=None)
        if name is None or not found[name].steps:
            if time or max_step is not None:
                raise InputError(f"{table.name} has no times that differ. Name a column of them in time.")
            return timeline
        is_date = name == INDEX or table.columns[name].number_type is None
        direction = -1 if name in axes and not is_date and found[name].runs_in(-1) else 1
        if not found[name].runs_in(direction):
            if not (time or axes or max_step is not None or found[name].runs_in(-1)):
                return timeline  # These are dates of something else, such as births.
            raise InputError(
                f"The rows of {table.name} are not in the order of {'their index' if name == INDEX else repr(name)}. "
                "Sort them by it. To take them as they come, pass time=False."
            )
        longest = _LONGEST_STEP * found[name].median(direction) if max_step is None else _length(max_step, is_date)
        return replace(timeline, time=name, direction=direction, longest=longest, is_longest_guessed=max_step is None)

    def added_to(self, blocks: Blocks) -> Blocks:
        """The blocks that also read what this needs."""
        names = [name for name in [self.time, *self.tracks, PLACE if self.has_places else None] if name]
        own = {_key(name): Cells.whole(blocks.table, [name]) for name in names if name != INDEX}
        layout = blocks.layout
        return blocks.with_parts(columns={**layout.columns, **own}, index=layout.index or self.time == INDEX)

    def time_of(self, block: Block) -> Array:
        if self.time is None:
            return np.zeros(len(block.rows))
        return self.direction * as_times(block.index if self.time == INDEX else block.columns[_key(self.time)])

    def track_of(self, block: Block) -> Array:
        track = np.zeros(len(block.rows), np.int64)
        for name, values in self.tracks.items():
            track = track * len(values) + values.get_indexer(as_labels(block.columns[_key(name)]))
        return track

    def allows(self, steps: Array) -> Array:
        return (steps >= 0) & (steps <= self.longest)


def _key(name: str) -> str:
    """Its name in a block, where `by` may have the same column."""
    return name if name == PLACE else f"\0timeline {name}"


def _time_axis(axes: Mapping[str, Array]) -> str:
    """That of dates, or else the one that is named like a time, or else the last, along which the rows run."""
    dated = [name for name, values in axes.items() if values.dtype.kind == "M" or hasattr(values[0], "calendar")]
    return next(iter(dated or list(filter(_TIME_NAME.fullmatch, axes))), list(axes)[-1])


def _time_columns(table: Table) -> list[str]:
    """Those of dates, and text that is named so or is an index. Numbers are times only if the user says so."""
    names = [] if table.empty_index is None or _dated_level(table.empty_index) is None else [INDEX]
    for name, column in table.columns.items():
        is_named = column.number_type is None and (_TIME_NAME.fullmatch(name) or "index" in (column.excluded or ""))
        if column.elements is None and not is_internal(name) and (_is_dated(column.dtype) or is_named):
            names.append(name)
    return names


def _scanned(table: Table, names: Sequence[str]) -> dict[str, _Stretch]:
    if not names:
        return {}
    parts = scan(table, "find-steps", names, functools.partial(_stretches, names))
    found = (functools.reduce(_Stretch.then, own) for own in zip(*parts, strict=True))
    return dict(zip(names, found, strict=True))


def _length(max_step: Duration, is_date: bool) -> float:
    """In the units of `as_times`. A little is added, for the rounding of times that are fractions."""
    if isinstance(max_step, numbers.Real) and not isinstance(max_step, np.timedelta64):
        length = float(max_step) if not is_date or max_step == math.inf else math.nan
    else:
        try:
            length = pd.Timedelta(max_step).total_seconds() if is_date else math.nan
        except ValueError:
            length = math.nan
    if not length > 0:
        example = 'a duration such as "3D"' if is_date else "a number above 0, as the times are numbers"
        raise InputError(f"max_step must be {example}, or math.inf, not {max_step!r}.")
    return length * (1 + 1e-6)
