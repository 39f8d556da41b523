"""A drawing as part of the page, and the room that all of them may take."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

import matplotlib as mpl
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from .._numerics.threads import serial_blas

Size = tuple[float, float]  # In inches.
USUAL, SMALL, LARGE = (5.6, 4.4), (3.4, 2.7), (11.0, 8.0)
_PRINT_DPI = 300
_STYLE: Any = {
    "svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9,
    "figure.autolayout": False, "figure.constrained_layout.use": False,
}  # fmt: skip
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
        with mpl.rc_context(_STYLE), serial_blas(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(self.size, dpi=72, layout="compressed")
            FigureCanvasSVG(figure)  # So that text is measured once, for the layout and the drawing alike.
            self.draw(ax=figure.add_subplot())
            figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
            figure.set_layout_engine(None)  # With one, Matplotlib would draw everything twice.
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
