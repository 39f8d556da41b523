"""The group of all commands, and how it shows errors and warnings."""

import gc
import logging
import re
import warnings

import click

from .. import __version__
from .._errors import InputError, ending_by_exception
from .._log import is_plain_text, say
from .._urls import safe_message
from .account import TRY_AGAIN, Account
from .answers import calibrate, group, summarize
from .compile import compile_kernels
from .demo import demo
from .explore import explore
from .fit import fit
from .rows import duplicates, sample
from .sweep import sweep
from .use import convert, evaluate, info, predict, report, stability

_TERMINATED = 143


def _as_flag(advice: re.Match[str]) -> str:
    flag, value = f"--{advice[1].replace('_', '-')}", advice[2].strip('"')
    return flag if value == "True" else f"{flag} {value}"


def _as_flags(message: object) -> str:
    """Advice such as `pass missing="ignore"` in the words of the command line."""
    return re.sub(r"""(?<=[Pp]ass )(\w+)=("\w+"|'.'|True)""", _as_flag, str(message))


def _show_warning(message: object, *_: object, **__: object) -> None:
    say(text := _as_flags(message), False, logging.WARNING, event="warning")
    if is_plain_text():
        click.echo(f"Warning: {text}", err=True)


def _outcome(error: BaseException) -> tuple[int, str]:
    """The exit status, and what to say."""
    if isinstance(error, click.ClickException):
        return error.exit_code, error.format_message()
    if isinstance(error, SystemExit):  # Ray has a handler of its own for SIGTERM, which exits with 15 or even 1.
        return _TERMINATED, "Stopped by a signal."
    if isinstance(error, KeyboardInterrupt):
        return 1, "Interrupted."
    from .._data.faults import may_pass

    text = str(error) if isinstance(error, InputError) else safe_message(error)  # Another library may have worded it.
    return TRY_AGAIN if may_pass(error) else 1, _as_flags(text) or type(error).__name__


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.obj = Account(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                result = super().invoke(ctx)
        except click.exceptions.Exit:  # It has shown its help.
            raise
        except BaseException as error:
            (status, text), is_plain = _outcome(error), is_plain_text()
            ctx.obj.end(status, text)
            is_worded = isinstance(error, InputError | OSError | MemoryError | ImportError)
            if isinstance(error, SystemExit):
                raise SystemExit(status) from None
            if not is_plain and (is_worded or isinstance(error, click.ClickException)):
                raise click.exceptions.Exit(status) from None
            if isinstance(error, BrokenPipeError) or not is_worded:
                raise
            click.echo(f"Error: {text}", err=True)
            raise click.exceptions.Exit(status) from None
        ctx.obj.end(0, None)
        return result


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
    gc.set_threshold(100_000)  # Imports make many lasting objects, which Python would search again and again.
    try:
        with ending_by_exception():  # So that work is saved, and scratch files are removed.
            cli(prog_name="distsom")
    finally:
        gc.freeze()  # So that it does not search them at its exit either.
