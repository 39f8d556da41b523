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
from .batches import Batch, Options, check_row_count, read_batches
from .clean import Expected
from .lines import CannotSplit
from .pieces import Piece, can_split, pieces_of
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
    batch, last_line = piece.batch(spill.expected(), above, above)
    if batch.lines:
        table = spill.add(batch)
        if scratch.is_seen():
            store(table, scratch, number, piece.file)
    return _Done(len(batch.lines), last_line - above, spill.report(known), batch.n_padding)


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
                self._in_pieces(stamps)
            except CannotSplit:
                self._in_order(stamps)
        except BaseException:
            self.scratch.remove()
            raise

    def _begin(self) -> None:
        self._spill: Spill | None = None
        self.headers: list[tuple[Location, list[str]]] = []
        self.partitions: list[Partition] = []
        self.parts: list[Part] = []
        self.n_padding = 0  # The empty rows at the ends of the files.

    def _note_padding(self, count: int) -> None:
        self.n_padding += count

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

    def _add(self, batch: Batch, number: int, piece: Piece | None = None) -> None:
        self._spill = self._spill or Spill(batch, self._request)
        store(self.spill.add(batch), self.scratch, number, batch.file)
        self.partitions.append(Partition(len(batch.lines), str(batch.file), batch.first_row))
        self.parts.append(Part(number, piece, self.spill.decimal))

    def _in_order(self, stamps: Sequence[Stamp]) -> None:
        self._begin()
        for stamp in stamps:
            for batch in read_batches(stamp.file, self._options, self._expected, self._note_padding):
                if batch.first_row == 0:
                    self._note_header(stamp.file, batch.shape)
                self._add(batch, len(self.parts))

    def _pieces(self, stamps: Sequence[Stamp]) -> list[Piece]:
        if not all(can_split(stamp, self._options.encoding) for stamp in stamps):
            raise CannotSplit
        pieces = pieces_of(stamps[0], self._options)
        reads = [Read(_or_none, pieces_of, stamp, self._options) for stamp in stamps[1:]]
        for stamp, own in zip(stamps[1:], self._request.perform("read-headers", reads) if reads else (), strict=True):
            pieces += own or pieces_of(stamp, self._options)
        return pieces

    def _tried(self, pieces: list[Piece]) -> Iterator[_Done | None]:
        """Each round starts from what all earlier pieces have shown."""
        yield None
        first, count = 1, _FIRST_ROUND
        while numbers := range(first, min(first + count, len(pieces))):
            known = self.spill.twin()
            reads = [Read(_or_none, _try_piece, pieces[number], known, self.scratch, number) for number in numbers]
            yield from self._request.perform("parse-text", reads)
            first, count = first + count, count * _GROWTH

    def _in_pieces(self, stamps: Sequence[Stamp]) -> None:
        self._begin()
        pieces, n_rows, n_lines = self._pieces(stamps), 0, 0
        for number, (piece, done) in enumerate(zip(pieces, self._tried(pieces), strict=True)):
            if not piece.start:
                n_rows = n_lines = 0
                self._note_header(piece.file, piece.shape)
            if done and self.spill.takes(done.report, done.n_rows):
                if done.n_rows:
                    self.partitions.append(Partition(done.n_rows, str(piece.file), n_rows))
                    self.parts.append(Part(number, piece, done.report.decimal))
                n_rows, n_lines = n_rows + done.n_rows, n_lines + done.n_lines
                self._note_padding(done.n_padding)
            else:
                batch, n_lines = piece.batch(self._expected(), n_rows, n_lines)
                if batch.lines:
                    self._add(batch, number, piece)
                elif not number:  # There is no row to guess the types from.
                    raise CannotSplit
                n_rows += len(batch.lines)
                self._note_padding(batch.n_padding)
            if piece.is_last:
                check_row_count(piece.file, piece.shape, n_rows)
