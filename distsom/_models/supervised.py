"""What networks and maps that predict share: labels to learn, and predictions to judge."""

from collections.abc import Sequence
from dataclasses import replace

from sklearn.exceptions import DataConversionWarning

from .._data.cells import Cells
from .._data.layout import Layout, MissingCells
from .._data.selection import Selection
from .._dataset.dataset import Data
from .._errors import InputError, warn
from .._numerics import Array
from .._passes.evaluation import Evaluation, Judging, first_pass
from .._passes.results import ClassificationQuality, RegressionQuality
from .._passes.series import Series
from .._passes.statistic import Statistic
from .._quantizer.fitted import Fitted
from .base import FittedValue, Model
from .scores import ClassScores, Predictor, TargetScores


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


def judging_predictions(
    fitted: Fitted, predictor: Predictor, selection: Selection, skip_unlabelled: bool, others: Sequence[Statistic] = ()
) -> Judging[ClassificationQuality | RegressionQuality]:
    classes = predictor.classes
    layout = labelled_rows(fitted.setup.model, selection, fitted.quantizer.matching.missing, classes is not None)
    layout = replace(layout, unlabelled="skip") if skip_unlabelled else layout
    scores: Statistic
    if classes is None:
        assert layout.targets is not None
        targets = _in_fitted_order(layout.targets, predictor.n_outputs, predictor.target_names)
        layout, scores = replace(layout, targets=targets), TargetScores(predictor)
    else:
        scores = ClassScores(predictor, classes, bool(layout.weight))

    def passes() -> Series[Evaluation[ClassificationQuality | RegressionQuality]]:
        quality, *results = yield from first_pass(fitted, [scores, *others])
        return Evaluation(quality, None, results)

    return Judging(layout, passes())


class Supervised(Model[FittedValue]):
    def evaluate(
        self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None
    ) -> ClassificationQuality | RegressionQuality:
        """Compare the predictions with the labels or targets, in one pass. A map skips the rows that have none."""
        return self._quality(X, y, sample_weight)

    def score(self, X: Data, y: "Data | None" = None, sample_weight: "Data | None" = None) -> float:
        """The accuracy, or for regression R²."""
        quality = self.evaluate(X, y, sample_weight)
        return quality.accuracy if isinstance(quality, ClassificationQuality) else quality.r2
