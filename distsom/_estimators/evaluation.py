"""The passes that judge each kind of model. Further statistics may share the first of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from sklearn.exceptions import DataConversionWarning

from .._data.cells import Cells
from .._data.layout import Layout, MissingCells
from .._data.selection import Selection
from .._errors import InputError, warn
from .._execution.blocks import Blocks
from .._execution.progress import Progress
from .._numerics import Array
from .._quantizer.calibration import NodePredictor
from .._quantizer.fitted import Fitted, FittedClusters, FittedMap, FittedNetwork
from .._quantizer.network import Network
from .._statistics.base import Statistic, Together
from .._statistics.clusters import ClusterMoments, Scatter, cluster_quality
from .._statistics.labels import LabelCounts, LabelsByNode
from .._statistics.maps import MapMetrics, with_agreement
from .._statistics.results import ClassificationQuality, ClusterQuality, MapQuality, RegressionQuality
from .._statistics.row_check import RowCheck
from .._statistics.scores import ClassScores, TargetScores
from .._statistics.series import Ask, Series, run_together

_Quality = TypeVar("_Quality")


class Evaluation(NamedTuple, Generic[_Quality]):
    quality: _Quality
    labels: LabelCounts | None
    others: list[Any]  # The results of the further statistics.


def weighted_rows(fitted: Fitted, selection: Selection) -> Layout:
    return Layout.weighted(selection, fitted.quantizer.matching.missing)


def judged(series: Series[_Quality], layout: Layout, verbose: bool) -> _Quality:
    with Progress(verbose) as progress:
        return run_together(Blocks.of(layout), [series], progress)[0]


def _first_pass(fitted: Fitted, statistics: Sequence[Statistic]) -> Series[list[Any]]:
    return (yield Ask(Together(*statistics, RowCheck(fitted)), fitted.quantizer))[:-1]


def one_pass(fitted: Fitted, layout: Layout, statistics: Sequence[Statistic], verbose: bool) -> list[Any]:
    return judged(_first_pass(fitted, statistics), layout, verbose)


def judging_map(
    fitted: FittedMap, layout: Layout, sigma: float | None = None, others: Sequence[Statistic] = ()
) -> Series[Evaluation[MapQuality]]:
    nodes, are_shapes = fitted.quantizer.nodes, fitted.quantizer.matching.distance.ignores_scale
    metrics = MapMetrics(nodes, fitted.grid, sigma or fitted.distortion_sigma, bool(layout.weight), are_shapes)
    quality, labels, *results = yield from _first_pass(fitted, [metrics, LabelsByNode(), *others])
    return Evaluation(with_agreement(quality, labels), labels, results)


def evaluate_map(
    fitted: FittedMap, layout: Layout, verbose: bool, sigma: float | None = None, others: Sequence[Statistic] = ()
) -> Evaluation[MapQuality]:
    return judged(judging_map(fitted, layout, sigma, others), layout, verbose)


def judging_clusters(
    fitted: FittedClusters, layout: Layout, others: Sequence[Statistic] = ()
) -> Series[Evaluation[ClusterQuality]]:
    centers = fitted.quantizer.nodes
    total, labels, *results = yield from _first_pass(fitted, [ClusterMoments(centers), LabelsByNode(), *others])
    scatter = yield Ask(Scatter(total.moments.mean), fitted.quantizer)
    return Evaluation(cluster_quality(centers, total, scatter, labels, bool(layout.weight)), labels, results)


def evaluate_clusters(
    fitted: FittedClusters, layout: Layout, verbose: bool, others: Sequence[Statistic] = ()
) -> Evaluation[ClusterQuality]:
    return judged(judging_clusters(fitted, layout, others), layout, verbose)


def labelled_rows(model: str, selection: Selection, missing: MissingCells, classifies: bool) -> Layout:
    layout, label = replace(Layout.weighted(selection, missing), learns_labels=True), selection.role("label")
    if label is None:
        raise InputError(
            f"{model} requires y to be passed, but the target y is None. Pass y, or name the label column."
        )
    return layout.with_classes() if classifies else replace(layout, targets=label)


def warn_of_column_vector(layout: Layout) -> None:
    if layout.classes and layout.classes.argument and layout.classes.runs[0].elements is not None:
        warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning)


def _in_fitted_order(targets: Cells, count: int, target_names: Array | None) -> Cells:
    """Targets that have the names of those in the fit go by name."""
    if len(targets) != count:
        raise InputError(f"y has {len(targets)} targets, but the model was fitted on {count}.")
    names = [] if target_names is None else target_names.tolist()
    if len(names) > 1 and sorted(names) == sorted(targets.names) and targets.table.named:
        return replace(Cells.named(targets.table, names), argument=targets.argument)
    return targets


def scoring(fitted: FittedNetwork | FittedMap, selection: Selection) -> tuple[Layout, Statistic]:
    """The rows and the statistic by which a model's predictions are compared with the labels."""
    predictor: Network | NodePredictor
    if isinstance(fitted, FittedNetwork):
        predictor, classes, names, count = fitted.network, fitted.classes, fitted.target_names, fitted.weights.shape[1]
    else:
        own = fitted.calibration
        assert own is not None
        predictor, classes, names, count = (
            NodePredictor(fitted.quantizer, own),
            own.classes,
            own.target_names,
            own.values.shape[1],
        )
    layout = labelled_rows(fitted.origin.model, selection, fitted.quantizer.matching.missing, classes is not None)
    layout = replace(layout, unlabelled="skip") if isinstance(fitted, FittedMap) else layout
    if classes is None:
        assert layout.targets is not None
        return replace(layout, targets=_in_fitted_order(layout.targets, count, names)), TargetScores(predictor)
    return layout.with_classes(as_text=isinstance(classes[0], str)), ClassScores(
        predictor, classes, bool(layout.weight)
    )


def judging_predictions(
    fitted: Fitted, scores: Statistic, others: Sequence[Statistic] = ()
) -> Series[Evaluation[ClassificationQuality | RegressionQuality]]:
    quality, *results = yield from _first_pass(fitted, [scores, *others])
    return Evaluation(quality, None, results)


def evaluate_predictions(
    fitted: FittedNetwork | FittedMap, selection: Selection, verbose: bool, others: Sequence[Statistic] = ()
) -> Evaluation[ClassificationQuality | RegressionQuality]:
    layout, scores = scoring(fitted, selection)
    return judged(judging_predictions(fitted, scores, others), layout, verbose)
