"""`distsom sweep`, which takes the options of `fit` with several values each."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import click

import distsom

from .._urls import safe_url
from .fit import KMEANS_FLAGS, SHARED_FLAGS, SOM_FLAGS, with_arrays
from .options import Command, Flags, Invocation, flags, given, table_output, with_data

_HAS_COMMAS = ("feature_weights",)


def _with_several_values(settings: dict[str, Any]) -> dict[str, Any]:
    def values(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> list[object] | None:
        pieces = texts if param.name in _HAS_COMMAS else [piece.strip() for text in texts for piece in text.split(",")]
        typed = [click.types.convert_type(settings.get("type", str))(piece, param, ctx) for piece in pieces]
        return [settings["callback"](ctx, param, piece) if "callback" in settings else piece for piece in typed] or None

    return settings if settings.get("is_flag") else {"multiple": True, "callback": values, "help": settings["help"]}


@click.group()
def sweep() -> None:
    """Fit and judge several settings, in the passes of one. Give an option several values, with commas between.

    \b
    Example:
      distsom sweep kmeans events/ --n-clusters 5,10,20,40 -o sweep.csv
    """


def _command(own: Flags) -> Callable[[Command], click.Command]:
    options = {name: _with_several_values(each) for name, each in (own | SHARED_FLAGS).items() if name != "checkpoint"}
    options["checkpoint"] = {"help": "A file with which the same command resumes a sweep that was cut off."}
    models = click.option("--models", help="A folder in which to save the models, as 0.npz, 1.npz and so on.")

    def decorate(function: Command) -> click.Command:
        return sweep.command()(table_output(models(flags(options)(with_data(function)))))

    return decorate


def _sweep(
    invocation: Invocation,
    kind: type,
    data: Sequence[str],
    output: str | None,
    models: str | None,
    checkpoint: str | None,
    stability: bool = False,
    **options: Any,
) -> None:
    lists = {
        name: values if isinstance(values, list) else [values]
        for name, values in given(options).items()
        if values is not False
    }
    loaded = {name: [with_arrays({name: value}) for value in values] for name, values in lists.items()}
    inputs = [*data, *(path for pairs in loaded.values() for _, paths in pairs for path in paths)]
    values = {name: [arguments[name] for arguments, _ in pairs] for name, pairs in loaded.items()}
    choices = {name: each for name, each in values.items() if len(each) > 1}
    if not choices:
        raise click.UsageError("Give at least one option several values, such as --random-state 0,1,2.")
    write, folder = invocation.table_writer(output, checkpoint, *inputs), (models or "").rstrip("/")
    for number in range(math.prod(map(len, choices.values())) if models else 0):
        invocation.check_output(f"{folder}/{number}.npz", *inputs, is_model=True)
    model = kind(**{name: each[0] for name, each in values.items() if name not in choices}, verbose=invocation.verbose)
    with invocation.open(data) as dataset:
        invocation.say(dataset)
        table = distsom.sweep(model, dataset, stability=stability, checkpoint=checkpoint, **choices)
    for number, fitted in enumerate(table.pop("model") if models else ()):
        fitted.set_params(verbose=False).save(f"{folder}/{number}.npz")
    for name in choices:  # They are shown as they were typed.
        texts = {id(value): _as_typed(typed) for value, typed in zip(choices[name], lists[name], strict=True)}
        if table[name].dtype == object:
            table[name] = [texts.get(id(value), _as_typed(value)) for value in table[name]]
    table["model"] = [safe_url(f"{folder}/{number}.npz") for number in range(len(table))]
    write(table if models else table.drop(columns="model"))


def _as_typed(value: object) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else safe_url(value)


@_command(SOM_FLAGS)
def som(invocation: Invocation, **options: Any) -> None:
    """Sweep the settings of a map.

    \b
    Example:
      distsom sweep som events/ --shape 10x10,20x20 --sigma-end 0.2,0.7
    """
    _sweep(invocation, distsom.SOM, **options)


@_command(KMEANS_FLAGS)
@click.option("--stability", is_flag=True, help="Add the agreement of each with six refits.")
def kmeans(invocation: Invocation, **options: Any) -> None:
    """Sweep the settings of k-means.

    \b
    Example:
      distsom sweep kmeans events/ --n-clusters 5,10,20,40
    """
    _sweep(invocation, distsom.KMeans, **options)
