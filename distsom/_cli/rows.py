"""The commands that lead from clusters back to rows."""

from collections.abc import Sequence
from typing import Any

import click

from .._errors import InputError
from .._urls import safe_url
from .options import Invocation, all_names, given, names_option, output, with_data

_OUTPUT = output("A .parquet or .csv path, or a folder/ for many Parquet files.")


def _names_or_none(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    return (all_names(ctx, param, texts) or []) if texts else None


def load_clusters(invocation: Invocation, path: str) -> Any:
    if not hasattr(model := invocation.load(path), "sample_to"):
        raise InputError(f"{safe_url(path)} holds an RBF network, and this command needs a map or k-means.")
    return model


@click.command()
@click.argument("model")
@_OUTPUT
@click.option("-n", "--n", type=int, required=True, help="Rows for each value of --by.")
@click.option(
    "--by",
    multiple=True,
    callback=_names_or_none,
    help="Columns, and cluster, node or group. '' is none.  [default: the cluster, group or node]",
)
@names_option("--only", "The clusters, groups or nodes to draw from.")
@click.option("--pick", type=click.Choice(["random", "nearest", "farthest"]), help="[default: random]")
@names_option("--keep", "The columns to put beside the results.  [default: all]")
@click.option("--random-state", type=int, help="The seed.")
@with_data
def sample(invocation: Invocation, model: str, data: Sequence[str], output: str, **options: Any) -> None:
    """Write a few rows of each cluster, or of each value of some columns.

    \b
    Examples:
      distsom sample kmeans.npz vectors/ -o typical.csv -n 5 --pick nearest --keep text
      distsom sample som.npz fcs/ -o for-umap.parquet -n 500 --by file
    """
    fitted = load_clusters(invocation, model)
    invocation.check_output(output, model, *data)
    with invocation.open(data, fitted, [*(options["keep"] or "*"), *(options["by"] or ())]) as dataset:
        fitted.sample_to(dataset, output, **given(options))
    invocation.say(f"Wrote {safe_url(output)}")


@click.command()
@click.argument("model")
@_OUTPUT
@click.option("--within", type=float, required=True, help="The largest distance, in the model's own measure.")
@names_option("--keep", "Further columns to put beside the results, or '*' for all.")
@with_data
def duplicates(invocation: Invocation, model: str, data: Sequence[str], output: str, **options: Any) -> None:
    """For each row, write the first earlier one that is found within a distance.

    \b
    Example:
      distsom duplicates kmeans.npz vectors/ -o duplicates.parquet --within 0.05 --id doc_id
    """
    fitted = load_clusters(invocation, model)
    invocation.check_output(output, model, *data)
    with invocation.open(data, fitted, options["keep"] or ()) as dataset:
        fitted.duplicates_to(dataset, output, **options)
    invocation.say(f"Finished {safe_url(output)}")
