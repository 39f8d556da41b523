"""What all models share: their features, their file, and writing a result for every row."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .._data.blocks import Block
from .._data.dataset import Dataset
from .._data.feed import Feed, as_dataset, identifying_columns, pick_features, warn_of_left_out
from .._data.location import Location
from .._data.source import Columns
from .._engines.progress import Progress
from .._errors import InputError
from .._numerics import Array
from .._numerics.normalize import NORMALIZATIONS, PER_COLUMN, Normalizer
from .._passes.aggregation import Aggregation, aggregate
from .._passes.mapping import map_to_array, map_to_file, map_to_frame
from .._passes.results import shown
from .archive import write_archive


class Model(BaseEstimator, ABC):
    _stored: ClassVar[tuple[str, ...]]  # the fitted attributes that its file keeps
    n_features_in_: int
    _normalizer = Normalizer()

    @abstractmethod
    def _check_arguments(self) -> None: ...

    @abstractmethod
    def _row_results(self) -> Callable[[Block], Columns]:
        """The columns of `assign` and `predict_to`, as a function that holds no model."""

    @abstractmethod
    def _check_state(self) -> None:
        """Raise unless the fitted arrays agree in shape, since kernels check no bounds."""

    @property
    def _verbose(self) -> bool:
        return bool(getattr(self, "verbose", False))

    @property
    def _missing(self) -> str:
        return "error"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit, or distsom.load_model.")
        self._check_arguments()
        self._check_state()

    def _arguments(self) -> dict[str, Any]:
        """The arguments as a file can hold them. A generator cannot be, and counts as no seed."""
        arguments = self.get_params()
        if not isinstance(arguments["random_state"], int | np.integer):
            arguments["random_state"] = None
        return {name: np.asarray(value) if np.ndim(value) > 1 else value for name, value in arguments.items()}

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        self._check_arguments()
        data = as_dataset(X, y, sample_weight)
        if not isinstance(X, Dataset):
            warn_of_left_out(data)
        return data

    def _finish(self, data: Dataset, **fitted: Any) -> Self:
        """Attributes change only here, so a fit that fails leaves the model as it was."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        if data._source.named:
            self.feature_names_in_ = np.array(data.feature_names, object)
        self.__dict__.update(fitted, n_features_in_=len(data._features))
        return self

    def _data(self, X: Any, y: Any = None, sample_weight: Any = None) -> Dataset:
        self._check_fitted()
        names = getattr(self, "feature_names_in_", None)
        return pick_features(as_dataset(X, y, sample_weight), names, self.n_features_in_, type(self).__name__)

    def _feed(self, data: Dataset, **options: Any) -> Feed:
        return Feed(data, missing=self._missing, **options)

    def _judged(self, X: Any, y: Any, sample_weight: Any) -> Feed:
        return self._feed(self._data(X, y, sample_weight), label="classes", weighted=True)

    def _run(self, feed: Feed, aggregation: Aggregation) -> Any:
        with Progress(self._verbose) as progress:
            return aggregate(feed, aggregation, progress)

    def _per_row(self, X: Any, function: Callable[[], Callable[[Block], Array]], task: str) -> Any:
        feed = self._feed(self._data(X))  # first, since it checks that there is a model to take `function` from
        return map_to_array(feed, function(), task)

    def _identified(self, X: Any) -> Feed:
        data = self._data(X)
        return self._feed(data, carried=identifying_columns(data))

    def _assign(self, X: Any, task: str) -> Any:
        return map_to_frame(self._identified(X), self._row_results(), task)

    def predict_to(self, X: Any, path: str | os.PathLike[str]) -> None:
        """Write a result for every row, in order, to `.parquet`, `.zarr`, `.csv` or a Parquet folder (`name/`).

        The columns are those of `assign`; for an RBF network, the id, `prediction` and each class's probability.
        """
        map_to_file(self._identified(X), self._row_results(), path, self._verbose)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one `.npz` file, locally or at an fsspec URL, whole or not at all."""
        self._check_fitted()
        target = Location.of(path)
        if target.name.lower().endswith((".cod", ".json")):
            from .exchange import export_model

            return export_model(self, target)
        names = ("n_features_in_", "feature_names_in_", *self._stored)
        content = {
            "model": type(self).__name__,
            "arguments": self._arguments(),
            "fitted": {name: getattr(self, name) for name in names if hasattr(self, name)},
            "normalizer": self._normalizer._asdict(),
        }
        write_archive(target, "model", content)

    @classmethod
    def _restore(cls, content: dict[str, Any]) -> Self:
        model = cls(**content["arguments"])
        for name in (*cls._stored, "n_features_in_", "feature_names_in_"):
            if name in content["fitted"]:
                setattr(model, name, content["fitted"][name])
        model._normalizer = Normalizer(**content["normalizer"])
        model._check_fitted()
        kind, center, scale = model._normalizer
        shape = (model.n_features_in_ * (kind in PER_COLUMN),)
        if kind not in NORMALIZATIONS or (center.shape, scale.shape) != (shape, shape) or not (scale > 0).all():
            raise InputError("its normalisation does not fit its features")
        if len(getattr(model, "feature_names_in_", range(model.n_features_in_))) != model.n_features_in_:
            raise InputError("its feature names do not fit its features")
        return model

    def _info(self) -> dict[str, Any]:
        """What `distsom info` prints: large arrays appear by their shapes."""
        facts: dict[str, Any] = {"model": type(self).__name__, "n_features": self.n_features_in_}
        facts["feature_names"] = getattr(self, "feature_names_in_", None)
        facts["arguments"] = {name: shown(v) if np.ndim(v) > 1 else v for name, v in self._arguments().items()}
        for name in self._stored:
            if (value := getattr(self, name, None)) is not None and name not in ("history_", "sigmas_"):
                facts |= {f"{name}shape": np.shape(value)} if np.ndim(value) > 1 else {name.rstrip("_"): value}
        return facts

    def _feature_names(self) -> list[str]:
        return [str(name) for name in getattr(self, "feature_names_in_", range(self.n_features_in_))]


def unsupervised(y: Any) -> Any:
    """`y` is unused, as scikit-learn's pipelines expect, but a column that it names is no feature."""
    return y if isinstance(y, str) else None
