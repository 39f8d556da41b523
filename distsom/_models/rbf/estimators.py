"""Networks of radial basis functions under a linear layer."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any

from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from ..._answers.per_row import array_of
from ..._data import MissingCells
from ..._dataset import Data, Dataset
from ..._errors import InputError
from ..._execution import ArrayResult, Blocks
from ..._passes import Passes, Trainer, checked_pass
from ..._quantizer import Arguments
from ..base import FeatureWeights, RandomState, Start, public, with_init
from ..supervised import Predictor, Supervised, labelled_rows, scoring
from .fitted import FittedNetwork
from .plain import PlainRbf
from .settings import RbfSettings
from .tuned import TunedRbf

_ARGUMENTS = """

    Whatever is left at "auto" is chosen on a sample, by how well it predicts rows that were left out.

    Parameters
    ----------
    n_centers
        The number of basis functions. An array of `centers` sets it instead. "auto" takes up to 4,096.
    width_scaling
        Their width, in distances from a centre to its nearest other, or "auto".
    ridge
        The penalty on the weights, which spares the bias, or "auto".
    basis
        "laplace" for exp(−d / σ), "gaussian" for exp(−d² / 2σ²), or "auto".
    metric
        "euclidean"; "learnt" to stretch the directions that matter for the label; or "auto". With "euclidean" and
        `basis="gaussian"` the network is the plain one: it has no linear term, and each centre has its own width.
    centers
        "kmeans", "random" for random rows, centres in normalised units, or a fitted model, as `init` of `SOM`.
    normalization, feature_weights, missing
        As for `SOM`. With an array of `centers`, "auto" is "none". "skip" also leaves out a row that has no label.
    n_passes
        The most times that `fit` reads the data, at least 2, which a tuned network never exceeds. A plain one places
        its centres on a sample, or under None in up to 53 passes. Its "auto" is 3, or None for small data.
    random_state
        The seed of the centres.
    verbose
        Show progress on stderr.

    Attributes
    ----------
    centers_, sigmas_
        The centres, in normalised units, and the widths.
    weights_
        (centres + 1, outputs), with the bias last.
    ridge_, width_scaling_
        The penalty that was used, and under "auto" the width.
    basis_, metric_, feature_importances_
        What a tuned network has chosen, and each feature's share in how much its predictions change, summing to 1.
    feature_means_, marked_features_, center_marks_, projection_, linear_weights_
        A tuned network's metric and linear term, as [the manual](kmeans-rbf.md#what-a-tuned-network-computes) has them.
"""


def _trainer_for(settings: RbfSettings, blocks: Blocks) -> Trainer:
    return PlainRbf(settings, blocks) if settings.is_plain else TunedRbf(settings, blocks)


class RBF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Supervised[FittedNetwork]):
    _trainer_type, _fitted_type = _trainer_for, FittedNetwork

    @property
    @abstractmethod
    def _classifies(self) -> bool:
        """Whether the next fit learns classes."""

    def __sklearn_tags__(self) -> Tags:
        tags, classifies = super().__sklearn_tags__(), self._classifies
        tags.estimator_type = "classifier" if classifies else "regressor"
        tags.classifier_tags, tags.regressor_tags = (ClassifierTags(), None) if classifies else (None, RegressorTags())
        tags.target_tags.required, tags.target_tags.multi_output = True, not classifies
        return tags

    def _parse(self, arguments: Arguments) -> RbfSettings:
        return RbfSettings.parse(arguments, self._classifies)

    def _rows_to_learn(self, data: Dataset, missing: MissingCells) -> Blocks:
        return labelled_rows(type(self).__name__, data, missing, self._classifies)

    def _judging(self, data: Dataset) -> tuple[Blocks, Passes[Any]]:
        fitted = self._fitted()
        outputs = fitted.outputs if fitted.classes is None else fitted.probabilities
        blocks, scores = scoring(
            fitted, Predictor(outputs, fitted.n_outputs, fitted.classes, fitted.target_names), data
        )

        def passes() -> Passes[Any]:
            return (yield from checked_pass(fitted, scores))[0]

        return blocks, passes()

    def predict(self, X: Data) -> ArrayResult:
        """Each row's class, or its target: flat for one, (rows, targets) for several."""
        return array_of(fitted := self._fitted(), X, fitted.predict, "predict")

    def transform(self, X: Data) -> ArrayResult:
        """Φ: the value of each basis function at each row."""
        return array_of(fitted := self._fitted(), X, fitted.transform, "transform")

    def _probabilities(self, X: Data) -> ArrayResult:
        return array_of(fitted := self._fitted(), X, fitted.probabilities, "predict")


@with_init
class _FreeBias(RBF):
    n_centers: int | str = "auto"
    _: KW_ONLY
    width_scaling: float | str = "auto"
    ridge: float | str = "auto"
    basis: str = "auto"
    metric: str = "auto"
    centers: Start = "kmeans"
    normalization: str = "auto"
    feature_weights: FeatureWeights = None
    missing: str = "error"
    n_passes: int | str | None = "auto"
    random_state: RandomState = None
    verbose: bool = False


@public
class RBFRegressor(RegressorMixin, _FreeBias):
    __doc__ = f"""An RBF network for one target or several. A row's result is `prediction`, or for each target
    `prediction_<target>`.{_ARGUMENTS}    target_names_
        The targets' columns.
    """

    _classifies = False
    score = RBF.score  # scikit-learn's own would collect lazy input.


@public
class RBFClassifier(ClassifierMixin, _FreeBias):
    __doc__ = f"""An RBF network for classes, with calibrated probabilities. A row's results are `prediction`, and
    for each class `probability_<class>`.{_ARGUMENTS}    classes_
        The labels, sorted.
    temperature_
        The softmax temperature, fitted to the scores of sampled rows that were left out.
    """

    _classifies = True
    score = RBF.score

    def predict_proba(self, X: Data) -> ArrayResult:
        """The probability of each class, in the order of `classes_`."""
        return self._probabilities(X)

    def decision_function(self, X: Data) -> ArrayResult:
        """The score of each class. With two classes, the second's less the first's."""
        return array_of(fitted := self._fitted(), X, fitted.decisions, "predict")


@public
@with_init
class RBFNetwork(RBF):
    """scratchkit's `RBFNetwork`, out of core: the same arguments, attributes and, from equal centres, numbers.

    Unlike `RBFRegressor` and `RBFClassifier`, it penalises the bias and its softmax is not calibrated.

    Parameters
    ----------
    n_centers, width_scaling, ridge, random_state, centers
        As for `RBFRegressor`, but `width_scaling` and `ridge` must be numbers.
    task
        "regression" or "classification".
    n_classes
        For classification: the labels are 0 to `n_classes` - 1, or any that many others.

    Attributes
    ----------
    centers_, sigmas_, weights_, classes_
        As for `RBFClassifier`.
    """

    n_centers: int = 10
    width_scaling: float = 1.0
    task: str = "regression"
    n_classes: int = 2
    ridge: float = 1e-6
    random_state: RandomState = None
    _: KW_ONLY
    centers: Start = "kmeans"

    @property
    def _classifies(self) -> bool:
        return isinstance(self.task, str) and self.task == "classification"

    @property
    def predict_proba(self) -> Callable[[Data], ArrayResult]:
        """`predict_proba(X)` is the softmax of the class scores. Regression has none."""
        if not (hasattr(self, "classes_") if self.__sklearn_is_fitted__() else self._classifies):
            raise _NoProbabilities('predict_proba needs task="classification".')
        return self._probabilities


class _NoProbabilities(InputError, AttributeError):
    """A ValueError for scratchkit's users, and for scikit-learn's `hasattr` a missing method."""
