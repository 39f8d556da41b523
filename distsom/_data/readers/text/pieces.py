"""Ranges of a plain file's bytes, each of which any worker can parse on its own."""

import codecs
import io
import itertools
import re
from typing import NamedTuple

from fsspec.utils import infer_compression

from ...location import Location
from ...stamps import Stamp, unchanged
from .batches import Batch, Options, check_last_row, may_sum_up, next_rows, sample_and_shape
from .clean import Expected, parse_clean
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
    start: int
    stop: int

    @property
    def file(self) -> Location:
        return self.stamp.file

    @property
    def is_last(self) -> bool:
        return self.stop == self.stamp.size

    def _text(self) -> str:
        first, length = max(self.start - 1, 0), self.stop - self.start
        with unchanged([self.stamp]), decoding(self.file, self.encoding):
            for overlap in (_OVERLAP, length):
                last = min(self.stop + overlap, self.stamp.size or 0)
                data = self.file.fs.cat_file(self.file.path, start=first, end=last)
                end = data.find(b"\n", self.stop - 1 - first) + 1 or (len(data) if last == self.stamp.size else 0)
                if end:
                    begin = (data.find(b"\n", 0, end) + 1 or end) if self.start else 0
                    return str(memoryview(data)[begin:end], self.encoding or "utf-8")
        raise CannotSplit

    def batch(self, expected: Expected | None, first_row: int, n_lines_above: int) -> tuple[Batch, int]:
        """Its rows, and the number of its last line."""
        text = self._text()
        if not self.start:
            stream = io.StringIO(text, newline="")
            n_lines_above = len(list(itertools.islice(stream, self.shape.skip)))
            text = text[stream.tell() :]
        if not (self.is_last and may_sum_up(text)) and (parsed := parse_clean(text, self.shape, expected)):
            numbers = range(n_lines_above + 1, n_lines_above + 1 + parsed.numbers.shape[1])
            return Batch(self.file, self.shape, parsed, first_row, numbers), numbers[-1]
        lines = Lines(self.file, io.StringIO(text, newline=""), n_lines_above, is_whole=self.is_last)
        batch = next_rows(lines, self.shape, first_row, lambda n_cells: False)
        if self.is_last:
            if self.start and not batch.lines:  # The empty rows at the end may have begun in an earlier piece.
                raise CannotSplit
            check_last_row(batch)
        return batch, lines.number


def pieces_of(stamp: Stamp, options: Options) -> list[Piece]:
    """They depend on the file alone. The first holds the header, and the rows from which the types are guessed."""
    with open_lines(stamp.file, options.encoding) as lines:
        sample, shape = sample_and_shape(lines, options)
    size, sample_bytes = stamp.size or 0, len("".join(sample).encode(options.encoding or "utf-8"))
    if sample_bytes > _LARGEST_SAMPLE:
        raise CannotSplit
    count = max(size // max(_PIECE_BYTES, sample_bytes + 4), 1)
    cuts = [size * number // count for number in range(count + 1)]
    return [Piece(stamp, shape, options.encoding, start, stop) for start, stop in itertools.pairwise(cuts)]
