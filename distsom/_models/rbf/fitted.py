"""A fitted RBF network: bases at the centres, under a linear layer."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..._data import Columns
from ..._errors import InputError, check_choice
from ..._numerics import Array
from ..._numerics.basis import Basis
from ..._numerics.metric import Metric
from ..._numerics.search import Match
from ..._numerics.search.base import tiles
from ..._passes import Rows
from ..._quantizer import Attributes, Fitted, Setup, checked_points
from ..._quantizer.fitted import quantizer_of

# The fields that the estimator shows as attributes, each with an underscore after its name.
_SHOWN = ("sigmas", "weights", "ridge", "width_scaling", "classes", "temperature", "target_names")


@dataclass(frozen=True, eq=False, kw_only=True)
class Tuning:
    """What a tuned network has beyond a plain one."""

    metric: Metric
    center_marks: Array  # (centres, marked features)
    is_laplace: bool
    importances: Array
    linear_weights: Array | None = None  # (axes, outputs)

    def points(self, centers: Array) -> Array:
        return self.metric.points(np.column_stack([centers - self.metric.means, self.center_marks]))

    def fits(self, k: int, n_features: int, n_outputs: int) -> bool:
        means, marked, projection = self.metric
        return bool(
            means.shape == self.importances.shape == (n_features,)
            and self.center_marks.shape == (k, len(marked))
            and ((marked >= 0) & (marked < n_features)).all()
            and len(projection) == n_features + len(marked)
            and (self.linear_weights is None or self.linear_weights.shape == (projection.shape[-1], n_outputs))
        )

    def attributes(self) -> Attributes:
        means, marked, projection = self.metric
        is_euclidean = projection.ndim == 1 and (projection[: len(means)] == 1).all()
        return {
            "basis_": "laplace" if self.is_laplace else "gaussian",
            "metric_": "euclidean" if is_euclidean else "learnt",
            "feature_importances_": self.importances,
            "feature_means_": means,
            "marked_features_": marked,
            "center_marks_": self.center_marks,
            "projection_": projection,
            "linear_weights_": self.linear_weights,
        }

    @classmethod
    def from_attributes(cls, attributes: Attributes) -> "Tuning":
        def numbers(name: str) -> Array:
            return np.array(attributes[name], np.float64)

        check_choice("basis_", attributes["basis_"], ("gaussian", "laplace"))
        return cls(
            metric=Metric(
                numbers("feature_means_"), np.array(attributes["marked_features_"], int), numbers("projection_")
            ),
            center_marks=numbers("center_marks_"),
            is_laplace=attributes["basis_"] == "laplace",
            importances=numbers("feature_importances_"),
            linear_weights=numbers("linear_weights_") if "linear_weights_" in attributes else None,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedNetwork(Fitted):
    sigmas: Array
    weights: Array
    classes: Array | None = None
    target_names: Array | None = None
    ridge: float | None = None
    temperature: float | None = None
    width_scaling: float | None = None  # Only where the fit chose it.
    tuning: Tuning | None = None
    task_prefix, has_nearest = "rbf", False

    def __post_init__(self) -> None:
        super().__post_init__()
        k, outputs = len(self.quantizer.nodes), self.weights.shape[-1] if self.classes is None else len(self.classes)
        if self.sigmas.shape != (k,) or self.weights.shape != (k + 1, outputs) or self.sigmas.min() <= 0:
            raise InputError(f"sigmas_ and weights_ do not fit {k} centres and {outputs} outputs.")
        if self.tuning and not self.tuning.fits(k, self.n_features, outputs):
            raise InputError("The network's metric or linear term does not fit its centres.")

    def labels(self) -> dict[str, Array | None]:
        return {"prediction": self.classes}

    @property
    def n_outputs(self) -> int:
        return self.weights.shape[1]

    @functools.cached_property
    def _basis(self) -> Basis:
        centers, ignores_gaps, own = self.quantizer.nodes, self.missing == "allow", self.tuning
        if own is None:
            return Basis(centers, self.sigmas, ignores_gaps)
        has_linear_term = own.linear_weights is not None
        return Basis(own.points(centers), self.sigmas, ignores_gaps, own.is_laplace, own.metric, has_linear_term)

    @functools.cached_property
    def _all_weights(self) -> Array:
        linear = self.tuning.linear_weights if self.tuning else None
        return self.weights if linear is None else np.vstack([self.weights[:-1], linear, self.weights[-1:]])

    def _choices(self) -> Attributes:
        found = {"n_centers": len(self.sigmas), "ridge": self.ridge, "width_scaling": self.width_scaling}
        tuned = self.tuning.attributes() if self.tuning else {}
        return found | {name: tuned.get(f"{name}_") for name in ("basis", "metric")}

    def training_distances(self, rows: Array) -> Match:
        """A tuned one may have a centre on every row. Then new rows lie as far as these do from their second."""
        if self.tuning is None or len(self.quantizer.nodes) < 2:
            return super().training_distances(rows)
        ranks = self.quantizer.search.ranked(rows, 2)
        return Match(ranks.node[1], ranks.distance[1], ranks.node[0])

    def _runs(self, rows: Rows) -> Iterator[slice]:
        """Runs of rows whose outputs take little memory, however many classes there are."""
        return tiles(len(rows), self.n_outputs, 1 << 21)

    def transform(self, rows: Rows) -> Array:
        return self._basis.features(rows.normalized)

    def outputs(self, rows: Rows) -> Array:
        return self._basis.outputs(rows.normalized, self._all_weights)

    def decisions(self, rows: Rows) -> Array:
        scores = self.outputs(rows)
        return scores[:, 1] - scores[:, 0] if self.n_outputs == 2 else scores

    def probabilities(self, rows: Rows) -> Array:
        scores = self.outputs(rows)
        for run in self._runs(rows) if len(rows) else ():
            scores[run] = special.softmax(scores[run] / (self.temperature or 1.0), axis=1)
        return scores

    def predict(self, rows: Rows) -> Array:
        if self.classes is None:
            return self.outputs(rows)[:, 0] if self.n_outputs == 1 else self.outputs(rows)
        places = [_best_places(self.outputs(rows.subset(run))) for run in self._runs(rows)]
        return self._classes_at(rows, self.classes, np.concatenate(places))

    def results(self, rows: Rows) -> Columns:
        if self.classes is None:
            targets = range(self.n_outputs) if self.target_names is None else self.target_names
            names = ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
            return dict(zip(names, self.outputs(rows).T, strict=True))
        chances = self.probabilities(rows)
        by_class = {f"probability_{label}": column for label, column in zip(self.classes, chances.T, strict=True)}
        return {"prediction": self._classes_at(rows, self.classes, _best_places(chances))} | by_class

    def _own_attributes(self) -> Attributes:
        own = {"centers_": self.quantizer.nodes} | {f"{name}_": getattr(self, name) for name in _SHOWN}
        return {**own, **self.tuning.attributes()} if self.tuning else own

    @classmethod
    def _own_fields(cls, setup: Setup, attributes: Attributes) -> dict[str, Any]:
        centers = checked_points("centers_", attributes["centers_"], attributes["n_features_in_"])
        fields = {name: attributes.get(f"{name}_") for name in _SHOWN}
        fields |= {name: np.array(attributes[f"{name}_"], np.float64) for name in ("sigmas", "weights")}
        fields |= {name: np.array(fields[name]) for name in ("classes", "target_names") if fields[name] is not None}
        tuning = Tuning.from_attributes(attributes) if "projection_" in attributes else None
        return fields | {"quantizer": quantizer_of(setup, centers), "tuning": tuning}


def _best_places(scores: Array) -> Array:
    """The place of each row's highest score, or -1 for a row that has none."""
    return np.where(np.isnan(scores[:, 0]), -1, scores.argmax(axis=1))
