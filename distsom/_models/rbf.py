"""Networks of Gaussian basis functions under a linear layer."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from .._data.blocks import Block
from .._errors import InputError, check_choice, check_count, check_number, listing
from .._numerics import Array
from .._numerics.normalize import NORMALIZATIONS
from .._numerics.ridge import FreeBiasRidge, Gram, softmax_temperature, solve_penalizing_bias
from .._passes.scores import Network
from .._passes.survey import Findings
from .._passes.training import GramSums
from .rbf_base import CALIBRATION_ROWS, RBF

_ARGUMENTS = """

    Parameters
    ----------
    n_centers
        The number of basis functions. An array of `centers` sets it instead.
    width_scaling
        Each one's width, in distances to its nearest other centre.
    ridge
        The penalty on the weights, which spares the bias, or "auto" for generalised cross-validation.
    centers
        "kmeans", "random" for random rows, or an array in normalised units.
    normalization
        As for `SOM`.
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
    ridge_
        The penalty that was used.
"""


class _FreeBias(RBF):
    def __init__(
        self,
        n_centers: int = 100,
        *,
        width_scaling: float = 2.0,
        ridge: float | str = "auto",
        centers: Any = "kmeans",
        normalization: str = "none",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_centers = n_centers
        self.width_scaling = width_scaling
        self.ridge = ridge
        self.centers = centers
        self.normalization = normalization
        self.random_state = random_state
        self.verbose = verbose

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("normalization", self.normalization, NORMALIZATIONS)
        if self.ridge != "auto":
            check_number('ridge, if not "auto",', self.ridge)

    def _regress(self, gram: Gram, findings: Findings) -> FreeBiasRidge:
        return FreeBiasRidge(gram, None if self.ridge == "auto" else float(self.ridge), findings.n_rows)


class RBFRegressor(RegressorMixin, _FreeBias):
    __doc__ = f"""An RBF network for one target or several.{_ARGUMENTS}    target_names_
        The targets' columns.
    """

    _classifies = False
    score = RBF.score  # scikit-learn's would collect lazy input

    def _solve(self, gram: Gram, sums: GramSums, findings: Findings) -> dict[str, Any]:
        solution = self._regress(gram, findings)
        solution.weights[-1] += sums.offset
        return {"weights_": solution.weights, "ridge_": solution.ridge}


class RBFClassifier(ClassifierMixin, _FreeBias):
    __doc__ = f"""An RBF network for classes, with calibrated probabilities.{_ARGUMENTS}    classes_
        The labels, sorted.
    temperature_
        The softmax temperature, fitted to leave-one-out scores of a sample of the training rows.
    """

    _classifies = True
    score = RBF.score

    def _solve(self, gram: Gram, sums: GramSums, findings: Findings) -> dict[str, Any]:
        assert sums.classes is not None
        solution = self._regress(gram, findings)
        rows, weights, labels = findings.drawn(CALIBRATION_ROWS)
        truth, own_weights = np.searchsorted(sums.classes, labels), findings.sample.fields[1][: len(rows)]
        targets = truth[:, None] == np.arange(len(sums.classes))
        scores = solution.left_out(sums.basis.features(sums.normalize(rows)), targets, own_weights)
        temperature = softmax_temperature(scores, truth, weights)
        return {"weights_": solution.weights, "ridge_": solution.ridge, "temperature_": temperature}

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, in the order of `classes_`."""
        return self._probabilities(X)

    def decision_function(self, X: Any) -> Any:
        """The score of each class. With two classes, the second's less the first's."""
        return self._per_row(X, lambda: functools.partial(_decisions, self._network()), "rbf-predict")


def _decisions(network: Network, block: Block) -> Array:
    scores = network.outputs(block.rows)
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


class RBFNetwork(RBF):
    """scratchkit's `RBFNetwork`, out of core: the same arguments, attributes and, from equal centres, numbers.

    Unlike `RBFRegressor` and `RBFClassifier`, it penalises the bias and its softmax is not calibrated.

    Parameters
    ----------
    n_centers, width_scaling, ridge, random_state, centers
        As for `RBFRegressor`, but `ridge` must be a number.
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
        random_state: Any = None,
        *,
        centers: Any = "kmeans",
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

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("task", self.task, ("regression", "classification"))
        check_count("n_classes", self.n_classes)
        check_number("ridge", self.ridge)

    def _classes(self, found: Array) -> Array:
        if len(found) == self.n_classes:
            return found
        if found.dtype.kind in "iuf" and found.min() >= 0 and found.max() < self.n_classes:
            return np.arange(self.n_classes)
        raise InputError(f"n_classes={self.n_classes}, but y has {len(found)} classes: {listing(found)}.")

    def _offset(self, findings: Findings) -> Array:
        return np.zeros_like(super()._offset(findings))

    def _solve(self, gram: Gram, sums: GramSums, findings: Findings) -> dict[str, Any]:
        return {"weights_": solve_penalizing_bias(gram, self.ridge)}

    @property
    def predict_proba(self) -> Callable[[Any], Any]:
        """`predict_proba(X)` is the softmax of the class scores. Regression has none."""
        if not self._classifies:
            raise _NoProbabilities('predict_proba needs task="classification".')
        return self._probabilities


class _NoProbabilities(InputError, AttributeError):
    """A ValueError for scratchkit's users, and for scikit-learn's `hasattr` a missing method."""
