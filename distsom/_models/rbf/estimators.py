"""Networks of Gaussian basis functions under a linear layer."""

from collections.abc import Callable

from sklearn.base import ClassifierMixin, RegressorMixin

from ..._dataset.dataset import Data
from ..._errors import InputError
from ..._execution.per_row import ArrayResult
from ..._numerics import Array
from ..._passes.rows import Rows
from ..base import FeatureWeights, RandomState, Start, public
from .base import RBF
from .fitted import FittedNetwork

_ARGUMENTS = """

    Parameters
    ----------
    n_centers
        The number of basis functions. An array of `centers` sets it instead.
    width_scaling
        Each one's width, in distances to its nearest other centre. "auto" chooses it, and an "auto" ridge with it, by
        leaving out each row of a sample in turn.
    ridge
        The penalty on the weights, which spares the bias, or "auto" for generalised cross-validation.
    centers
        "kmeans", "random" for random rows, centres in normalised units, or a fitted model, as `init` of `SOM`.
    normalization, feature_weights, missing
        As for `SOM`. "skip" also leaves out a row that has no label.
    n_passes
        The most times that `fit` reads the data, at least 2. The centres are then placed on a sample.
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
"""


class _FreeBias(RBF):
    def __init__(
        self,
        n_centers: int = 100,
        *,
        width_scaling: float | str = 2.0,
        ridge: float | str = "auto",
        centers: Start = "kmeans",
        normalization: str = "none",
        feature_weights: FeatureWeights = None,
        missing: str = "error",
        n_passes: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.n_centers = n_centers
        self.width_scaling = width_scaling
        self.ridge = ridge
        self.centers = centers
        self.normalization = normalization
        self.feature_weights = feature_weights
        self.missing = missing
        self.n_passes = n_passes
        self.random_state = random_state
        self.verbose = verbose


@public
class RBFRegressor(RegressorMixin, _FreeBias):
    __doc__ = f"""An RBF network for one target or several.{_ARGUMENTS}    target_names_
        The targets' columns.
    """

    _classifies = False
    score = RBF.score  # scikit-learn's own would collect lazy input.


@public
class RBFClassifier(ClassifierMixin, _FreeBias):
    __doc__ = f"""An RBF network for classes, with calibrated probabilities.{_ARGUMENTS}    classes_
        The labels, sorted.
    temperature_
        The softmax temperature, fitted to leave-one-out scores of a sample of the training rows.
    """

    _classifies = True
    score = RBF.score

    def predict_proba(self, X: Data) -> ArrayResult:
        """The probability of each class, in the order of `classes_`."""
        return self._probabilities(X)

    def decision_function(self, X: Data) -> ArrayResult:
        """The score of each class. With two classes, the second's less the first's."""
        return self._per_row(X, _decisions, "predict")


def _decisions(fitted: FittedNetwork, rows: Rows) -> Array:
    scores = fitted.network.outputs(rows.block.rows)
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


@public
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

    def __init__(
        self,
        n_centers: int = 10,
        width_scaling: float = 1.0,
        task: str = "regression",
        n_classes: int = 2,
        ridge: float = 1e-6,
        random_state: RandomState = None,
        *,
        centers: Start = "kmeans",
    ) -> None:
        self.n_centers = n_centers
        self.width_scaling = width_scaling
        self.task = task
        self.n_classes = n_classes
        self.ridge = ridge
        self.random_state = random_state
        self.centers = centers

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
