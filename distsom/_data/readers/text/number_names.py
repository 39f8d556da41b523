"""Whether a first row of numbers names the columns, as years and wavelengths do, or is a row of data."""

import itertools
import math
import re
import statistics

from .cells import MISSING, looks_numeric

_WHOLE = re.compile(r"[+-]?\d+")
_UNIT = re.compile(r"[%$€£¥(]")
_KEY_NAME = re.compile(r"(sample|specimen|subject|gene)?[ _.]?(id|name)?|label|class|group", re.IGNORECASE)
_YEARS = range(1800, 2101)
_ENOUGH_ROWS = 8  # Among fewer, a first row often stands out by chance.


def _numbers(cells: list[str]) -> list[float]:
    """With NaN for any other cell."""
    numbers = []
    for cell in cells:
        try:
            numbers.append(float(cell.replace(",", ".")))
        except ValueError:
            numbers.append(math.nan)
    return numbers


def _steps(numbers: list[float]) -> list[float]:
    return [after - before for before, after in itertools.pairwise(numbers)]


def _is_in_order(numbers: list[float]) -> bool:
    steps = _steps(numbers)
    return all(step > 0 for step in steps) or all(step < 0 for step in steps)


def _is_evenly_spaced(numbers: list[float]) -> bool:
    steps = _steps(numbers)
    return len(steps) > 1 and steps[0] != 0 and all(math.isclose(step, steps[0], rel_tol=1e-6) for step in steps)


def _is_word(cell: str, column: list[str]) -> bool:
    """Above plain numbers, so is one with a unit, such as the `50%` that names a quantile."""
    if looks_numeric(cell):
        return bool(_UNIT.search(cell)) and not any(map(_UNIT.search, column))
    return cell not in MISSING


def _are_years(cells: list[str], below: list[list[str]]) -> bool:
    """Years that differ from each other, above columns that hold few."""

    def is_year(cell: str) -> bool:
        return len(cell) == 4 and cell.isdecimal() and int(cell) in _YEARS

    if not all(map(is_year, cells)) or len(set(cells)) < len(cells):
        return False
    if len(cells) == 1:
        return not any(1500 < number < 2400 for row in below for number in _numbers(row))
    return 2 * sum(all(map(is_year, row)) for row in below) < len(below)


def _is_axis(cells: list[str], below: list[list[str]], has_words: bool) -> bool:
    """Numbers in an order that no row below them has. A bare 1, 2, 3 is too common in data to count."""
    numbers = _numbers(cells)
    if len(numbers) >= 8 and _is_in_order(numbers) and not any(_is_in_order(_numbers(row)) for row in below):
        return True
    if not _is_evenly_spaced(numbers) or not (has_words or min(numbers) >= 100):
        return False
    return 10 * sum(_is_evenly_spaced(_numbers(row)) for row in below) < len(below)


def _is_foreign(cell: str, column: list[str]) -> bool:
    """Whether a number is spelt as none below it is, or lies far above all of them."""
    column = [other for other in column if looks_numeric(other)]
    if column and _WHOLE.fullmatch(cell) and not any(map(_WHOLE.fullmatch, column)):
        return len(column) >= _ENOUGH_ROWS or any(other.endswith((".0", ",0")) for other in column)
    return len(column) >= _ENOUGH_ROWS and all(10 * abs(other) < _numbers([cell])[0] for other in _numbers(column))


def _are_foreign(cells: list[str], below: list[list[str]]) -> bool:
    """A first row of data often starts from 0, so that counts only on its own, as the name of a pandas series."""
    numbers = _numbers(cells)
    if not (_is_in_order(numbers) and min(numbers) > 0) and cells != ["0"]:
        return False
    return all(_is_foreign(cell, [row[place] for row in below]) for place, cell in enumerate(cells))


def _names_its_column(cell: str, column: list[str]) -> bool:
    """Whether a word is like `sample`, or has no digit above codes that all have one."""
    column = [other for other in column if other not in MISSING]
    if cell in MISSING or cell in column or len(column) < 2:
        return False
    has_digit = [any(map(str.isdigit, word)) for word in (cell, *column)]
    return bool(_KEY_NAME.fullmatch(cell)) or (not has_digit[0] and all(has_digit[1:]))


def _lie_far_from_zero(below: list[list[str]]) -> bool:
    """Whether a row `0,1` would stand out above these. It does not where a count or a list of edges starts with it."""
    if len(below) < _ENOUGH_ROWS or below[0][0] in ("0", "1"):
        return False
    columns = zip(*below, strict=True)
    return all(statistics.median(abs(float(cell or 0)) for cell in column) > 10 for column in columns)


def _judge_pandas_numbers(cells: list[str], below: list[list[str]]) -> bool | None:
    """pandas names columns 0, 1, 2 and so on if they have no names."""
    if any(cell and not _WHOLE.fullmatch(cell) for row in below for cell in row):
        return True
    return None if len(cells) > 2 or _lie_far_from_zero(below) else False


def numbers_are_names(row: list[str], others: list[list[str]], numeric: list[int]) -> bool | None:
    """True where two signs of a header agree, False where there is none, and else None."""
    firsts = [other[0].strip() for other in others]
    has_corner = not row[0].strip() and len(row) > 1  # Above the names of the rows, pandas and R leave a cell empty.
    columns = [column for column in numeric if column or not has_corner]
    words = [column for column in columns if _is_word(row[column].strip(), [other[column] for other in others])]
    columns = [column for column in columns if column not in words]
    cells = [row[column].strip() for column in columns]
    below = [[other[column].strip() for column in columns] for other in others]
    if not cells or not others:
        return len(words) > 1 or (None if words else False)
    are_numbered = cells == [str(number) for number in range(len(cells))]
    counts_rows = len(firsts) > 1 and any(firsts == [str(start + n) for n in range(len(firsts))] for start in (0, 1))
    if has_corner and all(firsts) and (are_numbered or counts_rows):
        return True
    if are_numbered and len(cells) > 1 and not words:
        return has_corner or _judge_pandas_numbers(cells, below)
    signs = [
        bool(words),
        len(words) > len(cells),
        has_corner and all(firsts) and (0 not in numeric or len(set(firsts)) == len(firsts) >= _ENOUGH_ROWS),
        _are_years(cells, below),
        _is_axis(cells, below, has_words=any(cell.strip() for at, cell in enumerate(row) if at not in numeric)),
        _are_foreign(cells, below),
    ]
    if any(signs):
        return True if sum(signs) > 1 else None
    texts = (column for column in range(len(row)) if column not in numeric)
    has_name = any(_names_its_column(row[at].strip(), [other[at].strip() for other in others]) for at in texts)
    return None if has_name and _is_in_order(_numbers(cells)) else False
