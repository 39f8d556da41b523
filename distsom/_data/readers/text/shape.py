"""How a table lies in its file: the separator, the header, and the lines above it."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...._errors import InputError
from ...columns import check_names
from .cells import MISSING, UNKNOWN, looks_numeric, mostly_numeric
from .lines import BLANKS, split

ROW_INDEX = "\0"  # stands for the name of an unnamed first column
_PREAMBLE = 100  # rows in which a header is looked for


@dataclass
class Shape:
    format: str
    separator: str
    names: list[str]
    skip: int  # lines above the first row
    named: bool = True
    missing: tuple[str, ...] = MISSING
    aside: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    n_rows: int | None = None  # if the file declares it
    grid: tuple[str | None, ...] = ()  # a SOM_PAK map's topology, columns, rows and neighbourhood
    open_ended: bool = False  # SOM_PAK's last two columns, the label and the weight, come from any further cells.


def is_comment(row: list[str], width: int) -> bool:
    """A row that starts with # and could not be data."""
    starts = row[0].startswith("#") and row[0].strip() not in MISSING
    return starts and (len(row) != width or row[0] == "#" or not any(map(looks_numeric, row)))


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each row that is not blank, after the number of lines above it."""
    reader, rows, above = split(lines, separator, strict=False), [], 0
    try:
        for row in reader:
            if _filled(row):
                rows.append((above, row))
            above = reader.line_num
    except csv.Error:  # a field past the size limit: not this separator, or an error that parsing will name
        pass
    return rows


def _body(rows: list[tuple[int, list[str]]]) -> list[list[str]]:
    """The rows of the usual length among those that hold a number."""
    plain = [row for _, row in rows if not row[0].startswith("#")] or [row for _, row in rows]
    data = [row for row in plain if any(map(looks_numeric, row[:200]))] or plain
    lengths = Counter(map(len, data))
    known = {len(row) for row in plain[:_PREAMBLE] if not any(map(looks_numeric, row[:200]))}
    width = max(lengths, key=lambda length: (lengths[length], length in known, length), default=0)
    return [row for row in data if len(row) == width]


def _find_separator(lines: list[str]) -> str:
    shares, between_words, blanks_fit = {}, [], False
    for separator in ("\t", ";", "|", ",", BLANKS):
        rows = _rows(lines[:200], separator)
        body = _body(rows)
        cells = [cell for row in body for cell in row[:200] if cell.strip() not in MISSING]
        share = sum(map(looks_numeric, cells)) / max(len(cells), 1)
        if share and len(body[0]) > 1:
            # The rarer marks are no accident if they split the last row, or most rows.
            if separator not in (",", BLANKS) and (2 * len(body) > len(rows) or len(rows[-1][1]) > 1):
                return separator
            shares[separator] = share
            blanks_fit = separator == BLANKS and share >= 0.5 and len(body) >= len(rows) - 1
        elif separator != BLANKS and body and len(body[0]) > 1 and 3 * len(body) > 2 * len(rows):
            between_words.append(separator)
    # A table of words alone, such as a sample sheet, may have a number between two blanks by chance.
    if between_words and set(shares) <= {BLANKS} and not blanks_fit:
        return between_words[0]
    return max(shares, key=shares.__getitem__, default=",")


def _is_axis(row: list[str]) -> bool:
    """Whether these are numbers in strictly rising or falling order, as the wavelengths of spectra are."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in row]
    except ValueError:
        return False
    steps = [b - a for a, b in itertools.pairwise(numbers)]
    return all(step > 0 for step in steps) or all(step < 0 for step in steps)


def _numbers_are_header(row: list[str], body: list[list[str]], numeric: list[int], where: str) -> bool:
    """Judge a first row that has numbers in it."""
    if not row[0].strip():
        numeric = [column for column in numeric if column]
    cells = [row[column].strip() for column in numeric]
    others = [[other[column] for column in numeric] for other in body if other is not row][:50]
    doubt = any(cell not in MISSING and not looks_numeric(cell) for cell in cells)
    if len(cells) > 1 and cells == [str(i) for i in range(len(cells))]:  # what pandas writes for no names
        if not row[0].strip() or not all(re.fullmatch(r"-?\d*", c.strip()) for other in others for c in other):
            return True
        doubt = len(cells) > 2
    if doubt or (len(cells) >= 8 and _is_axis(cells) and not any(map(_is_axis, others))):
        raise InputError(
            f"{where} could be a header or a row of data: it starts with {', '.join(map(repr, row[:4]))}. "
            "Pass header=True or header=False (--header or --no-header)."
        )
    return False


def _find_header(rows: list[tuple[int, list[str]]], header: bool | None, file: object) -> tuple[list[str], int]:
    """The header's cells, if any, and the position of the first row of data."""
    body = _body(rows)
    width = len(body[0])
    numeric = [column for column in range(width) if mostly_numeric(row[column] for row in body[:100])]
    used = max(column for row in body[:100] for column in range(width) if row[column].strip()) + 1

    def is_words(row: list[str]) -> bool:
        return not any(looks_numeric(row[column]) for column in numeric if column < len(row))

    def as_header(row: list[str]) -> list[str] | None:
        if row[0].startswith("#"):  # NumPy's savetxt
            row = row[1:] if row[0] == "#" and len(row) > width else [row[0].lstrip("# "), *row[1:]]
        if len(row) == width - 1 and used == width and width > 2:  # R gives no name to its row names
            row = ["", *row]
        row = row + [""] * (width - len(row))
        names = [row[column].strip() for column in numeric if column or width == 1]
        fits = not _filled(row[width:]) and is_words(row) and sum(n not in MISSING for n in names) * 2 > len(names)
        return row[:width] if fits or (not names and numeric and is_words(row) and _filled(row) == used) else None

    best: tuple[tuple[bool, int], list[str], int] | None = None
    first = None
    for position, (above, row) in enumerate(rows[:_PREAMBLE]):
        if not is_words(row) and not is_comment(row, width):
            first = position if first is None else first
            if best or (len(row) >= used and _filled(row) > 2) or _filled(row) >= used:
                break
        elif header is not False and (names := as_header(row)):
            rank = (len(row) == width, _filled(row))
            # Of two equal candidates, one that is a comment or has a blank line under it is a title.
            if not best or rank > best[0] or (rank == best[0] and _stands_apart(rows, best[2], above)):
                best = (rank, names, position)
    if best:
        return best[1], best[2] + 1
    full = next((at for at, (_, row) in enumerate(rows) if len(row) >= used and not is_comment(row, width)), 0)
    if first is None:  # nothing but words
        return (rows[full][1], full + 1) if header is not False else ([], full)
    # Above the data, a short row of words is a title. A full one is data with bad or missing cells.
    while first and len(row := rows[first - 1][1]) == width and not is_comment(row, width):
        if _filled(row) < used and not all(row[column].strip() in MISSING for column in numeric if column):
            break
        if _filled(row) == 1 and width > 1 and row[0].strip() not in MISSING:
            break
        first -= 1
    above, row = rows[first]
    if len(row) == width and header is None:
        header = _numbers_are_header(row, body, numeric, f"{file}, line {above + 1}")
    return (row, first + 1) if header else ([], first)


def _stands_apart(rows: list[tuple[int, list[str]]], position: int, next_above: int) -> bool:
    above, row = rows[position]
    return row[0].startswith("#") or next_above > above + 1 or len(row) == 1


def _name_columns(cells: list[str]) -> list[str]:
    names = [cell.strip() or f"column {i + 1}" for i, cell in enumerate(cells)]
    return names if cells[0].strip() or len(cells) == 1 else [ROW_INDEX, *names[1:]]


def find_shape(
    lines: list[str],
    file: object,
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    missing_words: Sequence[str] = (),
) -> Shape:
    """Work out a delimited table from its first lines."""
    guessed = separator is None
    if separator is None:
        separator = _find_separator(lines)
        separator = ";" if separator == decimal else separator
    rows = _rows(lines, separator)
    if not rows:
        raise InputError(f"{file} is empty.")
    body = _body(rows)
    check_names([str(i) for i in range(len(body[0]))], file)
    # The user's words for a missing cell must not make a first row of data look like a header.
    plain = [
        (above, ["NA" if cell.strip() in (*missing_words, UNKNOWN) else cell for cell in row]) for above, row in rows
    ]
    cells, first = _find_header(plain, header, file)
    cells = _find_header(rows, True, file)[0] if cells and plain[first - 1] != rows[first - 1] else cells
    if first >= len(rows):
        raise InputError(f"{file} has a header but no rows.")
    pairs = len(body[0]) == 2 and all(re.fullmatch(r"[+-]?\d+,\d+", ",".join(row)) for row in body)
    if guessed and separator == "," and pairs and not cells and first and len(rows[first - 1][1]) == 1:
        raise InputError(
            f"{file} is either one column with decimal commas, or two columns under a title. "
            "Pass decimal=',' or separator=','."
        )
    names = _name_columns(cells) if cells else [str(i) for i in range(len(body[0]))]
    shape = Shape("text", separator, names, rows[first][0], named=bool(cells))
    if names[0] == ROW_INDEX:
        names[0] = "index" if "index" not in names else "column 1"
        shape.aside[names[0]] = "row index"
    return shape
