"""Whether `NA` or `None` in a column of text is a missing cell, or a word such as Namibia's code.

Among numbers they are always missing. Among words, the rest of the file shows what is meant, or else the user must say.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .cells import MISSING
from .sample import QUOTED_CELL

# R writes a missing cell as NA, and the word as "NA". The parsers drop quotes, so the word gets this spelling on the
# way. No file can have it, since zero bytes are refused.
QUOTED_NA = "NA\0"
MAY_BE_WORDS = ("NA", "na", "None", QUOTED_NA)
_BARE_CELL = re.compile(r"[^\t;|, \r\n]+")
_BARE_WORD = re.compile(r"(?<![^\t;|, \r\n])[^\t;|, \r\n\d+.-][^\t;|, \r\n]*")
_NO_WORDS = {*MISSING, "TRUE", "FALSE", "true", "false", "Inf", "inf"}
_CODES = {"NA": re.compile(r"[A-Z]{2}"), "na": re.compile(r"[a-z]{2}")}


def quotes_only_words(lines: list[str]) -> bool:
    """Whether every word is in quotes, and some other cells are not. Dates count as no words."""
    rest, n_quoted = QUOTED_CELL.subn(" ", "".join(lines))
    return bool(n_quoted and _BARE_CELL.search(rest)) and all(
        cell[0] in _NO_WORDS for cell in _BARE_WORD.finditer(rest)
    )


def mark_quoted_na(text: str, separator: str) -> str:
    if '"' not in text or '"NA"' not in text:  # The test for one character is many times quicker.
        return text
    within_cell = rf"[^{re.escape(separator)}\r\n]"
    return re.sub(rf'"NA"(?<!{within_cell}....)(?!{within_cell})', f'"{QUOTED_NA}"', text)


def as_read(cells: pa.Array, missing: Collection[str], has_quoted_na: bool) -> pa.Array:
    """Stored text, with null for the spellings that have turned out to be `missing`."""
    if missing:
        cells = pc.if_else(pc.is_in(cells, pa.array(list(missing), pa.string())), None, cells)
    return pc.if_else(pc.equal(cells, QUOTED_NA), "NA", cells) if has_quoted_na else cells


def spellings_that_fit(words: Iterable[str]) -> frozenset[str]:
    """Those that would not stand out among these words: `None` anywhere, and `NA` among codes of two letters."""
    others = {word for word in words if word not in MISSING and word != QUOTED_NA}
    codes = [mark for mark, code in _CODES.items() if 2 * sum(map(bool, map(code.fullmatch, others))) > len(others)]
    return frozenset(["None", QUOTED_NA, *codes])


class Usage(NamedTuple):
    """How a file writes its cells, as its first rows show, and what the user has said."""

    words: Collection[str]
    among_numbers: Collection[str]  # The spellings of a missing cell that its numeric columns have.
    quotes_words: bool

    def is_word(self, spelling: str, fitting: Collection[str]) -> bool | None:
        """In a column of text, with the spellings that are `fitting` there. None if both readings are likely."""
        if spelling.removesuffix("\0") in self.words:
            return True
        if self.quotes_words and spelling == "NA":
            return False
        fits, marks_missing = spelling in fitting or self.quotes_words, spelling in self.among_numbers
        return fits if fits != marks_missing else None


def _advice(spelling: str) -> str:
    return f"Pass words={spelling!r} or missing_values={spelling!r} (--words or --missing-values)."


def doubt_left(doubt: str | None, named: Iterable[str]) -> str | None:
    """None if the doubt is about one of the spellings that the user has `named`."""
    return None if doubt is None or doubt.endswith(tuple(map(_advice, named))) else doubt


def doubt_about(file: object, name: str, spelling: str) -> str:
    spelling = spelling.removesuffix("\0")
    return f"{file}: column {name!r} holds {spelling!r}, which may be a word or a missing cell. {_advice(spelling)}"
