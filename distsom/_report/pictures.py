"""A drawing as part of the page, and the room that all of them may take."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import quote

import matplotlib as mpl
from matplotlib.figure import Figure

Size = tuple[float, float]  # In inches.
USUAL, SMALL, LARGE = (5.6, 4.4), (3.4, 2.7), (11.0, 8.0)
_PRINT_DPI = 300
_UNQUOTED = " /:=,;()+-.[]{}*"


class Picture(NamedTuple):
    title: str
    caption: str
    source: str
    wide: bool


class Sketch(NamedTuple):
    """A picture that is yet to be drawn."""

    title: str
    caption: str
    draw: Callable[..., object]  # It takes `ax`.
    size: Size = USUAL

    def drawn(self) -> Picture:
        """An SVG whose text is text, so that the browser's fonts draw it."""
        text = io.StringIO()
        with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(self.size, layout="compressed")
            self.draw(ax=figure.add_subplot())
            figure.savefig(text, format="svg", dpi=_PRINT_DPI, metadata={"Date": None, "Creator": None})
        source = "data:image/svg+xml;charset=utf-8," + quote(" ".join(text.getvalue().split()), _UNQUOTED)
        return Picture(self.title, self.caption, source, self.size[0] > 8)


class Gallery:
    """Draws sketches while there is room for them, and notes the others."""

    def __init__(self, n_bytes: int) -> None:
        self.room, self.left_out = n_bytes, list[str]()

    def draw(self, sketches: Sequence[Sketch]) -> list[Picture]:
        pictures = []
        for sketch in sketches:
            picture = sketch.drawn()
            if len(picture.source) <= self.room:
                self.room -= len(picture.source)
                pictures.append(picture)
            else:
                self.left_out.append(sketch.title)
        return pictures
