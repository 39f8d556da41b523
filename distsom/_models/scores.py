"""A model's predictions against the truth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._numerics import Array
from .._numerics.histogram import Histogram
from .._numerics.quantiles import sorted_quantiles
from .._numerics.sampling import Drawing, uniform
from .._numerics.search.base import tiles
from .._numerics.sums import Moments, divide, moments
from .._passes import Rows, Statistic
from .._passes.labels import LabelCounts, required_labels, union
from .._passes.results import ClassificationQuality, RegressionQuality, as_counts
from .._passes.statistic import NoRows

_EPSILON = np.finfo(np.float64).eps
_MOST_PLOTTED = 16  # The number of targets whose residuals are kept.
_SAMPLED_ROWS, _SAMPLED_CELLS = 100_000, 2**21


class ClassScores(Statistic):
    task_name = "score-predictions"

    def __init__(self, probabilities: Callable[[Rows], Array], classes: Array, weighted: bool) -> None:
        self.probabilities, self.classes, self.weighted = probabilities, classes, weighted

    def chunk(self, rows: Rows) -> tuple[int, LabelCounts, float]:
        found, codes = required_labels(rows)
        place = {label: i for i, label in enumerate(self.classes)}
        truth = np.array([*(place.get(label, -1) for label in found), -1], np.int64)[codes]
        predicted, chance = np.empty(len(rows), np.int64), np.empty(len(rows))
        for run in tiles(len(rows), len(self.classes), 1 << 21):
            probabilities = self.probabilities(rows.subset(run))
            predicted[run] = probabilities.argmax(axis=1)
            chance[run] = np.take_along_axis(probabilities, truth[run, None], 1)[:, 0]
        loss = -rows.weights @ np.log(np.clip(np.where(truth < 0, 0, chance), _EPSILON, 1 - _EPSILON))
        return len(rows), LabelCounts.of(found, codes, predicted, rows.weights, len(self.classes)), loss

    def finalize(self, total: tuple[int, LabelCounts, float]) -> ClassificationQuality:
        n_rows, counts, loss = total
        weight = counts.counts.sum()
        if not weight > 0:
            raise NoRows
        classes = union(self.classes, counts.classes)
        pairs, place = counts.over(classes).tocoo(), np.searchsorted(classes, self.classes.astype(classes.dtype))
        weights = as_counts(pairs.data, self.weighted)
        confusion = sparse.csr_array((weights, (pairs.col, place[pairs.row])), (len(classes), len(classes))).tocoo()
        right, support, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        precision, recall = divide(right, predicted, 0.0), divide(right, support, 0.0)
        f1, seen = divide(2 * right, support + predicted, 0.0), support + predicted > 0
        return ClassificationQuality(
            n_samples=n_rows,
            accuracy=float(right.sum() / weight),
            balanced_accuracy=float(recall[support > 0].mean()),
            log_loss=float(loss / weight),
            precision_macro=float(precision[seen].mean()),
            recall_macro=float(recall[seen].mean()),
            f1_macro=float(f1[seen].mean()),
            precision_weighted=float(precision @ support / weight),
            recall_weighted=float(recall @ support / weight),
            f1_weighted=float(f1 @ support / weight),
            classes=classes.copy(),
            precision=precision,
            recall=recall,
            f1=f1,
            support=support,
            _confusion=confusion,
        )


class TargetSums(NamedTuple):
    n_rows: int
    truth: Moments
    squared: Array
    absolute: Array
    residuals: tuple[Histogram, ...]
    sample: Drawing  # Of prediction − truth, and the weights.


def _medians(values: Array, weights: Array) -> Array:
    return sorted_quantiles(values, weights, np.array([len(values)]), np.array([0.5]), averaged=True)[0, :, 0]


class TargetScores(Statistic):
    task_name = "score-predictions"

    def __init__(self, outputs: Callable[[Rows], Array], n_targets: int) -> None:
        self.outputs, self.n_sampled = outputs, min(_SAMPLED_ROWS, _SAMPLED_CELLS // n_targets + 1)
        self.partial_bytes = 8 * self.n_sampled * (n_targets + 2)

    def chunk(self, rows: Rows) -> TargetSums:
        assert rows.labels is not None
        used = slice(None) if rows.weights.all() else np.flatnonzero(rows.weights)
        outputs, weights, labels = self.outputs(rows.subset(used)), rows.weights[used], rows.labels[used]
        errors = labels - outputs
        pairs = zip(outputs.T[:_MOST_PLOTTED], errors.T, strict=False)
        residuals = tuple(Histogram.of(output, error, weights) for output, error in pairs)
        truth = moments(labels, weights)
        sample = Drawing.of(self.n_sampled, uniform(0, rows.block.start, len(rows))[used], -errors, weights)
        return TargetSums(len(rows), truth, weights @ errors**2, weights @ np.abs(errors), residuals, sample)

    def finalize(self, total: TargetSums) -> RegressionQuality:
        weight, spread = total.truth.weight[0, 0], total.truth.deviations[0]
        if not weight > 0:
            raise NoRows
        mse, mae = total.squared / weight, total.absolute / weight
        r2 = 1 - divide(total.squared, spread, total.squared > 0)  # A constant target scores 1 or 0.
        errors, weights = total.sample.finished().fields
        bias = _medians(errors, weights)
        nmad = 1.4826 * _medians(np.abs(errors - bias), weights)
        return RegressionQuality(
            n_samples=total.n_rows,
            mse=float(mse.mean()),
            mae=float(mae.mean()),
            r2=float(r2.mean()),
            bias=float(bias.mean()),
            nmad=float(nmad.mean()),
            mse_per_target=mse,
            mae_per_target=mae,
            r2_per_target=r2,
            bias_per_target=bias,
            nmad_per_target=nmad,
            _residuals=total.residuals,
        )
