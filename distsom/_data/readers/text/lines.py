"""From a file to pieces of text, lines and rows of cells."""

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from fsspec.utils import infer_compression

from ...._errors import InputError
from ...location import Location, reading

MAX_LINE = 2**24  # characters
BLANKS = " "  # as a separator: any run of spaces and tabs
_PIECE = 2**22  # characters
_ENCODING_ADVICE = 'Name its encoding in the option encoding, for example "cp1252" or "utf-16".'


class CannotSplit(Exception):
    """A file must be read from its start, as where a quoted cell has a line break in it."""


class Lines(Iterator[str]):
    """A file's text in pieces of whole lines. A piece can be taken at once, or line by line."""

    def __init__(self, file: Location, pieces: Iterator[str], n_above: int = 0, is_whole: bool = True) -> None:
        self.file, self._pieces = file, pieces
        self.is_whole = is_whole  # Whether the pieces end where the file does.
        self.number = n_above  # That of the last line that was taken.
        self.last = ""  # The last of the lines that were taken one by one.
        self.n_begun = 0  # The pieces that those came from.
        self._ahead, self._current, self._length = "", io.StringIO(), 0

    @property
    def is_between_pieces(self) -> bool:
        return self._current.tell() == self._length

    def ahead(self) -> str:
        """The next piece that has not been begun, or nothing at the end. It stays where it is."""
        self._ahead = self._ahead or next(self._pieces, "")
        return self._ahead

    def skip_piece(self, n_lines: int) -> None:
        self._ahead, self.number = "", self.number + n_lines

    def skip_lines(self, count: int) -> None:
        """What is left of their piece then counts as not begun."""
        list(itertools.islice(self, count))
        self._ahead = self._current.read() + self._ahead

    def __next__(self) -> str:
        if self.is_between_pieces:
            if not (piece := self.ahead()):
                raise StopIteration
            self._ahead, self._current, self._length = "", io.StringIO(piece, newline=""), len(piece)
            self.n_begun += 1
        line = self.last = self._current.readline()
        self.number += 1
        if len(line) > MAX_LINE:
            raise InputError(f"{self.file}, line {self.number:,} is longer than the limit of {MAX_LINE:,} characters.")
        if "\0" in line:
            raise InputError(f"{self.file}, line {self.number:,} holds a zero byte. Is it text? {_ENCODING_ADVICE}")
        return line.removeprefix("\ufeff") if self.number == 1 else line


@contextmanager
def decoding(file: Location, encoding: str | None) -> Iterator[None]:
    with reading(file, "text"):
        try:
            yield
        except UnicodeError:
            raise InputError(f"{file} is not {encoding or 'UTF-8'} text. {_ENCODING_ADVICE}") from None


def _read_ahead(read: Callable[[], str], pool: ThreadPoolExecutor) -> Iterator[str]:
    """Each piece is fetched and unpacked while the last one is parsed."""
    coming = pool.submit(read)
    while piece := coming.result():
        coming = pool.submit(read)
        yield piece


@contextmanager
def open_lines(file: Location, encoding: str | None, reads_ahead: bool = False) -> Iterator[Lines]:
    def read() -> str:
        return stream.read(_PIECE) + stream.readline(MAX_LINE + 1)

    options = {"compression": infer_compression(file.name), "encoding": encoding or "utf-8", "newline": ""}
    with decoding(file, encoding), file.open("rt", **options) as stream, ThreadPoolExecutor(1) as pool:
        yield Lines(file, _read_ahead(read, pool) if reads_ahead else iter(read, ""))


def split(lines: Iterable[str], separator: str, strict: bool = True, quotes: bool = True) -> Any:
    """A `csv.reader`. Spaces that pad a separator are skipped, so that a quote after them still counts."""
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip() for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)
