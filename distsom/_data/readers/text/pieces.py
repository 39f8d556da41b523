"""The pieces of a text file: ranges of its bytes that any worker can parse or, where it cannot be cut, all of it."""

import codecs
import itertools
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import pyarrow as pa
from fsspec.utils import infer_compression

from ...location import Location
from ...stamps import Stamp, unchanged
from .batches import Batch, Expect, Options, batches_of, check_row_count, shape_of
from .lines import CannotSplit, Lines, decoding, open_lines
from .shape import Shape

_PIECE_BYTES, _LARGEST_SAMPLE = 2**22, 2**23
_OVERLAP = 2**16  # The bytes that are read beyond a range, in the hope that its last line ends there.
_ASCII_BASED = re.compile(r"utf-8(-sig)?|ascii|iso8859-\d+|cp125\d|mac-roman")  # In these, a byte 10 ends a line.


def can_split(stamp: Stamp, encoding: str | None) -> bool:
    """A web server may ignore a range, and an archive unpacks all that comes before one."""
    fs = stamp.file.fs
    seeks = stamp.file.local or fs.protocol == "memory" or (fs.async_impl and "http" not in fs.protocol)
    is_plain = not infer_compression(stamp.file.name) and _ASCII_BASED.fullmatch(
        codecs.lookup(encoding or "utf-8").name
    )
    return bool(stamp.size and seeks and is_plain)


class Piece(NamedTuple):
    """The lines that begin in a range of bytes."""

    stamp: Stamp
    shape: Shape
    encoding: str | None
    start: int = 0
    stop: int | None = None  # None stands for the whole file, which is read from its start.

    @property
    def file(self) -> Location:
        return self.stamp.file

    @property
    def is_last(self) -> bool:
        return self.stop in (None, self.stamp.size)

    def _text(self, stop: int) -> str:
        first, length = max(self.start - 1, 0), stop - self.start
        with unchanged([self.stamp]), decoding(self.file, self.encoding):
            for overlap in (_OVERLAP, length):
                last = min(stop + overlap, self.stamp.size or 0)
                data = self.file.fs.cat_file(self.file.path, start=first, end=last)
                end = data.find(b"\n", stop - 1 - first) + 1 or (len(data) if last == self.stamp.size else 0)
                if end:
                    begin = (data.find(b"\n", 0, end) + 1 or end) if self.start else 0
                    return str(memoryview(data)[begin:end], self.encoding or "utf-8")
        raise CannotSplit

    def _lines(self, n_above: int) -> AbstractContextManager[Lines]:
        if self.stop is None:
            return open_lines(self.file, self.encoding, reads_ahead=True)
        return nullcontext(Lines(self.file, iter([self._text(self.stop)]), n_above, is_whole=self.is_last))

    def batches(self, expect: Expect, first_row: int = 0, n_lines_above: int = 0) -> Iterator[Batch]:
        """A range gives just one. A whole file is the driver's work, and has all its threads."""
        with self._lines(n_lines_above) as lines:
            lines.skip_lines(0 if self.start else self.shape.skip)
            for batch in batches_of(lines, self.shape, expect, first_row, pa.cpu_count() if self.stop is None else 1):
                if self.start and self.is_last and not batch.lines:  # The empty rows may have begun in another piece.
                    raise CannotSplit
                yield batch


def whole_file(stamp: Stamp, options: Options) -> Piece:
    return Piece(stamp, shape_of(stamp.file, options)[0], options.encoding)


def ranges_of(stamp: Stamp, options: Options) -> list[Piece]:
    """They depend on the file alone. The first holds the header, and the rows from which the types are guessed."""
    shape, sample = shape_of(stamp.file, options)
    size, sample_bytes = stamp.size or 0, len(sample.encode(options.encoding or "utf-8"))
    if sample_bytes > _LARGEST_SAMPLE:
        raise CannotSplit
    count = max(size // max(_PIECE_BYTES, sample_bytes + 4), 1)
    cuts = [size * number // count for number in range(count + 1)]
    return [Piece(stamp, shape, options.encoding, start, stop) for start, stop in itertools.pairwise(cuts)]


def read_batches(file: Location) -> list[Batch]:
    """All the cells of a small file, as text."""
    piece = whole_file(Stamp.of(file), Options())
    found = [batch for batch in piece.batches(lambda: None) if batch.lines]
    check_row_count(file, piece.shape, sum(len(batch.lines) for batch in found))
    return found
