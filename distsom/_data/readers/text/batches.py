"""The rows of a text file, in batches of bounded size."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from ...._errors import InputError
from ...location import Location
from .cells import looks_numeric
from .dialects import esom_shape, som_pak_label_and_weight, som_pak_shape
from .lines import BLANKS, open_lines, split
from .shape import Shape, find_shape, is_comment

_BATCH_CELLS = 2**19
_BATCH_CHARACTERS = 2**24
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 1000, 2**20
_SUMMARY = re.compile(r"\s*((grand )?totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)


class Batch(NamedTuple):
    file: Location
    shape: Shape
    cells: pa.Array  # Text, row after row.
    first_row: int
    lines: list[int]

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
    file: Location, separator: str | None, decimal: str | None, header: bool | None, encoding: str | None
) -> Iterator[Batch]:
    with open_lines(file, encoding) as lines:
        sample = _sample(lines)
        shape = None
        if separator is None and header is None:
            shape = esom_shape(sample, file) or som_pak_shape(sample, file)
        shape = shape or find_shape(sample, file, separator, decimal, header)
        n_rows, size, mark = 0, 0, 0

        def counted() -> Iterator[str]:
            nonlocal size
            for line in itertools.chain(sample[shape.skip :], lines):
                size += len(line)
                yield line

        cells: list[str] = []
        numbers: list[int] = []
        for line, row in _table_rows(file, shape, counted()):
            if len(cells) >= _BATCH_CELLS or size - mark > _BATCH_CHARACTERS:
                yield Batch(file, shape, pa.array(cells, pa.string()), n_rows, numbers)
                n_rows, cells, numbers, mark = n_rows + len(numbers), [], [], size
            cells += row
            numbers.append(line)
    if not numbers:
        raise InputError(f"{file} has a header but no rows.")
    if shape.n_rows not in (None, n_rows + len(numbers)):
        raise InputError(f"{file} declares {shape.n_rows:,} rows, but has {n_rows + len(numbers):,}.")
    first_cells = cells[:: len(shape.names)]
    if _SUMMARY.fullmatch(row[0]) and first_cells.count(row[0]) == 1 and len(first_cells) > 2:
        raise InputError(f"{file}, line {line:,} starts with {row[0]!r}, so it sums up the others. Remove it.")
    yield Batch(file, shape, pa.array(cells, pa.string()), n_rows, numbers)


def _table_rows(file: Location, shape: Shape, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row, of full length, after the number of its line. Blank rows and comments are passed over."""
    reader, width, n_rows = split(lines, shape.separator), len(shape.names), 0
    try:
        for row in reader:
            first = row[0] if row else ""
            if len(row) != width or not first or first[0] in "# \t" or shape.open_ended:
                if not "".join(row).strip() or is_comment(row, width) or (first[:1] == "#" and shape.open_ended):
                    continue
                row = _fit(row, shape, f"{file}, row {n_rows + 1:,} (line {shape.skip + reader.line_num:,})")
            n_rows += 1
            yield shape.skip + reader.line_num, row
    except csv.Error as error:
        line = shape.skip + reader.line_num
        raise InputError(f"{file}, line {line:,}: {error}. Is a quote left open, or the file cut short?") from None


def _fit(row: list[str], shape: Shape, where: str) -> list[str]:
    width = len(shape.names)
    if shape.open_ended and len(row) >= width - 2:
        return [*row[: width - 2], *som_pak_label_and_weight(row[width - 2 :])]
    spare = all(name.startswith("column ") for name in shape.names[len(row) :])  # a trailing separator made them
    if not "".join(row[width:]).strip() and spare and not shape.open_ended:
        return (row + [""] * width)[:width]
    separator = "blanks" if shape.separator == BLANKS else repr(shape.separator)
    commas = shape.separator == "," and len(row) > width and all(map(looks_numeric, row))
    raise InputError(
        f"{where} has {len(row)} cells between {separator}, but the table has {width - 2 * shape.open_ended} columns. "
        + ("Do its numbers have commas in them?" if commas else "Is it cut short, or a note and no row?")
    )
