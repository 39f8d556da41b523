"""The header and the keywords of one data set of an FCS file."""

import re
from typing import IO, NamedTuple

from ..._errors import InputError

HEADER_BYTES = 58
_VERSIONS = ("2.0", "3.0", "3.1", "3.2")
_STANDARD_KEYWORD = re.compile(rb"\$(P\d+[A-Z]+|PAR|TOT|DATATYPE|BYTEORD|SPILLOVER|TIMESTEP|(BEGIN|END)[A-Z]+)")


class Span(NamedTuple):
    """The first and the last byte of a segment, counted from the start of its data set. It is absent if both are 0."""

    first: int
    last: int


def plain_name(keyword: bytes) -> str:
    """In lower case and without its $. Every keyword that we look up is ASCII."""
    return repr(keyword.strip().removeprefix(b"$").lower())[2:-1]


class Keywords:
    """Values stay bytes until they are asked for, since instruments put any bytes into those that nobody reads."""

    def __init__(self, stored: dict[bytes, bytes], encoding: str | None, file: object) -> None:
        self.stored, self.encoding, self._file = stored, encoding, file
        standard_last = sorted(stored, key=lambda keyword: keyword.startswith(b"$"))
        self._values = {plain_name(keyword): stored[keyword].strip() for keyword in standard_last}

    def get(self, name: str, default: str = "") -> str:
        """An empty value is as good as none."""
        return self.decoded(name, self._values.get(name, b"")).strip() or default

    def __getitem__(self, name: str) -> str:
        if value := self.get(name):
            return value
        raise ValueError(f"it lacks the keyword ${name.upper()}")

    def decoded(self, name: str, value: bytes) -> str:
        encoding = "utf-8" if value.isascii() else self.encoding or "utf-8"  # The option may be a sample sheet's.
        try:
            return value.decode(encoding)
        except (UnicodeError, LookupError):
            raise InputError(
                f"{self._file}: the keyword ${name.upper()} holds {value[:60]!r}, which is not {encoding} text. "
                'Name its encoding in the option encoding, for example "cp1252".'
            ) from None

    def span(self, segment: str) -> Span:
        return Span(int(self.get(f"begin{segment}", "0")), int(self.get(f"end{segment}", "0")))


class Head(NamedTuple):
    version: str
    keywords: Keywords
    events: Span  # Where the header has them. The keywords may say otherwise.


def _pairs(text: bytes) -> dict[bytes, bytes]:
    """The first byte is the delimiter. Doubled, it stands for itself in a value, and after a keyword for no value."""
    mark = re.escape(text[:1])
    pairs = re.findall(rb"([^%b]++)%b((?:[^%b]|%b%b)*+)(?:%b|\Z)|[^%b]++" % ((mark,) * 7), text[1:])
    for keyword, value in pairs:
        if _STANDARD_KEYWORD.fullmatch(value):
            raise ValueError(
                f"{value.decode()} stands where the value of {keyword[:40]!r} should. "
                f"A value before it holds the delimiter {text[:1]!r} without doubling it"
            )
    return {keyword: value.replace(2 * text[:1], text[:1]).rstrip(b"\0") for keyword, value in pairs if keyword.strip()}


def read_head(stream: IO[bytes], size: int, offset: int, encoding: str | None, file: object) -> Head:
    def segment(span: Span) -> bytes:
        if not 0 <= span.first <= span.last < size - offset:
            raise EOFError("its header points past the end of the file, which may be cut short")
        stream.seek(offset + span.first)
        return stream.read(span.last - span.first + 1)

    header = segment(Span(0, HEADER_BYTES - 1))
    version = next((version for version in _VERSIONS if header.startswith(f"FCS{version}".encode())), None)
    if version is None:
        raise ValueError(f"it starts with {header[:6]!r}, and the versions 2.0 to 3.2 are read")
    offsets = [int(header[start : start + 8].strip() or 0) for start in range(10, 42, 8)]
    text = segment(Span(*offsets[:2]))
    keywords = Keywords(_pairs(text), encoding, file)
    if 0 < (supplement := keywords.span("stext")).first < supplement.last:
        more = segment(supplement)
        more = more if more[:1] == text[:1] else text[:1] + more if more[:1] == b"$" else b""  # Some store a zip here.
        keywords = Keywords((_pairs(more) if more else {}) | keywords.stored, encoding, file)
    return Head(version, keywords, Span(*offsets[2:]))
