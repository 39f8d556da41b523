"""A fitted model as one immutable value. A fit makes it, a file holds it, and every prediction reads it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from .._data.columns import Numbered
from .._data.recipe import Recipe
from .._errors import InputError, check_choice
from .._numerics import Array
from .._numerics.basis import Basis
from .._numerics.grid import Grid
from .calibration import Calibration
from .network import Network
from .normalizations import Normalization, PerColumn, Weighted
from .quantizer import Arguments, Matching, Quantizer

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


def with_gaps(values: Array, places: Array) -> Array:
    """The values at these places, where the place -1 stands for none.

    That is -1 among whole numbers that are not negative, NaN among other numbers, and else None.
    """
    if values.dtype.kind in "iu" and values.min(initial=0) >= 0:
        return np.append(values.astype(np.int64), -1)[places]
    if values.dtype.kind in "iufM":
        return np.append(values, np.datetime64("NaT") if values.dtype.kind == "M" else np.nan)[places]
    return np.append(values.astype(object), np.array(None))[places]


def parse_grid(arguments: Arguments, shape: Sequence[int]) -> Grid:
    check_choice("topology", arguments["topology"], ("rectangular", "hexagonal"))
    check_choice("toroidal", arguments["toroidal"], (False, True))
    grid = Grid((int(shape[0]), int(shape[1])), arguments["topology"] == "hexagonal", arguments["toroidal"])
    if grid.hexagonal and grid.toroidal and grid.shape[0] > 1 and grid.shape[0] % 2:
        raise InputError(f"A hexagonal, toroidal grid needs an even number of rows, not {grid.shape[0]}.")
    return grid


@dataclass(frozen=True, eq=False, kw_only=True)
class Origin:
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

    @property
    def scaling(self) -> Normalization:
        """The whole way from a prepared row to the units of the nodes."""
        if self.feature_weights is None:
            return self.normalization
        return Weighted.around(self.normalization, self.feature_weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    origin: Origin
    feature_names: Sequence[str] | None = None
    quantizer: Quantizer
    outlier_limits: Array | None = None  # For each node, the distance beyond which a row is an outlier.

    def __post_init__(self) -> None:
        """Kernels check no bounds, so arrays that do not agree in shape are refused here."""
        normalization = self.origin.normalization
        if isinstance(normalization, PerColumn) and not len(normalization.center):
            raise InputError(
                f"normalization={normalization.name!r} is learnt from data, so it cannot come with a codebook alone. "
                "Pass the codebook as init, and fit."
            )
        shape = (self.n_features * isinstance(normalization, PerColumn),)
        if (normalization.center.shape, normalization.scale.shape) != (shape, shape) or (
            normalization.scale <= 0
        ).any():
            raise InputError("The model's normalisation does not fit its features.")
        if len(self.names) != self.n_features or any(not 0 <= i < self.n_features for i in self.origin.empty_features):
            raise InputError("The model's feature names do not fit its features.")
        weights = self.origin.feature_weights
        if weights is not None and (
            weights.shape != (self.n_features,) or not 0 <= weights.min() < weights.sum() + weights.max() < np.inf
        ):
            raise InputError("The model's feature weights do not fit its features.")
        if self.outlier_limits is not None and self.outlier_limits.shape != (len(self.quantizer.nodes),):
            raise InputError("outlier_limits_ must have one number for each node.")

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __str__(self) -> str:
        return f"a fitted {self.origin.model} of {len(self.quantizer.nodes):,} nodes"

    @property
    def n_features(self) -> int:
        return self.quantizer.nodes.shape[1]

    @property
    def names(self) -> Sequence[str]:
        """The features' names, or their numbers if they have none."""
        return Numbered("", range(self.n_features)) if self.feature_names is None else self.feature_names

    def prototypes(self) -> Array:
        return self.origin.scaling.invert(self.quantizer.nodes)

    def labels(self) -> dict[str, Array | None]:
        """For each of its per-row results that is a label, the values that it may have."""
        return {}


def quantizer_of(origin: Origin, nodes: Array) -> Quantizer:
    return Quantizer.of(nodes.reshape(-1, nodes.shape[-1]), origin.scaling, Matching.parse(origin.arguments))


def default_sigma(shape: Sequence[int]) -> float:
    return max(max(shape) / 4, 1.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedMap(Fitted):
    grid: Grid
    history: History = ()
    groups: Array | None = None
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.groups is not None and np.shape(self.groups) not in (self.grid.shape, (self.grid.size,)):
            raise InputError(f"node_groups_ must have the shape {self.grid.shape}, not {np.shape(self.groups)}.")
        if own := self.calibration:
            n_outputs = len(own.target_names if own.classes is None else own.classes)  # type: ignore[arg-type]
            if own.values.shape != (self.grid.size, n_outputs) or len(own.support) != self.grid.size:
                raise InputError("The nodes' predictions do not fit the map.")

    @property
    def codebook(self) -> Array:
        return self.quantizer.nodes.reshape(*self.grid.shape, -1)

    @property
    def distortion_sigma(self) -> float:
        return max(self.origin.arguments["sigma_start"] or default_sigma(self.grid.shape), 1)

    def prototypes(self) -> Array:
        return super().prototypes().reshape(self.codebook.shape)

    def labels(self) -> dict[str, Array | None]:
        groups = None if self.groups is None else pd.unique(np.ravel(self.groups))
        return {"group": groups, "prediction": self.calibration.classes if self.calibration else None}


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedClusters(Fitted):
    inertia: float | None = None  # None if the centres were assigned by hand.
    history: History = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedNetwork(Fitted):
    sigmas: Array
    weights: Array
    classes: Array | None = None
    target_names: Array | None = None
    ridge: float | None = None
    temperature: float | None = None
    width_scaling: float | None = None  # Only where the fit chose it.

    def __post_init__(self) -> None:
        super().__post_init__()
        k, outputs = len(self.quantizer.nodes), self.weights.shape[-1] if self.classes is None else len(self.classes)
        if self.sigmas.shape != (k,) or self.weights.shape != (k + 1, outputs) or self.sigmas.min() <= 0:
            raise InputError(f"sigmas_ and weights_ do not fit {k} centres and {outputs} outputs.")

    def labels(self) -> dict[str, Array | None]:
        return {"prediction": self.classes}

    def predicted_classes(self, places: Array) -> Array:
        assert self.classes is not None
        return with_gaps(self.classes, places) if self.quantizer.matching.has_gaps else self.classes[places]

    @property
    def network(self) -> Network:
        basis = Basis(self.quantizer.nodes, self.sigmas, self.quantizer.matching.missing == "allow")
        return Network(self.origin.scaling, basis, self.weights, self.temperature or 1.0)
