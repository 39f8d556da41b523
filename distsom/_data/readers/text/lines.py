"""From a file to rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from ...._errors import InputError
from ...location import Location, reading

MAX_LINE = 2**24  # characters
BLANKS = " "  # as a separator: any run of spaces and tabs
_ENCODING_ADVICE = 'Name its encoding in the option encoding, for example "cp1252" or "utf-16".'


@contextmanager
def open_lines(file: Location, encoding: str | None) -> Iterator[Iterator[str]]:
    def lines(stream: IO[str]) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{file}, line {number:,} is longer than the limit of {MAX_LINE:,} characters.")
            if "\0" in line:
                raise InputError(f"{file}, line {number:,} holds a zero byte. Is it text? {_ENCODING_ADVICE}")
            yield line.removeprefix("\ufeff") if number == 1 else line

    options = {"compression": "infer", "encoding": encoding or "utf-8", "newline": ""}
    with reading(file, "text"), file.open("rt", **options) as stream:
        try:
            yield lines(stream)
        except UnicodeError:
            raise InputError(f"{file} is not {encoding or 'UTF-8'} text. {_ENCODING_ADVICE}") from None


def split(lines: Iterable[str], separator: str, strict: bool = True) -> Any:
    """A `csv.reader`. Spaces that pad a separator are skipped, so that a quote after them still counts."""
    if separator == BLANKS:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
