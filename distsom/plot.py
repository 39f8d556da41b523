"""Pictures of models and of their results. Each function draws on `ax`, or a new figure, and returns the Axes."""

from __future__ import annotations

import typing as _typing

import matplotlib as _mpl
import numpy as _np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection as _LineCollection

from ._drawing import categories as _categories
from ._drawing import common as _drawing
from ._drawing import stars as _stars
from ._drawing import tables as _tables
from ._errors import InputError as _InputError
from ._errors import check_choice as _check_choice
from ._errors import listing as _listing
from ._models.base import fitted_value as _fitted_value
from ._passes.results import confused_pairs as _confused_pairs
from ._passes.results import residual_histograms as _residual_histograms

if _typing.TYPE_CHECKING:
    from collections.abc import Sequence

    import pandas as pd
    from numpy.typing import ArrayLike

    from . import (
        SOM,
        ClassificationQuality,
        ClusterQuality,
        KMeans,
        MapQuality,
        NodeStatistics,
        RegressionQuality,
        Stability,
        Transitions,
    )
    from ._models.rbf.estimators import RBF
    from ._numerics.grid import Grid

_MOST_PIXELS = 1000  # Along each side of a confusion matrix.

__all__ = [
    "cluster_centers", "cluster_sizes", "component_plane", "confusion_matrix", "groups", "heatmap", "history", "hits",
    "labels", "node_values", "prototypes", "quantization_error", "residuals", "shares", "stability", "stars", "sweep",
    "transitions", "u_matrix",
]  # fmt: skip


def _grid(som: SOM) -> Grid:
    return _fitted_value(som).grid


def _place(name: str | int, names: Sequence[str], what: str) -> int:
    if isinstance(name, str) and name in names:
        return names.index(name)
    if isinstance(name, int | _np.integer) and 0 <= name < len(names):
        return int(name)
    raise _InputError(f"There is no {what} {name!r}. There are {_listing(names)}.")


def node_values(som: SOM, values: ArrayLike, *, label: str = "value", ax: Axes | None = None) -> Axes:
    """Any number per node, such as a mean from `node_statistics`. NaN is drawn as an empty node."""
    grid = _grid(som)
    values, ax = _drawing.on_grid(grid, values), _drawing.axes(ax)
    _drawing.color_bar(ax, _drawing.cells(ax, grid, values, cmap="viridis"), label)
    return ax


def u_matrix(som: SOM, *, ax: Axes | None = None) -> Axes:
    """Distances between neighbouring nodes. Bright ridges part clusters."""
    grid, ax = _grid(som), _drawing.axes(ax)
    values = grid.u_matrix(som.codebook_.reshape(grid.size, -1))
    line, column = _np.indices(values.shape).reshape(2, -1)
    centers = _np.column_stack([column / 2, line / 2])
    if grid.hexagonal:  # an edge lies halfway between its nodes, and odd rows of nodes are shifted
        centers = centers * [1, 0.75**0.5] + _np.outer(_np.array([0, 0.25, 0.5, 0.25])[line % 4], [1, 0])
    _drawing.color_bar(ax, _drawing.cells(ax, grid, values, centers, 0.5, cmap="magma"), "distance between nodes")
    return ax


def hits(som: SOM, quality: MapQuality | NodeStatistics, *, ax: Axes | None = None) -> Axes:
    """Rows per node."""
    grid = _grid(som)
    counts, ax = _drawing.on_grid(grid, quality.hits), _drawing.axes(ax)
    drawn = _drawing.cells(
        ax, grid, _np.where(counts > 0, counts, _np.nan), cmap="viridis", norm=_drawing.count_scale(counts)
    )
    _drawing.color_bar(ax, drawn, "hits")
    return ax


def quantization_error(som: SOM, quality: MapQuality, *, ax: Axes | None = None) -> Axes:
    """The mean distance from each node to its rows."""
    return node_values(som, quality.quantization_error_map, label="quantization error", ax=ax)


def component_plane(som: SOM, feature: str | int, *, ax: Axes | None = None) -> Axes:
    """One feature of the prototypes, by name or position, in its original units."""
    values, names = som.prototypes(), _fitted_value(som).names
    place = _place(feature, names, "feature")
    label = names[place] if hasattr(som, "feature_names_in_") else f"feature {place}"
    return node_values(som, values[..., place], label=label, ax=ax)


def labels(som: SOM, statistics: NodeStatistics, *, ax: Axes | None = None) -> Axes:
    """The commonest label at each node. Past the 20 that have the most nodes, labels share one grey."""
    if statistics.majority_label is None:
        raise _InputError("These statistics have no labels. Pass y to node_statistics, or name a label column.")
    grid = _grid(som)
    values, ax = _drawing.on_grid(grid, statistics.majority_label, object), _drawing.axes(ax)
    _categories.draw_labels(ax, grid, values, "commonest label")
    return ax


def groups(som: SOM, *, ax: Axes | None = None) -> Axes:
    """The metaclusters from `cluster_nodes`, with borders. Group 3 is written G3."""
    grid = _grid(som)
    if not hasattr(som, "node_groups_"):
        raise _InputError("This map has no groups yet. Call cluster_nodes.")
    ax = _drawing.axes(ax)
    _categories.draw_groups(ax, grid, _drawing.on_grid(grid, som.node_groups_, object))
    return ax


def prototypes(som: SOM, *, image_shape: tuple[int, ...] | None = None, ax: Axes | None = None) -> Axes:
    """Each node as a curve in normalised units or, given (height, width) or (height, width, 3), as an image.

    On a map with more than 20 nodes to a side, every few nodes are drawn, and larger.
    """
    grid = _grid(som)
    values = som.codebook_ if image_shape is None else som.prototypes()
    step = -(-max(grid.shape) // 20)
    centers = grid.positions().reshape(*grid.shape, 2)[::step, ::step].reshape(-1, 2)
    values = values[::step, ::step].reshape(len(centers), -1)
    if image_shape is not None:
        _drawing.check_image_shape(image_shape, values.shape[1])
    ax, half = _drawing.axes(ax), 0.42 * step
    _drawing.frame(ax, grid, centers[:, None] + _np.array([[-0.5, -0.5], [0.5, 0.5]]) * step)
    if image_shape is None:
        norm = _mpl.colors.Normalize(values.min(), values.max())
        heights = _np.repeat(norm(values).data, 1 + (values.shape[1] == 1), axis=1)
        x = centers[:, :1] + _np.linspace(-half, half, heights.shape[1])
        curves = _np.stack([x, centers[:, 1:] + half * (1 - 2 * heights)], axis=2)
        width = 1.0 if values.shape[1] * min(grid.shape[1], 20) <= 4000 else 0.3
        drawn = _LineCollection(
            list(curves), array=values.mean(axis=1), linewidths=width, rasterized=values.size > 20_000
        )
        ax.add_collection(drawn)
        drawn.set_cmap(_mpl.colors.ListedColormap(_mpl.colormaps["viridis"](_np.linspace(0, 0.85, 218))))
        _drawing.color_bar(ax, drawn, f"mean of the curve; each spans {values.min():.3g} to {values.max():.3g}")
    else:
        _drawing.images(ax, centers, values, image_shape, step)
    return ax


def stars(
    som: SOM,
    quality: MapQuality | NodeStatistics | None = None,
    *,
    features: Sequence[str | int] | None = None,
    layout: str = "grid",
    ax: Axes | None = None,
) -> Axes:
    """Each node as a star, on the "grid" or along a minimum spanning "tree". A ring shows its group.

    It takes up to 20 `features`, by default the 12 that vary most. With a `quality`, a star's area follows its hits,
    and nodes without rows are left out.
    """
    _check_choice("layout", layout, ("grid", "tree"))
    fitted = _fitted_value(som)
    grid, nodes = fitted.grid, fitted.quantizer.nodes
    chosen = sorted(_np.argsort(-nodes.var(axis=0), kind="stable")[: _stars.MOST_WEDGES].tolist())
    chosen = chosen if features is None else [_place(feature, fitted.names, "feature") for feature in features]
    counts = _np.ones(grid.size) if quality is None else _drawing.on_grid(grid, quality.hits)
    shown = _np.flatnonzero(counts)
    if not 1 <= len(chosen) <= _categories.MOST_COLOURS:
        raise _InputError(f"A star takes 1 to {_categories.MOST_COLOURS} features, not {len(chosen):,}.")
    if layout == "tree" and len(shown) > _stars.MOST_IN_TREE:
        raise _InputError(f'A tree takes up to {_stars.MOST_IN_TREE:,} nodes, not {len(shown):,}. Pass layout="grid".')
    ax, rings = _drawing.axes(ax), None
    if layout == "tree":
        places, pairs = _stars.tree_layout(nodes[shown])
        _stars.draw_tree(ax, places, pairs)
    else:
        places = grid.positions()[shown]
        _drawing.frame(ax, grid, grid.positions()[:, None] + _np.array([[-0.6], [0.6]]))
    if fitted.groups is not None:
        codes, names = _categories.group_codes(fitted.groups)
        rings = _np.array(_categories.group_colours(len(names)))[codes[shown]].tolist()
    radii = 0.44 * _np.sqrt(0.25 + 0.75 * counts[shown] / counts.max())
    _stars.draw_stars(ax, places, radii, nodes[shown][:, chosen], [fitted.names[place] for place in chosen], rings)
    return ax


def heatmap(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Groups or clusters against values, with their sizes and a dendrogram, from `summarize` without `by`.

    It paints the medians if the table has them, and else the means. The scale is the spread of all rows, for which the
    table needs "mean" and "std", so a value that hardly differs between groups stays pale.
    """
    by, level = _tables.level_of(table)
    names = [name.removesuffix("_mean") for name in table if name.endswith("_mean") and f"{name[:-4]}std" in table]
    if by or not names:
        raise _InputError('A heat map needs a table of summarize without by, and with the statistics "mean" and "std".')
    table, ax = table[table["count"] > 0], _drawing.axes(ax)
    painted, counts = "median" if f"{names[0]}_median" in table else "mean", table["count"].to_numpy(float)
    columns = (table[[f"{name}_{each}" for name in names]].to_numpy(float) for each in ("mean", "std", painted))
    scores = _tables.standard_scores(counts, *columns)
    _tables.draw_heatmap(ax, _tables.level_names(level, table[level]), counts, names, scores)
    ax.set_ylabel(level)
    return ax


def shares(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """How each sample's rows fall among the groups or clusters, from `summarize` with `by`."""
    by, level = _tables.level_of(table)
    if not by:
        raise _InputError("Shares are drawn for each sample, so the table needs a by.")
    (rows, samples), (columns, levels) = (
        values.factorize(use_na_sentinel=False) for values in (table.set_index(by).index, table[level])
    )
    found, ax = _np.zeros((len(samples), len(levels))), _drawing.axes(ax)
    found[rows, columns] = table["share"].fillna(0)
    names = [", ".join(map(str, key)) if len(by) > 1 else str(key) for key in samples]
    _tables.draw_shares(ax, names, _tables.level_names(level, levels), found)
    ax.set_ylabel(_drawing.literal(", ".join(by)), **_drawing.font())
    return ax


def transitions(steps: Transitions, *, ax: Axes | None = None) -> Axes:
    """The chance that a row at one node is followed by a row at another. The diagonal is that of staying."""
    ax, chances = _drawing.axes(ax), _np.ma.masked_where(~(steps.probabilities > 0), steps.probabilities)
    image = ax.imshow(chances, cmap="viridis_r", vmin=0, interpolation="none")
    for axis in (ax.xaxis, ax.yaxis):
        _drawing.name_ticks(axis, range(len(chances)), 20, fontsize="small")
    ax.set(xlabel="to node", ylabel="from node")
    for row, column in _np.argwhere(~_np.ma.getmaskarray(chances)) if len(chances) <= 12 else ():
        color = "white" if chances[row, column] > 0.45 * chances.max() else "black"
        ax.text(column, row, f"{chances[row, column]:.0%}", ha="center", va="center", fontsize="xx-small", color=color)
    _drawing.color_bar(ax, image, "share of the steps from that node")
    return ax


def history(model: SOM | KMeans, *, ax: Axes | None = None) -> Axes:
    """The error at the start of each epoch or iteration."""
    _fitted_value(model)  # type: ignore[misc]
    if not getattr(model, "history_", None):
        raise _InputError("This model has no training history.")
    step, error = ("epoch", "quantization_error") if "epoch" in model.history_[0] else ("iteration", "inertia")
    ax = _drawing.axes(ax)
    ax.plot(*zip(*((entry[step], entry[error]) for entry in model.history_), strict=True), marker=".")
    ax.set(xlabel=step, ylabel=error.replace("_", " "))
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return ax


def stability(found: Stability, *, ax: Axes | None = None) -> Axes:
    """Each cluster's or group's overlap with its best match in a refit. Unsteady ones are orange."""
    _tables.draw_overlaps(ax := _drawing.axes(ax), found.names, found.jaccard)
    ax.set_ylabel(found.level)
    return ax


def cluster_sizes(quality: ClusterQuality, *, ax: Axes | None = None) -> Axes:
    """Rows per cluster."""
    ax, sizes = _drawing.axes(ax), quality.sizes
    if len(sizes) <= 100:
        ax.bar(range(len(sizes)), sizes)
        _drawing.name_ticks(ax.xaxis, range(len(sizes)), fontsize="small")
    else:
        ax.stairs(sizes, _np.arange(len(sizes) + 1) - 0.5, fill=True)
    ax.set(xlabel="cluster", ylabel="rows")
    return ax


def cluster_centers(model: KMeans | RBF, *, image_shape: tuple[int, ...] | None = None, ax: Axes | None = None) -> Axes:
    """The centres of k-means or an RBF network, with each feature scaled to its spread over the centres.

    Given (height, width) or (height, width, 3), the first 400 are drawn as images instead, line by line.
    """
    fitted = _fitted_value(model)  # type: ignore[misc]
    if image_shape is not None:
        _drawing.check_image_shape(image_shape, fitted.n_features)
        values, ax = fitted.prototypes()[:400], _drawing.axes(ax)
        across = 5 if len(values) <= 20 else 10 if len(values) <= 100 else 20
        line, place = _np.divmod(_np.arange(len(values)), across)
        _drawing.images(ax, _np.column_stack([place, line]), values, image_shape)
        _drawing.name_ticks(ax.xaxis, [f"+{number}" for number in range(place.max() + 1)], fontsize="small")
        _drawing.name_ticks(ax.yaxis, range(0, len(values), across), fontsize="small")
        ax.set_ylabel("centre")
        ax.spines[:].set_visible(False)
        return ax
    centers, ax = fitted.quantizer.nodes, _drawing.axes(ax)
    spread = centers.std(axis=0)
    scores = (centers - centers.mean(axis=0)) / _np.where(spread > 0, spread, 1)
    reach = min(max(_np.abs(scores).max(), 1), 3)
    image = ax.imshow(scores, aspect="auto", cmap="viridis", vmin=-reach, vmax=reach, interpolation="nearest")
    _drawing.name_ticks(ax.xaxis, fitted.names, rotation=90, fontsize="small")
    _drawing.name_ticks(ax.yaxis, range(len(centers)), fontsize="small")
    ax.set(xlabel="feature", ylabel="centre")
    _drawing.color_bar(ax, image, "standard deviations from the mean centre")
    return ax


def confusion_matrix(quality: ClassificationQuality, *, ax: Axes | None = None) -> Axes:
    """The share of each true class that went to each predicted class.

    With over 1,000 classes, a pixel stands for several, and shows the largest of their shares.
    """
    ax, pairs, n_classes = _drawing.axes(ax), _confused_pairs(quality), len(quality.classes)
    side = min(n_classes, _MOST_PIXELS)
    shares = _np.zeros((side, side))
    pixels = tuple(places.astype(int) * side // n_classes for places in (pairs.row, pairs.col))
    _np.fmax.at(shares, pixels, pairs.data / _np.where(quality.support > 0, quality.support, 1)[pairs.row])
    edges = (-0.5, n_classes - 0.5, n_classes - 0.5, -0.5)
    shown = _np.ma.masked_equal(shares, 0)
    image = ax.imshow(shown, cmap="viridis_r", vmin=0, vmax=1, interpolation="nearest", extent=edges)
    _drawing.name_ticks(ax.xaxis, list(quality.classes), _tables.MOST_NAMED, rotation=90, fontsize="small")
    _drawing.name_ticks(ax.yaxis, list(quality.classes), _tables.MOST_NAMED, fontsize="small")
    ax.set(xlabel="predicted", ylabel="true")
    for row, column, count in zip(pairs.row, pairs.col, pairs.data, strict=True) if n_classes <= 12 else ():
        text = _mpl.ticker.EngFormatter(sep="")(float(f"{count:.3g}"))
        color = "white" if shares[row, column] > 0.45 else "black"
        ax.text(column, row, text, ha="center", va="center", fontsize="x-small", color=color)
    _drawing.color_bar(ax, image, "share of the true class")
    return ax


def residuals(quality: RegressionQuality, *, target: int = 0, ax: Axes | None = None) -> Axes:
    """The error against the prediction, as a histogram of all rows, for one of the first 16 targets."""
    place = _place(target, [str(i) for i in range(len(_residual_histograms(quality)))], "target")
    (x, y, weights), ax = _residual_histograms(quality)[place].dense(), _drawing.axes(ax)
    norm = _drawing.count_scale(weights)
    mesh = ax.pcolormesh(x, y, _np.ma.masked_equal(weights.T, 0), cmap="viridis", norm=norm, rasterized=True)
    ax.axhline(0, color="0.4", linewidth=0.8)
    ax.set(xlabel="prediction", ylabel="truth − prediction")
    _drawing.color_bar(ax, mesh, "rows")
    return ax


def sweep(table: pd.DataFrame, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A metric of `distsom.sweep` against its first argument, with a line for each setting of the others."""
    columns = list(table.columns)
    if "n_samples" not in columns[1:]:
        raise _InputError("This is no table of distsom.sweep, which has the settings and then n_samples.")
    (first, *others), metrics = columns[: columns.index("n_samples")], columns[columns.index("n_samples") :]
    metric = metric or next(name for name in ("quantization_error", "inertia", "accuracy", "r2") if name in metrics)
    _place(metric, [name for name in metrics if name != "model"], "metric")
    ax, texts = _drawing.axes(ax), table[[first, *others]].astype(object).map(_drawing.setting_text)
    places, settings = texts[first].factorize()
    lines = (
        texts[others].apply(lambda row: ", ".join(f"{name}={row[name]}" for name in others), axis=1)
        if others
        else texts[first].str[:0]
    )
    for line in lines.unique():
        ax.plot(places[lines == line], table[metric][lines == line], marker="o", label=_drawing.literal(line, 60))
    _drawing.name_ticks(ax.xaxis, list(settings))
    ax.set(xlabel=first, ylabel=metric.replace("_", " "))
    if others:
        ax.legend(fontsize="small")
    return ax
