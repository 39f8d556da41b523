"""`distsom fit`."""

import csv
import json
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

import distsom

from .._log import is_plain_text
from .._urls import safe_url
from .answers import METHODS, NODE_MODEL_HELP, TASK_HELP, TASKS
from .options import MODEL_SUFFIXES, NORMALIZATIONS, Command, Flags, Invocation, flags, given, output, sides, with_data

_MAY_BE_FILES, _SUFFIXES = ("init", "centers", "feature_weights"), (".npy", *MODEL_SUFFIXES)

_Model = TypeVar("_Model", bound="distsom.SOM | distsom.KMeans | distsom.RBFClassifier | distsom.RBFRegressor")


def _number_or_word(ctx: click.Context, param: click.Parameter, text: str | None) -> float | str | None:
    kind = int if param.name in ("n_init", "n_passes", "n_centers") else float
    try:
        return None if text is None else kind(text)
    except ValueError:
        return text


def _has_suffix(path: object, *suffixes: str) -> bool:
    return safe_url(path).lower().endswith(suffixes)


def with_arrays(options: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The options that were given, with starting points loaded from their files, and the paths of those files."""
    import numpy as np

    from .._data import Location
    from .._data.location import reading

    paths = {name: path for name in _MAY_BE_FILES if _has_suffix(path := options.get(name), *_SUFFIXES)}
    arguments = given(options)
    if arguments.get("n_passes") in ("none", "None"):
        arguments["n_passes"] = None
    for name, path in paths.items():
        if not _has_suffix(path, ".npy"):
            arguments[name] = distsom.load_model(str(path))
            continue
        file = Location.of(path)
        with reading(file, "a .npy file"), file.open() as stream:
            arguments[name] = np.load(stream, allow_pickle=False)
    return arguments, list(map(str, paths.values()))


def _feature_weights(ctx: click.Context, param: click.Parameter, text: str | None) -> object:
    if text is None or text == "area" or _has_suffix(text, ".npy"):
        return text
    pairs = [cell.rpartition("=") for cell in next(csv.reader([text], skipinitialspace=True), [])]
    try:
        weights = [float(number) for *_, number in pairs]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not area, a .npy file, or like 1,2,1 or a=2,b=0.5.") from None
    names = [name.strip() for name, *_ in pairs]
    return dict(zip(names, weights, strict=True)) if any(names) else weights


SHARED_FLAGS: Flags = {
    "normalization": {"help": f"{NORMALIZATIONS}  [default: none]"},
    "feature_weights": {"callback": _feature_weights, "help": "area, a .npy file, 1,2,1, or by name a=2,b=0.5."},
    "missing": {"help": "error; ignore to use the cells that a row has; skip to leave it out.  [default: error]"},
    "n_passes": {"callback": _number_or_word, "help": "The most times to read the data, or none.  [default: auto]"},
    "random_state": {"type": int, "help": "The seed."},
    "checkpoint": {"help": "A file to keep the state in. The same command then resumes a fit that was cut off."},
}
SOM_FLAGS: Flags = {
    "shape": {"callback": sides, "help": "Rows and columns, such as 30x30.  [default: by the number of rows]"},
    "n_epochs": {"type": int, "help": "Steps of the schedule.  [default: 20]"},
    "sigma_start": {"type": float, "help": "The first radius, in nodes.  [default: the longer side / 4]"},
    "sigma_end": {"type": float, "help": "The last radius.  [default: 0.7]"},
    "init": {"help": "pca, sample, random, a .npy codebook, or a model file.  [default: pca]"},
    "distance": {
        "help": "euclidean, manhattan, chebyshev, cosine, correlation, dtw, cross_correlation.  [default: euclidean]"
    },
    "dtw_band": {"type": int, "help": "How many steps dtw may shift a point.  [default: any]"},
    "topology": {"help": "rectangular or hexagonal.  [default: rectangular]"},
    "toroidal": {"is_flag": True, "help": "Wrap the edges."},
    "neighborhood": {"help": "gaussian or bubble.  [default: gaussian]"},
}
_AFTER_A_MAP: Flags = {
    "n_groups": {"type": click.IntRange(1), "help": "Group the nodes into this many metaclusters."},
    "method": {"type": METHODS, "help": "How to group them.  [default: ward]"},
    "task": {"type": TASKS, "help": "Make the nodes predict the label."},
    "label_weight": {"type": float, "help": "How much the label shapes such a map.  [default: 0]"},
    "node_model": {"help": NODE_MODEL_HELP},
}
_DRY_RUN: Flags = {"dry_run": {"is_flag": True, "help": "Print the fit's passes, memory and time, and write nothing."}}
_OUTLIERS: Flags = {
    "outliers": {
        "type": click.FloatRange(0, 1, min_open=True),
        "is_flag": False,
        "flag_value": 0.99,
        "help": "Mark rows beyond this quantile of their node's distances, or 0.99. It takes further passes.",
    }
}
KMEANS_FLAGS: Flags = {
    "n_clusters": {"type": int, "help": "The number of centres.  [default: 8]"},
    "init": {"help": "k-means|| (or k-means++), random, a .npy of centres, or a model file.  [default: k-means||]"},
    "n_init": {"callback": _number_or_word, "help": "Starts, of which the best is kept, or auto.  [default: 1]"},
    "distance": {"help": "euclidean or cosine.  [default: euclidean]"},
    "max_iter": {"type": int, "help": "The most iterations.  [default: 300]"},
    "tol": {"type": float, "help": "The move, relative to the variance, at which to stop.  [default: 1e-4]"},
}
_RBF: Flags = {
    "normalization": {"help": f"{NORMALIZATIONS}  [default: auto]"},
    "task": {"type": TASKS, "help": TASK_HELP},
    "n_centers": {"callback": _number_or_word, "help": "The number of basis functions, or auto.  [default: auto]"},
    "width_scaling": {
        "callback": _number_or_word,
        "help": "Their width, in distances to the nearest centre, or auto.  [default: auto]",
    },
    "ridge": {"callback": _number_or_word, "help": "The penalty, or auto.  [default: auto]"},
    "basis": {"help": "laplace, gaussian or auto.  [default: auto]"},
    "metric": {"help": "euclidean, learnt or auto.  [default: auto]"},
    "centers": {"help": "kmeans, random, a .npy of centres, or a model file.  [default: kmeans]"},
}


@click.group()
def fit() -> None:
    """Fit a model to data and save it.

    \b
    Example:
      distsom fit kmeans events/ -o kmeans.npz --n-clusters 100
    """


def _command(options: Flags) -> Callable[[Command], click.Command]:
    def decorate(function: Command) -> click.Command:
        with_options = flags(options | SHARED_FLAGS | options | _DRY_RUN)(with_data(function))
        return fit.command()(output("The model file to write.")(with_options))

    return decorate


def _fit(
    invocation: Invocation,
    paths: Sequence[str],
    output: str,
    options: dict[str, Any],
    kind: "type[_Model] | Callable[[distsom.Dataset], type[_Model]]",
    finish: Callable[[_Model], object] | None = None,
    stand_in: type = object,
) -> None:
    """`kind` is the model's class, or chooses it by the data. Until then, `stand_in` checks the arguments."""
    from .._data import Location
    from .._models.base import check_arguments
    from .._models.files import check_can_be_saved

    checkpoint, quantile = options.pop("checkpoint"), options.pop("outliers", None)
    is_dry = options.pop("dry_run")
    arguments, start_files = with_arrays(options)
    check_arguments((kind if isinstance(kind, type) else stand_in)(**arguments))
    invocation.check_output(output, *paths, checkpoint, *start_files, is_model=True, may_write=not is_dry)
    start = arguments.get("init", arguments.get("centers"))
    with invocation.open(paths, start if hasattr(start, "prototypes") else None) as data:
        invocation.say(data)
        model = (kind if isinstance(kind, type) else kind(data))(**arguments, verbose=invocation.verbose)
        check_can_be_saved(model, data, Location.of(output))
        if is_dry:
            plan = model.plan(data)
            click.echo(plan if is_plain_text() else json.dumps(plan.to_dict()))
            return
        model.fit(data, checkpoint=checkpoint)
        if finish:
            finish(model)
        if quantile:
            model.fit_outliers(data, quantile)
        model.set_params(verbose=False).save(output)
    invocation.say(f"Saved {safe_url(output)}")


@_command(SOM_FLAGS | _AFTER_A_MAP | _OUTLIERS)
def som(
    invocation: Invocation,
    data: Sequence[str],
    output: str,
    n_groups: int | None,
    method: str | None,
    task: str | None,
    **options: Any,
) -> None:
    """Train a self-organizing map.

    \b
    Example:
      distsom fit som events/ -o som.npz --shape 30x30 --normalization zscore
    """
    if method and not n_groups:
        raise click.UsageError("--method needs --n-groups.")
    if n_groups and options["shape"] and n_groups > math.prod(options["shape"]):
        raise click.UsageError(f"--n-groups {n_groups} exceeds the number of nodes.")

    def group(model: "distsom.SOM") -> None:
        if n_groups:
            model.cluster_nodes(n_groups, **given({"method": method}))

    def choose(dataset: "distsom.Dataset") -> "type[distsom.SOM]":
        return distsom.SOMClassifier if (task or _task(dataset)) == "classification" else distsom.SOMRegressor

    if options["node_model"] and task == "classification":
        raise click.UsageError("--node-model applies to values, not to classes.")
    task = "regression" if options["node_model"] else task
    predicts = task or options["label_weight"] is not None
    stand_in = distsom.SOMRegressor if task == "regression" else distsom.SOMClassifier
    _fit(invocation, data, output, options, choose if predicts else distsom.SOM, group, stand_in)


@_command(KMEANS_FLAGS | _OUTLIERS)
def kmeans(invocation: Invocation, data: Sequence[str], output: str, **options: Any) -> None:
    """Find k-means clusters.

    \b
    Example:
      distsom fit kmeans pixels.zarr -o kmeans.npz --n-clusters 256 --engine dask
    """
    _fit(invocation, data, output, options, distsom.KMeans)


def _task(data: "distsom.Dataset") -> str:
    from .._models.task import task_of

    return task_of(data)


@_command(_RBF)
def rbf(invocation: Invocation, data: Sequence[str], output: str, task: str | None, **options: Any) -> None:
    """Fit an RBF network to a label.

    \b
    Example:
      distsom fit rbf cells.parquet -o rbf.npz --label kind --task classification
    """

    def choose(dataset: "distsom.Dataset") -> "type[distsom.RBFClassifier | distsom.RBFRegressor]":
        return distsom.RBFClassifier if (task or _task(dataset)) == "classification" else distsom.RBFRegressor

    _fit(invocation, data, output, options, choose, stand_in=distsom.RBFRegressor)
