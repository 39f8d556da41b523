"""The group of all commands, and how it shows errors and warnings."""

import gc
import re
import signal
import sys
import warnings

import click

from .. import __version__
from .._errors import InputError
from .._urls import safe_message
from .answers import calibrate, group, summarize
from .compile import compile_kernels
from .demo import demo
from .explore import explore
from .fit import fit
from .rows import duplicates, sample
from .sweep import sweep
from .use import convert, evaluate, info, predict, report, stability


def _as_flag(advice: re.Match[str]) -> str:
    flag, value = f"--{advice[1].replace('_', '-')}", advice[2].strip('"')
    return flag if value == "True" else f"{flag} {value}"


def _as_flags(message: object) -> str:
    """Advice such as `pass missing="ignore"` in the words of the command line."""
    return re.sub(r"""(?<=[Pp]ass )(\w+)=("\w+"|'.'|True)""", _as_flag, str(message))


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {_as_flags(message)}", err=True)
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except InputError as error:
            raise click.ClickException(_as_flags(error)) from None
        except (OSError, MemoryError, ImportError) as error:  # Another library may have worded these.
            raise click.ClickException(_as_flags(safe_message(error)) or type(error).__name__) from None


@click.group(
    cls=_Commands,
    commands=[
        demo,
        explore,
        fit,
        sweep,
        group,
        calibrate,
        evaluate,
        stability,
        predict,
        sample,
        duplicates,
        summarize,
        report,
        convert,
        info,
        compile_kernels,
    ],
)
@click.version_option(__version__)
def cli() -> None:
    """Self-organizing maps, k-means and RBF networks for data that does not fit in memory.

    \b
    Example:
      distsom explore events/ -o findings
    """


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that scratch files are removed
    gc.set_threshold(100_000)  # Imports make many lasting objects, which Python would search again and again.
    try:
        cli(prog_name="distsom")
    finally:
        gc.freeze()  # So that it does not search them at its exit either.
