"""What maps and k-means share: each row has a nearest node, and no label is learnt."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from .._answers.duplicates import write_duplicates
from .._answers.outliers import outlier_limits
from .._answers.per_row import array_of
from .._answers.samples import Only, Sampling, sample_frame, write_sample
from .._answers.summaries import summarize
from .._answers.timeline import Duration, TimeColumn
from .._answers.transitions import transitions
from .._data import Location, PathLike, StorageOptions
from .._data.readers import is_path
from .._dataset import Data, Names, as_names, dataset_of, request_of
from .._execution import ArrayResult
from .._numerics import Array
from .._passes import matching_rows
from .._passes.recall import open_for
from .._passes.results import Stability, Transitions
from .base import FittedValue, Model, RandomState, draw_seed, is_verbose, unsupervised
from .stability import N_REFITS, Refitting, stabilities
from .starts import earlier_model

if TYPE_CHECKING:
    import xarray as xr


class Unsupervised(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Model[FittedValue]):
    _refitting_type: ClassVar[type[Refitting]]

    labels_: Array
    history_: list[Mapping[str, float]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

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
            call, earlier = (
                request_of(unsupervised(y), storage_options=storage_options),
                earlier_model(self._arguments()),
            )
            X = open_for(earlier, X, request_of(), call) if earlier else dataset_of(X, call)
            storage_options = storage_options if checkpoint else None
        self.fit(X, y, sample_weight, checkpoint=checkpoint, storage_options=storage_options)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def predict(self, X: Data) -> ArrayResult:
        """The index of each row's nearest centre or node, in row-major order on a map. A row with no value gets -1."""
        return array_of(fitted := self._fitted(), X, fitted.predict, "predict")

    def transform(self, X: Data) -> ArrayResult:
        """The distance from each row to each centre or node."""
        return array_of(fitted := self._fitted(), X, fitted.transform, "transform")

    def summarize(
        self,
        X: Data,
        *,
        by: Names | None = None,
        level: str | None = None,
        values: Names | None = None,
        statistics: Names = ("mean", "std"),
    ) -> pd.DataFrame:
        """A frame with a row for each value of `by` and each node, group or cluster, as `level` says.

        It has `count`, `share` of that `by`, and `<column>_<statistic>` for the `values`, which by default are the
        features. Statistics are "mean", "std", "min", "max", "median" and percentiles such as "q90".
        """
        return summarize(self._fitted(), X, by, level, values, statistics, is_verbose(self))

    def sample(
        self,
        X: Data,
        n: int,
        *,
        by: Names | None = None,
        only: Only = None,
        pick: str = "random",
        keep: Names | None = "*",
        random_state: RandomState = None,
    ) -> pd.DataFrame:
        """`n` rows for each value of `by`, or all where there are fewer, with their results and in the data's order.

        `by` names any columns, and "cluster", "node" or "group". By default it is the cluster, or a map's group if it
        has groups, or else its node. `only` lists those to draw from. `pick` is "random", which follows the weights,
        "nearest" or "farthest".
        """
        given = n, by, only, pick, keep, draw_seed(random_state)
        return sample_frame(Sampling.parse(self._fitted(), *given, is_verbose(self)), X)

    def sample_to(
        self,
        X: Data,
        path: PathLike,
        n: int,
        *,
        by: Names | None = None,
        only: Only = None,
        pick: str = "random",
        keep: Names | None = "*",
        random_state: RandomState = None,
        storage_options: StorageOptions = None,
    ) -> None:
        """Have the workers write the rows of `sample` to `.parquet`, `.csv` or a folder/."""
        given, target = (n, by, only, pick, keep, draw_seed(random_state)), Location.of(path, storage_options)
        write_sample(Sampling.parse(self._fitted(), *given, is_verbose(self)), X, target, storage_options)

    def duplicates_to(
        self,
        X: Data,
        path: PathLike,
        *,
        within: float,
        keep: Names | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        """For each row, in order, write `duplicate_of` and `distance` to `.parquet`, `.csv` or a folder/.

        That is the first earlier row that is found `within` this distance, by its id or else its number from 0. Both
        are null for a row that has none. The distance is the model's, and a few pairs may be missed.
        """
        call = request_of(carried=as_names(keep), storage_options=storage_options)
        write_duplicates(self._fitted(), X, Location.of(path, storage_options), call, within, is_verbose(self))

    def stability(self, X: Data, *, n_refits: int = N_REFITS, random_state: RandomState = None) -> Stability:
        """How well each cluster, or each group of a map, comes back in fits to random 90% of these rows.

        The refits share their passes, and one more compares them. A map's are grouped by the method that best gives
        its own groups.
        """
        own = refitting(self)
        blocks = matching_rows(own.fitted, X, request_of()).blocks(own.fitted.missing)
        return stabilities([own], blocks, n_refits, draw_seed(random_state), is_verbose(self))[0]

    def fit_outliers(self, X: Data, quantile: float = 0.99) -> Self:
        """Keep as `outlier_limits_` each node's distance within which this share of like rows lies.

        `assign` then adds `outlier`.
        """
        fitted = self._fitted()
        limits = outlier_limits(fitted, matching_rows(fitted, X, request_of()), quantile, is_verbose(self))
        self.outlier_limits_ = limits.reshape(fitted.prototypes().shape[:-1])
        return self

    def transitions(
        self, X: Data, *, by: Names | None = None, time: TimeColumn = None, max_step: Duration = None
    ) -> Transitions:
        """For rows in time order, the steps from node to node. None crosses a change of `by`, or rows left out.

        Nor does one cross a gap in `time`: by default a field's axis of time, or a table's column or index of dates.
        A gap is longer than `max_step`, such as "3D" or `math.inf`, which by default is 1.5 times the median step.
        `time=False` takes the rows as they come.
        """
        return transitions(self._fitted(), X, by, time, max_step, is_verbose(self))

    def composite(self, X: Data, field: "xr.DataArray | xr.Dataset") -> "xr.DataArray | xr.Dataset":
        """The mean of another field over the samples of each node. It is aligned with the field `X` by coordinate."""
        from .._answers.composite import composite

        return composite(self._fitted(), X, field, is_verbose(self))


def refitting(model: Unsupervised[Any]) -> Refitting:
    return model._refitting_type(model._fitted())  # noqa: SLF001
