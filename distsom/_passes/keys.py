"""What `by` makes of a row: a key, which has a value for each of its columns."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._data.columns import Columns, Values
from .._data.values import as_labels
from .._errors import InputError
from .._numerics import Array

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
