"""A fitted RBF network: Gaussian bases at the centres, under a linear layer."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..._data import Columns
from ..._errors import InputError
from ..._numerics import Array
from ..._numerics.basis import Basis
from ..._numerics.search.base import tiles
from ..._passes import Rows
from ..._quantizer import Attributes, Fitted, Setup, checked_points
from ..._quantizer.fitted import quantizer_of

# The fields that the estimator shows as attributes, each with an underscore after its name.
_SHOWN = ("sigmas", "weights", "ridge", "width_scaling", "classes", "temperature", "target_names")


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedNetwork(Fitted):
    sigmas: Array
    weights: Array
    classes: Array | None = None
    target_names: Array | None = None
    ridge: float | None = None
    temperature: float | None = None
    width_scaling: float | None = None  # Only where the fit chose it.
    task_prefix, takes_sparse, has_nearest = "rbf", False, False

    def __post_init__(self) -> None:
        super().__post_init__()
        k, outputs = len(self.quantizer.nodes), self.weights.shape[-1] if self.classes is None else len(self.classes)
        if self.sigmas.shape != (k,) or self.weights.shape != (k + 1, outputs) or self.sigmas.min() <= 0:
            raise InputError(f"sigmas_ and weights_ do not fit {k} centres and {outputs} outputs.")

    def labels(self) -> dict[str, Array | None]:
        return {"prediction": self.classes}

    @property
    def n_outputs(self) -> int:
        return self.weights.shape[1]

    @functools.cached_property
    def _basis(self) -> Basis:
        return Basis(self.quantizer.nodes, self.sigmas, self.missing == "allow")

    def _runs(self, rows: Rows) -> Iterator[slice]:
        """Runs of rows whose outputs take little memory, however many classes there are."""
        return tiles(len(rows), self.n_outputs, 1 << 21)

    def transform(self, rows: Rows) -> Array:
        return self._basis.features(rows.normalized)

    def outputs(self, rows: Rows) -> Array:
        return self._basis.outputs(rows.normalized, self.weights)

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
        return {"centers_": self.quantizer.nodes} | {f"{name}_": getattr(self, name) for name in _SHOWN}

    @classmethod
    def _own_fields(cls, setup: Setup, attributes: Attributes) -> dict[str, Any]:
        centers = checked_points("centers_", attributes["centers_"], attributes["n_features_in_"])
        fields = {name: attributes.get(f"{name}_") for name in _SHOWN}
        fields |= {name: np.array(attributes[f"{name}_"], np.float64) for name in ("sigmas", "weights")}
        fields |= {name: np.array(fields[name]) for name in ("classes", "target_names") if fields[name] is not None}
        return fields | {"quantizer": quantizer_of(setup, centers)}


def _best_places(scores: Array) -> Array:
    """The place of each row's highest score, or -1 for a row that has none."""
    return np.where(np.isnan(scores[:, 0]), -1, scores.argmax(axis=1))
