"""A fitted RBF network."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._errors import InputError
from ..._numerics import Array
from ..._numerics.basis import Basis
from ..._quantizer.fitted import Attributes, Fitted, Setup, checked_points, quantizer_of, with_gaps
from .network import Network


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

    @functools.cached_property
    def network(self) -> Network:
        basis = Basis(self.quantizer.nodes, self.sigmas, self.quantizer.matching.missing == "allow")
        return Network(
            self.setup.scaling, basis, self.weights, self.temperature or 1.0, self.classes, self.target_names
        )

    def _own_attributes(self) -> Attributes:
        return {
            "centers_": self.quantizer.nodes,
            "sigmas_": self.sigmas,
            "weights_": self.weights,
            "ridge_": self.ridge,
            "width_scaling_": self.width_scaling,
            "classes_": self.classes,
            "temperature_": self.temperature,
            "target_names_": self.target_names,
        }

    @classmethod
    def _own_fields(cls, setup: Setup, attributes: Attributes) -> dict[str, Any]:
        centers = checked_points("centers_", attributes["centers_"], attributes["n_features_in_"])
        return {
            "quantizer": quantizer_of(setup, centers),
            **{name: np.array(attributes[f"{name}_"], np.float64) for name in ("sigmas", "weights")},
            **{
                name: np.array(attributes[f"{name}_"])
                for name in ("classes", "target_names")
                if f"{name}_" in attributes
            },
            **{name: attributes.get(f"{name}_") for name in ("width_scaling", "ridge", "temperature")},
        }
