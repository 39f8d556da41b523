"""The error for a user's mistake, and the wording that all messages share."""

import re
from collections.abc import Iterable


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
