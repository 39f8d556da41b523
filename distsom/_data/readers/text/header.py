"""Which of the first rows is the header, and where the data begins."""

import itertools
from typing import NamedTuple

from ...._errors import InputError
from .cells import MISSING, is_bound, looks_numeric, mostly_numeric
from .number_names import numbers_are_names
from .sample import PREAMBLE, Row, body_of, count_filled, is_comment

_ROWS_COMPARED = 50


class Header(NamedTuple):
    cells: list[str]  # Empty if there is no header.
    first_row: int  # The place of the first row of data.


class HeaderSearch:
    def __init__(self, rows: list[Row], file: object) -> None:
        self.rows, self.file, self.body = rows, file, body_of(rows)
        self.width, top = len(self.body[0]), self.body[:100]
        self.numeric = [column for column in range(self.width) if mostly_numeric(cells[column] for cells in top)]
        self.n_used = max(column for cells in top for column in range(self.width) if cells[column].strip()) + 1

    def find(self, header: bool | None) -> Header:
        """`header` is what the user has said."""
        found, first = self._words_above_numbers(may_be_header=header is not False)
        if found:
            return found
        if first is None:  # There is nothing but words.
            full = (at for at, row in enumerate(self.rows) if self._is_full(row.cells))
            first, header = next(full, 0), header is not False
        else:
            first = self._top_of_data(first)
        cells = self.rows[first].cells
        if header is None and len(cells) == self.width:
            header = self._judge_numbers(self.rows[first])
        return Header(cells, first + 1) if header else Header([], first)

    def _is_full(self, cells: list[str]) -> bool:
        return len(cells) >= self.n_used and not is_comment(cells, self.width)

    def _is_words(self, cells: list[str]) -> bool:
        """Whether it has no number in any column of numbers."""
        own = (cells[column] for column in self.numeric if column < len(cells))
        return not any(looks_numeric(cell) or is_bound(cell) for cell in own)

    def _as_header(self, cells: list[str]) -> list[str] | None:
        width = self.width
        if cells[0].startswith("#"):  # NumPy's savetxt writes it as a comment.
            cells = cells[1:] if cells[0] == "#" and len(cells) > width else [cells[0].lstrip("# "), *cells[1:]]
        if len(cells) == width - 1 and self.n_used == width and width > 2:  # R gives no name to its row names.
            cells = ["", *cells]
        cells = cells + [""] * (width - len(cells))
        if not self._is_words(cells):
            return None
        if names := [cells[column].strip() for column in self.numeric if column or width == 1]:
            fits = not count_filled(cells[width:]) and 2 * sum(name not in MISSING for name in names) > len(names)
        else:  # Only the first column holds numbers.
            fits = bool(self.numeric) and count_filled(cells) >= self.n_used and cells[0].strip() not in MISSING
        return cells[:width] if fits else None

    def _words_above_numbers(self, may_be_header: bool) -> tuple[Header | None, int | None]:
        """The row of words that fits the columns best, and the place of the first row that has a number."""
        best, best_rank, first = None, (False, 0), None
        for place, row in enumerate(self.rows[:PREAMBLE]):
            n_filled = count_filled(row.cells)
            if not self._is_words(row.cells) and not is_comment(row.cells, self.width):
                first = place if first is None else first
                if best or (len(row.cells) >= self.n_used and n_filled > 2) or n_filled >= self.n_used:
                    break
            elif may_be_header and (names := self._as_header(row.cells)):
                rank = (len(row.cells) == self.width, n_filled)
                if not best or rank > best_rank or (rank == best_rank and self._is_title(best.first_row - 1, row)):
                    best, best_rank = Header(names, place + 1), rank
        return best, first

    def _is_title(self, place: int, rival: Row) -> bool:
        """Of two rows that fit equally well, the upper is a title if it is a comment, or stands apart."""
        row = self.rows[place]
        return row.cells[0].startswith("#") or rival.start > row.stop or len(row.cells) == 1

    def _top_of_data(self, first: int) -> int:
        """Above the first number, a short row of words is a title. A full one is data with bad or missing cells."""
        while first and len(cells := self.rows[first - 1].cells) == self.width and not is_comment(cells, self.width):
            n_filled = count_filled(cells)
            is_short = n_filled < self.n_used and not self._has_name_like_missing(cells)
            if is_short and any(cells[at].strip() not in MISSING for at in self.numeric if at):
                break
            if n_filled == 1 and self.width > 1 and cells[0].strip() not in MISSING:
                break
            first -= 1
        return first

    def _has_name_like_missing(self, cells: list[str]) -> bool:
        """Whether it is like `,NA,K`: empty above an index, and full from there on."""
        names = list(itertools.dropwhile(lambda cell: not cell, map(str.strip, cells[: self.n_used])))
        return all(names) and any(name in MISSING for name in names)

    def _judge_numbers(self, row: Row) -> bool:
        others = [cells for cells in self.body if cells is not row.cells][:_ROWS_COMPARED]
        are_names = numbers_are_names(row.cells, others, self.numeric)
        if are_names is None:
            raise InputError(
                f"{self.file}, line {row.start + 1} could be a header or a row of data: it starts with "
                f"{', '.join(map(repr, row.cells[:4]))}. Pass header=True or header=False (--header or --no-header)."
            )
        return are_names
