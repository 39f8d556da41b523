"""What networks and maps that predict share: labels to learn, and predictions to judge."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._data import Cells, MissingCells
from .._dataset import Data, Dataset
from .._errors import InputError
from .._execution import Blocks
from .._numerics import Array
from .._passes import Rows, Statistic
from .._passes.results import ClassificationQuality, RegressionQuality
from .._quantizer import Fitted
from .base import FittedValue, Model
from .scores import ClassScores, TargetScores


class Predictor(NamedTuple):
    outputs: Callable[[Rows], Array]  # The probability of each class, or the value of each target.
    n_outputs: int
    classes: Array | None
    target_names: Array | None


def labelled_rows(model: str, data: Dataset, missing: MissingCells, classifies: bool, **parts: Any) -> Blocks:
    if not (label := data.roles.get("label")):
        raise InputError(
            f"{model} requires y to be passed, but the target y is None. Pass y, or name the label column."
        )
    parts |= {"classes": data.classes() or label} if classifies else {"targets": label}
    return data.blocks(missing, **{"learns_labels": True, **parts})


def _in_fitted_order(data: Dataset, count: int, target_names: Array | None) -> Cells:
    """Targets that have the names of those in the fit go by name."""
    targets = data.roles["label"]
    table = data.tables[targets.argument]
    if len(targets) != count:
        raise InputError(f"y has {len(targets)} targets, but the model was fitted on {count}.")
    names = [] if target_names is None else target_names.tolist()
    if len(names) > 1 and sorted(names) == sorted(targets.names) and table.named:
        return Cells.named(table, names, targets.argument)
    return targets


def scoring(fitted: Fitted, predictor: Predictor, data: Dataset, **parts: Any) -> tuple[Blocks, Statistic]:
    blocks = labelled_rows(fitted.setup.model, data, fitted.missing, predictor.classes is not None, **parts)
    if predictor.classes is not None:
        return blocks, ClassScores(predictor.outputs, predictor.classes, bool(blocks.layout.weight))
    targets = _in_fitted_order(data, predictor.n_outputs, predictor.target_names)
    return blocks.with_parts(targets=targets), TargetScores(predictor.outputs, predictor.n_outputs)


class Supervised(Model[FittedValue]):
    def evaluate(
        self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None
    ) -> ClassificationQuality | RegressionQuality:
        """Compare the predictions with the labels or targets, in one pass.

        A map skips the rows that have none there, and its result also has all the figures of a `MapQuality`.
        """
        return self._quality(X, y, sample_weight)

    def score(self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None) -> float:
        """The accuracy, or for regression R²."""
        quality = self.evaluate(X, y, sample_weight)
        return quality.accuracy if isinstance(quality, ClassificationQuality) else quality.r2
