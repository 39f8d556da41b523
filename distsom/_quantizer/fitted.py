"""A fitted model as one immutable value. A fit makes it, a file holds it, and every prediction reads it."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from .._data import Columns, MissingCells, Recipe
from .._data.columns import Numbered
from .._errors import InputError
from .._numerics import Array
from .._numerics.search import Match
from .normalizations import Normalization, PerColumn, Weighted
from .quantizer import Arguments, Matching, Quantizer

if TYPE_CHECKING:
    from .._passes import Rows

Attributes: TypeAlias = Mapping[str, Any]
History: TypeAlias = Sequence[Mapping[str, float]]


def checked_points(name: str, value: object, n_features: int | None, dimensions: tuple[int, ...] = (2,)) -> Array:
    """An array of centres or nodes from the user, checked and copied."""
    try:
        points = np.array(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers, not {value!r:.80}.") from None
    if points.ndim not in dimensions or not points.size or n_features not in (None, points.shape[-1]):
        layout = "(rows, columns, features)" if 3 in dimensions else "(centres, features)"
        width = "" if n_features is None else f", with {n_features} features"
        raise InputError(f"{name} must have the shape {layout}{width}, not {points.shape}.")
    if not (np.abs(points) <= 1.001e150).all():  # A mean of values at the limit may be rounded past it.
        raise InputError(f"{name} holds NaN, infinity or a value beyond ±1e150.")
    return points


def _with_gaps(values: Array, places: Array) -> Array:
    """The values at these places, where the place -1 stands for none.

    That is -1 among whole numbers that are not negative, NaN among other numbers, and else None.
    """
    if values.dtype.kind in "iu" and values.min(initial=0) >= 0:
        return np.append(values.astype(np.int64), -1)[places]
    if values.dtype.kind in "iufM":
        return np.append(values, np.datetime64("NaT") if values.dtype.kind == "M" else np.nan)[places]
    return np.append(values.astype(object), np.array(None))[places]


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup:
    """What a fit settles beside the model's arrays. `set_params` does not reach it."""

    model: str  # The name of the class. A subclass goes by that of its base.
    arguments: Arguments
    normalization: Normalization = field(default_factory=Normalization)
    empty_features: tuple[int, ...] = ()  # Those that had no value in any training row.
    feature_weights: Array | None = None
    recipe: Recipe = field(default_factory=Recipe)
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Also "sample_dims".
    usual_distance: float | None = None  # The mean from a training row to its node, on a sample.
    training_rows: tuple[int, int] | None = None  # Their number, and their `Fingerprint`.
    provenance: Mapping[str, object] = field(default_factory=dict)  # Which version made it, when, and from what.

    @property
    def scaling(self) -> Normalization:
        """The whole way from a prepared row to the units of the nodes."""
        if self.feature_weights is None:
            return self.normalization
        return Weighted.around(self.normalization, self.feature_weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted(ABC):
    levels: ClassVar[tuple[str, ...]] = ("cluster",)  # What a row of a summary may stand for, the default first.
    task_prefix: ClassVar[str]
    has_nearest: ClassVar[bool] = True  # Whether a row's nearest node is among its results.
    setup: Setup
    feature_names: Sequence[str] | None = None
    quantizer: Quantizer
    groups: Array | None = None  # For a map, the group of each node.
    outlier_limits: Array | None = None  # For each node, the distance beyond which a row is an outlier.

    def __post_init__(self) -> None:
        """Kernels check no bounds, so arrays that do not agree in shape are refused here."""
        normalization = self.setup.normalization
        if isinstance(normalization, PerColumn) and not len(normalization.center):
            raise InputError(
                f"normalization={normalization.name!r} is learnt from data, so it cannot come with a codebook alone. "
                "Pass the codebook as init, and fit."
            )
        shape = (self.n_features * isinstance(normalization, PerColumn),)
        if {np.shape(array) for array in vars(normalization).values()} != {shape} or (normalization.scale <= 0).any():
            raise InputError("The model's normalisation does not fit its features.")
        if len(self.names) != self.n_features or any(not 0 <= i < self.n_features for i in self.setup.empty_features):
            raise InputError("The model's feature names do not fit its features.")
        weights = self.setup.feature_weights
        if weights is not None and (
            weights.shape != (self.n_features,) or not 0 <= weights.min() < weights.sum() + weights.max() < np.inf
        ):
            raise InputError("The model's feature weights do not fit its features.")
        if self.outlier_limits is not None and self.outlier_limits.shape != (len(self.quantizer.nodes),):
            raise InputError("outlier_limits_ must have one number for each node.")

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __str__(self) -> str:
        return f"a fitted {self.setup.model} of {len(self.quantizer.nodes):,} nodes"

    @property
    def takes_sparse(self) -> bool:
        """Whether its results need only a row's nearest node."""
        return self.has_nearest

    @property
    def n_features(self) -> int:
        return self.quantizer.nodes.shape[1]

    @property
    def names(self) -> Sequence[str]:
        """The features' names, or their numbers if they have none."""
        return Numbered("", range(self.n_features)) if self.feature_names is None else self.feature_names

    @property
    def missing(self) -> MissingCells:
        return self.quantizer.matching.missing

    def predict(self, rows: "Rows") -> Array:
        return rows.match.node

    def transform(self, rows: "Rows") -> Array:
        search, cells = rows.searching()
        return search.distances(cells)

    @abstractmethod
    def results(self, rows: "Rows") -> Columns:
        """The columns of `assign` and `predict_to`."""

    def _outliers(self, match: Match) -> Columns:
        return {} if self.outlier_limits is None else {"outlier": match.distance > self.outlier_limits[match.node]}

    def _classes_at(self, rows: "Rows", classes: Array, places: Array) -> Array:
        return _with_gaps(classes, places) if rows.quantizer.matching.has_gaps else classes[places]

    def prototypes(self) -> Array:
        return self.setup.scaling.invert(self.quantizer.nodes)

    def labels(self) -> dict[str, Array | None]:
        """For each of its per-row results that is a label, the values that it may have."""
        return {}

    @property
    def class_spelling(self) -> Literal["own", "text"]:
        """How new labels are read. A model whose classes are text takes `7` for the text, not the number."""
        classes = self.labels().get("prediction")
        return "text" if classes is not None and isinstance(classes[0], str) else "own"

    def chosen(self) -> Attributes:
        """For each argument that was "auto", what the fit has made of it."""
        found = {"normalization": self.setup.normalization.description(self.names), **self._choices()}
        given = self.setup.arguments
        return {name: value for name, value in found.items() if value and str(given.get(name)) == "auto"}

    def _choices(self) -> Attributes:
        return {}

    def pooled_weights(self, weights: Array) -> Array:
        """From the weight of each node's own rows, that of all the rows whose mean it is."""
        return weights

    def training_distances(self, rows: Array) -> Match:
        """For normalised training rows: how far from a node such rows usually lie."""
        return self.quantizer.search.nearest(rows)

    @functools.cached_property
    def usual_distance(self) -> float:
        """From a training row to its node. 0 stands for unknown, or for a model with a node on every row."""
        usual = self.setup.usual_distance
        return usual if usual and usual > 1e-6 * np.ptp(self.quantizer.nodes, axis=0).max() else 0.0

    @abstractmethod
    def _own_attributes(self) -> Attributes: ...

    def attributes(self) -> Attributes:
        """The public attributes of its estimator. A model file has the same names."""
        names = None if self.feature_names is None else np.array(self.feature_names, object)
        found = {"n_features_in_": self.n_features, "feature_names_in_": names, **self._own_attributes()}
        return {name: value for name, value in found.items() if value is not None}

    @classmethod
    @abstractmethod
    def _own_fields(cls, setup: Setup, attributes: Attributes) -> dict[str, Any]: ...

    @classmethod
    def from_attributes(cls, setup: Setup, attributes: Attributes) -> Self:
        """The arrays are checked and copied."""
        names, limits = attributes.get("feature_names_in_"), attributes.get("outlier_limits_")
        return cls(
            setup=setup,
            feature_names=None if names is None else [str(name) for name in names],
            outlier_limits=None if limits is None else np.array(limits, np.float64).ravel(),
            **cls._own_fields(setup, attributes),
        )


def quantizer_of(setup: Setup, nodes: Array) -> Quantizer:
    return Quantizer.of(nodes.reshape(-1, nodes.shape[-1]), setup.scaling, Matching.parse(setup.arguments))
