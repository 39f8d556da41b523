"""From a file to pieces of text, lines and rows of cells."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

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

    def __init__(self, file: Location, stream: IO[str], n_above: int = 0, is_whole: bool = True) -> None:
        self.file, self._stream = file, stream
        self.is_whole = is_whole  # Whether the stream ends where the file does.
        self.number = n_above  # That of the last line that was taken.
        self.n_characters = 0  # Of the lines that were taken one by one.
        self.last = ""  # The last of those.
        self._ahead: deque[str] = deque()
        self._current: deque[str] = deque()  # What is left of the piece that has been begun.

    @property
    def is_between_pieces(self) -> bool:
        return not self._current

    def ahead(self, count: int) -> list[str]:
        """The next so many pieces that have not been begun, or all that there are."""
        while len(self._ahead) < count and (text := self._stream.read(_PIECE)):
            self._ahead.append(text + self._stream.readline(MAX_LINE + 1))
        return list(self._ahead)[:count]

    def skip_piece(self, n_lines: int) -> None:
        self._ahead.popleft()
        self.number += n_lines

    def put_back(self, lines: list[str]) -> None:
        self._current.extendleft(reversed(lines))
        self.number -= len(lines)

    def __next__(self) -> str:
        if not self._current:
            if not self.ahead(1):
                raise StopIteration
            self._current.extend(io.StringIO(self._ahead.popleft(), newline=""))
        line = self.last = self._current.popleft()
        self.number += 1
        self.n_characters += len(line)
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


@contextmanager
def open_lines(file: Location, encoding: str | None) -> Iterator[Lines]:
    options = {"compression": infer_compression(file.name), "encoding": encoding or "utf-8", "newline": ""}
    with decoding(file, encoding), file.open("rt", **options) as stream:
        yield Lines(file, stream)


def split(lines: Iterable[str], separator: str, strict: bool = True, quotes: bool = True) -> Any:
    """A `csv.reader`. Spaces that pad a separator are skipped, so that a quote after them still counts."""
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip() for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)
