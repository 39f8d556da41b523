"""The commands that turn a model and data into answers."""

from collections.abc import Sequence
from typing import Any

import click

import distsom

from .._errors import InputError, listing
from .._urls import safe_url
from .options import Invocation, given, names_option, output, reads_data, table_output, with_data

METHODS = click.Choice(["ward", "average", "kmeans"])
TASKS = click.Choice(["classification", "regression"])
NODE_MODEL_HELP = "For values: median, linear, or auto for the one that scores better.  [default: auto]"
TASK_HELP = "[default: regression for fractions; classification for text, and for few or common whole numbers]"


@click.command()
@click.argument("model")
@table_output
@names_option("--by", "Columns such as sample_id, file or time.season.")
@click.option("--level", help="For a map: node or group.  [default: node]")
@names_option("--values", "Columns, or distance.  [default: the features]")
@names_option("--statistics", "mean, std, min, max, median, q90.  [default: mean,std]")
@with_data
def summarize(invocation: Invocation, model: str, data: Sequence[str], output: str | None, **options: Any) -> None:
    """Write the count, share and statistics of each node, group or cluster.

    \b
    Example:
      distsom summarize som.npz cells/ -o table.csv --by file --level group --statistics median
    """
    fitted, write = invocation.load(model), invocation.table_writer(output, model, *data)
    if not hasattr(fitted, "summarize"):
        raise InputError(f"{safe_url(model)} holds an RBF network, and a summary needs a map or k-means.")
    with invocation.open(data, fitted, options["by"] or ()) as dataset:
        write(fitted.summarize(dataset, **given(options)))


def _load_map(invocation: Invocation, path: str) -> "distsom.SOM":
    if not isinstance(som := invocation.load(path), distsom.SOM):
        raise InputError(f"{safe_url(path)} holds a {type(som).__name__}, and this command needs a map.")
    return som


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@output("The model file to write.")
@click.option("--n-groups", type=click.IntRange(1), help="How many groups to make.  [default: keep the map's]")
@click.option("--method", type=METHODS, help="How to make them.  [default: ward]")
@click.option("--names", help="A table of two columns, group and name. Groups with one name are merged.")
@reads_data
def group(
    invocation: Invocation,
    model: str,
    data: Sequence[str],
    output: str,
    n_groups: int | None,
    method: str | None,
    names: str | None,
) -> None:
    """Group a map's nodes anew, or name and merge its groups. Nodes without rows, of DATA if given, take no part.

    \b
    Example:
      distsom group som.npz cells/ --n-groups 20 --method average -o grouped.npz
    """
    from .._models.base import fitted_value
    from .._models.som.groups import read_names, regrouped
    from .._passes.results import group_name

    if not n_groups and (method or not names):
        raise click.UsageError("--method needs --n-groups." if method else "Give --n-groups, --names or both.")
    if not data and (
        unused := [name for name in [*invocation.data, *invocation.engine] if name != "encoding" or not names]
    ):
        raise click.UsageError(f"--{unused[0].replace('_', '-')} applies to DATA, and none is given.")
    som, hits = _load_map(invocation, model), None
    invocation.check_output(output, model, *data, names, is_model=True)
    naming = None if names is None else read_names(names, None if data else invocation.data.get("encoding"))
    if data:
        with invocation.open(data, som) as dataset:
            hits = som.summarize(dataset, statistics=())["count"].to_numpy()
    som.node_groups_ = regrouped(fitted_value(som), n_groups, method, hits, naming)
    som.set_params(verbose=False).save(output)
    invocation.say(
        f"Saved {safe_url(output)}, with the groups {listing(map(group_name, sorted(set(som.node_groups_.flat))), 40)}"
    )


@click.command()
@click.argument("model")
@output("The model file to write.")
@click.option("--task", type=TASKS, help=TASK_HELP)
@click.option("--node-model", help=NODE_MODEL_HELP)
@with_data
def calibrate(invocation: Invocation, model: str, data: Sequence[str], output: str, **options: Any) -> None:
    """Make a map predict the label of some rows.

    \b
    Example:
      distsom calibrate som.npz spectra.parquet --label redshift -o redshifts.npz
    """
    som = _load_map(invocation, model)
    invocation.check_output(output, model, *data, is_model=True)
    with invocation.open(data, som) as dataset:
        som.calibrate(dataset, **given(options)).set_params(verbose=False).save(output)
    invocation.say(f"Saved {safe_url(output)}")
