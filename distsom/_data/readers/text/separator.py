"""Which mark parts the cells of a table."""

import io
import re
from typing import NamedTuple

from ...._errors import InputError
from .cells import MISSING, looks_numeric
from .lines import BLANKS
from .sample import CELLS_LOOKED_AT, QUOTED_CELL, Row, body_of, filled_rows

_SEPARATORS = ("\t", ";", "|", ",", BLANKS)  # The rarer a mark is within cells, the earlier it comes.
_LINES_LOOKED_AT = 200
_DECIMAL_COMMA = re.compile(r"[^,]*\d,\d[^,]*")


class _Split(NamedTuple):
    """The first lines, as one separator parts them."""

    separator: str
    rows: list[Row]
    body: list[list[str]]
    cells: list[str]  # Those of the body that are not missing.
    share_of_numbers: float

    @classmethod
    def of(cls, lines: list[str], separator: str) -> "_Split":
        rows = filled_rows(lines, separator)
        body = body_of(rows)
        cells = [cell for row in body for cell in row[:CELLS_LOOKED_AT] if cell.strip() not in MISSING]
        return cls(separator, rows, body, cells, sum(map(looks_numeric, cells)) / max(len(cells), 1))

    @property
    def width(self) -> int:
        return len(self.body[0]) if self.body else 0

    @property
    def share_of_rows(self) -> float:
        return sum(len(row.cells) == self.width for row in self.rows) / len(self.rows)

    @property
    def is_possible(self) -> bool:
        """It is not if it parts only a name such as `day 1`, above a single column of numbers."""
        n_single = sum(len(row.cells) == 1 and looks_numeric(row.cells[0]) for row in self.rows)
        if self.width < 2 or self.share_of_rows <= n_single / len(self.rows):
            return False
        return self.share_of_numbers > 0 or (self.separator != BLANKS and self.share_of_rows > 2 / 3)

    @property
    def reaches_through(self) -> bool:
        """Whether it parts most rows alike. A rare mark need only part the last, below any number of titles."""
        return self.share_of_rows > 0.5 or (self.separator not in (",", BLANKS) and len(self.rows[-1].cells) > 1)

    @property
    def parts_the_header(self) -> bool:
        """Whether the row above the body, if any, is as long. R leaves out the name of the first column."""
        top = next(place for place, row in enumerate(self.rows) if row.cells is self.body[0])
        above = [row.cells for row in self.rows[:top] if not row.cells[0].startswith("#")]
        return not above or max(self.width - 1, 2) <= len(above[-1]) <= self.width

    @property
    def has_decimal_commas(self) -> bool:
        """Whether its cells hold commas, and only within numbers."""
        cells = [cell for cell in self.cells if "," in cell]
        return bool(cells) and all(_DECIMAL_COMMA.fullmatch(cell) and looks_numeric(cell) for cell in cells)

    def merits(self) -> tuple[bool, ...]:
        """What speaks for it, the weightiest first. Blanks find a number in many a note, so they need more of them."""
        return (
            self.reaches_through,
            self.share_of_numbers == 1,
            self.parts_the_header,
            self.share_of_numbers >= 0.5 if self.separator == BLANKS else self.share_of_numbers > 0,
            self.has_decimal_commas,
        )


def _without_quoted_marks(lines: list[str]) -> list[str]:
    """What lies within quotes says nothing of the separator, so each such cell becomes one letter or digit."""

    def stand_in(quoted: re.Match[str]) -> str:
        return "NA" if quoted[1].strip() in MISSING else "0" if looks_numeric(quoted[1]) else "x"

    return list(io.StringIO(QUOTED_CELL.sub(stand_in, "".join(lines)), newline=""))


def find_separator(lines: list[str], file: object) -> str:
    lines = _without_quoted_marks(lines[:_LINES_LOOKED_AT])
    text = "".join(lines)
    splits = [_Split.of(lines, mark) for mark in _SEPARATORS if mark in text or mark == BLANKS]
    possible = {split.separator: split for split in splits if split.is_possible}
    if "\t" in possible and possible["\t"].reaches_through and possible["\t"].share_of_numbers:
        possible.pop(BLANKS, None)  # They would pass over an empty cell between two tabs.
    if not possible:  # There is one column, whose name must stay whole.
        return next((mark for mark in ",;|\t" if mark not in text), ",")
    regular = {mark: split.share_of_rows == 1 for mark, split in possible.items()}
    best = max(possible, key=lambda mark: (*possible[mark].merits(), regular[mark]))
    for mark, split in possible.items():
        if best == "," and mark != BLANKS and split.share_of_rows > 0.5 and split.has_decimal_commas:
            raise InputError(
                f"{file} either has commas between its cells, or {mark!r} between them and decimal commas. "
                f"Pass separator=',' or separator={mark!r}."
            )
    return best
