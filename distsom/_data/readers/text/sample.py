"""The first lines of a file as rows of cells, from which its shape is guessed."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from .cells import MISSING, looks_numeric
from .lines import split

PREAMBLE = 100  # The rows in which a header is looked for.
CELLS_LOOKED_AT = 200  # In each row.
# A cell in quotes, whichever of the usual marks is the separator.
QUOTED_CELL = re.compile(r'(?<![^\t;|, \r\n])"((?:[^"]|"")*+)"(?![^\t;|, \r\n])')


class Row(NamedTuple):
    cells: list[str]
    start: int  # The number of lines above it.
    stop: int  # The number of its last line.


def count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def has_number(cells: list[str]) -> bool:
    return any(map(looks_numeric, cells[:CELLS_LOOKED_AT]))


def is_comment(cells: list[str], width: int, may_be_word: bool = False) -> bool:
    """Whether a row starts with # and could not be data. In a column of words, `#ff0000` `may_be_word`."""
    if not cells[0].startswith("#") or cells[0].strip() in MISSING:
        return False
    if len(cells) != width:
        return True
    if may_be_word:
        return cells[0].startswith("# ") and not has_number(cells)
    return cells[0] == "#" or not has_number(cells)


def filled_rows(lines: list[str], separator: str) -> list[Row]:
    reader, rows, above = split(lines, separator, strict=False), [], 0
    try:
        for cells in reader:
            if count_filled(cells):
                rows.append(Row(cells, above, reader.line_num))
            above = reader.line_num
    except csv.Error:  # A cell is past the size limit: it is not this separator, or parsing will name the fault.
        pass
    return rows


def body_of(rows: list[Row]) -> list[list[str]]:
    """The rows of the usual length among those that hold a number."""
    every = [row.cells for row in rows]
    plain = [cells for cells in every if not cells[0].startswith("#")]
    unspaced = (cells for cells in every if not re.match(r"#(\s|$)", cells[0]))
    data = list(filter(has_number, plain)) or list(filter(has_number, unspaced)) or plain or every
    lengths = Counter(map(len, data))
    known = {len(cells) for cells in plain[:PREAMBLE] if not has_number(cells)}
    width = max(lengths, key=lambda length: (lengths[length], length in known, length), default=0)
    return [cells for cells in data if len(cells) == width]
