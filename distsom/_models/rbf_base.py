"""The fit and the outputs that every RBF network shares."""

import functools
import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import ClassifierTags, RegressorTags

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._data.feed import Feed
from .._data.source import Columns
from .._engines import require_memory
from .._errors import InputError, check_choice, check_count, check_number
from .._numerics import Array
from .._numerics.basis import TILE_ROWS, Basis, widths
from .._numerics.normalize import ALIASES, Normalizer
from .._numerics.ridge import Gram
from .._numerics.sums import moments
from .._passes.results import ClassificationQuality, RegressionQuality
from .._passes.scores import ClassScores, Network, TargetScores
from .._passes.survey import Findings
from .._passes.training import GramSums
from .base import Model
from .fitting import Fit, fitting, given_points
from .kmeans_training import Lloyd, sample_size

CALIBRATION_ROWS = 4096
_MAX_ITER, _TOL = 50, 1e-4


class RBF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model):
    _stored = ("centers_", "sigmas_", "weights_", "ridge_", "classes_", "temperature_", "target_names_")
    n_centers: int
    width_scaling: float
    centers: Any
    centers_: Array
    sigmas_: Array
    weights_: Array
    classes_: Array
    target_names_: Array

    @property
    @abstractmethod
    def _classifies(self) -> bool: ...

    @abstractmethod
    def _solve(self, gram: Gram, sums: GramSums, findings: Findings) -> dict[str, Any]:
        """`weights_`, and whatever else the solution gives."""

    def __sklearn_tags__(self) -> Any:
        tags, classifies = super().__sklearn_tags__(), self._classifies
        tags.estimator_type = "classifier" if classifies else "regressor"
        tags.classifier_tags, tags.regressor_tags = (ClassifierTags(), None) if classifies else (None, RegressorTags())
        tags.target_tags.required, tags.target_tags.multi_output = True, not classifies
        return tags

    def _classes(self, found: Array) -> Array:
        return found

    def _offset(self, findings: Findings) -> Array:
        """What is taken off the targets before they are summed."""
        assert findings.targets
        return findings.targets.mean[0]

    def _check_arguments(self) -> None:
        check_count("n_centers", self.n_centers)
        check_number("width_scaling", self.width_scaling, positive=True)
        if isinstance(self.centers, str):
            check_choice("centers", self.centers, ("kmeans", "random"))

    def _check_state(self) -> None:
        k = len(given_points("centers_", self.centers_, self.n_features_in_))
        outputs = len(self.classes_) if self._classifies else np.shape(self.weights_)[-1]
        if np.shape(self.sigmas_) != (k,) or np.shape(self.weights_) != (k + 1, outputs) or min(self.sigmas_) <= 0:
            raise InputError(f"sigmas_ and weights_ do not fit {k} centres and {outputs} outputs.")

    @property
    def _n_features_out(self) -> int:
        return len(self.centers_)

    def _network(self) -> Network:
        basis = Basis(np.array(self.centers_, np.float64), np.array(self.sigmas_, np.float64))
        return Network(basis, np.array(self.weights_), self._normalizer, getattr(self, "temperature_", 1.0))

    def _labelled(self, data: Dataset) -> Feed:
        if not data._role("label"):
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Pass y, or name the label column."
            )
        return self._feed(data, label="classes" if self._classifies else "targets", weighted=True)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, checkpoint: Any = None) -> Self:
        """Place the centres and solve for the weights. With a `checkpoint` path, the same call resumes."""
        data = self._training_data(X, y, sample_weight)
        feed, width = self._labelled(data), len(data._features)
        if self._classifies and y is not None and not isinstance(y, str) and feed.layout.label[0].element is not None:
            warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 2)
        given = None if isinstance(self.centers, str) else given_points("centers", self.centers, width)
        k = min(self.n_centers, feed.n_rows or self.n_centers) if given is None else len(given)
        size = max(sample_size(k) if given is None else 1, CALIBRATION_ROWS * self._classifies)
        require_memory(f"The Gram matrix of {k:,} centres", 8 * k * (k + TILE_ROWS / 4), "Lower n_centers.")
        require_memory(f"A sample of {size:,} rows", 4 * min(size, feed.n_rows or size) * width, "Use fewer features.")

        with fitting(self, feed, checkpoint) as fit:
            kind = getattr(self, "normalization", "none")
            findings = fit.survey(size, ALIASES.get(kind, kind), seeded=given is None)
            normalizer = findings.normalizer(ALIASES.get(kind, kind))
            classes = self._classes(findings.classes.values) if findings.classes else None
            centers = self._place_centers(fit, findings, normalizer) if given is None else given
            basis = Basis(centers, widths(centers, self.width_scaling))
            offset = self._offset(findings) if classes is None else np.zeros(len(classes))
            sums = GramSums(basis, normalizer, classes, offset)
            if "gram" not in fit.checkpoint.state:
                fit.checkpoint.save(gram=tuple(fit.run(sums)))
            fitted = self._solve(Gram(*fit.checkpoint.state["gram"]), sums, findings)
        if classes is None:
            names = [cell.name.rpartition("\0")[2] or "y" for cell in feed.layout.label]
            fitted["target_names_"] = np.array(names, object)
        else:
            fitted["classes_"] = classes
        return self._finish(data, centers_=centers, sigmas_=basis.sigmas, _normalizer=normalizer, **fitted)

    def _place_centers(self, fit: Fit, findings: Findings, normalizer: Normalizer) -> Array:
        k = min(self.n_centers, findings.n_rows)
        if k < self.n_centers:
            warnings.warn(f"n_centers={self.n_centers} exceeds the {k} rows, so {k} centres are used.", stacklevel=3)
        lloyd = Lloyd(fit, findings, normalizer, k)
        if self.centers == "random":
            return lloyd.start("random")
        rows, weights, *_ = findings.drawn(sample_size(k))
        tolerance = _TOL * moments(normalizer(rows), weights).variance.mean()
        return lloyd.iterate(lloyd.start("k-means||"), _MAX_ITER, tolerance)[0]

    def predict(self, X: Any) -> Any:
        """Each row's class, or its target: flat for one, (rows, targets) for several."""
        return self._per_row(X, lambda: functools.partial(_predictions, *self._predictor()), "rbf-predict")

    def _predictor(self) -> tuple[Network, Array | None]:
        return self._network(), self.classes_ if self._classifies else None

    def transform(self, X: Any) -> Any:
        """Φ: the value of each basis function at each row."""
        return self._per_row(X, lambda: functools.partial(_features, self._network()), "rbf-transform")

    def _probabilities(self, X: Any) -> Any:
        return self._per_row(X, lambda: functools.partial(_probabilities, self._network()), "rbf-predict")

    def _row_results(self) -> Callable[[Block], Columns]:
        return functools.partial(_columns, *self._predictor(), getattr(self, "target_names_", ()))

    def _scores(self, feed: Feed) -> ClassScores | TargetScores:
        network = self._network()
        return ClassScores(feed, network, self.classes_) if self._classifies else TargetScores(feed, network)

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> ClassificationQuality | RegressionQuality:
        """Compare the predictions with the labels or targets, in one pass."""
        feed = self._labelled(self._data(X, y, sample_weight))
        return self._run(feed, self._scores(feed))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy, or for regression R²."""
        quality = self.evaluate(X, y, sample_weight)
        return quality.accuracy if isinstance(quality, ClassificationQuality) else quality.r2


def _features(network: Network, block: Block) -> Array:
    return network.basis.features(network.normalize(block.rows))


def _probabilities(network: Network, block: Block) -> Array:
    return network.probabilities(block.rows)


def _predictions(network: Network, classes: Array | None, block: Block) -> Array:
    outputs = network.outputs(block.rows)
    if classes is not None:
        return classes[outputs.argmax(axis=1)]
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs


def _columns(network: Network, classes: Array | None, targets: Any, block: Block) -> Columns:
    if classes is None:
        names = ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
        return dict(zip(names, network.outputs(block.rows).T, strict=True))
    chances = network.probabilities(block.rows)
    by_class = {f"probability_{label}": column for label, column in zip(classes, chances.T, strict=True)}
    return {"prediction": classes[chances.argmax(axis=1)]} | by_class
