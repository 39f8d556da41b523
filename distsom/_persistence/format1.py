"""Format version 1: what each key of a model file or a checkpoint holds. These names never change."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from .._data.cells import Cells
from .._data.layout import Layout
from .._errors import InputError
from .._numerics.ridge import Gram
from .._quantizer.attributes import as_attributes
from .._quantizer.fitted import (
    Fitted,
    Origin,
)
from .._quantizer.normalizations import Normalization, parse_normalization
from .._quantizer.quantizer import Arguments
from .._training.kmeans import KMeansSettings, KMeansState, Run
from .._training.lloyd import LloydState
from .._training.rbf import NetworkState
from .._training.som import MapState

Content: TypeAlias = Mapping[str, Any]  # A file's header, with its arrays in place.
MODELS = ("SOM", "KMeans", "RBFRegressor", "RBFClassifier", "RBFNetwork")
# The arguments that the first release lacks, each with the value at which a model behaves as it did then.
_ON_ALL: Arguments = {"n_passes": None, "feature_weights": None}
_LATER: dict[str, Arguments] = {
    "SOM": _ON_ALL,
    "KMeans": {**_ON_ALL, "distance": "euclidean", "normalization": "none", "missing": "error"},
    "RBFRegressor": {**_ON_ALL, "missing": "error"},
    "RBFClassifier": {**_ON_ALL, "missing": "error"},
}


def later_arguments(origin: Origin) -> Arguments:
    """Those of the first release's unknown arguments that are in use."""
    given = ((name, origin.arguments[name], plain) for name, plain in _LATER.get(origin.model, {}).items())
    return {name: value for name, value, plain in given if not isinstance(value, type(plain)) or value != plain}


def encode_normalization(normalization: Normalization) -> Content:
    return {"kind": normalization.name, "center": normalization.center, "scale": normalization.scale}


def decode_normalization(stored: Content) -> Normalization:
    return parse_normalization(stored["kind"])(stored["center"], stored["scale"])


def encode_arguments(origin: Origin) -> Arguments:
    """The arguments that the first release knows, in its spelling."""
    known = {name: value for name, value in origin.arguments.items() if name not in _LATER.get(origin.model, {})}
    if origin.model != "KMeans":
        return known
    settings = KMeansSettings.parse(origin.arguments)
    return known | {"init": settings.init, "n_init": settings.n_init}


def encode_model(fitted: Fitted) -> Content:
    origin = fitted.origin
    arguments = encode_arguments(origin)
    given = {name: origin.arguments[name] for name in arguments}
    respelt = {name: value for name, value in given.items() if isinstance(value, str) and value != arguments[name]}
    # The first release passes over these two keys, and gives its own results without them.
    optional = {
        "arguments_as_given": {**respelt, **later_arguments(origin)},
        "empty_features": list(origin.empty_features),
    }
    return {
        "model": origin.model,
        "arguments": dict(arguments),
        "fitted": as_attributes(fitted),
        "normalizer": encode_normalization(origin.normalization),
        **{key: value for key, value in optional.items() if value},
    }


def model_name(content: Content) -> str:
    """The first release stored the name of a subclass, whose base is known by what it holds."""
    name, stored = content["model"], content["fitted"]
    if name in MODELS or "node_support_" in stored:  # No subclass in the first release had that attribute.
        return name
    if not name.isidentifier():
        raise InputError(f"it holds no known model, but {name!r}")
    if "centers_" not in stored:
        return "SOM" if "codebook_" in stored else "KMeans"
    return "RBFNetwork" if "ridge_" not in stored else "RBFClassifier" if "classes_" in stored else "RBFRegressor"


def decode_origin(content: Content, defaults: Arguments) -> Origin:
    """An argument that the file lacks has its default. Those that only a subclass had are dropped."""
    name, given = model_name(content), {**content["arguments"], **content.get("arguments_as_given", {})}
    if name == content["model"] and (unknown := given.keys() - defaults.keys()):
        raise InputError(f"a {name} has no argument {min(unknown)!r}")
    arguments = {key: given.get(key, default) for key, default in defaults.items()}
    if name == "RBFNetwork" and "task" not in given and "classes_" in content["fitted"]:
        arguments["task"] = "classification"
    return Origin(
        model=name,
        arguments=arguments,
        normalization=decode_normalization(content["normalizer"]),
        empty_features=tuple(content.get("empty_features", ())),
    )


def _schema_names(cells: Cells | None) -> list[str]:
    """The cells of an argument such as y have its name in front, between two zero bytes."""
    if cells is None or cells.argument is None:
        return list(cells.names) if cells else []
    return [f"\0{cells.argument}\0{name if column or at is not None else ''}" for name, column, at in cells.singles()]


def encode_schema(layout: Layout) -> list[object]:
    roles = (layout.features, layout.classes or layout.targets, layout.weight)
    return [str(layout.assembler.dtype), *map(_schema_names, roles)]


def _encode_lloyd(state: LloydState) -> Content:
    history = list(state.history) or None
    return {"candidates": state.candidates, "rounds": state.rounds, "centers": state.centers, "history": history}


def _decode_lloyd(stored: Content) -> LloydState:
    history = tuple(stored.get("history") or ())
    return LloydState(stored.get("candidates"), stored.get("rounds", 0), stored.get("centers"), history)


def encode_state(state: object) -> Content:
    if isinstance(state, MapState):
        return {} if state.nodes is None else {"nodes": state.nodes, "history": list(state.history)}
    if isinstance(state, KMeansState):
        best = state.best
        run = best and {"cluster_centers_": best.centers, "inertia_": best.inertia, "history_": list(best.history)}
        return {**_encode_lloyd(state.current), "runs": state.n_finished, "best": run}
    assert isinstance(state, NetworkState)
    gram = {"gram": (state.gram.design, state.gram.cross, state.gram.squares)} if state.gram else {}
    return {**_encode_lloyd(state.placing), **gram}


def decode_state(stored: Content, like: object) -> MapState | KMeansState | NetworkState:
    if isinstance(like, MapState):
        return MapState(stored.get("nodes"), tuple(stored.get("history", ())))
    if isinstance(like, KMeansState):
        best = stored.get("best")
        run = Run(best["cluster_centers_"], best["inertia_"], tuple(best["history_"])) if best else None
        return KMeansState(stored.get("runs", 0), run, _decode_lloyd(stored))
    gram = stored.get("gram")
    return NetworkState(_decode_lloyd(stored), Gram(design=gram[0], cross=gram[1], squares=gram[2]) if gram else None)
