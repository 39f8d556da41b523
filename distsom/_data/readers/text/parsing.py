"""The one pass over text files that finds the type of each column, and the rows of each partition.

Where the files allow it, the workers parse their pieces, and report what each has shown. The driver takes the reports
in order. It parses a piece itself only if that has failed or shown something new, since it alone knows the number of
the first row, which messages give.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ...columns import check_names, check_same_names
from ...location import Location
from ...request import Request
from ...scratch import Scratch
from ...stamps import Stamp
from ...table import Partition, Read
from .batches import Batch, Options, check_row_count
from .clean import Expected
from .lines import CannotSplit
from .pieces import Piece, can_split, ranges_of, whole_file
from .shape import Shape
from .spill import Report, Spill
from .stored import Part, store

_FIRST_ROUND, _GROWTH = 16, 8  # Pieces go out in growing rounds, so that an early fault is refused early.
_Result = TypeVar("_Result")


class _Done(NamedTuple):
    n_rows: int
    n_lines: int
    report: Report
    n_padding: int


def _or_none(function: Callable[..., _Result], *arguments: object) -> _Result | None:
    """Whatever has gone wrong, the driver meets it again, or else does the work."""
    try:
        return function(*arguments)
    except (ValueError, OSError, CannotSplit):
        return None


def _try_piece(piece: Piece, known: Spill, scratch: Scratch, number: int) -> _Done:
    spill, above = known.twin(), min(piece.start, 3)  # Some rows and lines lie above any but a first piece.
    [batch] = piece.batches(spill.expected, above, above)
    if batch.lines:
        table = spill.add(batch)
        if scratch.is_seen():
            store(table, scratch, number, piece.file)
    return _Done(len(batch.lines), batch.last_line - above, spill.report(known), batch.n_padding)


class Parse:
    def __init__(self, stamps: Sequence[Stamp], request: Request) -> None:
        self._request, self.scratch = request, Scratch(request.scratch)
        self._options = Options(
            separator=request.separator,
            decimal=request.decimal,
            header=request.header,
            encoding=request.encoding,
            missing_words=request.recipe.missing_words,
            words=request.words or (),
            keeps_empty_rows=request.names_a_file is None,
            unwraps_names=request.unwraps_names,
        )
        try:
            try:
                self._parse(self._ranges(stamps))
            except CannotSplit:
                self._parse([whole_file(stamp, self._options) for stamp in stamps])
        except BaseException:
            self.scratch.remove()
            raise

    @property
    def spill(self) -> Spill:
        assert self._spill is not None  # A file with no rows is an error.
        return self._spill

    def _expected(self) -> Expected | None:
        return self._spill.expected() if self._spill else None

    def _note_header(self, file: Location, shape: Shape) -> None:
        check_names(shape.names[: -2 if shape.open_ended else None], file)
        self.headers.append((file, shape.names))
        if self._request.wanted is None:
            check_same_names(*self.headers[0], file, shape.names)

    def _ranges(self, stamps: Sequence[Stamp]) -> list[Piece]:
        if not all(can_split(stamp, self._options.encoding) for stamp in stamps):
            raise CannotSplit
        pieces = ranges_of(stamps[0], self._options)
        reads = [Read(_or_none, ranges_of, stamp, self._options) for stamp in stamps[1:]]
        for stamp, own in zip(stamps[1:], self._request.perform("read-headers", reads) if reads else (), strict=True):
            pieces += own or ranges_of(stamp, self._options)
        return pieces

    def _tried(self, pieces: list[Piece]) -> Iterator[_Done | None]:
        """Each round starts from what all earlier pieces have shown."""
        first = len(pieces) if pieces[0].stop is None else 1  # The driver parses whole files, and the first range.
        yield from [None] * first
        count = _FIRST_ROUND
        while numbers := range(first, min(first + count, len(pieces))):
            known = self.spill.twin()
            reads = [Read(_or_none, _try_piece, pieces[number], known, self.scratch, number) for number in numbers]
            yield from self._request.perform("parse-text", reads)
            first, count = first + count, count * _GROWTH

    def _note_rows(self, piece: Piece, number: int, n_rows: int, first_row: int, decimal: str | None) -> None:
        if n_rows:
            self.partitions.append(Partition(n_rows, str(piece.file), first_row))
            self.parts.append(Part(number, None if piece.stop is None else piece, decimal))

    def _parse(self, pieces: list[Piece]) -> None:
        self._spill: Spill | None = None
        self.headers: list[tuple[Location, list[str]]] = []
        self.partitions: list[Partition] = []
        self.parts: list[Part] = []
        self.n_padding = n_rows = n_lines = 0  # Padding is the empty rows at the end of a file.
        for number, (piece, done) in enumerate(zip(pieces, self._tried(pieces), strict=True)):
            if not piece.start:
                n_rows = n_lines = 0
                self._note_header(piece.file, piece.shape)
            if done and self.spill.takes(done.report, done.n_rows):
                self._note_rows(piece, number, done.n_rows, n_rows, done.report.decimal)
                n_rows, n_lines = n_rows + done.n_rows, n_lines + done.n_lines
                self.n_padding += done.n_padding
            else:
                for batch in piece.batches(self._expected, n_rows, n_lines):
                    self._add(batch, piece, len(self.parts) if piece.stop is None else number)
                    n_rows, n_lines = n_rows + len(batch.lines), batch.last_line
            if piece.is_last:
                check_row_count(piece.file, piece.shape, n_rows)

    def _add(self, batch: Batch, piece: Piece, number: int) -> None:
        self.n_padding += batch.n_padding
        if batch.lines:
            self._spill = self._spill or Spill(batch, self._request)
            store(self.spill.add(batch), self.scratch, number, batch.file)
            self._note_rows(piece, number, len(batch.lines), batch.first_row, self.spill.decimal)
        elif not self._spill and not piece.is_last:  # There is no row to guess the types from.
            raise CannotSplit
