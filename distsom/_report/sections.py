"""What each kind of report shows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from .. import plot
from .._dataset import Dataset
from .._drawing.categories import MOST_COLOURS, coloured_first, draw_labels
from .._drawing.common import percent
from .._drawing.fields import draw_fields
from .._drawing.scenes import draw_bands, draw_parts
from .._drawing.stars import MOST_WEDGES
from .._drawing.tables import MOST_NAMED, draw_bars, draw_overlaps
from .._errors import listing
from .._models.base import fitted_value
from .._models.kmeans.estimator import KMeans
from .._models.rbf.estimators import RBF
from .._models.som.estimator import SOM
from .._models.som.fitted import FittedMap
from .._numerics import Array
from .._passes.results import (
    UNSTEADY,
    ClassificationQuality,
    ClusterQuality,
    MapQuality,
    RegressionQuality,
    Result,
    residual_histograms,
)
from .._quantizer import Fitted
from .comparisons import comparisons
from .findings import MOST_PATTERNS, Findings, most_varied
from .layout import Section, only, tall
from .pictures import LARGE, SMALL, USUAL, Sketch
from .tables import Parts, class_tables, parts_table, shown_table, texts

ImageShape = tuple[int, ...] | None
_MOST_PLANES, _MOST_STARS, _MOST_FIELDS, _MOST_TARGETS = 30, 400, 3, 4


def _history(model: SOM | KMeans) -> list[Sketch]:
    draw = partial(plot.history, model)
    return (
        [Sketch("Training", "The error at the start of each epoch or iteration.", draw)]
        if len(model.history_) > 1
        else []
    )


def _histogram(values: Array, label: str, counted: str, weights: Array | None = None) -> Callable[..., object]:
    def draw(ax: Axes) -> None:
        differ = np.ptp(values) > 1e-9 * np.abs(values).max()
        ax.hist(values, 30 if differ else [values[0] - 0.5, values[0] + 0.5], weights=weights)
        ax.set(xlabel=label, ylabel=counted)

    return draw


def _parts(fitted: Fitted, found: Findings, hits: Array, with_heatmap: bool) -> list[Section]:
    if (parts := Parts.of(fitted, found)) is None:
        return []
    summary, plural = parts.summary(fitted, found, hits), f"{parts.level}s"
    text = {
        "group": "A group is a set of similar nodes with their rows. It comes from the features, not from labels.",
        "cluster": "A cluster is all the rows that lie nearer to its centre than to any other.",
    }[parts.level]
    section = Section(
        plural.capitalize(), text, [parts_table(parts, fitted, found, summary, MOST_NAMED if with_heatmap else 3)]
    )
    if with_heatmap:
        largest = summary.nlargest(MOST_NAMED, "count").sort_index()
        caption = "Red is above the mean of all rows, and blue below. A pale column hardly differs. Bars are sizes."
        caption += only(len(largest), len(summary), plural, "the largest")
        caption += only(min(fitted.n_features, MOST_NAMED), fitted.n_features, "features", "those that vary most")
        section.sketches.append(Sketch("Heat map", caption, partial(plot.heatmap, largest), tall(len(largest))))
    return [section]


def _patterns(fitted: Fitted, data: Dataset, found: Findings, hits: Array) -> list[Section]:
    """For a gridded field, each node as a map of how it departs from the mean of all samples."""
    if not data.table.is_field or hits.size > MOST_PATTERNS or fitted.feature_names is None:
        return []
    departures = fitted.prototypes().reshape(hits.size, -1) - found.summary.moments.mean[0]
    has_units = not (data.table.recipe.rescale or data.table.recipe.rescale_all)
    fields = data.table.innermost.unstack_features(departures, fitted.names, data.table.raw_vector_of, has_units)  # type: ignore[attr-defined]
    maps = [one for one in getattr(fields, "data_vars", {"": fields}).values() if one.squeeze().ndim == 3]
    across = fitted.grid.shape[1] if isinstance(fitted, FittedMap) else int(np.ceil(hits.size**0.5))
    titles = [f"{node}: {percent(share)}" for node, share in enumerate(hits.ravel() / hits.sum())]
    section = Section("Patterns", only(min(len(maps), _MOST_FIELDS), len(maps), "variables"))
    for one in maps[:_MOST_FIELDS]:
        caption = "Each node, with its number and its share of the samples, less the mean of all samples."
        tile = np.clip(one.squeeze().shape[1] / one.squeeze().shape[2], 0.3, 1.5)
        size = 11.0, float(min(1 + 10 * 1.2 * tile * -(-hits.size // across) / across, 14))
        section.sketches.append(
            Sketch(
                str(one.name), caption, partial(draw_fields, fields=one.squeeze(), across=across, titles=titles), size
            )
        )
    if found.steps:
        caption = "Where the next sample lies, given the node of this one."
        section.sketches.append(Sketch("Transitions", caption, partial(plot.transitions, found.steps)))
    return [section] if section.sketches else []


def _scene(fitted: Fitted, found: Findings) -> list[Section]:
    if (scene := found.scene) is None:
        return []
    shown = "in grey" if len(scene.band_names) == 1 else "as red, green and blue"
    draw = partial(draw_bands, bands=scene.bands, step=scene.step)
    sketches = [Sketch("Scene", f"{listing(scene.band_names)}, {shown}.", draw)]
    if parts := Parts.of(fitted, found):
        codes = np.append(parts.members.argmax(axis=0), -1)[scene.node]
        draw = partial(draw_parts, codes=codes, names=parts.names, step=scene.step, level=parts.level)
        sketches.append(Sketch(f"{parts.level.capitalize()}s on the scene", "White has no data.", draw))
    text = f"One pixel in {scene.step} is drawn along each side. " * (scene.step > 1)
    text += "The map below is a grid of nodes, and no view of the scene." * isinstance(fitted, FittedMap)
    return [Section("The scene", text, sketches=sketches, comes_first=True)]


def _stability(fitted: Fitted, found: Findings) -> list[Section]:
    if (steady := found.stability) is None or (parts := Parts.of(fitted, found)) is None:
        return []
    least = np.sort(np.argsort(steady.jaccard, kind="stable")[:MOST_NAMED])
    caption = f"The rows in both over those in either. Over 0.75 is steady, and under {UNSTEADY} is not."
    caption += only(len(least), len(parts.names), f"{parts.level}s", "the least steady")
    draw = partial(draw_overlaps, names=[parts.names[place] for place in least], jaccard=steady.jaccard[least])
    sketches = [Sketch("Overlap", caption, draw, tall(len(least), USUAL[0]))]
    if (curve := steady.by_n_groups) is not None and len(curve) > 1:

        def draw_curve(ax: Axes) -> None:
            ax.plot(curve.n_groups, curve.agreement, marker=".")
            ax.axvline(len(parts.names), color="0.3", linewidth=0.8, linestyle="--")
            ax.set(
                xlabel="number of groups", ylabel="agreement with a refit", ylim=(min(curve.agreement.min(), 0), 1.02)
            )
            ax.locator_params(axis="x", integer=True)

        caption = (
            "The line marks this map's. A few large groups agree easily, so the peak need not be the right number."
        )
        sketches.append(Sketch("Agreement by number of groups", caption, draw_curve))
    text = f"The {parts.level}s agree with those of {steady.n_refits} refits at {steady.agreement:.2f} "
    return [
        Section(
            "Stability", text + "by the adjusted Rand index, where 1 is the same and 0 is chance.", sketches=sketches
        )
    ]


def _f1_by_class(quality: ClassificationQuality) -> Sketch:
    worst = np.sort(np.argsort(quality.f1, kind="stable")[:MOST_NAMED])
    caption = "A class with a short bar is found poorly." + only(len(worst), len(quality.f1), "classes", "the worst")
    draw = partial(draw_bars, names=list(quality.classes[worst]), lengths=quality.f1[worst], label="F1")
    return Sketch("F1 by class", caption, draw, tall(len(worst), USUAL[0]))


def _predictions(quality: Result | None, targets: Array | None) -> list[Section]:
    if isinstance(quality, ClassificationQuality):
        count = len(quality.classes)
        caption = "Cells off the diagonal are mistakes." + " Not every class is named." * (count > MOST_NAMED)
        sketches = [
            Sketch("Confusion", caption, partial(plot.confusion_matrix, quality), LARGE if count > 15 else USUAL),
            _f1_by_class(quality),
        ]
        return [Section("Predictions", "", class_tables(quality), sketches)]
    if not isinstance(quality, RegressionQuality) or targets is None:
        return []
    caption = "A level band around zero means that no trend is left."
    sketches = [
        Sketch(f"Residuals of {name}", caption, partial(plot.residuals, quality, target=place))
        for place, name in enumerate(targets[:_MOST_TARGETS])
    ]
    _, edges, weights = residual_histograms(quality)[0].dense()
    draw = _histogram((edges[1:] + edges[:-1]) / 2, "truth − prediction", "rows", weights.sum(axis=0))
    sketches.append(Sketch(f"Errors of {targets[0]}", "Long tails are rows that fit badly.", draw))
    scores = {name: getattr(quality, f"{name}_per_target") for name in ("mse", "mae", "r2", "bias", "nmad")}
    table = shown_table("Targets", {"target": texts(targets), **scores})
    return [Section("Predictions", only(min(len(targets), _MOST_TARGETS), len(targets), "targets"), [table], sketches)]


def _labels(fitted: FittedMap, found: Findings, som: SOM) -> list[Sketch]:
    if found.measured:
        means = np.where(found.measured.weight > 0, found.measured.mean, np.nan).ravel()
        return [Sketch("Label", "Its mean at each node.", partial(plot.node_values, som, means, label="mean label"))]
    if not found.labels:
        return []
    commonest, caption = found.labels.majority(), "The commonest label at each node."
    coloured = coloured_first(commonest).tolist()
    if grey := coloured[MOST_COLOURS:]:
        caption += f" Grey stands for {listing(grey, 20)}."
    if absent := sorted({*found.labels.classes.tolist()} - {*coloured}):
        caption += f" These are nowhere the commonest: {listing(absent, 20)}."
    return [
        Sketch("Labels", caption, partial(draw_labels, grid=fitted.grid, commonest=commonest, title="commonest label"))
    ]


def _prototypes(som: SOM, quality: MapQuality, image_shape: ImageShape) -> list[Sketch]:
    fitted = fitted_value(som)
    if not image_shape and fitted.grid.size <= _MOST_STARS and 3 <= fitted.n_features <= 5 * MOST_WEDGES:
        layout = "grid" if fitted.groups is None else "tree"
        caption = "A star is a node: its area follows its rows, and a long wedge is a high value."
        caption += " Lines join the most similar nodes, and rings have their groups' colours." * (layout == "tree")
        caption += only(min(fitted.n_features, MOST_WEDGES), fitted.n_features, "features", "those that vary most")
        return [Sketch("Stars", caption, partial(plot.stars, som, quality, layout=layout), LARGE)]
    caption = "What the nodes stand for" + ("." if image_shape else ", as curves over the features in their order.")
    caption += " Only every few nodes are drawn." * (max(fitted.grid.shape) > 20)
    return [Sketch("Prototypes", caption, partial(plot.prototypes, som, image_shape=image_shape), LARGE)]


def of_map(som: SOM, data: Dataset, found: Findings, image_shape: ImageShape) -> list[Section]:
    fitted, quality = fitted_value(som), found.quality
    assert isinstance(quality, MapQuality)
    patterns, own = _patterns(fitted, data, found, quality.hits), fitted.calibration
    are_pictures = bool(patterns or image_shape)  # Then a single feature says little.
    groups = [Sketch("Groups", "G0, G1 and so on, with their borders.", partial(plot.groups, som))]
    sketches = [
        *groups * (fitted.groups is not None),
        *_labels(fitted, found, som),
        Sketch("U-matrix", "Dark basins are clusters, and bright ridges part them.", partial(plot.u_matrix, som)),
        Sketch("Hits", "Rows per node. Hollow nodes have none.", partial(plot.hits, som, quality)),
        Sketch("Error", "Bright nodes stand less well for their rows.", partial(plot.quantization_error, som, quality)),
        *_history(som),
        *([] if patterns else _prototypes(som, quality, image_shape)),
    ]
    varied = most_varied(fitted, _MOST_PLANES)
    text = "One feature each, in the data's units after any rescaling. Features with similar planes go together."
    planes = Section(
        "Component planes", text + only(len(varied), fitted.n_features, "features", "those that vary most")
    )
    planes.sketches = [Sketch(fitted.names[i], "", partial(plot.component_plane, som, i), SMALL) for i in varied]
    return [
        *patterns,
        *_scene(fitted, found),
        *_predictions(found.scores, own.target_names if own else None),
        *_parts(fitted, found, quality.hits, not are_pictures),
        *_stability(fitted, found),
        *comparisons(fitted, found),
        Section("Pictures of the map", sketches=sketches),
        *[planes] * (not are_pictures),
    ]


def _centers(model: KMeans | RBF, image_shape: ImageShape) -> Sketch:
    draw = partial(plot.cluster_centers, model, image_shape=image_shape)
    count = len(fitted_value(model).quantizer.nodes)  # type: ignore[misc]
    if image_shape:
        return Sketch("Centres", "Each centre as an image." + only(min(count, 400), count, "centres"), draw, LARGE)
    return Sketch("Centres", "Where each centre lies against the others.", draw)


def of_kmeans(model: KMeans, data: Dataset, found: Findings, image_shape: ImageShape) -> list[Section]:
    fitted, quality = fitted_value(model), found.quality
    assert isinstance(quality, ClusterQuality)
    radii = np.sqrt(quality.inertia_per_cluster / np.where(quality.sizes > 0, quality.sizes, np.nan))

    def draw_radii(ax: Axes) -> None:
        ax.scatter(quality.sizes, radii, s=12, rasterized=len(radii) > 1000)
        ax.set(xlabel="rows", ylabel="root mean squared distance to the centre")
        for cluster in np.flatnonzero(quality.sizes) if len(radii) <= MOST_NAMED else ():
            ax.annotate(str(cluster), (quality.sizes[cluster], radii[cluster]), (3, 3), textcoords="offset points")

    patterns = _patterns(fitted, data, found, quality.sizes)
    sketches = [
        *[_centers(model, image_shape)] * bool(image_shape),
        Sketch("Sizes", "Rows per cluster.", partial(plot.cluster_sizes, quality)),
        Sketch("Size and width", "One dot per cluster. Small, wide ones gather outliers.", draw_radii),
        *_history(model),
    ]
    parts = _parts(fitted, found, quality.sizes, not (patterns or image_shape))
    return [
        *patterns,
        *_scene(fitted, found),
        *parts,
        *_stability(fitted, found),
        *comparisons(fitted, found),
        Section("Pictures", sketches=sketches),
    ]


def _importances(names: Sequence[str], shares: Array) -> Section:
    order = np.argsort(-shares, kind="stable")[:MOST_NAMED]
    named = [names[place] for place in order]
    draw = partial(draw_bars, names=named, lengths=shares[order], label="importance")
    caption = "Each feature's share in how much the predictions change. Features that go together share their part."
    caption += only(len(order), len(names), "features", "the most important")
    table = shown_table("Importances", {"feature": named, "importance": shares[order]}, shares=["importance"])
    return Section("What matters", "", [table], [Sketch("Importances", caption, draw, tall(len(order)))])


def of_network(model: RBF, found: Findings, image_shape: ImageShape) -> list[Section]:
    fitted = fitted_value(model)
    predictions, centers = _predictions(found.quality, fitted.target_names), _centers(model, image_shape)
    if fitted.tuning:
        pictures = [Section("The network", sketches=[centers])] * bool(image_shape)
        return [*predictions, _importances(fitted.names, fitted.tuning.importances), *pictures]
    widths = Sketch("Widths", "Wide bases lie where centres are sparse.", _histogram(model.sigmas_, "sigma", "centres"))
    return [*predictions, Section("The network", sketches=[centers, widths])]
