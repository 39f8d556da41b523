"""The account of one command: its log, its record and its exit status."""

import importlib.metadata
import json
import logging
import platform
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .. import __version__
from .._errors import InputError
from .._log import LOGGER, JsonLines, entry_of, say, timestamp
from .._urls import safe_url

TRY_AGAIN = 75  # EX_TEMPFAIL
_FORMAT = "distsom record"
_LIBRARIES = ("numpy", "numba", "pyarrow", "dask", "distributed", "ray")
_SAVE_SECONDS = 60


class Account(logging.Handler):
    """As a handler, it gathers the record from the log."""

    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__()
        self._began, self._saved_at, self._level = time.time(), 0.0, LOGGER.level
        self._path: str | None = None
        self._handlers: list[logging.Handler] = []
        self._record: dict[str, Any] = {"format": _FORMAT, "command": ["distsom", *map(_without_secrets, arguments)]}
        self._record |= {"started": timestamp(self._began), "source": None, "engine": None}
        self._record |= {"passes": [], "warnings": [], "outcome": None}

    def begin(self, is_json: bool, path: str | None, other_paths: Sequence[str]) -> None:
        """`other_paths` may be the command's inputs and outputs."""
        self._handlers = [JsonLines()] * is_json + [self] * bool(path)
        for handler in self._handlers:
            LOGGER.addHandler(handler)
            LOGGER.setLevel(logging.INFO)
        if path:
            from .._data import Inputs, Location

            if other := Inputs(tuple(map(Location.of, other_paths))).touched_by(Location.of(path)):
                raise InputError(f"The record {safe_url(path)} would change {other}. Choose another path.")
            self._save(path)
            self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        entry = entry_of(record)
        event, text, _ = entry.pop("event", None), entry.pop("message"), entry.pop("level")
        if event == "pass":
            self._record["passes"].append(entry)
        elif event == "warning":
            self._record["warnings"].append(text)
        elif event in ("source", "engine"):
            self._record[str(event)] = {name: value for name, value in entry.items() if name != "time"}
        if self._path and time.monotonic() > self._saved_at + _SAVE_SECONDS:
            with suppress(OSError):  # The job matters more, and the record is written again at its end.
                self._save(self._path)

    def _save(self, path: str) -> None:
        from .._data import Location
        from .._data.replacing import FileKind
        from .._data.staging import written_whole

        versions = {"distsom": __version__, "python": platform.python_version()}
        versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES if name in sys.modules}
        text = json.dumps(self._record | {"versions": versions, "seconds": time.time() - self._began}, indent=2)
        kind = FileKind.starting_with(f"a {_FORMAT}", rb'\{\s*"format": "' + _FORMAT.encode())
        with written_whole(Location.of(path), kind) as file:
            file.write(text.encode() + b"\n")
        self._saved_at = time.monotonic()

    def end(self, status: int, error: str | None) -> None:
        try:
            level = logging.ERROR if status else logging.INFO
            say(error or "Done", False, level, event="end", status=status, seconds=time.time() - self._began)
            self._record["outcome"] = {"status": status, "error": error}
            if self._path:
                self._save(self._path)
        except OSError as fault:
            say(f"Warning: {fault}", level=logging.WARNING)
        finally:
            for handler in self._handlers:
                LOGGER.removeHandler(handler)
            LOGGER.setLevel(self._level)


def _without_secrets(argument: str) -> str:
    """A URL may follow a flag without a blank, and a sweep takes several with commas between."""
    return "".join(map(safe_url, re.split(r"(^--[\w-]+=|^-\w|,(?=\w+://))", argument)))
