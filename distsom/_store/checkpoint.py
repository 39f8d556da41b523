"""The state of a fit, stored after each pass together with what it depends on."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._data import Cells, Layout, Location
from .._data.location import reading
from .._data.replacing import check_may_replace, holds_something
from .._errors import InputError
from .._execution import Blocks, Progress
from .._passes import State, Statistic, Together
from .._passes.checksum import Checksum, digest
from .._passes.results import plain
from .._quantizer import Arguments, Fitted
from .archive import Content, archive_kind, read_archive, write_archive
from .upgrade import BlockChecksum, outdated_defaults, upgrade_checkpoint


def _setting(value: object) -> object:
    if isinstance(value, Fitted):
        return f"a model with the hash {digest(np.append(value.quantizer.nodes, value.prototypes()))}"
    if isinstance(value, Mapping):
        return [list(pair) for pair in sorted(value.items())]
    return f"an array with the hash {digest(value)}" if np.ndim(value) > 1 else plain(value)  # type: ignore[arg-type]


def _schema_names(cells: Cells | None) -> list[str]:
    """The cells of an argument such as y have its name in front, between two zero bytes."""
    if cells is None or not cells.argument:
        return list(cells.names) if cells else []
    named = ((name, span.column or span.elements is not None) for span in cells.spans for name in span.names)
    return [f"\0{cells.argument}\0{name if has_name else ''}" for name, has_name in named]


def _schema(layout: Layout) -> list[object]:
    roles = (layout.features, layout.classes or layout.targets, layout.weight)
    return [str(layout.dtype), *map(_schema_names, roles)]


class CheckpointFile:
    """A fit resumes if its settings, its columns and its rows are the same, however the rows are cut into blocks."""

    def __init__(self, file: Location, model: str, class_name: str, arguments: Arguments, defaults: Arguments) -> None:
        """`class_name` differs from `model` for a subclass. `defaults` are the model's."""
        self.file, self.model = file, model
        self.settings = {name: _setting(value) for name, value in arguments.items() if name != "verbose"}
        self.outdated_defaults: Arguments = {}  # The fit must go on under these, in place of the call's.
        self.stored: Content | None = None
        if not holds_something(file):
            check_may_replace(file, archive_kind("checkpoint"))
            return
        with reading(file, "a distsom checkpoint"):
            self.stored = upgrade_checkpoint(read_archive(file, "checkpoint"), model, class_name, self.settings)
            if self.stored["model"] != model:
                raise self._refusal(f"it holds a {self.stored['model']}, not a {model}")
            self.outdated_defaults = outdated_defaults(self.stored, self.settings, defaults)
            self.settings |= self.outdated_defaults
            for name, value in self.settings.items():
                if (old := self.stored["settings"][name]) != value:
                    raise self._refusal(f"{name} was {old!r} and is now {value!r}")

    def begin(self, blocks: Blocks, seed: int) -> tuple[int, Statistic]:
        """The seed of the fit, which is the stored one if it resumes, and a checksum for its first pass."""
        self.seed, self.data = seed, {"schema": _schema(blocks.layout), "number of rows": blocks.n_rows}
        if self.stored is None:
            return seed, Together(Checksum())
        with reading(self.file, "a distsom checkpoint"):
            for name, own in self.data.items():
                if self.stored["data"].get(name, own) != own:
                    raise self._refusal(f"the data differs in its {name}")
            self.seed = self.stored["seed"]
            by_blocks = [] if "row_checksum" in self.stored else [BlockChecksum(self.stored, blocks)]
            return self.seed, Together(Checksum(), *by_blocks)

    def _refusal(self, difference: str) -> InputError:
        return InputError(f"The checkpoint {self.file} is of another fit: {difference}. Delete it to start afresh.")

    def resume(self, checksum: Sequence[int], progress: Progress) -> State:
        """The stored state, if any. `checksum` is the result of the statistic that `begin` gave."""
        self.row_checksum, *by_blocks = checksum
        if self.stored is None:
            self.save({})
            return {}
        if not all(by_blocks) or self.stored.get("row_checksum", self.row_checksum) != self.row_checksum:
            raise self._refusal("the data differs in its values")
        progress.say(f"Resuming from {self.file}")
        with reading(self.file, "a distsom checkpoint"):
            return dict(self.stored["state"])

    def save(self, state: State) -> None:
        fit = {"model": self.model, "settings": self.settings, "data": self.data, "row_checksum": self.row_checksum}
        fit |= {"outdated_defaults": list(self.outdated_defaults)}
        write_archive(self.file, "checkpoint", fit | {"seed": self.seed, "state": state})
