"""Labels and groups on a grid. Labels have strong colours, and groups pale ones and a G, to tell them apart."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.sparse import coo_array, csgraph

from .._data.writers.palette import pale_colours
from .._numerics import Array
from .._numerics.grid import Grid
from .._passes.results import group_name
from .common import MOST_AS_SHAPES, cell_outline, cells, color_bar, font, literal, name_ticks

MOST_COLOURS = 20
OTHER_COLOUR = "#d0d0d0"
_STRONG = [
    "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf", "#393b79",
    "#e7ba52", "#00441b", "#ad494a", "#7b4173", "#637939", "#fb6a4a", "#6b6ecf", "#00c08b", "#543005", "#c51b7d",
]  # fmt: skip


def label_colours(count: int) -> list[str]:
    """Those past the twentieth are all grey."""
    return _STRONG[:count] + [OTHER_COLOUR] * (count - MOST_COLOURS)


def group_colours(count: int) -> list[str]:
    return [f"#{red:02x}{green:02x}{blue:02x}" for red, green, blue in pale_colours(count)]


def group_codes(groups: Array) -> tuple[Array, list[str]]:
    """Each node's place among the sorted groups, and their names."""
    codes, found = pd.factorize(np.ravel(groups), sort=True, use_na_sentinel=False)
    return codes, list(map(group_name, found))


def _edges(grid: Grid) -> tuple[Array, Array]:
    """The sides that two nodes share, as their ends, and those two nodes."""
    corners = grid.positions()[:, None] + cell_outline(grid.hexagonal)
    sides = np.stack([corners, np.roll(corners, -1, axis=1)], axis=2).reshape(-1, 2, 2)
    middles = np.round(sides.mean(axis=1) * 64).astype(int)
    order = np.lexsort(middles.T)
    first = np.flatnonzero((middles[order[1:]] == middles[order[:-1]]).all(axis=1))
    return sides[order[first]], np.column_stack([order[first], order[first + 1]]) // corners.shape[1]


def borders(grid: Grid, codes: Array) -> Array:
    """The sides between nodes of different groups, as (sides, 2 ends, 2)."""
    sides, nodes = _edges(grid)
    return sides[codes[nodes[:, 0]] != codes[nodes[:, 1]]]


def draw_borders(ax: Axes, grid: Grid, codes: Array, colour: str = "#222222") -> None:
    lines = LineCollection(list(borders(grid, codes)), colors=colour, linewidths=1.1, capstyle="round")
    lines.set_rasterized(grid.size > MOST_AS_SHAPES)
    ax.add_collection(lines, autolim=False)


def name_places(grid: Grid, codes: Array) -> Array:
    """A node near the middle of each patch of a group, for the 100 largest patches."""
    _, nodes = _edges(grid)
    joined = nodes[codes[nodes[:, 0]] == codes[nodes[:, 1]]]
    _, patch = csgraph.connected_components(coo_array((np.ones(len(joined)), joined.T), (grid.size,) * 2), False)
    places, positions = [], grid.positions()
    for number in np.argsort(-np.bincount(patch), kind="stable")[:100]:
        own = np.flatnonzero(patch == number)
        places.append(own[np.linalg.norm(positions[own] - positions[own].mean(axis=0), axis=1).argmin()])
    return np.array(places)


def _paint(ax: Axes, grid: Grid, codes: Array, palette: Sequence[str]) -> mpl.collections.PolyCollection:
    return cells(ax, grid, codes, cmap=colors.ListedColormap(palette), norm=colors.Normalize(-0.5, len(palette) - 0.5))


def draw_groups(ax: Axes, grid: Grid, groups: Array) -> None:
    codes, names = group_codes(groups)
    drawn = _paint(ax, grid, codes, group_colours(len(names)))
    draw_borders(ax, grid, codes)
    if len(names) <= MOST_COLOURS:
        name_ticks(color_bar(ax, drawn, "group").long_axis, names, fontsize="small")
    places = name_places(grid, codes)
    for (x, y), code in zip(grid.positions()[places], codes[places], strict=True):
        ax.text(x, y, literal(names[code], 12), ha="center", va="center", fontsize="x-small", **font())


def coloured_first(commonest: Array) -> Array:
    """The labels that are some node's commonest: the 20 with the most nodes in their own order, and then the others."""
    names, counts = np.unique(commonest[[value is not None for value in commonest]], return_counts=True)
    ranked = np.argsort(-counts, kind="stable")
    return names[np.concatenate([np.sort(ranked[:MOST_COLOURS]), ranked[MOST_COLOURS:]])]


def draw_labels(ax: Axes, grid: Grid, commonest: Array, title: str) -> None:
    """None is a hollow cell."""
    names = coloured_first(commonest).tolist()
    places = {name: min(place, MOST_COLOURS) for place, name in enumerate(names)}
    shown = names[:MOST_COLOURS] + [f"{len(names) - MOST_COLOURS:,} others"] * (len(names) > MOST_COLOURS) or [""]
    drawn = _paint(ax, grid, np.array([places.get(name, np.nan) for name in commonest]), label_colours(len(shown)))
    name_ticks(color_bar(ax, drawn, title).long_axis, shown, fontsize="small")
    if max(grid.shape) <= 16 and all(len(str(name)) <= 3 for name in names):
        for (x, y), name in zip(grid.positions(), commonest, strict=True):
            if name is not None:
                colour = "white" if places[name] < MOST_COLOURS else "black"
                ax.text(x, y, literal(name), ha="center", va="center", fontsize="x-small", color=colour, **font())
