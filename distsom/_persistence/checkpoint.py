"""The state of a fit, stored after each pass together with what it depends on."""

import hashlib
from collections.abc import Mapping
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from .._data.location import Location, reading
from .._data.replacing import check_may_replace, holds_something
from .._errors import InputError, warn
from .._execution.blocks import Blocks
from .._execution.progress import Progress
from .._quantizer.fitted import Fitted, Origin
from .._quantizer.quantizer import Arguments
from .._statistics.checksums import Checksums
from .._statistics.results import plain
from . import format1, format2
from .archive import archive_kind, read_archive, write_archive

_State = TypeVar("_State")


def _digest(values: ArrayLike) -> str:
    return hashlib.sha256(np.asarray(values, "<f8").tobytes()).hexdigest()[:16]


def _setting(value: object) -> object:
    if isinstance(value, Fitted):
        return f"a model with the hash {_digest(np.append(value.quantizer.nodes, value.prototypes()))}"
    if isinstance(value, Mapping):
        return [list(pair) for pair in sorted(value.items())]
    return f"an array with the hash {_digest(value)}" if np.ndim(value) > 1 else plain(value)  # type: ignore[arg-type]


def _settings(arguments: Arguments) -> dict[str, object]:
    return {name: _setting(value) for name, value in arguments.items() if name != "verbose"}


class CheckpointFile:
    """A fit resumes if its settings, its columns and its rows are the same, however the rows are cut into blocks."""

    def __init__(
        self, file: Location, origin: Origin, defaults: Arguments, class_name: str, blocks: Blocks, seed: int
    ) -> None:
        """`class_name` differs from the origin's for a subclass, under which the first release stored it."""
        blocks.layout.inputs.check_output(file)
        if not holds_something(file):
            check_may_replace(file, archive_kind("checkpoint"))
        self.file, self.seed, self.model = file, seed, origin.model
        later = format1.later_arguments(origin)
        self.settings = _settings({**format1.encode_arguments(origin), **later})
        self.version = (
            2 if later or format2.needs_version_2(origin) else 1
        )  # The first release would resume without them.
        self.data = {
            "schema": format1.encode_schema(blocks.layout),
            "number of rows": blocks.n_rows,
            "block layout": _digest(blocks.lengths),
            "file sizes": _digest(blocks.table.file_sizes),
        }
        self.has_files = bool(blocks.table.file_sizes)
        # The first release's checksum adds the number of the first row even for a block that has no rows.
        self.empty_blocks = sum(start % 2**32 for start, n in zip(blocks.starts, blocks.lengths, strict=False) if not n)
        self.stored = read_archive(file, "checkpoint") if holds_something(file) else None
        if self.stored:
            with reading(file, "a distsom checkpoint"):
                self._compare(self.stored, _settings(defaults), class_name)
                self.seed = self.stored["seed"]

    def _refusal(self, difference: str) -> InputError:
        return InputError(f"The checkpoint {self.file} is of another fit: {difference}. Delete it to start afresh.")

    def _compare(self, stored: format1.Content, defaults: dict[str, object], class_name: str) -> None:
        if stored["model"] not in (self.model, class_name):
            raise self._refusal(f"it holds a {stored['model']}, not a {self.model}")
        # A setting that the file lacks had its default, unless a subclass kept it out of its arguments.
        earlier = defaults | ({} if stored["model"] == self.model else self.settings) | stored["settings"]
        for name, value in (defaults | self.settings).items():
            if earlier[name] != value:
                raise self._refusal(f"{name} was {earlier[name]!r} and is now {value!r}")
        for name in ("schema", "number of rows"):
            if stored["data"].get(name, self.data[name]) != self.data[name]:
                raise self._refusal(f"the data differs in its {name}")
        same_files = self.has_files and stored["data"]["file sizes"] == self.data["file sizes"]
        if self._is_cut_anew(stored) and not same_files:
            raise self._refusal("the data differs in its block layout")

    def _is_cut_anew(self, stored: format1.Content) -> bool:
        """Whether the checkpoint has only the first release's checksum, and that is of other blocks than these."""
        return "row_checksum" not in stored and stored["data"]["block layout"] != self.data["block layout"]

    def _check_rows(self, stored: format1.Content) -> None:
        if self._is_cut_anew(stored):
            warn(
                f"The checkpoint {self.file} is from a release that cut these files into other blocks, so its checksum "
                "cannot be compared. The files have the same sizes and columns, and the fit resumes."
            )
            return
        name = "row_checksum" if "row_checksum" in stored else "checksum"
        if stored[name] != self.checksums[name]:
            raise self._refusal("the data differs in its values")

    def resume(self, initial: _State, checksums: Checksums, progress: Progress) -> _State:
        self.checksums = {"checksum": checksums.blocks + self.empty_blocks, "row_checksum": checksums.rows}
        state = initial
        if self.stored:
            with reading(self.file, "a distsom checkpoint"):
                self._check_rows(self.stored)
                state = cast(_State, format1.decode_state(self.stored["state"], initial))
            progress.say(f"Resuming from {self.file}")
        self.save(state)
        return state

    def save(self, state: object) -> None:
        identity = {"model": self.model, "settings": self.settings, "data": self.data, **self.checksums}
        content = identity | {"seed": self.seed, "state": format1.encode_state(state)}
        write_archive(self.file, "checkpoint", content, self.version)
