"""The error for a user's mistake, and the checks and wording that all messages share."""

import math
import numbers
import re
from collections.abc import Iterable, Sequence
from typing import Any


class InputError(ValueError):
    """Bad data or a bad argument. The message says what was found, where, and what to do."""


def redact(text: object) -> str:
    """Hide the password and query string of every URL in a text, since either may be a credential."""
    hidden = re.sub(r"(?<=://)[^/\s:@]*(:[^\s@]*)?@", "", str(text))
    return re.sub(r"(://[^\s?]*)\?[^\s=]*=[^\s'\"]*", r"\1", hidden)


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first few names and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return (", ".join(quoted[:limit]) + rest) or "none"


def missing_extra(what: str, extra: str) -> ImportError:
    return ImportError(f'{what} needs the extra "{extra}". In a clone of distsom, run: pip install ".[{extra}]"')


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, *, positive: bool = False) -> float:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if not real or value < 0 or (positive and value == 0):
        raise InputError(f"{name} must be a number {'above' if positive else 'of at least'} 0, not {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
