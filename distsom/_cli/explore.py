"""`distsom explore`."""

from collections.abc import Sequence
from typing import Any

import click

import distsom

from .options import NORMALIZATIONS, Invocation, given, names_option, output, sides, with_data


@click.command()
@output("The folder to write.")
@names_option("--by", "Columns such as sample_id, for summary.csv.")
@names_option("--values", "The columns of its medians.  [default: the features]")
@click.option("--n-groups", type=click.IntRange(1), help="How many groups to make.  [default: by the aim]")
@click.option("--shape", callback=sides, help="Rows and columns, such as 30x30.  [default: by the aim and the rows]")
@click.option(
    "--aim",
    type=click.Choice(["landscape", "populations", "patterns"]),
    help="[default: patterns for a field, populations for FCS, else landscape]",
)
@click.option("--normalization", help=f"{NORMALIZATIONS}  [default: by the data]")
@with_data
def explore(invocation: Invocation, data: Sequence[str], output: str, **options: Any) -> None:
    """Go from raw files to a map, its groups, their tables and a report.

    \b
    Examples:
      distsom explore table.csv -o findings
      distsom explore fcs/ -o findings --by file
    """
    with distsom.connect(**invocation.engine):
        distsom.explore(list(data), output, verbose=invocation.verbose, **given(options), **invocation.data)
