"""What the names and the values of a table's columns give away: ids, parts of dates, and codes for a missing cell."""

import re
from typing import NamedTuple

import numpy as np

from .._dataset import Dataset
from .._numerics import Array
from .._numerics.sums import Range

_ID = re.compile(r"(?i:(.*[ _.-]|obj|object)?id)|.*[a-z](Id|ID)")
_NUMBER_OF_A_ROW = re.compile(
    r"(sample|row|record|case|subject|patient|serial)[ _.-]?(num(ber)?|no|nr|#)\.?", re.IGNORECASE
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# The name of a part of a date, with its words joined by blanks, and the range of its values. Few words may go before a
# small part, since `sleep_hr` and `drinks_week` are measurements.
_OF = r"((birth|start|end|survey|sample|visit|obs|order|sale|arrival|departure|pickup|dropoff|local|utc|date) )*"
_CALENDAR = {
    r"(\w+ )*(year|yr)( \w+)*": (1000, 2200),
    rf"{_OF}(year|yr)": (0, 99),
    rf"{_OF}(quarter|qtr)": (1, 4),
    rf"{_OF}(month|mnth)": (0, 12),
    rf"{_OF}week( ?of ?year)?": (0, 53),
    rf"{_OF}(day( ?of ?(week|month|year))?|week ?day|doy|dow)": (0, 366),
    rf"{_OF}(hour( ?of ?day)?|hr)": (0, 24),
    rf"{_OF}(minute|second)": (0, 60),
    r"(\w+ )*date( \w+)*": (1e7, 2.2e7),
    r"(\w+ )*(timestamp|epoch|date)|time": (1e8, 1e19),
}
_NINES = [99, 99.9, 999, 999.9, 9999, 9999.9, 99999, 999999, 9999999, 1e20, 1e30, 9.96921e36]
_CODES = np.array([*_NINES, *np.negative(_NINES), -99.99, -999.99, -9999.99, -32767, -32768])
_FEWEST_ROWS, _FEWEST_CONTINUOUS = 20, 10


class Seen(NamedTuple):
    """What the first pass has found of some features."""

    names: list[str]
    sample: Array
    range: Range
    n_present: Array

    def of(self, data: Dataset) -> "Seen":
        """For data that has some of these features."""
        places = {name: place for place, name in enumerate(self.names)}
        kept = [places[name] for name in data.features.names]
        extremes = Range(self.range.low[kept], self.range.high[kept])
        return Seen(list(data.features.names), self.sample[:, kept], extremes, self.n_present[kept])


def _is_part_of_a_date(name: str, low: float, high: float) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    is_rate = re.search(r"\bper\b", words)
    return not is_rate and any(
        least <= low and high <= most and re.fullmatch(pattern, words) for pattern, (least, most) in _CALENDAR.items()
    )


def _why_no_measurement(name: str, cells: Array, low: float, high: float, n_present: int) -> str | None:
    cells = cells[~np.isnan(cells)]
    if not len(cells) or (cells % 1).any():
        return None
    if _ID.fullmatch(name) or _NUMBER_OF_A_ROW.fullmatch(name):
        return "an id"
    usual = cells[~np.isin(cells, _CODES)]
    if len(usual) and _is_part_of_a_date(name, usual.min(), usual.max()):
        return "part of a date"
    is_dense = _FEWEST_ROWS <= n_present <= high - low + 1 <= 2 * n_present
    return "a row counter" if is_dense and len(np.unique(cells)) == len(cells) else None


def no_measurements(data: Dataset, seen: Seen) -> dict[str, str]:
    """The columns of whole numbers that only say which row this is, or when it was taken."""
    own = {name for name in data.features.columns if data.table.columns[name].elements is None}
    own -= data.table.recipe.derive.keys()
    found = {
        name: _why_no_measurement(name, seen.sample[:, at], seen.range.low[at], seen.range.high[at], seen.n_present[at])
        for at, name in enumerate(seen.names)
        if name in own
    }
    return {name: why for name, why in found.items() if why}


def _equal(cells: Array, codes: Array) -> Array:
    """As (cells, codes). A cell may have been stored as float32."""
    return (cells[:, None] == codes) | (cells[:, None] == codes.astype(np.float32))


def _far_codes(cells: Array, low: float, high: float) -> list[float]:
    """Those that lie farther from a column's other values than most of these lie apart, or alone below 0."""
    if not _equal(np.array([low, high]), _CODES).any():
        return []
    cells = np.append(cells[~np.isnan(cells)], [low, high])
    matches = _equal(cells, _CODES)
    others = cells[~matches.any(axis=1)]
    if (n_values := len(np.unique(others))) < 2:
        return []
    gap = max(np.ptp(np.quantile(others, [0.01, 0.99])), np.ptp(others) / 4)
    gap *= 1 if n_values >= _FEWEST_CONTINUOUS else 10  # A few levels, such as ratings, may lie at uneven steps.
    below = 0 if others.min() >= 0 else others.min() - gap
    return [code for code in _CODES[matches.any(axis=0)].tolist() if not below <= code <= others.max() + gap]


def missing_codes(data: Dataset, seen: Seen) -> dict[str, list[float]]:
    """By column. The cells of a vector share theirs, and so do all columns that have no names, under ""."""
    places: dict[str, list[int]] = {}
    first = 0
    for span in data.features.spans:
        if span.column in data.source.columns and span.column not in data.table.recipe.rescale:
            places.setdefault(span.column if data.table.named else "", []).extend(range(first, first + span.width))
        first += span.width
    found: dict[str, list[float]] = {}
    for column, own in places.items():
        far = {at: _far_codes(seen.sample[:, at], seen.range.low[at], seen.range.high[at]) for at in own}
        codes = [
            code
            for code in sorted({code for codes in far.values() for code in codes})
            if not any(seen.range.low[at] <= code <= seen.range.high[at] for at in own if code not in far[at])
        ]
        found |= {column: codes} if codes else {}
    return found
