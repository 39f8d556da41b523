"""A section of the page, and what all sections use."""

from dataclasses import dataclass, field

from .pictures import Size, Sketch
from .tables import ShownTable


@dataclass
class Section:
    title: str
    text: str = ""
    tables: list[ShownTable] = field(default_factory=list)
    sketches: list[Sketch] = field(default_factory=list)
    comes_first: bool = False  # Before the explorer.


def only(shown: int, count: int, what: str, which: str = "the first") -> str:
    return f" Of {count:,} {what}, only {shown:,} are drawn: {which}." if shown < count else ""


def tall(n_lines: int, width: float = 9.0) -> Size:
    return width, 2.4 + 0.17 * n_lines
