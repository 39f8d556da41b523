"""Pieces of text in which every line is a plain row. Arrow parses those many times faster, and on several threads.

A piece with anything unusual in it is left to the reader that goes line by line, which alone gives messages.
"""

import csv
import re
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...._numerics import Array
from .cells import UNKNOWN
from .lines import BLANKS, MAX_LINE, Lines
from .shape import Shape
from .words import mark_quoted_na

_MOST_THREADS = 8


class Expected(NamedTuple):
    """What the rows so far have shown."""

    numeric: dict[str, bool]  # The columns of numbers, and whether each must be written as integers.
    decimal: str | None
    names: list[str]


class Parsed(NamedTuple):
    numbers: Array  # (numeric columns, rows)
    texts: dict[str, pa.Array]  # The other columns.


def _looks_plain(text: str, separator: str, has_integers: bool) -> bool:
    """Each test for one character is quick, and spares the one after it."""
    if len(text) > MAX_LINE or "\0" in text or text[0] in "#\ufeff" or ("#" in text and re.search("[\r\n]#", text)):
        return False
    if has_integers and any(
        letter in text and f"0{letter}" in text for letter in "xX"
    ):  # Arrow would read hexadecimal.
        return False
    if '"' not in text:
        return True
    inner = rf'[^\x{{{ord(separator):x}}}\r\n"]'
    return text.count('"') % 2 == 0 and not pc.match_substring_regex(pa.scalar(text), f'{inner}"{inner}| "').as_py()


def _has_plain_rows(shape: Shape) -> bool:
    return shape.separator != BLANKS and shape.separator.isascii() and not shape.open_ended


def parse_clean(text: str, shape: Shape, expected: Expected | None) -> Parsed | None:
    if not (text and _has_plain_rows(shape) and expected and expected.numeric):
        return None
    if set(expected.names) != set(shape.names) or not _looks_plain(
        text, shape.separator, any(expected.numeric.values())
    ):
        return None
    types = {name: pa.int64() if whole else pa.float64() for name, whole in expected.numeric.items()}
    data = (mark_quoted_na(text, shape.separator) if shape.quotes_words else text).encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=shape.names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=shape.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(shape.names, pa.string()) | types,
                null_values=[*shape.missing, UNKNOWN],
                decimal_point=expected.decimal or ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = dict(zip(shape.names, table.columns, strict=True))
    numbers = np.array([columns.pop(name).to_numpy() for name in expected.numeric], np.float64)
    has_blank_rows = np.isnan(numbers[:, np.isnan(numbers[0])]).all(axis=0).any()
    has_broken_cells = '"' in text and text.count("\n") != table.num_rows
    has_long_cells = any(pc.max(pc.binary_length(cells)).as_py() > csv.field_size_limit() for cells in columns.values())
    if has_blank_rows or has_broken_cells or has_long_cells:
        return None
    return Parsed(numbers, {name: cells.combine_chunks() for name, cells in columns.items()})


class CleanPieces:
    """Parses the pieces ahead, in case they are clean."""

    def __init__(self, lines: Lines, shape: Shape, expect: Callable[[], Expected | None]) -> None:
        self.lines, self.shape, self.expect = lines, shape, expect
        self.applies = _has_plain_rows(shape)
        self._n_threads = min(pa.cpu_count(), _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._n_threads)
        self._begun: deque[tuple[str, Future[Parsed | None]]] = deque()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def has_next(self) -> bool:
        """Whether a piece lies just ahead that may be clean. The last is not, since a row in it may sum up the rest."""
        return self.applies and self.lines.is_between_pieces and len(self._eligible(1)) > 0

    def _eligible(self, count: int) -> list[str]:
        pieces = self.lines.ahead(count + 1)
        return (
            pieces[:-1]
            if len(pieces) < 2 or pieces[-1][:4096].strip(f"{self.shape.separator}# \t\r\n")
            else pieces[:-2]
        )

    def take(self) -> Parsed | None:
        """The next piece, if it is clean. If not, it stays where it is."""
        if not self.has_next() or not (expected := self.expect()):
            return None
        pieces = self._eligible(self._n_threads + 1)
        while self._begun and self._begun[0][0] is not pieces[0]:
            self._begun.popleft()
        for text in pieces[len(self._begun) :]:
            self._begun.append((text, self._pool.submit(parse_clean, text, self.shape, expected)))
        if parsed := self._begun.popleft()[1].result():
            self.lines.skip_piece(parsed.numbers.shape[1])
        return parsed
