"""The normalisations. To add one, subclass `PerColumn` or `PerRow` and list it in `NORMALIZATIONS`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from .._data.columns import variables_of
from .._errors import check_choice, listing
from .._numerics import Array
from .._numerics.normalize import column_quartiles, row_quartiles, shift_and_scale, usable_scale
from .._numerics.scales import NEARLY_EQUAL, ROUGHLY_EQUAL, is_on_one_scale, straighten, straightening_knees
from .._numerics.sparse import SparseRows
from .._numerics.sums import Moments, Range, divide, moments

# What the source says of its features' units. A "likely one" is that of a scene's bands or of rescaled markers.
Units: TypeAlias = Literal["one", "one for each variable", "likely one", "one vector", "unknown"]
_MOST_UNEQUAL = {"likely one": ROUGHLY_EQUAL, "one vector": NEARLY_EQUAL}


class Profile(NamedTuple):
    """What the first pass of a fit has found of the columns. It finds only what a normalisation `needs`."""

    moments: Moments | None
    range: Range | None
    rows: Array  # A sample.
    weights: Array
    names: Sequence[str] = ()  # Those of the features.
    units: Units = "unknown"


@dataclass(frozen=True, eq=False)
class Normalization:
    """This one leaves the rows as they are. `center` and `scale` are empty unless they are learnt per column."""

    name: ClassVar[str] = "none"
    needs: ClassVar[Literal["moments", "range", "sample"] | None] = None
    center: Array = field(default_factory=lambda: np.empty(0))
    scale: Array = field(default_factory=lambda: np.empty(0))

    @staticmethod
    def n_sampled(n_features: int, is_sparse: bool) -> int:
        """The rows that its profile must have. They are dense, even if the data is not."""
        return 0

    @classmethod
    def learn(cls, profile: Profile) -> "Normalization":
        return cls()

    def __call__(self, rows: Array) -> Array:
        return rows

    def description(self, names: Sequence[str]) -> str:
        return self.name

    def variance(self, raw: Array) -> Array:
        """Each column's variance after this, from that before it. A per-row kind must be given it as it is after."""
        return raw / self.scale**2 if len(self.scale) else raw

    def invert(self, points: Array, like: Array | None = None) -> Array:
        """Back to the original units. A per-row kind has those only beside the raw rows `like`."""
        return points.copy()


class PerColumn(Normalization, ABC):
    @staticmethod
    @abstractmethod
    def center_and_spread(profile: Profile) -> tuple[Array, Array]: ...

    @classmethod
    def learn(cls, profile: Profile) -> Self:
        center, spread = cls.center_and_spread(profile)
        return cls(center, usable_scale(center, spread, profile.rows.dtype))

    def straightened(self, rows: Array) -> Array:
        """The rows as they are shifted and scaled."""
        return rows

    def __call__(self, rows: Array) -> Array:
        return shift_and_scale(self.straightened(rows), self.center, self.scale)

    def invert(self, points: Array, like: Array | None = None) -> Array:
        return points * self.scale + self.center


class ZScore(PerColumn):
    name, needs = "zscore", "moments"

    @staticmethod
    def center_and_spread(profile: Profile) -> tuple[Array, Array]:
        assert profile.moments
        return profile.moments.mean[0], np.sqrt(profile.moments.variance[0])


class VariableZScore(PerColumn):
    """Each cell less its own mean, over the pooled spread of its variable, so that a pattern keeps its shape."""

    name, needs = "zscore_variable", "moments"

    @staticmethod
    def center_and_spread(profile: Profile) -> tuple[Array, Array]:
        assert profile.moments
        variable, has_values = variables_of(profile.names)[1], profile.moments.weight[0] > 0
        pooled = divide(np.bincount(variable, profile.moments.variance[0]), np.bincount(variable, has_values), 0.0)
        return profile.moments.mean[0], np.sqrt(pooled)[variable]


class Robust(PerColumn):
    name, needs = "robust", "sample"

    @staticmethod
    def n_sampled(n_features: int, is_sparse: bool) -> int:
        return max(1000 if is_sparse else 20_000, 2**24 // n_features)

    @staticmethod
    def center_and_spread(profile: Profile) -> tuple[Array, Array]:
        low, median, high = column_quartiles(profile.rows, profile.weights)
        return median, high - low


class UnitRange(PerColumn):
    name, needs = "01scale", "range"

    @staticmethod
    def center_and_spread(profile: Profile) -> tuple[Array, Array]:
        assert profile.range
        low = np.where(np.isfinite(profile.range.low), profile.range.low, 0).astype(np.float64)
        return low, profile.range.high - low


@dataclass(frozen=True, eq=False, kw_only=True)
class Straightened(ZScore):
    """Z-scores, after arcsinh(x / knee) in each column whose knee is not 0. Only "auto" learns it."""

    name = "auto"
    knees: Array

    def straightened(self, rows: Array) -> Array:
        return straighten(rows, self.knees)

    def description(self, names: Sequence[str]) -> str:
        bent = [names[place] for place in np.flatnonzero(self.knees).tolist()]
        return "zscore" + f", after straightening {listing(bent)}" * bool(bent)

    def variance(self, raw: Array) -> Array:
        return np.where(self.knees > 0, 1.0, super().variance(raw))

    def invert(self, points: Array, like: Array | None = None) -> Array:
        points, bent = super().invert(points), self.knees > 0
        points[..., bent] = np.sinh(points[..., bent]) * self.knees[bent]
        return points


class Automatic(Normalization):
    """It chooses by the data, and so gives a normalisation of another kind."""

    name, needs = "auto", "moments"

    @staticmethod
    def n_sampled(n_features: int, is_sparse: bool) -> int:
        return 0 if is_sparse else int(np.clip(2**22 // n_features, 256, 8192))

    @classmethod
    def learn(cls, profile: Profile) -> Normalization:
        assert profile.moments
        if profile.units == "one for each variable":
            return VariableZScore.learn(profile)
        rows, weights = (part[: cls.n_sampled(len(profile.names), False)] for part in (profile.rows, profile.weights))
        spreads = np.sqrt(profile.moments.variance[0])
        if profile.units == "one" or is_on_one_scale(rows, spreads, _MOST_UNEQUAL.get(profile.units)):
            return Normalization()
        if profile.units == "likely one":
            return ZScore.learn(profile)
        variable = np.arange(len(spreads)) if profile.units == "one vector" else variables_of(profile.names)[1]
        is_alone = np.bincount(variable)[variable] == 1
        plain = (ZScore if is_alone.all() else VariableZScore).learn(profile)
        if not (knees := straightening_knees(rows) * is_alone).any():
            return plain
        after = moments(straighten(rows, knees), weights)
        center, spread = after.mean[0], np.sqrt(after.variance[0])
        return Straightened(np.where(knees, center, plain.center), np.where(knees, spread, plain.scale), knees=knees)


class PerRow(Normalization, ABC):
    @staticmethod
    @abstractmethod
    def center_and_spread(cells: Array) -> tuple[Array, Array]:
        """Both as (rows, 1), from the present cells of float64 rows."""

    def _of_sparse(self, rows: SparseRows) -> tuple[Array, Array]:
        """The centre and the scale of each row, flat."""
        centers, scales = zip(*(self._center_and_scale(rows[run].dense()) for run in rows.runs()), strict=True)
        return np.concatenate(centers)[:, 0], np.concatenate(scales)[:, 0]

    def _center_and_scale(self, rows: Array) -> tuple[Array, Array]:
        center, spread = self.center_and_spread(rows.astype(np.float64))
        return center, usable_scale(center, spread, rows.dtype)

    def __call__(self, rows: Array) -> Array:
        if isinstance(rows, SparseRows):
            return rows.by_row(*self._of_sparse(rows))
        center, scale = self._center_and_scale(rows)
        return ((rows - center) / scale).astype(rows.dtype, copy=False)

    def invert(self, points: Array, like: Array | None = None) -> Array:
        if like is None:
            return points.copy()
        center, scale = self._center_and_scale(like)
        return points * scale + center


def _n_present(cells: Array) -> Array:
    return (~np.isnan(cells)).sum(axis=1, keepdims=True)


class RowZScore(PerRow):
    name = "zscore_sample"

    @staticmethod
    def center_and_spread(cells: Array) -> tuple[Array, Array]:
        count = _n_present(cells)
        mean = divide(np.nansum(cells, axis=1, keepdims=True), count, 0.0)
        return mean, np.sqrt(divide(np.nansum((cells - mean) ** 2, axis=1, keepdims=True), count, 0.0))


class RowRobust(PerRow):
    name = "robust_sample"

    @staticmethod
    def center_and_spread(cells: Array) -> tuple[Array, Array]:
        quartiles = row_quartiles(cells)
        return quartiles[:, 1:2], quartiles[:, 2:] - quartiles[:, :1]


class RowRange(PerRow):
    name = "minmax_sample"

    @staticmethod
    def center_and_spread(cells: Array) -> tuple[Array, Array]:
        low = np.fmin.reduce(cells, axis=1, keepdims=True)
        return low, np.fmax.reduce(cells, axis=1, keepdims=True) - low


class UnitLength(PerRow):
    name = "l2"

    def _of_sparse(self, rows: SparseRows) -> tuple[Array, Array]:
        lengths = np.sqrt(rows.squared_lengths())
        return super()._of_sparse(rows) if np.isnan(lengths).any() else (0 * lengths, np.where(lengths > 0, lengths, 1))

    @staticmethod
    def center_and_spread(cells: Array) -> tuple[Array, Array]:
        length = np.sqrt(np.nansum(cells**2, axis=1, keepdims=True))
        return np.zeros(length.shape), length * np.sqrt(divide(np.array(cells.shape[1]), _n_present(cells), 1.0))


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Normalization):
    """Another normalisation, and then factors whose squares are the features' weights."""

    inner: Normalization
    divisors: Array

    @classmethod
    def around(cls, inner: Normalization, weights: Array) -> "Weighted":
        """A weight of 0 becomes one too small to matter, so that the feature's prototypes are still learnt."""
        return cls(inner=inner, divisors=1 / np.sqrt(np.maximum(weights, weights.max() * 2.0**-120)))

    def __call__(self, rows: Array) -> Array:
        if isinstance(self.inner, PerColumn):
            return shift_and_scale(self.inner.straightened(rows), self.inner.center, self.inner.scale * self.divisors)
        return shift_and_scale(self.inner(rows), np.zeros(len(self.divisors)), self.divisors)

    def variance(self, raw: Array) -> Array:
        return self.inner.variance(raw) / self.divisors**2

    def invert(self, points: Array, like: Array | None = None) -> Array:
        return self.inner.invert(points * self.divisors, like)


_KINDS: tuple[type[Normalization], ...] = (
    Normalization, Automatic, ZScore, VariableZScore, Robust, UnitRange, RowZScore, RowRobust, RowRange, UnitLength,
)  # fmt: skip
NORMALIZATIONS = {kind.name: kind for kind in _KINDS} | {"fwn": ZScore, "euclidean": UnitLength}  # AMBER's names.


def parse_normalization(name: str) -> type[Normalization]:
    check_choice("normalization", name, NORMALIZATIONS)
    return NORMALIZATIONS[name]
