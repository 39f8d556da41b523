"""How a table lies in its file: the separator, the header, and the lines above it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...._errors import InputError
from ...columns import check_names
from .cells import MISSING, UNKNOWN, looks_numeric, mostly_numeric
from .header import Header, HeaderSearch
from .lines import BLANKS
from .sample import PREAMBLE, QUOTED_CELL, Row, body_of, filled_rows
from .separator import find_separator
from .words import quotes_only_words


@dataclass
class Shape:
    format: str
    separator: str
    names: list[str]
    skip: int  # lines above the first row
    named: bool = True
    missing: tuple[str, ...] = MISSING
    excluded: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    n_rows: int | None = None  # if the file declares it
    grid: tuple[str | None, ...] = ()  # a SOM_PAK map's topology, columns, rows and neighbourhood
    open_ended: bool = False  # SOM_PAK's last two columns, the label and the weight, come from any further cells.
    starts_with_words: bool = False  # Whether its first column holds them.
    quotes_words: bool = False  # Whether words are in quotes and numbers are not, as R writes them.
    keeps_empty_rows: bool = False  # Whether a row of empty cells is a row.
    n_sampled: int = 0  # The first lines, from which all this was found and the types will be.
    words: Sequence[str] = ()  # What the user has said are plain words.


def _find_header(rows: list[Row], header: bool | None, missing_words: Sequence[str], file: object) -> Header:
    """The user's words for a missing cell must not make a first row of data look like a header."""
    marks = {*missing_words, UNKNOWN}
    plain = [row._replace(cells=["NA" if cell.strip() in marks else cell for cell in row.cells]) for row in rows]
    found = HeaderSearch(plain, file).find(header)
    if found.cells and plain[found.first_row - 1] != rows[found.first_row - 1]:
        return found._replace(cells=HeaderSearch(rows, file).find(True).cells)
    return found


def _starts_with_quoted_names(lines: list[str], rows: list[Row], width: int) -> bool:
    """Whether every cell of the first row is in quotes, above numbers that are not. R writes any header so."""
    first = rows[0]
    is_quoted = len(QUOTED_CELL.findall("".join(lines[first.start : first.stop]))) == len(first.cells) == width
    needs_quotes = any("," in cell and looks_numeric(cell) for cell in first.cells)
    return is_quoted and not needs_quotes and all(map(str.strip, first.cells[1:])) and quotes_only_words(lines)


def _refuse_if_one_column(rows: list[Row], body: list[list[str]], separator: str, file: object) -> None:
    """For a table that seems to have no header, but a single cell above it."""
    if separator == "," and all(re.fullmatch(r"[+-]?\d+,\d+([eE][+-]?\d+)?", ",".join(cells)) for cells in body):
        raise InputError(
            f"{file} is either one column with decimal commas, or two columns under a title. "
            "Pass decimal=',' or separator=','."
        )
    has_words = all(not all(map(looks_numeric, cells)) for cells in body)
    if separator == BLANKS and has_words and len(rows) == len(body) + 1 and rows[0].stop == rows[1].start:
        raise InputError(
            f"{file} is either one column of text, or several columns between blanks under a title. "
            "Pass separator=',' or separator=' '."
        )


def _name_columns(cells: list[str]) -> tuple[list[str], dict[str, str]]:
    """The names, and those among them of the leading columns that have none, where pandas and R name the rows."""
    names = [cell.strip() or f"column {place + 1}" for place, cell in enumerate(cells)]
    n_unnamed = next((place for place, cell in enumerate(cells) if cell.strip()), 0)
    if n_unnamed and "index" not in names:
        names[0] = "index"
    return names, dict.fromkeys(names[:n_unnamed], "row index")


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
        separator = find_separator(lines, file)
        separator = ";" if separator == decimal else separator
    rows = filled_rows(lines, separator)
    if not rows:
        raise InputError(f"{file} is empty.")
    body = body_of(rows)
    width = len(body[0])
    check_names([str(i) for i in range(width)], file)
    early = rows[: 2 * PREAMBLE]
    lines = lines[: early[-1].stop]
    if header is not False and _starts_with_quoted_names(lines, rows, width):
        cells, first = rows[0].cells, 1
    else:
        cells, first = _find_header(rows, header, missing_words, file)
    if first >= len(rows):
        raise InputError(f"{file} has a header but no rows.")
    if guessed and not cells and width > 1 and len(rows[max(first - 1, 0)].cells) == 1:
        _refuse_if_one_column(rows, body, separator, file)
    names, excluded = _name_columns(cells) if cells else ([str(i) for i in range(width)], {})
    top = rows[first - 1 if cells else first]
    return Shape(
        "text",
        separator,
        names,
        top.stop if cells else top.start,  # An empty row below the header is a row of missing cells.
        named=bool(cells),
        excluded=excluded,
        starts_with_words=separator != BLANKS and mostly_numeric(row.cells[0] for row in early[first:]) is False,
        quotes_words=quotes_only_words(lines[top.start :]),
    )
