"""Between a fitted value and the public attributes of its estimator. Model files use the same names."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from .fitted import Fitted, FittedClusters, FittedMap, FittedNetwork, Origin, checked_points, parse_grid, quantizer_of

Attributes: TypeAlias = Mapping[str, Any]


def _own_attributes(fitted: Fitted) -> Attributes:
    if isinstance(fitted, FittedMap):
        return {"codebook_": fitted.codebook, "history_": list(fitted.history), "node_groups_": fitted.groups}
    if isinstance(fitted, FittedClusters):
        run = {"inertia_": fitted.inertia, "n_iter_": len(fitted.history), "history_": list(fitted.history)}
        return {"cluster_centers_": fitted.quantizer.nodes} | ({} if fitted.inertia is None else run)
    assert isinstance(fitted, FittedNetwork)
    return {
        "centers_": fitted.quantizer.nodes,
        "sigmas_": fitted.sigmas,
        "weights_": fitted.weights,
        "ridge_": fitted.ridge,
        "classes_": fitted.classes,
        "temperature_": fitted.temperature,
        "target_names_": fitted.target_names,
    }


def as_attributes(fitted: Fitted) -> Attributes:
    names = None if fitted.feature_names is None else np.array(fitted.feature_names, object)
    attributes = {"n_features_in_": fitted.n_features, "feature_names_in_": names, **_own_attributes(fitted)}
    return {name: value for name, value in attributes.items() if value is not None}


def from_attributes(origin: Origin, stored: Attributes) -> Fitted:
    names, width, history = stored.get("feature_names_in_"), stored["n_features_in_"], tuple(stored.get("history_", ()))
    names = None if names is None else [str(name) for name in names]
    if origin.model == "SOM":
        codebook = checked_points("codebook_", stored["codebook_"], width, (3,))
        return FittedMap(
            origin=origin,
            feature_names=names,
            quantizer=quantizer_of(origin, codebook),
            grid=parse_grid(origin.arguments, codebook.shape[:2]),
            history=history,
            groups=np.array(stored["node_groups_"]) if "node_groups_" in stored else None,
        )
    if origin.model == "KMeans":
        quantizer = quantizer_of(origin, checked_points("cluster_centers_", stored["cluster_centers_"], width))
        return FittedClusters(
            origin=origin, feature_names=names, quantizer=quantizer, inertia=stored.get("inertia_"), history=history
        )
    return FittedNetwork(
        origin=origin,
        feature_names=names,
        quantizer=quantizer_of(origin, checked_points("centers_", stored["centers_"], width)),
        sigmas=np.array(stored["sigmas_"], np.float64),
        weights=np.array(stored["weights_"], np.float64),
        classes=np.array(stored["classes_"]) if "classes_" in stored else None,
        target_names=np.array(stored["target_names_"]) if "target_names_" in stored else None,
        ridge=stored.get("ridge_"),
        temperature=stored.get("temperature_"),
    )
