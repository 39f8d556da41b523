"""Pieces of text in which every line is a plain row. Arrow parses those many times faster.

A piece with anything unusual in it is left to the reader that goes line by line, which alone gives messages.
"""

import csv
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...._numerics import Array
from .cells import UNKNOWN
from .lines import BLANKS, MAX_LINE
from .shape import Shape
from .words import mark_quoted_na

_SMALLEST_BLOCK = 2**19  # The bytes that one of several threads parses.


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
    if has_integers and any(letter in text and f"0{letter}" in text for letter in "xX"):  # Arrow reads hexadecimal.
        return False
    if '"' not in text:
        return True
    inner = rf'[^\x{{{ord(separator):x}}}\r\n"]'
    return text.count('"') % 2 == 0 and not pc.match_substring_regex(pa.scalar(text), f'{inner}"{inner}| "').as_py()


def parse_clean(text: str, shape: Shape, expected: Expected | None, n_threads: int) -> Parsed | None:
    has_plain_rows = shape.separator != BLANKS and shape.separator.isascii() and not shape.open_ended
    if not (text and has_plain_rows and expected and expected.numeric and set(expected.names) == set(shape.names)):
        return None
    if not _looks_plain(text, shape.separator, any(expected.numeric.values())):
        return None
    types = {name: pa.int64() if whole else pa.float64() for name, whole in expected.numeric.items()}
    data = (mark_quoted_na(text, shape.separator) if shape.quotes_words else text).encode()
    block_size = max(len(data) // n_threads + 1, _SMALLEST_BLOCK)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=shape.names, use_threads=n_threads > 1, block_size=block_size),
            pyarrow.csv.ParseOptions(
                delimiter=shape.separator, ignore_empty_lines=False, newlines_in_values='"' in text
            ),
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
