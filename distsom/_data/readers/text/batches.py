"""The rows of a text file, in batches of bounded size."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import pyarrow as pa

from ...._errors import InputError
from ...location import Location
from .cells import looks_numeric
from .clean import CleanPieces, Expected, Parsed
from .dialects import esom_shape, som_pak_label_and_weight, som_pak_shape
from .lines import BLANKS, Lines, open_lines, split
from .shape import Shape, find_shape, is_comment

_BATCH_CELLS, _BATCH_CHARACTERS = 2**19, 2**24
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 1000, 2**20
_SUMMARY = re.compile(r"\s*((grand )?totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)


class Batch(NamedTuple):
    file: Location
    shape: Shape
    cells: pa.Array | Parsed  # Text, row after row, unless the piece was clean.
    first_row: int
    lines: Sequence[int]

    def where(self, row: int, name: str) -> str:
        return f"{self.file}, row {self.first_row + row + 1:,} (line {self.lines[row]:,}): column {name!r}"


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(sample) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) >= 8):
            break
    return sample


def read_batches(
    file: Location,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    missing_words: Sequence[str] = (),
    expect: Callable[[], Expected | None] = lambda: None,
) -> Iterator[Batch]:
    """`expect` says what the batches so far have shown, so that clean pieces can be parsed straight into numbers."""
    with open_lines(file, encoding) as lines:
        sample = _sample(lines)
        shape = None
        if separator is None and header is None:
            shape = esom_shape(sample, file) or som_pak_shape(sample, file)
        shape = shape or find_shape(sample, file, separator, decimal, header, missing_words)
        shape.missing = (*shape.missing, *missing_words)
        lines.put_back(sample[shape.skip :])
        n_rows, first_cells, last_line = 0, [""], 0
        with closing(CleanPieces(lines, shape, expect)) as clean:
            while True:
                if parsed := clean.take():
                    numbers: Sequence[int] = range(lines.number + 1 - parsed.numbers.shape[1], lines.number + 1)
                    yield Batch(file, shape, parsed, n_rows, numbers)
                else:
                    cells, numbers = _next_rows(lines, shape, n_rows, clean)
                    if not numbers:
                        break
                    first_cells, last_line = cells[:: len(shape.names)], numbers[-1]
                    yield Batch(file, shape, pa.array(cells, pa.string()), n_rows, numbers)
                n_rows += len(numbers)
    if not n_rows:
        raise InputError(f"{file} has a header but no rows.")
    if shape.n_rows not in (None, n_rows):
        raise InputError(f"{file} declares {shape.n_rows:,} rows, but has {n_rows:,}.")
    if _SUMMARY.fullmatch(last := first_cells[-1]) and first_cells.count(last) == 1 and n_rows > 2:
        raise InputError(f"{file}, line {last_line:,} starts with {last!r}, so it sums up the others. Remove it.")


def _next_rows(lines: Lines, shape: Shape, first_row: int, clean: CleanPieces) -> tuple[list[str], list[int]]:
    """The cells of a batch of rows, and the number of each row's line. Blank rows and comments are passed over."""
    cells: list[str] = []
    numbers: list[int] = []
    width, most_characters = len(shape.names), lines.n_characters + _BATCH_CHARACTERS
    try:
        for row in split(lines, shape.separator):
            first = row[0] if row else ""
            if len(row) != width or not first or first[0] in "# \t" or shape.open_ended:
                if not "".join(row).strip() or is_comment(row, width) or (first[:1] == "#" and shape.open_ended):
                    continue
                row = _fit(row, shape, f"{lines.file}, row {first_row + len(numbers) + 1:,} (line {lines.number:,})")
            cells += row
            numbers.append(lines.number)
            if len(cells) >= _BATCH_CELLS or lines.n_characters > most_characters or clean.has_next():
                break
    except csv.Error as error:
        advice = "Is a quote left open, or the file cut short?"
        raise InputError(f"{lines.file}, line {lines.number:,}: {error}. {advice}") from None
    return cells, numbers


def _fit(row: list[str], shape: Shape, where: str) -> list[str]:
    width = len(shape.names)
    if shape.open_ended and len(row) >= width - 2:
        return [*row[: width - 2], *som_pak_label_and_weight(row[width - 2 :])]
    spare = all(name.startswith("column ") for name in shape.names[len(row) :])  # a trailing separator made them
    if not "".join(row[width:]).strip() and spare and not shape.open_ended:
        return (row + [""] * width)[:width]
    separator = "blanks" if shape.separator == BLANKS else repr(shape.separator)
    commas = shape.separator == "," and len(row) > width and all(map(looks_numeric, row))
    advice = "Do its numbers have commas in them?" if commas else "Is it cut short, or a note and no row?"
    if shape.separator == "\t" and sum(bool(cell.strip()) for cell in row) == width:
        advice = "If several tabs in a row are one separator, pass separator=' '."
    raise InputError(
        f"{where} has {len(row)} cells between {separator}, but the table has {width - 2 * shape.open_ended} columns. "
        + advice
    )
