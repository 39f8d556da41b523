"""Pictures of the tables that `summarize` gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import PercentFormatter
from scipy.cluster import hierarchy

from .._errors import InputError
from .._numerics import Array
from .._numerics.sums import divide
from .._passes.results import UNSTEADY, group_name
from .categories import MOST_COLOURS, OTHER_COLOUR, group_colours, label_colours
from .common import color_bar, font, literal, name_ticks, percent

MOST_NAMED = 60  # Along one side of a picture.
_REACH = 2.5  # Standard deviations.


def level_of(table: pd.DataFrame) -> tuple[list[str], str]:
    """The columns of `by`, and that of the level."""
    columns = list(getattr(table, "columns", ()))
    if "share" not in columns or "count" not in columns[1:]:
        raise InputError("This is no table of summarize, which has a node, group or cluster, a count and a share.")
    *by, level = columns[: columns.index("count")]
    return by, level


def level_names(level: str, values: Sequence[object]) -> list[str]:
    return list(map(group_name if level == "group" else str, values))


def standard_scores(counts: Array, means: Array, spreads: Array, values: Array) -> Array:
    """How many standard deviations of all rows each value lies from the mean of all rows."""
    weights = np.where(np.isnan(means), 0.0, counts[:, None])
    shares, means = divide(weights, weights.sum(axis=0), 0.0), np.nan_to_num(means)
    center = (shares * means).sum(axis=0)
    spread = np.sqrt((shares * (np.nan_to_num(spreads) ** 2 + (means - center) ** 2)).sum(axis=0))
    return np.where(np.isnan(values), np.nan, divide(values - center, spread * (spread > 1e-12 * abs(center)), 0.0))


def draw_heatmap(ax: Axes, names: Sequence[str], counts: Array, features: Sequence[str], scores: Array) -> None:
    """The dendrogram lies at the left of the cells, and the bars of the sizes at their right."""
    order, (height, width) = np.arange(len(names)), scores.shape
    margin = max(0.16 * width, 0.8)
    if height > 1:
        tree = hierarchy.dendrogram(hierarchy.linkage(np.nan_to_num(scores), "average"), no_plot=True)
        order, depth = np.array(tree["leaves"]), np.array(tree["dcoord"])
        x, y = -0.5 - margin * depth / (depth.max() or 1), (np.array(tree["icoord"]) - 5) / 10
        ax.add_collection(LineCollection(list(np.stack([x, y], axis=2)), colors="0.35", linewidths=0.8))
    image = ax.imshow(scores[order], cmap="RdBu_r", vmin=-_REACH, vmax=_REACH, aspect="auto", interpolation="none")
    left = width - 0.5 + 0.1 * margin
    ax.barh(range(height), margin * counts[order] / counts.max(), left=left, color="0.82")
    for place, count in enumerate(counts[order] if height <= MOST_NAMED else ()):
        ax.text(left, place, f" {percent(count / counts.sum())}", va="center", fontsize="x-small")
    name_ticks(ax.xaxis, features, MOST_NAMED, rotation=90, fontsize="small")
    name_ticks(ax.yaxis, [names[place] for place in order.tolist()], MOST_NAMED, fontsize="small")
    ax.set(xlim=(-0.5 - 1.05 * margin, left + margin), ylim=(height - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    color_bar(ax, image, "standard deviations from the mean of all rows")


def _legend_beside(ax: Axes, marks: Sequence[Any], names: Sequence[str], size: str) -> None:
    labels = [f" {literal(name, 24)}" for name in names]  # A legend drops a name that begins with _.
    style = {"family": font()["fontfamily"], "size": size}
    ax.legend(marks, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, prop=style)


def draw_shares(ax: Axes, samples: Sequence[str], names: Sequence[str], shares: Array) -> None:
    """`shares` is (samples, groups). Past the twenty largest, groups share one grey bar."""
    kept = np.sort(np.argsort(-shares.sum(axis=0), kind="stable")[:MOST_COLOURS])
    colours = group_colours(len(names))
    parts = [(names[place], colours[place], shares[:, place]) for place in kept]
    if len(kept) < len(names):
        parts.append((f"{len(names) - len(kept):,} others", OTHER_COLOUR, np.delete(shares, kept, 1).sum(axis=1)))
    left, bars = np.zeros(len(samples)), []
    for name, colour, widths in parts:
        bars.append(ax.barh(range(len(samples)), widths, left=left, color=colour, edgecolor="0.3", linewidth=0.3))
        for place in np.flatnonzero(widths > 0.012 * (len(name) + 1)).tolist() if len(samples) <= MOST_NAMED else ():
            middle = left[place] + widths[place] / 2
            ax.text(middle, place, literal(name), ha="center", va="center", fontsize="x-small", **font())
        left = left + widths
    name_ticks(ax.yaxis, samples, MOST_NAMED, fontsize="small")
    ax.set(xlim=(0, 1), ylim=(len(samples) - 0.5, -0.5), xlabel="share of the rows")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    _legend_beside(ax, bars, [name for name, _, _ in parts], "x-small")


def draw_dots(
    ax: Axes, names: Sequence[str], conditions: Sequence[str], codes: Array, values: Array, label: str
) -> None:
    """`values` is (groups, samples), and `codes` has each sample's condition. A dash is the mean of its dots."""
    width, dots = 0.8 / len(conditions), []
    for code, colour in enumerate(label_colours(len(conditions))):
        own = np.ma.masked_invalid(values[:, codes == code])
        middles = np.arange(len(names)) - 0.4 + width * (code + 0.5)
        offsets = width * 0.6 * (np.arange(own.shape[1]) - (own.shape[1] - 1) / 2) / own.shape[1]
        dots.append(
            ax.scatter(middles[:, None] + offsets, own, s=14, color=colour, linewidths=0, rasterized=own.size > 2000)
        )
        if own.shape[1] > 1:
            ax.hlines(own.mean(axis=1), middles - 0.45 * width, middles + 0.45 * width, colour, linewidth=1)
    ax.vlines(np.arange(len(names) - 1) + 0.5, 0, 1, "0.9", transform=ax.get_xaxis_transform(), linewidth=0.6, zorder=0)
    name_ticks(ax.xaxis, names, MOST_NAMED, fontsize="small", rotation=90 * (sum(map(len, names)) > 90))
    ax.set_xlim(-0.5, len(names) - 0.5)
    ax.set_ylabel(literal(label), **font())
    if len(conditions) > 1:
        _legend_beside(ax, dots, conditions, "small")


def draw_bars(ax: Axes, names: Sequence[object], lengths: Array, label: str, colours: str | list[str] = "C0") -> None:
    """One under the other, each with its name."""
    ax.barh(np.arange(len(names)), np.nan_to_num(lengths), color=colours)
    name_ticks(ax.yaxis, names, MOST_NAMED, fontsize="small")
    ax.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))


def draw_overlaps(ax: Axes, names: Sequence[str], jaccard: Array) -> None:
    colours = ["#d9822b" if own < UNSTEADY else "C0" for own in jaccard]
    draw_bars(ax, names, jaccard, "overlap with the best match in a refit", colours)
    ax.axvline(UNSTEADY, color="0.3", linewidth=0.8, linestyle="--")
    ax.set_xlim(0, 1)
