"""The passes and the pictures of each kind of report."""

import base64
import functools
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import plot
from .._data.selection import Selection
from .._drawing import categories
from .._estimators.base import fitted_value, is_verbose
from .._estimators.evaluation import evaluate_clusters, evaluate_map, evaluate_predictions, weighted_rows
from .._estimators.kmeans import KMeans
from .._estimators.rbf_base import RBF
from .._estimators.som import SOM
from .._numerics import Array
from .._statistics.results import ClassificationQuality, Result, residual_histograms
from .._statistics.summary import FeatureSummary, Summary
from .explorer import explorer

_MOST_PLANES, _MOST_TABLE_ROWS = 30, 1000
_USUAL, _SMALL, _LARGE = (5.6, 4.4), (3.4, 2.7), (11.0, 8.0)


class ShownTable(NamedTuple):
    title: str
    heads: list[str]
    rows: list[tuple[object, ...]]


class Picture(NamedTuple):
    title: str
    caption: str
    source: str
    wide: bool


@dataclass
class Content:
    quality: Result
    summary: FeatureSummary
    pictures: list[Picture]
    planes: list[Picture] = field(default_factory=list)
    explorer: dict[str, object] | None = None
    table: ShownTable | None = None
    scores: Result | None = None  # Those of a map that predicts.


def _picture(title: str, caption: str, draw: Callable[..., object], size: tuple[float, float] = _USUAL) -> Picture:
    """An SVG whose text is text, so that the browser's fonts draw it."""
    buffer, dpi = io.BytesIO(), 90 if size == _SMALL else 130
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="compressed")
        draw(ax=figure.add_subplot())
        figure.savefig(buffer, format="svg", dpi=dpi, metadata={"Date": None, "Creator": None}, bbox_inches="tight")
    source = "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
    return Picture(title, caption, source, size == _LARGE)


def _history(model: SOM | KMeans) -> list[Picture]:
    draw = functools.partial(plot.history, model)
    return [_picture("Training", "The error at the start of each pass.", draw)] if model.history_ else []


def of_map(som: SOM, data: Selection, image_shape: tuple[int, ...] | None) -> Content:
    fitted, partial, names = fitted_value(som), functools.partial, data.features.names
    layout, own = weighted_rows(fitted, data), fitted.calibration
    layout = layout if own and own.classes is None else layout.with_any_labels()
    quality, labels, (summary,) = evaluate_map(fitted, layout, is_verbose(som), others=[Summary()])
    pictures = [
        _picture("U-matrix", "Dark basins are clusters, and bright ridges part them.", partial(plot.u_matrix, som)),
        _picture("Hits", "Rows per node. Hollow nodes have none.", partial(plot.hits, som, quality)),
        _picture(
            "Error", "Bright nodes stand less well for their rows.", partial(plot.quantization_error, som, quality)
        ),
    ]
    if labels and quality.purity is not None:
        draw = partial(categories, grid=fitted.grid, values=labels.majority(), label="commonest label")
        pictures.append(_picture("Labels", "The commonest label at each node.", draw))
    if hasattr(som, "node_groups_"):
        pictures.append(_picture("Groups", "Metaclusters of similar nodes.", partial(plot.groups, som)))
    pictures += _history(som)
    caption = "What the nodes stand for" + ("." if image_shape else ", as curves over the features in their order.")
    pictures.append(_picture("Prototypes", caption, partial(plot.prototypes, som, image_shape=image_shape), _LARGE))
    varied = np.sort(np.argsort(-som.codebook_.var(axis=(0, 1)), kind="stable")[:_MOST_PLANES])
    planes = [_picture(names[i], "", partial(plot.component_plane, som, i), _SMALL) for i in varied]
    content = Content(quality, summary, pictures, planes, explorer(fitted, quality, labels, names, image_shape))
    if fitted.calibration and data.role("label"):
        content.scores = evaluate_predictions(fitted, data, is_verbose(som)).quality
    return content


def _centers(model: KMeans | RBF) -> Picture:
    return _picture(
        "Centres", "Where each centre lies against the others.", functools.partial(plot.cluster_centers, model)
    )


def of_kmeans(model: KMeans, data: Selection) -> Content:
    fitted = fitted_value(model)
    layout = weighted_rows(fitted, data).with_any_labels()
    quality, labels, (summary,) = evaluate_clusters(fitted, layout, is_verbose(model), [Summary()])
    radii = np.sqrt(quality.inertia_per_cluster / np.where(quality.sizes > 0, quality.sizes, np.nan))

    def draw_radii(ax: Axes) -> None:
        ax.scatter(quality.sizes, radii, s=12)
        ax.set(xlabel="rows", ylabel="root mean squared distance to the centre")

    pictures = [
        _picture("Sizes", "Rows per cluster.", functools.partial(plot.cluster_sizes, quality)),
        _picture("Size and width", "One dot per cluster. Small, wide ones gather outliers.", draw_radii),
        _centers(model),
        *_history(model),
    ]
    columns = {"cluster": np.arange(len(radii)), "rows": quality.sizes, "inertia": quality.inertia_per_cluster}
    if labels and quality.purity is not None:
        columns["commonest label"] = labels.majority()
    return Content(quality, summary, pictures, table=_table("Clusters", columns))


def of_network(model: RBF, data: Selection) -> Content:
    quality, _, (summary,) = evaluate_predictions(fitted_value(model), data, is_verbose(model), [Summary()])

    def histogram(values: Array, label: str, counted: str, weights: Array | None = None) -> Callable[..., object]:
        def draw(ax: Axes) -> None:
            ax.hist(
                values,
                30 if np.ptp(values) > 1e-9 * np.abs(values).max() else [values[0] - 0.5, values[0] + 0.5],
                weights=weights,
            )
            ax.set(xlabel=label, ylabel=counted)

        return draw

    if isinstance(quality, ClassificationQuality):
        pictures = [
            _picture(
                "Confusion", "Cells off the diagonal are mistakes.", functools.partial(plot.confusion_matrix, quality)
            ),
            _picture(
                "F1 by class", "Classes far to the left are found poorly.", histogram(quality.f1, "F1", "classes")
            ),
        ]
        names = ("precision", "recall", "f1", "support")
        table = _table("Classes", {"class": quality.classes} | {name: getattr(quality, name) for name in names})
    else:
        caption = "A level band around zero means that no trend is left."
        pictures = [
            _picture(f"Residuals of {name}", caption, functools.partial(plot.residuals, quality, target=i))
            for i, name in enumerate(model.target_names_[:4])
        ]
        _, edges, weights = residual_histograms(quality)[0].dense()
        draw = histogram((edges[1:] + edges[:-1]) / 2, "truth − prediction", "rows", weights.sum(axis=0))
        pictures.append(_picture(f"Errors of {model.target_names_[0]}", "Long tails are rows that fit badly.", draw))
        per_target = {name: getattr(quality, f"{name}_per_target") for name in ("mse", "mae", "r2")}
        table = _table("Targets", {"target": model.target_names_} | per_target)
    widths = _picture(
        "Widths", "Wide bases lie where centres are sparse.", histogram(model.sigmas_, "sigma", "centres")
    )
    return Content(quality, summary, [*pictures, _centers(model), widths], table=table)


def _table(title: str, columns: dict[str, Array]) -> ShownTable:
    cells = [np.asarray(values)[:_MOST_TABLE_ROWS].tolist() for values in columns.values()]
    count = len(next(iter(columns.values())))
    title += f" (the first {_MOST_TABLE_ROWS:,} of {count:,})" if count > _MOST_TABLE_ROWS else ""
    return ShownTable(title, list(columns), list(zip(*cells, strict=True)))


def feature_table(names: Sequence[str], summary: FeatureSummary) -> ShownTable:
    spread = {"mean": summary.moments.mean[0], "standard deviation": np.sqrt(summary.moments.variance[0])}
    extremes = {"least": summary.range.low, "greatest": summary.range.high, "missing": summary.missing}
    return _table("Features", {"feature": np.array(list(names), object)} | spread | extremes)
