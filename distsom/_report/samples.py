"""What the report finds of each sample: a value of `by` or, in a study of files, each file with its value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._answers.summaries import sorted_keys
from .._numerics import Array
from .._numerics.sums import Moments, divide, moments
from .._passes import Rows, Statistic
from .._passes.tabulation import By, CellSums, Key, keys_of
from .._quantizer import Fitted

OUTLYING = 0.01  # Without limits of the model's own, this share of all rows counts as outliers.
_BINS, _PER_OCTAVE = 256, 32  # Of distances. The usual one, or a node's limit, lies in the middle.
_MOST_CONDITIONS = 12


class Profile(NamedTuple):
    """The sums of one sample."""

    distances: Array  # Its weight, and that times the distance.
    bins: Array
    features: Moments


class SampleProfiles(Statistic):
    task_name = "report"

    def __init__(self, fitted: Fitted, by: Sequence[By], places: Array) -> None:
        """`places` are those of the features to describe."""
        usual = np.full(len(fitted.quantizer.nodes), fitted.usual_distance or 1.0)
        self.by, self.places, self.limits = (
            by,
            places,
            usual if fitted.outlier_limits is None else fitted.outlier_limits,
        )

    def chunk(self, rows: Rows) -> dict[Key, Profile]:
        (key, keys), is_used = keys_of(self.by, rows.block.columns, len(rows)), rows.node >= 0
        weights, distance = rows.weights * is_used, np.where(is_used, rows.distance, 0)
        ratios = divide(distance, self.limits[rows.node], np.where(distance > 0, np.inf, 0))
        with np.errstate(divide="ignore"):
            steps = np.clip(np.ceil(_PER_OCTAVE * np.log2(ratios)) + _BINS // 2 - 1, 0, _BINS - 1).astype(int)
        bins = np.bincount(key * _BINS + steps, weights, len(keys) * _BINS).reshape(len(keys), -1)
        sums = np.column_stack([np.bincount(key, own, len(keys)) for own in (weights, weights * distance)])
        found = moments(rows.features.take(self.places, axis=1), weights, key, len(keys))
        return {own: Profile(sums[i], bins[i], Moments(*(f[i : i + 1] for f in found))) for i, own in enumerate(keys)}


class Samples(NamedTuple):
    keys: pd.DataFrame  # In order.
    by: list[str]  # The columns of the keys that were asked for.
    counts: sparse.csr_array  # (nodes, samples)
    n_rows: sparse.csr_array  # The same, without weights.
    distance: Array  # The mean of each sample.
    outliers: Array  # The share of each.
    features: Moments  # (samples, features)
    value_names: list[str]
    value_sums: list[tuple[sparse.csr_array, sparse.csr_array]]  # For each: weights and weighted sums, as `counts`.

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        totals: CellSums,
        profiles: dict[Key, Profile],
        by: Sequence[By],
        n_asked: int,
        names: list[str],
    ) -> "Samples":
        n_nodes, found = len(fitted.quantizer.nodes), list(totals.keys)
        keys, (key, node) = sorted_keys(found, by), np.divmod(totals.cells, n_nodes)

        def table(values: Array) -> sparse.csr_array:
            return sparse.csr_array((values, (node, np.argsort(keys.index)[key])), (n_nodes, len(keys)))

        own = [profiles[found[place]] for place in keys.index]
        sums, bins = np.array([one.distances for one in own]), np.array([one.bins for one in own])
        beyond = bins[:, ::-1].cumsum(axis=1)[:, ::-1]
        nearest = np.abs(beyond.sum(axis=0) - OUTLYING * bins.sum()).argmin()
        outlying = beyond[:, nearest if fitted.outlier_limits is None else _BINS // 2]
        weights, means = totals.moments.weight.T, totals.moments.mean.T
        return cls(
            keys=keys.reset_index(drop=True),
            by=[one.name for one in by[:n_asked]],
            counts=table(totals.counts[:, 1]),
            n_rows=table(totals.counts[:, 0]),
            distance=divide(sums[:, 1], sums[:, 0], np.nan),
            outliers=divide(outlying, sums[:, 0], np.nan),
            features=Moments(*map(np.concatenate, zip(*(one.features for one in own), strict=True))),
            value_names=names,
            value_sums=[(table(w), table(w * mean)) for w, mean in zip(weights, means, strict=True)],
        )

    def members(self, column: str) -> tuple[Array, sparse.csr_array]:
        """The values of one column, and a matrix (samples, values) with a 1 where a sample has one."""
        codes, values = pd.factorize(self.keys[column], use_na_sentinel=False)
        return np.asarray(values, object), sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))

    @property
    def condition(self) -> str | None:
        """The column of `by` whose values are set side by side: the last of those with the fewest, if they are few."""
        counts = {name: self.keys[name].nunique(dropna=False) for name in reversed(self.by)}
        few = [name for name in counts if 2 <= counts[name] <= _MOST_CONDITIONS]
        return min(few, key=counts.__getitem__, default=None)
