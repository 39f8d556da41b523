"""What the text of a cell means."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...._errors import InputError
from ...values import UNSIGNED_NUMBER

MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "-nan", "NAN", "null", "NULL", "#N/A", "<NA>", "None")
UNKNOWN = "?"  # Missing among numbers. As a label it is a class like any other.
WHOLE = r"^(0|-?[1-9][0-9]{0,18})$"  # an integer that is written back as it was read
_NUMBER = rf"^[+-]?({UNSIGNED_NUMBER}|(?i:inf|infinity))$"
# Numbers in any dress, such as 1,5 or 1 200 or $5 or 12%. They make a column numeric, so that one that
# cannot be read is an error and not a reason to leave the column out.
_NUMBER_LIKE = re.compile(
    r"[('=\"]*[+\-−]?[$€£¥]?\s?[+\-−]?(?:(?:\d{1,3}(?:[.,'’\s]\d{3})+|\d+)(?:[.,]\d*)?|[.,]\d+|inf(?:inity)?)"
    r"(?:[ed][+\-−]?\d+)?\s?[%$€£¥]?[)\"-]?",
    re.IGNORECASE,
)
_BOUND = re.compile(r"[<>≤≥]=?(.+)")
_VARIED = 8  # So many different numbers are measurements, and no classes.
_NARROW_SPACE = "[\u00a0\u202f\u2009]"  # These only ever group the digits of one number.
_SPACED = rf"^[+-]?[0-9]{{1,3}}({_NARROW_SPACE}[0-9]{{3}})+([.,][0-9]*)?$"
_GROUPED = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def looks_numeric(cell: str) -> bool:
    is_plain = cell.replace(".", "", 1).isdecimal()  # Most are, and this is far quicker than the pattern.
    return len(cell) < 400 and (is_plain or _NUMBER_LIKE.fullmatch(cell.strip()) is not None)


def is_bound(cell: str) -> bool:
    """Whether it is like `<0.5`, which a laboratory writes for a value that it could not measure."""
    bound = _BOUND.fullmatch(cell.strip())
    return bound is not None and looks_numeric(bound[1])


def mostly_numeric(cells: Iterable[str], missing: Iterable[str] = MISSING) -> bool | None:
    """Whether a column is one of numbers, though some of its cells may be bad. None if every cell is missing.

    It is if half of its cells are numbers. However few they are, it also is if the rest are bounds, or if the numbers
    vary and the rest are one or two marks, such as `ND` or `-`.
    """
    filled = [cell for cell in map(str.strip, cells) if cell not in missing]
    if not (numbers := list(filter(looks_numeric, filled))):
        return False if filled else None
    if 2 * len(numbers) >= len(filled) - filled.count(UNKNOWN):
        return True
    marks = [cell for cell in set(filled) - {*numbers, UNKNOWN} if not is_bound(cell)]
    return not marks or (len(marks) <= 2 and len(set(numbers)) >= _VARIED)


def without_missing(cells: pa.Array, missing: Iterable[str]) -> pa.Array:
    """Trimmed text, with null for each missing cell."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(list(missing))), None, cells)


def find_decimal(cells: pa.Array, separator: str, where: Callable[[int], str]) -> str | None:
    """The decimal mark of these cells, or None if they have no mark.

    1,234 may be a thousand or one. So may 1.234, where the separator is the semicolon of the countries that
    group with points. Any other cell with a mark settles it.
    """
    doubtful = pc.match_substring_regex(cells, _GROUPED)
    digits = rf"^[+\-−]?[0-9]*({_NARROW_SPACE}[0-9]{{3}})*"
    marked = {mark: pc.match_substring_regex(cells, rf"{digits}[{mark}][0-9]+([eE].*)?$") for mark in ".,"}
    sure = {mark: pc.sum(pc.and_not(mask, doubtful)).as_py() or 0 for mark, mask in marked.items()}
    if any(sure.values()):
        return max(sure, key=sure.__getitem__)
    first = {mark: pc.index(mask, True).as_py() for mark, mask in marked.items()}
    for mark in ",." if separator == ";" else ",":
        if first[mark] >= 0:
            raise InputError(
                f"{where(first[mark])} holds {cells[first[mark]].as_py()!r}, in which {mark!r} may mark decimals "
                f"or thousands. If decimals, pass decimal={mark!r}; if thousands, save the file without them."
            )
    return "." if first["."] >= 0 else None


def to_numbers(cells: pa.Array, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The cells as float64, with NaN for null, and the positions of those that are no numbers."""
    if decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    bad = np.empty(0, np.int64)
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.replace_substring(cells, "−", "-")
        is_grouped = pc.match_substring_regex(cells, _SPACED)
        cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, _NARROW_SPACE, ""), cells)
        good = pc.match_substring_regex(cells, _NUMBER).fill_null(True)
        numbers = pc.if_else(good, cells, None).cast(pa.float64())
        bad = np.flatnonzero(~good.to_numpy(zero_copy_only=False))
    return numbers.to_numpy(zero_copy_only=False), bad


def not_a_number(where: str, cell: str) -> str:
    advice = "Correct it, name it in missing_values, or leave the column out of the features."
    if looks_numeric(cell):
        advice = "Save numbers with one decimal mark throughout, and no thousands separator, unit or bracket."
    elif is_bound(cell):
        advice = "Put a number in the place of each bound, name it in missing_values, or leave the column out."
    return f"{where} holds {cell[:60]!r}, which is not a number. {advice}"
