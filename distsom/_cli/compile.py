"""`distsom compile`."""

from collections.abc import Sequence

import click

from .._errors import InputError

# Those of `_numerics/processors.py`, whose package is too slow to import for the help.
LEVELS = ("x86-64-v2", "x86-64-v3", "x86-64-v4", "x86-64-v4-vnni")


@click.command("compile")
@click.option(
    "--cpu",
    "levels",
    multiple=True,
    type=click.Choice(LEVELS),
    help="A level of x86-64, whose kernels serve every CPU of that level. Repeatable.  [default: this CPU]",
)
def compile_kernels(levels: Sequence[str]) -> None:
    """Compile all kernels now, so that no job waits for that.

    \b
    Example:
      distsom compile --cpu x86-64-v3 --cpu x86-64-v4
    """
    from .._numerics import cache
    from .._numerics.compiler import TRIPLE
    from .._numerics.rehearsal import fill_cache

    if levels and not TRIPLE.startswith("x86_64"):
        raise InputError(f"This machine is {TRIPLE}, and cannot compile for x86-64. Leave out --cpu.")
    if (folder := cache.writable_folder()) is None:
        raise InputError("No folder can keep the kernels. Set NUMBA_CACHE_DIR to one that is writable.")
    click.echo(f"Compiling for {', '.join(levels) or 'this CPU'}.", err=True)
    fill_cache(levels)
    click.echo(f"The kernels are in {folder.parent}", err=True)
