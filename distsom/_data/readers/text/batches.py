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
from .dialects import esom_shape, refuse_libsvm, som_pak_label_and_weight, som_pak_shape
from .lines import BLANKS, CannotSplit, Lines, open_lines, split
from .sample import is_comment
from .shape import Shape, find_shape
from .words import QUOTED_NA, mark_quoted_na

_BATCH_CELLS, _BATCH_CHARACTERS = 2**19, 2**24
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 1000, 2**20
_SUMMARY = re.compile(r"\s*((grand )?totals?|sum|mean|average)\s*:?\s*", re.IGNORECASE)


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


def sample_and_shape(lines: Lines, options: Options) -> tuple[list[str], Shape]:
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
    return sample, shape


def read_batches(
    file: Location,
    options: Options,
    expect: Callable[[], Expected | None] = lambda: None,
    note_padding: Callable[[int], None] = lambda count: None,
) -> Iterator[Batch]:
    """`expect` says what the batches so far have shown, so that clean pieces can be parsed straight into numbers."""
    with open_lines(file, options.encoding) as lines:
        sample, shape = sample_and_shape(lines, options)
        lines.put_back(sample[shape.skip :])
        n_rows, last = 0, None

        def is_full(n_cells: int) -> bool:
            return n_cells >= _BATCH_CELLS or lines.n_characters > most_characters or clean.has_next()

        with closing(CleanPieces(lines, shape, expect)) as clean:
            while True:
                most_characters = lines.n_characters + _BATCH_CHARACTERS
                if parsed := clean.take():
                    numbers = range(lines.number + 1 - parsed.numbers.shape[1], lines.number + 1)
                    batch = Batch(file, shape, parsed, n_rows, numbers)
                else:
                    batch = next_rows(lines, shape, n_rows, is_full)
                    note_padding(batch.n_padding)
                    if not batch.lines:
                        break
                    last = batch
                yield batch
                n_rows += len(batch.lines)
    check_row_count(file, shape, n_rows)
    if last:
        check_last_row(last)


def check_row_count(file: Location, shape: Shape, n_rows: int) -> None:
    if not n_rows:
        raise InputError(f"{file} has a header but no rows.")
    if shape.n_rows not in (None, n_rows):
        raise InputError(f"{file} declares {shape.n_rows:,} rows, but has {n_rows:,}.")


def may_sum_up(text: str) -> bool:
    """Whether its last line is one for `check_last_row` to look at."""
    return _SUMMARY.search(text, text.rfind("\n", 0, -1) + 1) is not None


def check_last_row(batch: Batch) -> None:
    assert not isinstance(batch.cells, Parsed)
    firsts = batch.cells[:: len(batch.shape.names)].to_pylist()
    is_summary = firsts and _SUMMARY.fullmatch(firsts[-1]) and firsts.count(firsts[-1]) == 1
    if is_summary and batch.first_row + len(firsts) > 2 and (word := firsts[-1].strip()) not in batch.shape.words:
        raise InputError(
            f"{batch.file}, line {batch.lines[-1]:,} starts with {word!r}, so it probably sums up the others. "
            f"Remove it, or pass words={word!r} if it is a row like them."
        )


def next_rows(lines: Lines, shape: Shape, first_row: int, is_full: Callable[[int], bool]) -> Batch:
    """Rows line by line, until so many cells fill a batch.

    Blank lines and comments are passed over. A row of empty cells is a row, unless it only pads the end of the file.
    """
    cells: list[str] = []
    numbers: list[int] = []
    empty: list[int] = []  # The lines of the empty rows since the last that held anything.
    width = len(shape.names)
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
            if is_full(len(cells)):
                break
    except csv.Error as error:
        if not lines.is_whole and not lines.ahead(1) and lines.is_between_pieces:  # The quote may close further on.
            raise CannotSplit from None
        advice = "Is a quote left open, or the file cut short?"
        raise InputError(f"{lines.file}, line {lines.number:,}: {error}. {advice}") from None
    if not lines.is_whole or width == 1:  # In one column, nothing pads with quotes.
        add_empty_rows()
    return Batch(lines.file, shape, pa.array(cells, pa.string()), first_row, numbers, len(empty))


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
