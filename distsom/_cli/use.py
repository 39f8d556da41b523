"""The commands that use a model or look at data."""

import json
from collections.abc import Sequence
from typing import Any

import click

import distsom

from .._urls import safe_url
from .options import MODEL_SUFFIXES, Invocation, given, names_option, output, reads_data, sides, with_data
from .rows import load_clusters

_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.argument("model")
@_json
@click.option("--sigma", type=float, help="For a map: the radius of the distortion.")
@with_data
def evaluate(invocation: Invocation, model: str, data: Sequence[str], as_json: bool, sigma: float | None) -> None:
    """Print a model's quality on some data.

    \b
    Example:
      distsom evaluate som.npz events/ --label kind --json
    """
    fitted = invocation.load(model)
    if sigma is not None and type(fitted) is not distsom.SOM:
        raise click.UsageError("--sigma applies to a map only.")
    with invocation.open(data, fitted) as dataset:
        quality = fitted.evaluate(dataset, **given({"sigma": sigma}))
    click.echo(json.dumps(quality.to_dict()) if as_json else quality)


@click.command()
@click.argument("model")
@_json
@click.option("--n-refits", type=int, help="Each is on random 90% of the rows.  [default: 6]")
@click.option("--random-state", type=int, help="The seed.")
@with_data
def stability(invocation: Invocation, model: str, data: Sequence[str], as_json: bool, **options: Any) -> None:
    """Print how well each cluster or group comes back in refits.

    \b
    Example:
      distsom stability som.npz events/
    """
    fitted = load_clusters(invocation, model)
    with invocation.open(data, fitted) as dataset:
        found = fitted.stability(dataset, **given(options))
    click.echo(json.dumps(found.to_dict()) if as_json else found)


@click.command()
@click.argument("model")
@output("A .parquet, .zarr or .csv path, or a folder/ for many Parquet files. For a field .nc, and for a scene .tif.")
@click.option("--format", type=click.Choice(["fcs"]), help="Write a folder of copies with the results as channels.")
@names_option("--bands", "For .tif: the results to write, such as probability.")
@names_option("--keep", "Further columns to put beside the results, or '*' for all.")
@click.option("--partition-by", help="cluster, node or group: write a folder of Parquet files for each.")
@click.option("--top", type=int, default=1, help="Give each row so many of its nearest centres or nodes.")
@click.option("--n-probes", type=int, help="Search only so many groups of centres. By default the search is exact.")
@with_data
def predict(invocation: Invocation, model: str, data: Sequence[str], output: str, **options: Any) -> None:
    """Write a result for every row, in the order of the data.

    \b
    Examples:
      distsom predict som.npz events/ -o nodes.parquet --id event_id
      distsom predict kmeans.npz vectors/ -o by-cluster/ --partition-by cluster --keep '*'
      distsom predict som.npz fcs/ -o labelled/ --format fcs
      distsom predict som.npz scene.tif -o classes.tif
    """
    fitted = invocation.load(model)
    invocation.check_output(output, model, *data)
    with invocation.open(data, fitted, options["keep"] or ()) as dataset:
        fitted.predict_to(dataset, output, **options)
    invocation.say(f"Finished {safe_url(output)}")


@click.command()
@click.argument("model")
@output("The HTML file to write.")
@names_option("--by", "Columns whose values are compared, such as sample_id.")
@names_option("--values", "Columns to show for each group and each value of --by.")
@click.option("--image-shape", callback=sides, help="Show the nodes or centres as images, such as 28x28 or 8x8x3.")
@with_data
def report(invocation: Invocation, model: str, data: Sequence[str], output: str, **options: Any) -> None:
    """Write one page about a model on some data.

    \b
    Example:
      distsom report som.npz events/ -o report.html --label kind
    """
    fitted = invocation.load(model)
    invocation.check_output(output, model, *data)
    with invocation.open(data, fitted, options["by"] or ()) as dataset:
        distsom.write_report(fitted, dataset, output, **options)
    invocation.say(f"Wrote {safe_url(output)}")


def _has_model_suffix(path: str) -> bool:
    return safe_url(path).lower().endswith(MODEL_SUFFIXES)


def _is_model(invocation: Invocation, paths: Sequence[str]) -> bool:
    is_model = len(paths) == 1 and _has_model_suffix(paths[0])
    if is_model and (unused := [*invocation.data, *invocation.engine]):
        raise click.UsageError(f"--{unused[0].replace('_', '-')} applies to data, and this is a model.")
    return is_model


@click.command()
@output("A .zarr or .parquet path, or a folder/ for many Parquet files. For a model, .cod, .npz or .nc.")
@click.option("--lossy", is_flag=True, help="Write a .cod file even if rows would match other nodes there.")
@with_data
def convert(invocation: Invocation, data: Sequence[str], output: str, lossy: bool) -> None:
    """Write data as Zarr or Parquet, or a model in another format.

    \b
    Examples:
      distsom convert events.csv.gz -o events.zarr --label kind --id event_id
      distsom convert som.npz -o som.cod
      distsom convert som.npz sst.nc -o patterns.nc
    """
    from .._models.files import write_patterns

    is_netcdf, has_field = output.lower().endswith(".nc"), len(data) > 1 and _has_model_suffix(data[0])
    if has_field and not is_netcdf:
        raise click.UsageError("A model and a field are converted to patterns, so the output must end in .nc.")
    is_model = has_field or _is_model(invocation, data)
    if lossy and (is_netcdf or not is_model):
        raise click.UsageError("--lossy applies to a map that is written as .cod.")
    invocation.check_output(output, *data)
    if has_field:
        with invocation.open(data[1:], model := distsom.load_model(data[0])) as dataset:
            write_patterns(model, dataset, output)
    elif is_model and is_netcdf:
        write_patterns(distsom.load_model(data[0]), None, output)
    elif is_model:
        distsom.load_model(data[0]).save(output, lossy=lossy)
    else:
        with invocation.open(data) as dataset:
            invocation.say(dataset)
            dataset.write(output, verbose=invocation.verbose)
    invocation.say(f"Finished {safe_url(output)}")


@click.command()
@click.argument("path", metavar="MODEL|DATA...", nargs=-1, required=True)
@_json
@reads_data
def info(invocation: Invocation, path: Sequence[str], as_json: bool) -> None:
    """Describe a model, or data and how it is read.

    \b
    Example:
      distsom info events.csv
    """
    from .._passes.results import plain

    if _is_model(invocation, path):
        facts = _model_facts(path[0])
    else:
        with invocation.open(path) as dataset:
            facts = dataset.info()
    if as_json:
        click.echo(json.dumps(plain(facts)))
        return
    for name, value in plain(facts).items():
        click.echo(f"{name + ':':17} {_line(value)}")


_NOT_LISTED = (
    "n_features_in_", "feature_names_in_", "history_", "sigmas_", "basis_", "metric_", "feature_importances_",
    "feature_means_", "marked_features_", "center_marks_", "projection_",
)  # fmt: skip


def _model_facts(path: str) -> dict[str, object]:
    """Large arrays appear by their shapes."""
    import numpy as np

    from .._models.base import fitted_value
    from .._passes.results import shown

    fitted = fitted_value(distsom.load_model(path))
    facts: dict[str, object] = {
        "model": fitted.setup.model,
        "n_features": fitted.n_features,
        "feature_names": fitted.feature_names,
        "arguments": {
            name: shown(value) if np.ndim(value) > 1 else value for name, value in fitted.setup.arguments.items()
        },
    }
    extras = {"chosen": fitted.chosen(), "recipe": fitted.setup.recipe.arguments(), "roles": fitted.setup.roles}
    facts |= {name: value for name, value in (extras | {"provenance": fitted.setup.provenance}).items() if value}
    if (shares := (attributes := fitted.attributes()).get("feature_importances_")) is not None:
        order = np.argsort(-shares, kind="stable")
        facts["importances"] = {fitted.names[place]: round(float(shares[place]), 4) for place in order}
    for name, value in attributes.items():
        if name not in _NOT_LISTED:
            facts |= {f"{name}shape": np.shape(value)} if np.ndim(value) > 1 else {name.rstrip("_"): value}
    return facts


def _line(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name} ({item if isinstance(item, str | int) else _line(item)})" for name, item in value.items()]
    if isinstance(value, list):
        return ", ".join(map(str, value[:40])) + f" and {len(value) - 40:,} more" * (len(value) > 40) or "none"
    if isinstance(value, str) and len(value) == 1:
        return repr(value)
    return f"{value:,}" if type(value) is int else f"{value:.6g}" if type(value) is float else str(value)
