"""What a map makes of labelled rows: how much the labels shape it, and what each node predicts."""

from dataclasses import replace

import numpy as np

from ..._data import MissingCells
from ..._dataset import Dataset
from ..._errors import InputError, check_choice
from ..._execution import Blocks
from ..._numerics import Array
from ..._numerics.sums import Range, divide
from ..._passes import Ask, Job, Passes, Together, run
from ..._passes.labels import ClassesByNode
from ..._passes.quantiles import Quantiles
from ..._passes.results import as_counts
from ..._passes.series import alongside
from ..._passes.tabulation import CellTotals, Tabulation, spread_out
from ..._quantizer.quantizer import LabelLayer, nearest_with
from ..supervised import labelled_rows
from ..task import task_of
from .calibration import NO_LABELS, NODE_MODELS, Calibration
from .fitted import FittedMap
from .linear import LabelledSample, chosen_lines

CALIBRATION_PASSES = {True: 1, False: 2}  # Under `n_passes`, by whether the map classifies.
# The labelled rows together weigh at least this many times as much as the others. Otherwise many unlabelled rows draw
# the nodes back to where they would lie without any labels.
_LABELLED_ODDS = 4


def partly_labelled(model: str, data: Dataset, missing: MissingCells, classifies: bool) -> Blocks:
    return labelled_rows(model, data, missing, classifies, learns_labels=False, unlabelled="keep")


def _shares(fitted: FittedMap, blocks: Blocks) -> Passes[Calibration]:
    found = yield Ask(ClassesByNode(fitted.grid.size), fitted.quantizer)
    counts = found.counts.toarray()
    support = counts.sum(axis=1, keepdims=True)
    if not support.any():
        raise InputError(NO_LABELS)
    shares = divide(counts, support, 0.0)[nearest_with(fitted.quantizer, support[:, 0] > 0)]
    return Calibration(values=shares, support=as_counts(support, bool(blocks.layout.weight)), classes=found.classes)


def _values(fitted: FittedMap, blocks: Blocks, node_model: str, in_two_passes: bool) -> Passes[Calibration]:
    n_nodes, names = fitted.grid.size, (blocks.layout.targets or blocks.layout.features).names
    tabulation = Tabulation((), np.arange(n_nodes), "labels")
    may_be_linear = node_model == "linear" or (node_model == "auto" and not blocks.layout.is_sparse)
    wanted = [CellTotals(tabulation, len(names), np.inf), *[LabelledSample(blocks)] * may_be_linear]
    totals, *sample = yield Ask(Together(*wanted), fitted.quantizer)

    def by_node(numbers: Array, otherwise: float = np.nan) -> Array:
        return spread_out(numbers, totals.cells, n_nodes, otherwise)

    support = by_node(totals.moments.weight, 0.0)
    if not support.any(axis=0).all():
        raise InputError(NO_LABELS)
    means = np.average(totals.moments.mean, axis=0, weights=totals.moments.weight)
    line_sums = chosen_lines(fitted, sample[0], means, node_model == "linear") if sample else None
    passes = Quantiles(blocks, fitted.quantizer, tabulation, totals, np.array([0.5]), True, in_two_passes).passes()
    if line_sums:
        medians, sums = yield from alongside(passes, line_sums, fitted.quantizer)
    else:
        medians = yield from passes
    lenders = np.column_stack([nearest_with(fitted.quantizer, column > 0) for column in support.T])
    values, spread = (
        np.take_along_axis(by_node(numbers), lenders, 0)
        for numbers in (medians[..., 0], np.sqrt(totals.moments.variance))
    )
    return Calibration(
        values=values,
        support=as_counts(support, bool(blocks.layout.weight)),
        spread=spread,
        target_names=np.array(list(names), object),
        lines=line_sums.lines(sums, values, Range(*map(by_node, totals.range))) if line_sums else None,
    )


def calibrating(fitted: FittedMap, blocks: Blocks, node_model: str, in_two_passes: bool = False) -> Passes[Calibration]:
    return _shares(fitted, blocks) if blocks.layout.classes else _values(fitted, blocks, node_model, in_two_passes)


def calibrated_copy(fitted: FittedMap, data: Dataset, task: str | None, node_model: str, verbose: bool) -> FittedMap:
    """The map as one of the two kinds that predict, which recalls this label."""
    check_choice("task", task, (None, "classification", "regression"))
    check_choice("node_model", node_model, NODE_MODELS)
    classifies = (task or task_of(data)) == "classification"
    if classifies and node_model != "auto":
        raise InputError(
            f'node_model={node_model!r} applies to values, and this label has classes. Pass task="regression".'
        )
    blocks = partly_labelled("calibrate", data, fitted.missing, classifies)
    fitted = replace(fitted, calibration=run(calibrating(fitted, blocks, node_model), blocks, verbose))
    roles = {role: names for role, names in fitted.setup.roles.items() if role != "label"}
    roles |= {role: names for role, names in data.role_names.items() if role == "label"}
    arguments = {"label_weight": 0, **fitted.setup.arguments, "node_model": node_model}
    if classifies:
        del arguments["node_model"]
    if arguments["n_passes"] not in (None, "auto"):  # Fitting it anew takes these passes too.
        arguments["n_passes"] += CALIBRATION_PASSES[classifies]
    model = "SOMClassifier" if classifies else "SOMRegressor"
    return replace(fitted, setup=replace(fitted.setup, model=model, arguments=arguments, roles=roles))


def label_layer(job: Job, label_weight: float) -> LabelLayer:
    """The labels' total variance is `label_weight` times that of the normalised features."""
    counts = job.census.counts
    assert counts.moments
    if counts.classes is not None:
        by_class = counts.classes.counts.toarray()[0]
        classes, labelled = counts.classes.classes, by_class.sum()
        center = by_class / (labelled or 1)
        variance = np.full(len(center), center @ (1 - center))  # The classes share one scale.
    else:
        assert counts.targets
        classes, labelled, center = None, counts.targets.weight.max(), counts.targets.mean[0]
        variance = counts.targets.variance[0] * np.count_nonzero(counts.targets.variance)
    if not labelled > 0:
        raise InputError(NO_LABELS)
    wanted = label_weight * job.setup.scaling.variance(counts.moments.variance).sum()
    emphasis = max(_LABELLED_ODDS * (counts.weight - labelled) / labelled, 1)
    return LabelLayer(classes, center, np.sqrt(divide(wanted, variance, 0.0)), float(emphasis))
