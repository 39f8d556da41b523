"""The rows of a text file, in batches of bounded size."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from ...._errors import InputError
from ...location import Location
from .cells import looks_numeric
from .clean import Expected, Parsed, parse_clean
from .dialects import esom_shape, refuse_libsvm, som_pak_label_and_weight, som_pak_shape
from .lines import BLANKS, CannotSplit, Lines, open_lines, split
from .sample import is_comment
from .shape import Shape, find_shape
from .words import QUOTED_NA, mark_quoted_na

_MOST_PIECES = 4  # In a batch, where line breaks in quotes keep a row from ending where a piece does.
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 1000, 2**20
_SUMMARY = re.compile(r"\s*((grand )?totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)

Expect: TypeAlias = Callable[[], Expected | None]  # What the batches so far have shown.


class Options(NamedTuple):
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    missing_words: Sequence[str] = ()
    words: Sequence[str] = ()
    keeps_empty_rows: bool = False  # In data they are samples. In a sample sheet or a matrix they are only space.
    unwraps_names: bool = False


class Batch(NamedTuple):
    file: Location
    shape: Shape
    cells: pa.Array | Parsed  # Text, row after row, unless the piece was clean.
    first_row: int
    lines: Sequence[int]
    last_line: int  # That of the text that it took up.
    n_padding: int = 0  # The empty rows after these, at the end of the file.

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


def shape_of(file: Location, options: Options) -> tuple[Shape, str]:
    """With the first lines, from which it is found."""
    with open_lines(file, options.encoding) as lines:
        sample, shape = _sample(lines), None
    if options.separator is None:
        refuse_libsvm(sample, lines.file)
    if options.separator is None and options.header is None:
        shape = esom_shape(sample, lines.file) or som_pak_shape(sample, lines.file)
    given = options.separator, options.decimal, options.header, options.missing_words
    shape = shape or find_shape(sample, lines.file, *given)
    shape.missing, shape.words = (*shape.missing, QUOTED_NA, *options.missing_words), options.words
    shape.keeps_empty_rows = options.keeps_empty_rows and shape.format == "text"
    if options.unwraps_names:
        shape.names = [name.replace("\n", " ") for name in shape.names]
    shape.n_sampled = len(sample)
    return shape, "".join(sample)


def batches_of(lines: Lines, shape: Shape, expect: Expect, first_row: int, n_threads: int) -> Iterator[Batch]:
    """At least one, and as a rule one for each piece. A piece is parsed straight into numbers if it is clean."""
    last = None
    while True:
        if lines.is_between_pieces and (parsed := parse_clean(lines.ahead(), shape, expect(), n_threads)):
            numbers = range(lines.number + 1, lines.number + 1 + parsed.numbers.shape[1])
            lines.skip_piece(len(numbers))
            batch = Batch(lines.file, shape, parsed, first_row, numbers, lines.number)
        else:
            batch = _next_rows(lines, shape, first_row)
        yield batch
        first_row, last = first_row + len(batch.lines), batch if batch.lines else last
        if lines.is_between_pieces and not lines.ahead():
            break
    if last and lines.is_whole:
        _check_last_row(last)


def check_row_count(file: Location, shape: Shape, n_rows: int) -> None:
    if not n_rows:
        raise InputError(f"{file} has a header but no rows.")
    if shape.n_rows not in (None, n_rows):
        raise InputError(f"{file} declares {shape.n_rows:,} rows, but has {n_rows:,}.")


def _check_last_row(batch: Batch) -> None:
    cells, names = batch.cells, batch.shape.names
    firsts = (
        cells.texts.get(names[0], pa.array([])) if isinstance(cells, Parsed) else cells[:: len(names)]
    ).to_pylist()
    is_summary = firsts and _SUMMARY.fullmatch(firsts[-1]) and firsts.count(firsts[-1]) == 1
    if is_summary and batch.first_row + len(firsts) > 2 and (word := firsts[-1].strip()) not in batch.shape.words:
        raise InputError(
            f"{batch.file}, line {batch.lines[-1]:,} starts with {word!r}, so it probably sums up the others. "
            f"Remove it, or pass words={word!r} if it is a row like them."
        )


def _next_rows(lines: Lines, shape: Shape, first_row: int) -> Batch:
    """Rows line by line, until one ends where a piece does. The first batch of a file holds the whole sample.

    Blank lines and comments are passed over. A row of empty cells is a row, unless it only pads the end of the file.
    """
    cells: list[str] = []
    numbers: list[int] = []
    empty: list[int] = []  # The lines of the empty rows since the last that held anything.
    width, last_piece = len(shape.names), lines.n_begun + _MOST_PIECES
    marked = (mark_quoted_na(line, shape.separator) for line in lines) if shape.quotes_words else lines

    def add_empty_rows() -> None:
        cells.extend([""] * (width * len(empty)))
        numbers.extend(empty)
        empty.clear()

    try:
        for row in split(marked, shape.separator, quotes=not shape.open_ended):
            first = row[0] if row else ""
            if len(row) != width or not first or first[0] in "# \t" or shape.open_ended:
                if not "".join(row).strip():
                    if shape.keeps_empty_rows and len(row) >= width and (width > 1 or '""' in lines.last):
                        empty.append(lines.number)
                    continue
                if is_comment(row, width, shape.starts_with_words) or (first[:1] == "#" and shape.open_ended):
                    continue
                if len(row) != width or shape.open_ended:
                    number = first_row + len(numbers) + len(empty) + 1
                    row = _fit(row, shape, f"{lines.file}, row {number:,} (line {lines.number:,})")
            if empty:
                add_empty_rows()
            cells += row
            numbers.append(lines.number)
            if (lines.is_between_pieces or lines.n_begun > last_piece) and (
                first_row or lines.number >= shape.n_sampled
            ):
                break
    except csv.Error as error:
        if not lines.is_whole and not lines.ahead() and lines.is_between_pieces:  # The quote may close further on.
            raise CannotSplit from None
        advice = "Is a quote left open, or the file cut short?"
        raise InputError(f"{lines.file}, line {lines.number:,}: {error}. {advice}") from None
    if not lines.is_whole or width == 1:  # In one column, nothing pads with quotes.
        add_empty_rows()
    return Batch(lines.file, shape, pa.array(cells, pa.string()), first_row, numbers, lines.number, len(empty))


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
