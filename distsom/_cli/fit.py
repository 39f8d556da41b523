"""`distsom fit`."""

from typing import Any

import click

import distsom

from .._errors import InputError
from .options import Flags, Job, check_output, flags, given, output, reads_data, sides


def _number_or_word(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _word_or_array(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text is None or not text.endswith(".npy"):
        return text
    import numpy as np

    from .._data.location import Location, reading

    file = Location.of(text)
    with reading(file, "a .npy file"), file.open() as stream:
        return np.load(stream, allow_pickle=False)


_NORMALIZATION = {
    "help": "none (default), zscore, robust, 01scale, or per row zscore_sample, robust_sample, minmax_sample, l2."
}
_SHARED: Flags = {
    "random_state": {"type": int, "help": "The seed."},
    "checkpoint": {"help": "A file to keep the state in. The same command then resumes a fit that was cut off."},
}
_SOM = {
    "shape": {"callback": sides, "help": "Rows and columns, such as 30x30.  [default: by the number of rows]"},
    "n_epochs": {"type": int, "help": "Passes over the data.  [default: 20]"},
    "sigma_start": {"type": float, "help": "The first radius, in nodes.  [default: the longer side / 4]"},
    "sigma_end": {"type": float, "help": "The last radius.  [default: 0.7]"},
    "init": {"callback": _word_or_array, "help": "pca, sample, random, or a .npy codebook.  [default: pca]"},
    "distance": {"help": "euclidean, manhattan, chebyshev, cosine, correlation, dtw or cross_correlation."},
    "dtw_band": {"type": int, "help": "How many steps dtw may shift a point.  [default: any]"},
    "normalization": _NORMALIZATION,
    "topology": {"help": "rectangular or hexagonal.  [default: rectangular]"},
    "toroidal": {"is_flag": True, "help": "Wrap the edges."},
    "neighborhood": {"help": "gaussian or bubble.  [default: gaussian]"},
    "missing": {"help": "error, or ignore to use the cells that a row has.  [default: error]"},
    "n_groups": {"type": click.IntRange(1), "help": "Group the nodes into this many metaclusters."},
    "method": {"type": click.Choice(["ward", "kmeans"]), "help": "How to group them.  [default: ward]"},
}
_KMEANS = {
    "n_clusters": {"type": int, "help": "The number of centres.  [default: 8]"},
    "init": {"callback": _word_or_array, "help": "k-means||, random, or a .npy of centres.  [default: k-means||]"},
    "n_init": {"type": int, "help": "Starts, of which the best is kept.  [default: 1]"},
    "max_iter": {"type": int, "help": "The most iterations.  [default: 300]"},
    "tol": {"type": float, "help": "The move, relative to the variance, at which to stop.  [default: 1e-4]"},
}
_RBF = {
    "task": {
        "type": click.Choice(["classification", "regression"]),
        "help": "[default: classification for a label of text, regression for one of decimals]",
    },
    "n_centers": {"type": int, "help": "The number of basis functions.  [default: 100]"},
    "width_scaling": {"type": float, "help": "Their width, in distances to the nearest centre.  [default: 2]"},
    "ridge": {"callback": _number_or_word, "help": "The penalty, or auto.  [default: auto]"},
    "centers": {"callback": _word_or_array, "help": "kmeans, random, or a .npy of centres.  [default: kmeans]"},
    "normalization": _NORMALIZATION,
}


@click.group()
def fit() -> None:
    """Fit a model to data and save it.

    \b
    Example:
      distsom fit kmeans events/ -o kmeans.npz --n-clusters 100
    """


def _command(options: dict[str, Any]) -> Any:
    def decorate(function: Any) -> Any:
        with_options = output("The model file to write.")(flags(options | _SHARED)(reads_data(function)))
        return fit.command()(click.argument("data")(with_options))

    return decorate


def _fit(job: Job, path: str, output: str, checkpoint: str | None, build: Any, finish: Any = None) -> None:
    check_output(output, path, checkpoint)
    with job.open(path) as data:
        job.say(data)
        model = build(data).set_params(verbose=job.verbose).fit(data, checkpoint=checkpoint)
        if finish:
            finish(model)
        model.set_params(verbose=False).save(output)
    job.say(f"Saved {output}")


@_command(_SOM)
def som(job: Job, data: str, output: str, checkpoint: Any, n_groups: Any, method: Any, **options: Any) -> None:
    """Train a self-organizing map.

    \b
    Example:
      distsom fit som events/ -o som.npz --shape 30x30 --normalization zscore
    """
    if method and not n_groups:
        raise click.UsageError("--method needs --n-groups.")
    model = distsom.SOM(**given(options))
    model._check_arguments()
    if n_groups and model.shape and n_groups > model.shape[0] * model.shape[1]:
        raise click.UsageError(f"--n-groups {n_groups} exceeds the number of nodes.")
    group = n_groups and (lambda fitted: fitted.cluster_nodes(n_groups, **given({"method": method})))
    _fit(job, data, output, checkpoint, lambda _: model, group)


@_command(_KMEANS)
def kmeans(job: Job, data: str, output: str, checkpoint: Any, **options: Any) -> None:
    """Find k-means clusters.

    \b
    Example:
      distsom fit kmeans pixels.zarr -o kmeans.npz --n-clusters 256 --engine dask
    """
    model = distsom.KMeans(**given(options))
    model._check_arguments()
    _fit(job, data, output, checkpoint, lambda _: model)


def _task(data: Any) -> str:
    cells = data._role("label")
    if not cells:
        raise InputError("An RBF network learns a label. Name its column in --label.")
    dtype = data._source.columns[cells[0].column].number_type
    if len(cells) == 1 and dtype is not None and dtype.kind in "iu":
        raise InputError(
            f"The label {cells[0].name!r} holds whole numbers. Choose --task classification or --task regression."
        )
    return "classification" if dtype is None or dtype.kind == "b" else "regression"


@_command(_RBF)
def rbf(job: Job, data: str, output: str, checkpoint: Any, task: Any, **options: Any) -> None:
    """Fit an RBF network to a label.

    \b
    Example:
      distsom fit rbf cells.parquet -o rbf.npz --label kind --task classification
    """

    def build(dataset: Any) -> Any:
        classifies = (task or _task(dataset)) == "classification"
        return (distsom.RBFClassifier if classifies else distsom.RBFRegressor)(**given(options))

    _fit(job, data, output, checkpoint, build)
