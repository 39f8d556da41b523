"""Where a command's table goes: to a file, or as CSV to stdout."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from .options import check_output

if TYPE_CHECKING:
    import pandas as pd

table_output = click.option("-o", "--output", help="A .csv or .parquet file.  [default: CSV on stdout]")


def table_writer(path: str | None, *inputs: str | None) -> Callable[["pd.DataFrame"], None]:
    """A bad path is refused now, before the work."""
    from .._data.inputs import Inputs
    from .._data.location import Location
    from .._data.notes import RESULTS
    from .._data.writers.base import columns_of
    from .._data.writers.csv import write_csv
    from .._data.writers.output import Output

    output = None
    if path is not None:
        check_output(path, *inputs)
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
