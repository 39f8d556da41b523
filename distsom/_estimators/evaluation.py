"""The passes that judge each kind of model. Further statistics may share the first of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from .._data.cells import Cells
from .._data.layout import Layout, MissingCells
from .._data.selection import Selection
from .._errors import InputError
from .._execution.blocks import Blocks
from .._execution.progress import Progress
from .._quantizer.fitted import Fitted, FittedClusters, FittedMap, FittedNetwork
from .._statistics.base import Statistic, Together, compute
from .._statistics.clusters import ClusterMoments, Scatter, cluster_quality
from .._statistics.labels import LabelCounts, LabelsByNode
from .._statistics.maps import MapMetrics, with_agreement
from .._statistics.results import ClassificationQuality, ClusterQuality, MapQuality, RegressionQuality
from .._statistics.scores import ClassScores, TargetScores
from .._statistics.skipped import Skipped

_Quality = TypeVar("_Quality")


class Evaluation(NamedTuple, Generic[_Quality]):
    quality: _Quality
    labels: LabelCounts | None
    others: list[Any]  # The results of the further statistics.


def weighted_rows(fitted: Fitted, selection: Selection) -> Layout:
    return Layout.weighted(selection, fitted.quantizer.matching.missing)


def one_pass(
    fitted: Fitted, layout: Layout, statistics: Sequence[Statistic], verbose: bool, *, is_first: bool = True
) -> list[Any]:
    together = Together(*statistics, *[Skipped()] * is_first)
    with Progress(verbose) as progress:
        return compute(Blocks.of(layout), together, fitted.quantizer, progress)[: len(statistics)]


def evaluate_map(
    fitted: FittedMap, layout: Layout, verbose: bool, sigma: float | None = None, others: Sequence[Statistic] = ()
) -> Evaluation[MapQuality]:
    metrics = MapMetrics(fitted.quantizer.nodes, fitted.grid, sigma or fitted.distortion_sigma, bool(layout.weight))
    quality, labels, *results = one_pass(fitted, layout, [metrics, LabelsByNode(), *others], verbose)
    return Evaluation(with_agreement(quality, labels), labels, results)


def evaluate_clusters(
    fitted: FittedClusters, layout: Layout, verbose: bool, others: Sequence[Statistic] = ()
) -> Evaluation[ClusterQuality]:
    first = [ClusterMoments(fitted.quantizer.nodes), LabelsByNode(), *others]
    total, labels, *results = one_pass(fitted, layout, first, verbose)
    [scatter] = one_pass(fitted, replace(layout, classes=None), [Scatter(total.moments.mean)], verbose, is_first=False)
    return Evaluation(cluster_quality(total, scatter, labels, bool(layout.weight)), labels, results)


def labelled_rows(model: str, selection: Selection, missing: MissingCells, classifies: bool) -> Layout:
    layout, label = replace(Layout.weighted(selection, missing), learns_labels=True), selection.role("label")
    if label is None:
        raise InputError(
            f"{model} requires y to be passed, but the target y is None. Pass y, or name the label column."
        )
    return layout.with_classes() if classifies else replace(layout, targets=label)


def _in_fitted_order(targets: Cells, fitted: FittedNetwork) -> Cells:
    """Targets that have the names of those in the fit go by name."""
    if len(targets) != fitted.weights.shape[1]:
        raise InputError(f"y has {len(targets)} targets, but the model was fitted on {fitted.weights.shape[1]}.")
    names = [] if fitted.target_names is None else fitted.target_names.tolist()
    if len(names) > 1 and sorted(names) == sorted(targets.names) and targets.table.named:
        return replace(Cells.named(targets.table, names), argument=targets.argument)
    return targets


def evaluate_network(
    fitted: FittedNetwork, selection: Selection, verbose: bool, others: Sequence[Statistic] = ()
) -> Evaluation[ClassificationQuality | RegressionQuality]:
    layout = labelled_rows(
        fitted.origin.model, selection, fitted.quantizer.matching.missing, fitted.classes is not None
    )
    scores: Statistic
    if fitted.classes is None:
        assert layout.targets is not None
        layout, scores = replace(layout, targets=_in_fitted_order(layout.targets, fitted)), TargetScores(fitted.network)
    else:
        layout = layout.with_classes(as_text=isinstance(fitted.classes[0], str))
        scores = ClassScores(fitted.network, fitted.classes, bool(layout.weight))
    quality, *results = one_pass(fitted, layout, [scores, *others], verbose)
    return Evaluation(quality, None, results)
