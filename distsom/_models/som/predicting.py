"""Maps whose nodes predict a class or a value."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from ..._answers.per_row import array_of
from ..._data import MissingCells
from ..._dataset import Data, Dataset
from ..._execution import ArrayResult, Blocks
from ..._passes import Passes
from ..._quantizer import Arguments
from ..base import public, with_init
from ..supervised import Predictor, Supervised, scoring
from .calibrating import CALIBRATION_PASSES, partly_labelled
from .estimator import SOM
from .fitted import FittedMap
from .quality import quality_and_scores
from .settings import SomSettings

_ARGUMENTS = """

    It has all that a `SOM` has. Rows without a label still train the map. A node without labelled rows predicts what
    the nearest one with some does.

    Parameters
    ----------
    label_weight
        How much the labels shape the map. At 1, their total variance equals that of the normalised features.
        Predictions use the features alone. The other arguments are those of `SOM`.
{}
    Attributes
    ----------
    node_support_
        The number of labelled rows at each node, or their weight.
"""
_NODE_MODEL = """\
    node_model
        "median"; "linear" for a robust linear model at each node; or "auto" for the one that scores better on a sample.
"""


@with_init
class PredictingMap(Supervised[FittedMap], SOM):  # type: ignore[misc]
    _: KW_ONLY
    label_weight: float = 0

    _classifies: ClassVar[bool]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.target_tags.multi_output = True, not self._classifies
        return tags

    def _parse(self, arguments: Arguments) -> SomSettings:
        return SomSettings.parse(arguments, CALIBRATION_PASSES[self._classifies])

    def _rows_to_learn(self, data: Dataset, missing: MissingCells) -> Blocks:
        return partly_labelled(type(self).__name__, data, missing, self._classifies)

    def _judging(self, data: Dataset) -> tuple[Blocks, Passes[Any]]:  # type: ignore[override]
        fitted = self._fitted()
        own = fitted.calibrated()
        predictor = Predictor(fitted.outputs, own.values.shape[1], own.classes, own.target_names)
        blocks, scores = scoring(fitted, predictor, data, learns_labels=False, unlabelled="keep")
        return blocks, quality_and_scores(fitted, blocks, scores)

    def predict(self, X: Data) -> ArrayResult:
        """The commonest class at each row's node, or the target by that node's line or median."""
        return super().predict(X)


@public
class SOMClassifier(ClassifierMixin, PredictingMap):
    __doc__ = f"""A map whose nodes predict their commonest class. `assign` adds `prediction` and `support`.\
{_ARGUMENTS.format("")}    classes_, node_probabilities_
        The labels, sorted, and the share of each at each node.
    """
    _classifies = True
    score = PredictingMap.score  # scikit-learn's own would collect lazy input.

    def predict_proba(self, X: Data) -> ArrayResult:
        """The share of each class at each row's node, in the order of `classes_`."""
        return array_of(fitted := self._fitted(), X, fitted.outputs, "predict")


@public
@with_init
class SOMRegressor(RegressorMixin, PredictingMap):
    __doc__ = f"""A map whose nodes predict a value. `assign` adds `prediction`, `support` and `spread`.\
{_ARGUMENTS.format(_NODE_MODEL)}    node_values_, node_spread_, target_names_
        The median and the standard deviation of each target at each node, and the targets' columns.
    node_intercepts_, node_slopes_, node_limits_
        Only with linear models. A prediction is the intercept, plus the slopes times the row's difference from its node
        in normalised units, kept within the two limits.
    """
    _: KW_ONLY
    node_model: str = "auto"

    _classifies = False
    score = PredictingMap.score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # Where nine of ten features are noise, the map follows the noise.
        return tags
