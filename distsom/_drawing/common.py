"""What the pictures have in common: cells on a grid, colour bars, and text that stays as typed."""

import functools
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import colors, font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colorbar import Colorbar
from numpy.typing import ArrayLike

from .._errors import InputError
from .._numerics import Array
from .._numerics.grid import Grid

MOST_AS_SHAPES = 100  # Cells. More are stored as an image, which takes less room but longer to make.
EMPTY_EDGE = "#c8c8c8"
_WIDE_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Hiragino Sans", "PingFang SC", "Microsoft YaHei")


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    return ax


def literal(text: object, limit: int = 40) -> str:
    """Text that Matplotlib will not read as mathematics, cut to fit."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split(" "))
    return (text if len(text) <= limit else text[: limit - 1] + "…").replace("$", r"\$")


def percent(share: float) -> str:
    """With one decimal, and never 0% or 100% unless it is."""
    if np.isnan(share):
        return ""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def setting_text(value: object) -> str:
    if isinstance(value, tuple):
        return " × ".join(map(str, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


@functools.cache
def _fallback_fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [name for name in _WIDE_FONTS if name in installed][:1]


def font() -> dict[str, Any]:
    """For users' text, which may be in a script that the default font lacks."""
    return {"fontfamily": [*mpl.rcParams["font.family"], *_fallback_fonts()]}


def name_ticks(axis: Axis, names: Sequence[object], most: int = 25, **style: Any) -> None:
    """Label the positions 0, 1, …, or every few of them if they are many."""
    places = range(0, len(names), -(-len(names) // most))
    axis.set_ticks(places, [literal(names[place], 24) for place in places], **font(), **style)


def color_bar(ax: Axes, mappable: ScalarMappable, label: str) -> Colorbar:
    """Beside the axes, or under them if they are a flat strip."""
    width, height = (abs(high - low) for low, high in (ax.get_xlim(), ax.get_ylim()))
    flat = ax.get_aspect() == 1 and width > 2.5 * height
    bar = ax.figure.colorbar(mappable, ax=ax, shrink=0.8, location="bottom" if flat else "right")
    bar.set_label(textwrap.fill(literal(label, 60), 32, break_long_words=False), **font())  # A short bar would cut it.
    return bar


def cell_outline(hexagonal: bool) -> Array:
    if hexagonal:
        angles = np.pi / 6 + np.arange(6) * np.pi / 3
        return np.column_stack([np.cos(angles), np.sin(angles)]) / np.sqrt(3)
    return np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


def frame(ax: Axes, grid: Grid, corners: Array) -> None:
    """Axes that fit these points, with row 0 at the top."""
    low, high = corners.reshape(-1, 2).min(axis=0), corners.reshape(-1, 2).max(axis=0)
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal", xlabel="column", ylabel="row")
    for axis, count, pitch in (
        (ax.xaxis, grid.shape[1], 1),
        (ax.yaxis, grid.shape[0], 0.75**0.5 if grid.hexagonal else 1),
    ):
        ticks = np.array(ticker.MaxNLocator(6, integer=True).tick_values(0, max(count - 1, 1)))
        ticks = ticks[(ticks >= 0) & (ticks < count)].astype(int)
        axis.set_ticks(ticks * pitch, ticks)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def cells(
    ax: Axes, grid: Grid, values: Array, centers: Array | None = None, size: float = 1, **style: Any
) -> PolyCollection:
    """A coloured cell for each value, at each node unless `centers` are given. NaN is a hollow cell."""
    centers = grid.positions() if centers is None else centers
    shapes, values = centers[:, None] + size * cell_outline(grid.hexagonal), np.ravel(values).astype(float)
    filled, many = np.isfinite(values), len(values) > MOST_AS_SHAPES
    hollow = PolyCollection(shapes[~filled], facecolors="none", edgecolors=EMPTY_EDGE, rasterized=many)
    hollow.set_linewidth(0.5 if len(values) <= 2500 else 0.15)
    drawn = PolyCollection(
        shapes[filled], array=values[filled], edgecolors="face", linewidths=0.2, rasterized=many, **style
    )
    drawn.set_antialiased(not many)  # Sharp edges take a third of the bytes in a picture of print quality.
    ax.add_collection(hollow)
    ax.add_collection(drawn)
    frame(ax, grid, shapes)
    return drawn


def on_grid(grid: Grid, values: ArrayLike, dtype: type = float) -> Array:
    values = np.asarray(values, dtype)
    if values.shape not in (grid.shape, (grid.size,)):
        raise InputError(f"Expected one value for each node of a {grid.shape} map, not the shape {values.shape}.")
    return values.ravel()


def count_scale(counts: Array) -> colors.Normalize:
    """Logarithmic where a few cells would otherwise take the whole range."""
    positive = counts[counts > 0]
    skewed = len(positive) and positive.max() > 30 * np.median(positive)
    return colors.LogNorm() if skewed else colors.Normalize(0)


def check_image_shape(shape: Sequence[int], n_features: int) -> None:
    if len(shape) < 2 or tuple(shape[2:]) not in ((), (3,)) or np.prod(shape) != n_features or min(shape) < 1:
        raise InputError(
            f"image_shape must be (height, width) or (height, width, 3) and hold {n_features} values, not {shape}."
        )


def mosaic(centers: Array, images: Array) -> tuple[Array, Array]:
    """One RGBA picture with each image, of values in [0, 1], near its centre, and that picture's extent."""
    height, width = images.shape[1:3]
    zoom = max(1, 32 // max(height, width))
    images = images.repeat(zoom, 1).repeat(zoom, 2).reshape(len(images), height * zoom, width * zoom, -1)
    pitch = round(max(height, width) * zoom * 1.2)
    corners = np.round(centers * pitch).astype(int)
    picture = np.zeros((*(corners.max(axis=0)[::-1] + images.shape[1:3]), 4))
    for (x, y), image in zip(corners, images, strict=True):
        patch = picture[y : y + image.shape[0], x : x + image.shape[1]]
        patch[..., :3], patch[..., 3] = image, 1
    left, top = -images.shape[2] / 2, -images.shape[1] / 2
    return picture, np.array([left, left + picture.shape[1], top + picture.shape[0], top]) / pitch


def images(ax: Axes, centers: Array, values: Array, shape: Sequence[int], step: int = 1) -> None:
    """Each row of `values` as an image at its centre. The centres lie `step` apart."""
    norm = colors.Normalize(values.min(), values.max())
    picture, extent = mosaic(centers / step, norm(values).data.reshape(-1, *shape))
    ax.imshow(picture, extent=tuple(extent * step), interpolation="none")
    if len(shape) == 2:  # No one bar explains three channels.
        color_bar(ax, ScalarMappable(norm, "gray"), "value")
