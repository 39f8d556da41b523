"""The state of a fit, stored after each pass together with what it depends on."""

import hashlib
from typing import Any

import numpy as np

from .._data.feed import Feed
from .._data.location import Location, check_target, reading
from .._errors import InputError
from .._passes.results import plain
from .archive import read_archive, write_archive


def _digest(values: Any) -> str:
    return hashlib.sha256(np.asarray(values, "<f8").tobytes()).hexdigest()[:16]


def _setting(value: Any) -> Any:
    return f"an array with the hash {_digest(value)}" if np.ndim(value) > 1 else plain(value)


class Checkpoint:
    """With no path, it only holds the state in memory."""

    def __init__(self, path: Any, model: str, settings: dict[str, Any], seed: int, feed: Feed) -> None:
        self.file = None if path is None else Location.of(path)
        self.seed, self.resumed = seed, False
        self.state: dict[str, Any] = {}
        if self.file is None:
            return
        check_target(self.file, feed.source.files)
        layout = feed.layout
        self.identity: dict[str, Any] = {
            "model": model,
            "settings": {name: _setting(value) for name, value in settings.items()},
            "data": {
                "schema": [
                    str(layout.dtype),
                    *([cell.name for cell in role] for role in layout[:1] + layout[2:4]),
                ],
                "block layout": _digest([part.n_rows for part in feed.source.parts]),
                "file sizes": _digest(feed.source.sizes),
            },
        }
        if self.file.exists():
            stored = read_archive(self.file, "checkpoint")
            with reading(self.file, "a distsom checkpoint"):
                self._compare(stored)
                self.seed, self.state, self.resumed = stored["seed"], stored["state"], True
                self.identity["checksum"] = stored["checksum"]

    def _refuse(self, difference: str) -> InputError:
        return InputError(f"The checkpoint {self.file} is of another fit: {difference}. Delete it to start afresh.")

    def _compare(self, stored: dict[str, Any]) -> None:
        if stored["model"] != self.identity["model"]:
            raise self._refuse(f"it holds a {stored['model']}, not a {self.identity['model']}")
        for name, value in self.identity["settings"].items():
            if stored["settings"][name] != value:
                raise self._refuse(f"{name} was {stored['settings'][name]!r} and is now {value!r}")
        for name, value in self.identity["data"].items():
            if stored["data"][name] != value:
                raise self._refuse(f"the data differs in its {name}")

    def confirm_rows(self, checksum: int) -> None:
        """Called with the checksum of all rows, which the first pass finds."""
        if self.file is not None:
            if self.identity.setdefault("checksum", checksum) != checksum:
                raise self._refuse("the data differs in its values")
            self.save()

    def save(self, **changes: Any) -> None:
        self.state |= changes
        if self.file is not None:
            write_archive(self.file, "checkpoint", self.identity | {"seed": self.seed, "state": self.state})
