"""The passes that compare an RBF network's output with the truth."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._data.blocks import Block
from .._data.feed import Feed
from .._errors import InputError
from .._numerics import Array
from .._numerics.basis import Basis
from .._numerics.histogram import Histogram
from .._numerics.normalize import Normalizer
from .._numerics.search.base import tiles
from .._numerics.sums import Moments, divide, moments
from .labels import LabelCounts, required_labels, union
from .quality import Judgement
from .results import ClassificationQuality, RegressionQuality

_EPSILON = np.finfo(np.float64).eps
_MOST_PLOTTED = 16  # targets whose residuals are kept


class Network(NamedTuple):
    basis: Basis
    weights: Array
    normalize: Normalizer
    temperature: float

    def outputs(self, rows: Array) -> Array:
        return self.basis.outputs(self.normalize(rows), self.weights)

    def probabilities(self, rows: Array) -> Array:
        return special.softmax(self.outputs(rows) / self.temperature, axis=1) if len(rows) else self.outputs(rows)


class ClassScores(Judgement):
    name = "rbf-evaluate"

    def __init__(self, feed: Feed, network: Network, classes: Array) -> None:
        super().__init__(feed)
        self.network, self.classes = network, classes

    def chunk(self, block: Block) -> tuple[int, LabelCounts, float]:
        found, codes = required_labels(block)
        place = {label: i for i, label in enumerate(self.classes)}
        truth = np.array([place.get(label, -1) for label in found], np.int64)[codes]
        predicted, chance = np.empty(len(truth), np.int64), np.empty(len(truth))
        for tile in tiles(len(truth), len(self.classes), 1 << 21):
            probabilities = self.network.probabilities(block.rows[tile])
            predicted[tile] = probabilities.argmax(axis=1)
            chance[tile] = np.take_along_axis(probabilities, truth[tile, None], 1)[:, 0]
        loss = -block.weights @ np.log(np.clip(np.where(truth < 0, 0, chance), _EPSILON, 1 - _EPSILON))
        return len(truth), LabelCounts.of(found, codes, predicted, block.weights, len(self.classes)), loss

    def finalize(self, total: tuple[int, LabelCounts, float]) -> ClassificationQuality:
        n_rows, counts, loss = total
        weight = counts.counts.sum()
        self.require_rows(weight)
        classes = union(self.classes, counts.classes)
        confusion = np.zeros((len(classes), len(classes)))
        confusion[:, np.searchsorted(classes, self.classes.astype(classes.dtype))] = counts.over(classes).toarray().T
        right, support, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        per_class = {
            "precision": divide(right, predicted, 0.0),
            "recall": divide(right, support, 0.0),
            "f1": divide(2 * right, support + predicted, 0.0),
        }
        seen = support + predicted > 0
        return ClassificationQuality(
            n_samples=n_rows,
            accuracy=float(right.sum() / weight),
            balanced_accuracy=float(per_class["recall"][support > 0].mean()),
            log_loss=float(loss / weight),
            classes=classes.copy(),
            support=self.counts(support),
            confusion_matrix=self.counts(confusion),
            **per_class,  # type: ignore[arg-type]
            **{f"{name}_macro": float(values[seen].mean()) for name, values in per_class.items()},  # type: ignore[arg-type]
            **{f"{name}_weighted": float(values @ support / weight) for name, values in per_class.items()},  # type: ignore[arg-type]
        )


class TargetSums(NamedTuple):
    n_rows: int
    truth: Moments
    squared: Array
    absolute: Array
    residuals: tuple[Histogram, ...]


class TargetScores(Judgement):
    name = "rbf-evaluate"

    def __init__(self, feed: Feed, network: Network) -> None:
        super().__init__(feed)
        self.network = network
        if (given := len(feed.layout.label)) != network.weights.shape[1]:
            raise InputError(f"y has {given} targets, but the model was fitted on {network.weights.shape[1]}.")

    def chunk(self, block: Block) -> TargetSums:
        assert block.labels is not None
        outputs, weights = self.network.outputs(block.rows), block.weights
        errors = block.labels - outputs
        pairs = zip(outputs.T[:_MOST_PLOTTED], errors.T, strict=False)
        residuals = tuple(Histogram.of(output, error, weights) for output, error in pairs)
        truth = moments(block.labels, weights)
        return TargetSums(len(errors), truth, weights @ errors**2, weights @ np.abs(errors), residuals)

    def finalize(self, total: TargetSums) -> RegressionQuality:
        weight, spread = total.truth.weight[0, 0], total.truth.deviations[0]
        self.require_rows(weight)
        mse, mae = total.squared / weight, total.absolute / weight
        r2 = 1 - divide(total.squared, spread, total.squared > 0)  # a constant target scores 1 or 0
        return RegressionQuality(
            n_samples=total.n_rows,
            mse=float(mse.mean()),
            mae=float(mae.mean()),
            r2=float(r2.mean()),
            mse_per_target=mse,
            mae_per_target=mae,
            r2_per_target=r2,
            _residuals=total.residuals,
        )
