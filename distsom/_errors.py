"""The error for a user's mistake, and the checks and wording that all messages share."""

import importlib
import inspect
import math
import numbers
import signal
import sys
import threading
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from signal import SIGTERM
from typing import Any


class InputError(ValueError):
    """Bad data or a bad argument. The message says what was found, where, and what to do."""


class NeedsSampleDims(InputError):
    """A gridded field was opened without them. A model that recalls them can try again."""

    def __init__(self, message: str, axes_of_dates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.axes_of_dates = axes_of_dates


class LostCluster(ConnectionError):
    """The scheduler or head has gone, and no engine recovers from that."""


@contextmanager
def ending_by_exception() -> Iterator[None]:
    """In this block SIGTERM raises SystemExit, so that work can be saved, unless the program has a handler for it."""
    is_free = threading.current_thread() is threading.main_thread() and signal.getsignal(SIGTERM) == signal.SIG_DFL
    if is_free:
        signal.signal(SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        if is_free:
            signal.signal(SIGTERM, signal.SIG_DFL)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Give a warning that points at the user's own line, however deep in the package it arises."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("distsom.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_skipped(count: int, n_rows: int) -> None:
    if count:
        warn(f"Skipped {count:,} of {n_rows:,} rows, which have a missing cell or label.")


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first few names and count the rest."""
    every = names if isinstance(names, Collection) else list(names)
    quoted = [repr(str(name)) for name, _ in zip(every, range(limit), strict=False)]
    rest = f" and {len(every) - limit:,} more" if len(every) > limit else ""
    return (", ".join(quoted) + rest) or "none"


def missing_extra(what: str, extra: str) -> ImportError:
    return ImportError(f'{what} needs the extra "{extra}". In a clone of distsom, run: pip install ".[{extra}]"')


def import_extra(module: str, what: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(what, extra) from error


def check_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(name: str, value: object, *, positive: bool = False) -> float:
    number = float(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan
    if not math.isfinite(number) or number < 0 or (positive and number == 0):
        raise InputError(f"{name} must be a number {'above' if positive else 'of at least'} 0, not {value!r}.")
    return number


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
