"""The passes and the pictures of each kind of report."""

import base64
import functools
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from .. import plot
from .._data.dataset import Dataset
from .._data.feed import Feed
from .._drawing import categories
from .._models.kmeans import KMeans
from .._models.rbf_base import RBF
from .._models.som import SOM
from .._passes.aggregation import Aggregation, Together
from .._passes.quality import ClusterMetrics
from .._passes.results import ClassificationQuality, Result
from .._passes.summary import FeatureSummary, Summary
from .explorer import explorer

_MOST_PLANES, _MOST_TABLE_ROWS = 30, 1000
_USUAL, _SMALL, _LARGE = (5.6, 4.4), (3.4, 2.7), (11.0, 8.0)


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
    explorer: dict[str, Any] | None = None
    table: tuple[str, list[str], list[Any]] | None = None  # title, heads, rows


def _picture(title: str, caption: str, draw: Callable[..., Any], size: tuple[float, float] = _USUAL) -> Picture:
    """An SVG whose text is text, so that the browser's fonts draw it."""
    buffer, dpi = io.BytesIO(), 90 if size == _SMALL else 130
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="compressed")
        draw(ax=figure.add_subplot())
        figure.savefig(buffer, format="svg", dpi=dpi, metadata={"Date": None, "Creator": None}, bbox_inches="tight")
    source = "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
    return Picture(title, caption, source, size == _LARGE)


class _Sums(Together):
    def finalize(self, total: tuple[Any, ...]) -> tuple[Any, ...]:
        """The report needs more from the sums than each pass's result keeps."""
        return total


def _sums(model: Any, feed: Feed, aggregation: Aggregation) -> tuple[Any, FeatureSummary]:
    return model._run(feed, _Sums(aggregation, Summary()))


def _history(model: Any) -> list[Picture]:
    draw = functools.partial(plot.history, model)
    return [_picture("Training", "The error at the start of each pass.", draw)] if model.history_ else []


def of_map(som: SOM, data: Dataset, image_shape: Any) -> Content:
    feed = som._feed(data, label="classes", weighted=True)
    metrics, partial = som._metrics(feed), functools.partial
    total, summary = _sums(som, feed, metrics)
    quality = metrics.finalize(total)
    pictures = [
        _picture("U-matrix", "Dark basins are clusters, and bright ridges part them.", partial(plot.u_matrix, som)),
        _picture("Hits", "Rows per node. Hollow nodes have none.", partial(plot.hits, som, quality)),
        _picture(
            "Error", "Bright nodes stand less well for their rows.", partial(plot.quantization_error, som, quality)
        ),
    ]
    if quality.purity is not None:
        draw = partial(categories, grid=metrics.grid, values=total.labels.majority(), label="commonest label")
        pictures.append(_picture("Labels", "The commonest label at each node.", draw))
    if hasattr(som, "node_groups_"):
        pictures.append(_picture("Groups", "Metaclusters of similar nodes.", partial(plot.groups, som)))
    pictures += _history(som)
    caption = "What the nodes stand for" + ("." if image_shape else ", as curves over the features in their order.")
    pictures.append(_picture("Prototypes", caption, partial(plot.prototypes, som, image_shape=image_shape), _LARGE))
    varied = np.sort(np.argsort(-som.codebook_.var(axis=(0, 1)), kind="stable")[:_MOST_PLANES])
    planes = [_picture(data.feature_names[i], "", partial(plot.component_plane, som, i), _SMALL) for i in varied]
    return Content(
        quality, summary, pictures, planes, explorer(som, quality, total.labels, data.feature_names, image_shape)
    )


def _centers(model: Any) -> Picture:
    return _picture(
        "Centres", "Where each centre lies against the others.", functools.partial(plot.cluster_centers, model)
    )


def of_kmeans(model: KMeans, data: Dataset) -> Content:
    feed = model._feed(data, label="classes", weighted=True)
    metrics = ClusterMetrics(feed, model._matcher())
    total, summary = _sums(model, feed, metrics)
    quality = model._quality(feed, metrics, metrics.finalize(total))
    radii = np.sqrt(quality.inertia_per_cluster / np.where(quality.sizes > 0, quality.sizes, np.nan))

    def draw_radii(ax: Any) -> None:
        ax.scatter(quality.sizes, radii, s=12)
        ax.set(xlabel="rows", ylabel="root mean squared distance to the centre")

    pictures = [
        _picture("Sizes", "Rows per cluster.", functools.partial(plot.cluster_sizes, quality)),
        _picture("Size and width", "One dot per cluster. Small, wide ones gather outliers.", draw_radii),
        _centers(model),
        *_history(model),
    ]
    columns = {"cluster": np.arange(len(radii)), "rows": quality.sizes, "inertia": quality.inertia_per_cluster}
    if quality.purity is not None:
        columns["commonest label"] = total.labels.majority()
    return Content(quality, summary, pictures, table=_table("Clusters", columns))


def of_network(model: RBF, data: Dataset) -> Content:
    feed = model._labelled(data)
    scores = model._scores(feed)
    total, summary = _sums(model, feed, scores)
    quality = scores.finalize(total)

    def histogram(values: Any, label: str, counted: str, weights: Any = None) -> Callable[..., Any]:
        def draw(ax: Any) -> None:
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
        _, edges, weights = quality._residuals[0].dense()
        draw = histogram((edges[1:] + edges[:-1]) / 2, "truth − prediction", "rows", weights.sum(axis=0))
        pictures.append(_picture(f"Errors of {model.target_names_[0]}", "Long tails are rows that fit badly.", draw))
        per_target = {name: getattr(quality, f"{name}_per_target") for name in ("mse", "mae", "r2")}
        table = _table("Targets", {"target": model.target_names_} | per_target)
    widths = _picture(
        "Widths", "Wide bases lie where centres are sparse.", histogram(model.sigmas_, "sigma", "centres")
    )
    return Content(quality, summary, [*pictures, _centers(model), widths], table=table)


def _table(title: str, columns: dict[str, Any]) -> tuple[str, list[str], list[Any]]:
    cells = [np.asarray(values)[:_MOST_TABLE_ROWS].tolist() for values in columns.values()]
    count = len(next(iter(columns.values())))
    title += f" (the first {_MOST_TABLE_ROWS:,} of {count:,})" if count > _MOST_TABLE_ROWS else ""
    return title, list(columns), list(zip(*cells, strict=True))


def feature_table(names: list[str], summary: FeatureSummary) -> tuple[str, list[str], list[Any]]:
    spread = {"mean": summary.moments.mean[0], "standard deviation": np.sqrt(summary.moments.variance[0])}
    extremes = {"least": summary.range.low, "greatest": summary.range.high, "missing": summary.missing}
    return _table("Features", {"feature": np.array(names, object)} | spread | extremes)
