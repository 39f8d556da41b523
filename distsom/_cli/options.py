"""The options that several commands share, and the checks and writing of their outputs."""

import csv
import functools
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

import distsom

from .._log import say

if TYPE_CHECKING:
    import pandas as pd

MODEL_SUFFIXES = (".npz", ".cod", ".json")
NORMALIZATIONS = (
    "none, auto, zscore, zscore_variable, robust, 01scale, or per row zscore_sample, robust_sample, minmax_sample, l2."
)

Flags = dict[str, dict[str, Any]]  # Click's settings, by the argument's name
Command = Callable[..., None]
Decorator = Callable[[Command], Command]
table_output = click.option("-o", "--output", help="A .csv or .parquet file.  [default: CSV on stdout]")


def sides(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(int(side) for side in text.lower().replace("×", "x").split("x"))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not like 30x20.") from None


def _names(ctx: click.Context, param: click.Parameter, text: str | None) -> str | list[str] | None:
    """Comma-separated names. One that holds a comma goes in double quotes."""
    names = None if text is None else next(csv.reader([text], skipinitialspace=True), [])
    return names[0] if names and len(names) == 1 else names


_ASSIGNMENT = re.compile(r"\s*(?:`([^`]+)`|([^=<>!]*[^=<>!\s]))\s*=(?!=)\s*(.*)", re.DOTALL)


def all_names(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    return [name for row in csv.reader(texts, skipinitialspace=True) for name in row] or None


_CODE = re.compile(r"(.*[^=<>!])=([-+]?[\d.]+(?:e[-+]?\d+)?)", re.DOTALL | re.IGNORECASE)


def _missing_values(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> object:
    given = all_names(ctx, param, texts) or []
    codes = [found for text in given if (found := _CODE.fullmatch(text))]
    if codes and len(codes) < len(given):
        raise click.BadParameter("give either values for all columns, or numbers by column.")
    return (
        {name: [code[2] for code in codes if code[1] == name] for name in (code[1] for code in codes)} or given or None
    )


def _assignments(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> str | dict[str, str] | None:
    """Each is like `name=expression`. One expression alone rescales every column."""
    found: dict[str, str] = {}
    for text in texts:
        parts = _ASSIGNMENT.fullmatch(text)
        if not parts and param.name == "rescale" and len(texts) == 1:
            return text
        if not parts or (parts[1] or parts[2]) in found:
            raise click.BadParameter(
                f"{text!r} " + ("names a column again." if parts else "is not like name=expression.")
            )
        found[parts[1] or parts[2]] = parts[3]
    return found or None


_DATA: Flags = {
    "features": {"callback": _names, "help": "Comma-separated columns.  [default: the numeric ones]"},
    "label": {"callback": _names, "help": "The column of classes, or the columns of targets."},
    "weight": {"help": "The column of row weights."},
    "id": {"help": "The column that identifies a row in the results."},
    "sample_dims": {"callback": _names, "help": "For a gridded field: the dimensions that count samples."},
    "table": {
        "help": "Which sheet, HDU, page, group, variable, layer or data set to read, where a file holds several."
    },
    "samples": {"help": "A table with a row for each file, whose columns join that file's rows."},
    "missing_values": {
        "multiple": True,
        "callback": _missing_values,
        "help": "Comma-separated numbers or words for a missing cell, or numbers by column, such as u=99,g=99.",
    },
    "compensate": {"help": "Undo spillover, by each FCS file's own matrix."},
    "spillover": {"help": "A CSV file with the matrix to use instead."},
    "derive": {"multiple": True, "callback": _assignments, "help": 'A new column, such as "ug=u - g". Repeatable.'},
    "where": {"help": 'The condition on which a row is kept, such as "CD45 > 100".'},
    "rescale": {
        "multiple": True,
        "callback": _assignments,
        "help": 'An expression for all measured columns, such as "arcsinh(x / 5)", or, repeatable, "name=log(x)".',
    },
    "categorical": {"multiple": True, "callback": all_names, "help": "Columns to use as one 0/1 feature per level."},
    "prepared_alike": {"is_flag": True, "help": "Say that the model's own rows were so rescaled by hand."},
    "separator": {"help": "For text: the character between cells."},
    "decimal": {"help": "For text: the decimal mark."},
    "header": {"help": "For text: whether the first row names the columns."},
    "words": {
        "multiple": True,
        "callback": all_names,
        "help": "For text: comma-separated spellings of a missing cell, such as NA, that are words here.",
    },
    "encoding": {"help": "For text and labels that are not UTF-8."},
    "absent_chunks": {"type": click.Choice(["fill"]), "help": "Read absent Zarr or HDF5 chunks as the fill value."},
    "scratch": {"help": "The folder for parsed text and unpacked files. Workers must see it, but for plain text."},
}
_ENGINE: Flags = {
    "engine": {"help": "threads, dask, ray, or an address: tcp://, tls:// or ray://.  [default: threads]"},
    "n_workers": {"type": int, "help": "Workers to start, or on a cluster to wait for."},
    "threads_per_worker": {"type": int, "help": "Threads in each worker of a local Dask cluster."},
    "memory_limit": {"help": "Such as 4GB, or auto: for all threads, each Dask worker, or Ray's object store."},
    "timeout": {"type": float, "help": "Seconds to wait for a cluster and its workers.  [default: 30]"},
}
_ACCOUNT: Flags = {
    "log_format": {"type": click.Choice(["text", "json"]), "help": "json gives one object a line.  [default: text]"},
    "record": {"help": "A JSON file for the versions, the command, each pass, the warnings and the outcome."},
}


class Invocation:
    """The data and the engine that the shared options describe."""

    def __init__(self, data: dict[str, Any], engine: dict[str, Any], quiet: bool) -> None:
        self.data, self.engine, self.verbose = data, engine, not quiet

    @contextmanager
    def open(self, paths: Sequence[str], model: Any = None, carried: Sequence[str] = ()) -> Iterator["distsom.Dataset"]:
        """The data is opened as `model` needs it, if there is one, and so that text is parsed only once."""
        with distsom.connect(**self.engine):
            if model is not None:
                from .._dataset import request_of
                from .._dataset.opening import parse_request
                from .._models.base import fitted_value
                from .._passes.recall import open_for

                data = open_for(fitted_value(model), list(paths), parse_request(self.data), request_of(carried=carried))
            else:
                data = distsom.open_dataset(list(paths), **self.data)
            data.announce()
            yield data

    def load(self, path: str) -> Any:
        model = distsom.load_model(path)
        model.verbose = self.verbose
        return model

    def check_output(self, path: str, *inputs: str | None, is_model: bool = False, may_write: bool = True) -> None:
        """Refuse now an output that would be refused only after the work."""
        from .._data import Inputs, Location
        from .._data.replacing import check_may_replace
        from .._data.staging import check_writable
        from .._models.files import model_file_kind

        target = Location.of(path)
        Inputs(
            tuple(Location.of(source) for source in (*inputs, self.data.get("samples")) if source is not None)
        ).check_output(target)
        if is_model:
            check_may_replace(target, model_file_kind(target))
        if may_write:
            check_writable(target)

    def table_writer(self, path: str | None, *inputs: str | None) -> Callable[["pd.DataFrame"], None]:
        """A bad path is refused now, before the work."""
        from .._data import Inputs, Location
        from .._data.notes import RESULTS
        from .._data.writers.base import columns_of
        from .._data.writers.csv import write_csv
        from .._data.writers.output import Output

        output = None
        if path is not None:
            self.check_output(path, *inputs)
            output = Output.of(Location.of(path), ("csv", "parquet"), Inputs())
            output.check_free(RESULTS)

        def write(table: "pd.DataFrame") -> None:
            columns = columns_of(table)
            if output is None:
                write_csv(columns, text := io.BytesIO())
                click.echo(text.getvalue().decode(), nl=False)
                return
            with output.written(RESULTS, columns, [0, len(table)]) as write_block:
                write_block(0, columns)

        return write

    def say(self, text: object) -> None:
        say(str(text), self.verbose)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left out, so that each default stands once, in the API."""
    return {name: value for name, value in options.items() if value is not None}


def flags(table: Flags) -> Decorator:
    def decorate(command: Command) -> Command:
        for name, settings in reversed(table.items()):
            flag = f"--{name}/--no-{name}" if name in ("header", "compensate") else f"--{name.replace('_', '-')}"
            command = click.option(flag, **({} if settings.get("multiple") else {"default": None}), **settings)(command)
        return command

    return decorate


def with_data(command: Command) -> Command:
    """The argument DATA, and the options of `reads_data`."""
    return click.argument("data", nargs=-1, required=True)(reads_data(command))


def reads_data(command: Command) -> Command:
    @flags(_DATA | _ENGINE | _ACCOUNT)
    @click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
    @functools.wraps(command)
    def with_invocation(quiet: bool, log_format: str | None, record: str | None, **options: Any) -> None:
        paths = [*options.get("data", ()), *filter(None, map(options.get, ("model", "output", "checkpoint")))]
        if quiet and log_format == "json":
            raise click.UsageError("--quiet and --log-format json exclude each other.")
        click.get_current_context().obj.begin(log_format == "json", record, paths)
        data, engine = (given({name: options.pop(name) for name in table}) for table in (_DATA, _ENGINE))
        command(Invocation(data, engine, quiet), **options)

    return with_invocation


def names_option(flag: str, description: str) -> Decorator:
    return click.option(flag, multiple=True, callback=all_names, help=description)


def output(description: str) -> Decorator:
    return click.option("-o", "--output", required=True, help=description)
