"""The fit and the outputs that every RBF network shares."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from ..._data.block import Block
from ..._data.columns import Columns
from ..._data.selection import Selection
from ..._dataset.dataset import Data
from ..._dataset.opening import Names
from ..._execution.blocks import Blocks
from ..._execution.per_row import ArrayResult, FrameResult
from ..._numerics import Array
from ..._passes.evaluation import Judging
from ..._passes.rows import Rows
from ..._passes.statistic import Statistic
from ..._passes.training import training_blocks
from ..._quantizer.fitted import Setup
from ..._quantizer.quantizer import Arguments
from ..starts import with_points
from ..supervised import Supervised, judging_predictions, labelled_rows, warn_of_column_vector
from .fitted import FittedNetwork
from .network import best_places
from .settings import RbfSettings
from .trainer import LeastSquaresRbf


class RBF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Supervised[FittedNetwork]):
    _task_prefix, _fitted_type = "rbf", FittedNetwork
    centers_: Array
    sigmas_: Array
    weights_: Array
    classes_: Array
    target_names_: Array

    @property
    @abstractmethod
    def _classifies(self) -> bool:
        """Whether the next fit learns classes."""

    def __sklearn_tags__(self) -> Tags:
        tags, classifies = super().__sklearn_tags__(), self._classifies
        tags.estimator_type = "classifier" if classifies else "regressor"
        tags.classifier_tags, tags.regressor_tags = (ClassifierTags(), None) if classifies else (None, RegressorTags())
        tags.target_tags.required, tags.target_tags.multi_output = True, not classifies
        tags.input_tags.allow_nan = getattr(self, "missing", "error") != "error"
        tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.centers_)

    def _parse(self, arguments: Arguments) -> RbfSettings:
        return RbfSettings.parse(arguments, self._classifies)

    def _trainer(self, selection: Selection, setup: Setup) -> tuple[LeastSquaresRbf, Blocks]:
        settings = self._parse(with_points(setup))
        layout = labelled_rows(type(self).__name__, selection, settings.matching.missing, settings.classifies)
        warn_of_column_vector(layout)
        blocks = training_blocks(layout)
        return LeastSquaresRbf(settings, blocks), blocks

    def predict(self, X: Data) -> ArrayResult:
        """Each row's class, or its target: flat for one, (rows, targets) for several."""
        return self._per_row(X, _predictions, "predict")

    def transform(self, X: Data) -> ArrayResult:
        """Φ: the value of each basis function at each row."""
        return self._per_row(X, _features, "transform")

    def _probabilities(self, X: Data) -> ArrayResult:
        return self._per_row(X, _probabilities, "predict")

    def assign(self, X: Data, *, keep: Names | None = None) -> FrameResult:
        """A frame of each row's `id` (if the data has one), `prediction`, and `probability_<class>` for each class.

        Several targets each have a `prediction_<target>`. `keep` names further columns of `X` to add.
        """
        return self._assign(X, keep)

    @staticmethod
    def _row_results(fitted: FittedNetwork, block: Block) -> Columns:
        if fitted.classes is None:
            targets = range(fitted.weights.shape[1]) if fitted.target_names is None else fitted.target_names
            names = ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
            return dict(zip(names, fitted.network.outputs(block.rows).T, strict=True))
        chances = fitted.network.probabilities(block.rows)
        by_class = {f"probability_{label}": column for label, column in zip(fitted.classes, chances.T, strict=True)}
        return {"prediction": fitted.predicted_classes(best_places(chances))} | by_class

    @staticmethod
    def _judging(fitted: FittedNetwork, selection: Selection, others: Sequence[Statistic] = ()) -> Judging[Any]:
        return judging_predictions(fitted, fitted.network, selection, skip_unlabelled=False, others=others)


def _features(fitted: FittedNetwork, rows: Rows) -> Array:
    return fitted.network.features(rows.block.rows)


def _probabilities(fitted: FittedNetwork, rows: Rows) -> Array:
    return fitted.network.probabilities(rows.block.rows)


def _predictions(fitted: FittedNetwork, rows: Rows) -> Array:
    if fitted.classes is not None:
        return fitted.predicted_classes(fitted.network.best_outputs(rows.block.rows))
    outputs = fitted.network.outputs(rows.block.rows)
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs
