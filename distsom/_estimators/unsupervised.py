"""What maps and k-means share: each row has a nearest node, and no label is learnt."""

from abc import abstractmethod
from typing import Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from .._data.block import Block
from .._data.location import PathLike, StorageOptions
from .._data.readers import is_path
from .._dataset.arguments import as_dataset
from .._dataset.dataset import Data
from .._execution.per_row import ArrayResult
from .._numerics import Array
from .._quantizer.fitted import Fitted
from .base import FittedValue, Model
from .recall import open_for
from .starts import earlier_model


def unsupervised(y: "Data | None") -> str | None:
    """`y` is unused, as scikit-learn's pipelines expect, but a column that it names is no feature."""
    return y if isinstance(y, str) else None


def _nearest_nodes(fitted: Fitted, block: Block) -> Array:
    return fitted.quantizer.nodes_of(block)


def _distances(fitted: Fitted, block: Block) -> Array:
    return fitted.quantizer.distances(block)


class Unsupervised(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model[FittedValue]):
    labels_: Array

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self, "missing", "error") != "error"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self._fitted().quantizer.nodes)

    @abstractmethod
    def fit(
        self,
        X: Data,
        y: "Data | None" = None,
        sample_weight: "Data | None" = None,
        *,
        checkpoint: PathLike | None = None,
        storage_options: StorageOptions = None,
    ) -> Self: ...

    def fit_predict(
        self,
        X: Data,
        y: "Data | None" = None,
        sample_weight: "Data | None" = None,
        *,
        checkpoint: PathLike | None = None,
        storage_options: StorageOptions = None,
    ) -> ArrayResult:
        """`fit`, then `predict` on the same rows."""
        if is_path(X):  # It is opened once for both.
            options = {"label": unsupervised(y), "storage_options": storage_options}
            earlier = earlier_model(self._arguments())
            X = open_for(earlier, X, options) if earlier else as_dataset(X, y, storage_options)
            storage_options = storage_options if checkpoint else None
        self.fit(X, y, sample_weight, checkpoint=checkpoint, storage_options=storage_options)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def predict(self, X: Data) -> ArrayResult:
        """The index of each row's nearest centre or node, in row-major order on a map. A row with no value gets -1."""
        return self._per_row(X, _nearest_nodes, "predict")

    def transform(self, X: Data) -> ArrayResult:
        """The distance from each row to each centre or node."""
        return self._per_row(X, _distances, "transform")
