"""Maps whose nodes predict a class or a value."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ..._data.block import Block
from ..._data.columns import Columns
from ..._data.selection import Selection
from ..._dataset.dataset import Data
from ..._execution.blocks import Blocks
from ..._execution.per_row import ArrayResult
from ..._numerics import Array
from ..._passes.evaluation import Judging
from ..._passes.rows import Rows
from ..._passes.statistic import Statistic
from ..._passes.training import training_blocks
from ..._quantizer.fitted import Setup, with_gaps
from ..._quantizer.quantizer import Arguments
from ..base import FeatureWeights, RandomState, Start, public
from ..starts import with_points
from ..supervised import Supervised, judging_predictions, warn_of_column_vector
from .calibrating import CALIBRATION_PASSES, partly_labelled
from .calibration import Calibration, NodePredictor, at_nodes
from .estimator import SOM
from .fitted import FittedMap
from .settings import SomSettings
from .trainer import BatchSom

_ARGUMENTS = """

    It has all that a `SOM` has. Rows without a label still train the map. A node without labelled rows predicts what
    the nearest one with some does.

    Parameters
    ----------
    label_weight
        How much the labels shape the map. At 1, their total variance equals that of the normalised features.
        Predictions use the features alone. The other arguments are those of `SOM`.

    Attributes
    ----------
    node_support_
        The number of labelled rows at each node, or their weight.
"""


def _calibration(fitted: FittedMap) -> Calibration:
    if fitted.calibration is None:
        raise NotFittedError("This map's nodes have no labels yet. Call fit or calibrate.")
    return fitted.calibration


def _predicted(fitted: FittedMap, node: Array) -> Array:
    own = _calibration(fitted)
    if own.classes is None:
        return at_nodes(own.values[:, 0] if own.values.shape[1] == 1 else own.values, node)
    places = at_nodes(own.values.argmax(axis=1), node, -1)
    return with_gaps(own.classes, places) if fitted.quantizer.matching.has_gaps else own.classes[places]


def _predictions(fitted: FittedMap, rows: Rows) -> Array:
    return _predicted(fitted, rows.match.node)


def _probabilities(fitted: FittedMap, rows: Rows) -> Array:
    return at_nodes(_calibration(fitted).values, rows.match.node)


class PredictingMap(Supervised[FittedMap], SOM):  # type: ignore[misc]
    _classifies: ClassVar[bool]

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        label_weight: float = 0,
        n_epochs: int = 20,
        n_passes: int | None = None,
        sigma_start: float | None = None,
        sigma_end: float | None = None,
        init: Start = "pca",
        distance: str = "euclidean",
        dtw_band: int | None = None,
        normalization: str = "none",
        feature_weights: FeatureWeights = None,
        topology: str = "rectangular",
        toroidal: bool = False,
        neighborhood: str = "gaussian",
        missing: str = "error",
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            shape=shape,
            n_epochs=n_epochs,
            n_passes=n_passes,
            sigma_start=sigma_start,
            sigma_end=sigma_end,
            init=init,
            distance=distance,
            dtw_band=dtw_band,
            normalization=normalization,
            feature_weights=feature_weights,
            topology=topology,
            toroidal=toroidal,
            neighborhood=neighborhood,
            missing=missing,
            random_state=random_state,
            verbose=verbose,
        )
        self.label_weight = label_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.target_tags.multi_output = True, not self._classifies
        return tags

    def _parse(self, arguments: Arguments) -> SomSettings:
        return SomSettings.parse(arguments, CALIBRATION_PASSES[self._classifies])

    def _trainer(self, selection: Selection, setup: Setup) -> tuple[BatchSom, Blocks]:
        settings = self._parse(with_points(setup))
        layout = partly_labelled(type(self).__name__, selection, settings.matching.missing, self._classifies)
        warn_of_column_vector(layout)
        blocks = training_blocks(layout)
        return BatchSom(settings, blocks), blocks

    def predict(self, X: Data) -> ArrayResult:
        """The commonest class at each row's node, or the median target there."""
        return self._per_row(X, _predictions, "predict")

    @staticmethod
    def _row_results(fitted: FittedMap, block: Block) -> Columns:
        results, own = SOM._row_results(fitted, block), _calibration(fitted)  # noqa: SLF001
        node = np.asarray(results["node"])
        if own.spread is None or own.target_names is None:
            return results | {"prediction": _predicted(fitted, node), "support": at_nodes(own.support[:, 0], node, 0)}
        for place, name in enumerate(own.target_names):
            suffix = f"_{name}" * (len(own.target_names) > 1)
            results[f"prediction{suffix}"] = at_nodes(own.values[:, place], node)
            results[f"support{suffix}"] = at_nodes(own.support[:, place], node, 0)
            results[f"spread{suffix}"] = at_nodes(own.spread[:, place], node)
        return results

    @staticmethod
    def _judging(fitted: FittedMap, selection: Selection, others: Sequence[Statistic] = ()) -> Judging[Any]:
        predictor = NodePredictor(fitted.quantizer, _calibration(fitted))
        return judging_predictions(fitted, predictor, selection, skip_unlabelled=True, others=others)


@public
class SOMClassifier(ClassifierMixin, PredictingMap):
    __doc__ = f"""A map whose nodes predict their commonest class. `assign` adds `prediction` and `support`.\
{_ARGUMENTS}    classes_, node_probabilities_
        The labels, sorted, and the share of each at each node.
    """
    _classifies = True
    score = PredictingMap.score  # scikit-learn's own would collect lazy input.

    def predict_proba(self, X: Data) -> ArrayResult:
        """The share of each class at each row's node, in the order of `classes_`."""
        return self._per_row(X, _probabilities, "predict")


@public
class SOMRegressor(RegressorMixin, PredictingMap):
    __doc__ = f"""A map whose nodes predict their median target. `assign` adds `prediction`, `support` and `spread`.\
{_ARGUMENTS}    node_values_, node_spread_, target_names_
        The median and the standard deviation of each target at each node, and the targets' columns.
    """
    _classifies = False
    score = PredictingMap.score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # Where nine of ten features are noise, the map follows the noise.
        return tags
