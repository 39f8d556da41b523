"""Between a fitted value and the public attributes of its estimator. Model files use the same names."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from .._numerics import Array
from .calibration import Calibration
from .fitted import Fitted, FittedClusters, FittedMap, FittedNetwork, Origin, checked_points, parse_grid, quantizer_of

Attributes: TypeAlias = Mapping[str, Any]


def _of_calibration(own: Calibration, shape: tuple[int, int]) -> dict[str, Array | None]:
    """Where there is one number for each node, the array has just the grid's shape."""

    def on_grid(values: Array) -> Array:
        return values.reshape(shape if values.shape[1] == 1 else (*shape, -1))

    if own.spread is None:
        shares = own.values.reshape(*shape, -1)
        return {"classes_": own.classes, "node_probabilities_": shares, "node_support_": on_grid(own.support)}
    numbers = {"node_values_": own.values, "node_spread_": own.spread, "node_support_": own.support}
    return {name: on_grid(values) for name, values in numbers.items()} | {"target_names_": own.target_names}


def _calibration(stored: Attributes, n_nodes: int) -> Calibration | None:
    def by_node(name: str) -> Array:
        return np.array(stored[name]).reshape(n_nodes, -1)

    if "node_probabilities_" in stored:
        classes = np.array(stored["classes_"])
        return Calibration(values=by_node("node_probabilities_"), support=by_node("node_support_"), classes=classes)
    if "node_values_" not in stored:
        return None
    values, support, spread = map(by_node, ("node_values_", "node_support_", "node_spread_"))
    return Calibration(values=values, support=support, spread=spread, target_names=np.array(stored["target_names_"]))


def _own_attributes(fitted: Fitted) -> Attributes:
    if isinstance(fitted, FittedMap):
        own = {"codebook_": fitted.codebook, "history_": list(fitted.history), "node_groups_": fitted.groups}
        return own | (_of_calibration(fitted.calibration, fitted.grid.shape) if fitted.calibration else {})
    if isinstance(fitted, FittedClusters):
        run = {"inertia_": fitted.inertia, "n_iter_": len(fitted.history), "history_": list(fitted.history)}
        return {"cluster_centers_": fitted.quantizer.nodes} | ({} if fitted.inertia is None else run)
    assert isinstance(fitted, FittedNetwork)
    return {
        "centers_": fitted.quantizer.nodes,
        "sigmas_": fitted.sigmas,
        "weights_": fitted.weights,
        "ridge_": fitted.ridge,
        "width_scaling_": fitted.width_scaling,
        "classes_": fitted.classes,
        "temperature_": fitted.temperature,
        "target_names_": fitted.target_names,
    }


def as_attributes(fitted: Fitted) -> Attributes:
    names = None if fitted.feature_names is None else np.array(fitted.feature_names, object)
    attributes = {"n_features_in_": fitted.n_features, "feature_names_in_": names, **_own_attributes(fitted)}
    if fitted.outlier_limits is not None:
        attributes["outlier_limits_"] = fitted.outlier_limits.reshape(
            fitted.grid.shape if isinstance(fitted, FittedMap) else -1
        )
    return {name: value for name, value in attributes.items() if value is not None}


def from_attributes(origin: Origin, stored: Attributes) -> Fitted:
    names, width, history = stored.get("feature_names_in_"), stored["n_features_in_"], tuple(stored.get("history_", ()))
    names = None if names is None else [str(name) for name in names]
    limits = np.array(stored["outlier_limits_"], np.float64).ravel() if "outlier_limits_" in stored else None
    if origin.model.startswith("SOM"):
        codebook = checked_points("codebook_", stored["codebook_"], width, (3,))
        return FittedMap(
            origin=origin,
            feature_names=names,
            quantizer=quantizer_of(origin, codebook),
            grid=parse_grid(origin.arguments, codebook.shape[:2]),
            history=history,
            outlier_limits=limits,
            calibration=_calibration(stored, codebook[..., 0].size),
            groups=np.array(stored["node_groups_"]) if "node_groups_" in stored else None,
        )
    if origin.model == "KMeans":
        quantizer = quantizer_of(origin, checked_points("cluster_centers_", stored["cluster_centers_"], width))
        return FittedClusters(
            origin=origin,
            feature_names=names,
            quantizer=quantizer,
            outlier_limits=limits,
            inertia=stored.get("inertia_"),
            history=history,
        )
    return FittedNetwork(
        origin=origin,
        feature_names=names,
        quantizer=quantizer_of(origin, checked_points("centers_", stored["centers_"], width)),
        sigmas=np.array(stored["sigmas_"], np.float64),
        weights=np.array(stored["weights_"], np.float64),
        classes=np.array(stored["classes_"]) if "classes_" in stored else None,
        target_names=np.array(stored["target_names_"]) if "target_names_" in stored else None,
        width_scaling=stored.get("width_scaling_"),
        ridge=stored.get("ridge_"),
        temperature=stored.get("temperature_"),
    )
