"""A scene, and its groups in the same places."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes

from .._numerics import Array
from .._numerics.sums import divide
from .categories import MOST_COLOURS, group_colours
from .common import color_bar, name_ticks

_LEVELS = 64  # Of each colour. More would take room that nobody sees.


def _show(ax: Axes, picture: Array, step: int, **style: object) -> object:
    height, width = (step * side for side in picture.shape[:2])
    ax.set(xlabel="pixel", ylabel="line")
    return ax.imshow(picture, extent=(0, width, height, 0), interpolation="none", **style)  # type: ignore[arg-type]


def draw_bands(ax: Axes, bands: Array, step: int) -> None:
    """Each band is stretched between its 2nd and 98th percentiles. A pixel without values is clear."""
    cells, is_there = [own[~np.isnan(own)] for own in np.moveaxis(bands, 2, 0)], ~np.isnan(bands).all(axis=2)
    low, high = np.transpose([np.percentile(own if len(own) else 0, [2, 98]) for own in cells])
    levels = np.round(np.nan_to_num(divide(bands - low, high - low, 0.5)).clip(0, 1) * _LEVELS) / _LEVELS
    _show(ax, np.dstack([np.broadcast_to(levels, (*is_there.shape, 3)), is_there]), step)


def draw_parts(ax: Axes, codes: Array, names: Sequence[str], step: int, level: str) -> None:
    """`codes` has each pixel's place among the names, or -1."""
    style = {"cmap": colors.ListedColormap(group_colours(len(names))), "vmin": -0.5, "vmax": len(names) - 0.5}
    image = _show(ax, np.ma.masked_less(codes, 0), step, **style)
    name_ticks(color_bar(ax, image, level).long_axis, names, MOST_COLOURS, fontsize="small")  # type: ignore[arg-type]
