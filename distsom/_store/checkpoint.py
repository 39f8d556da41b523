"""The state of a fit, stored after each pass and during long ones, together with what it depends on."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from .._data import Cells, Layout, Location
from .._data.faults import may_pass
from .._data.location import reading
from .._data.replacing import check_may_replace, holds_something
from .._errors import InputError, LostCluster, ending_by_exception
from .._execution import Blocks, Progress
from .._passes import State, Statistic, Together
from .._passes.checksum import Checksum, digest
from .._passes.journal import Journal
from .._passes.results import plain
from .._quantizer import Arguments, Fitted
from .archive import Content, archive_kind, read_archive, write_archive
from .upgrade import BlockChecksum, outdated_defaults, upgrade_checkpoint

_REST_PER_WRITE = 10  # Times as long as it took.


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


class _OfAnotherFit(InputError):
    pass


class CheckpointFile:
    """A fit resumes if its settings, its columns and its rows are the same, however the rows are cut into blocks."""

    def __init__(
        self, file: Location, model: str, class_name: str, arguments: Arguments, defaults: Arguments, stamp: str | None
    ) -> None:
        """`class_name` differs from `model` for a subclass. `defaults` are the model's, and `stamp` the input's key."""
        self._own_stamp = stamp
        self.file, self.model, self.journal = file, model, Journal(self._write)
        self.settings = {name: _setting(value) for name, value in arguments.items() if name != "verbose"}
        self.outdated_defaults: Arguments = {}  # The fit must go on under these, in place of the call's.
        self.stored: Content | None = None
        self.state: State = {}
        self.row_checksum: int | None = None  # Until the rows have been surveyed, that of the stored state.
        self.stamp: str | None = None
        self._is_saved, self._rests_until = True, 0.0
        if not holds_something(file):
            check_may_replace(file, archive_kind("checkpoint"))
            return
        with reading(file, "a distsom checkpoint"), self._unless_spent():
            self.stored = upgrade_checkpoint(read_archive(file, "checkpoint"), model, class_name, self.settings)
            if self.stored["model"] != model:
                raise self._refusal(f"it holds a {self.stored['model']}, not a {model}")
            may_be_new = self.stored.get("finished") and not (stamp and stamp == self.stored["stamp"])
            outdated = {} if may_be_new else outdated_defaults(self.stored, self.settings, defaults)
            for name, value in ({**self.settings, **outdated}).items():
                if (old := self.stored["settings"].get(name)) != value:
                    raise self._refusal(f"{name} was {old!r} and is now {value!r}")
            self.settings, self.outdated_defaults = {**self.settings, **outdated}, outdated

    def _refusal(self, difference: str) -> InputError:
        return _OfAnotherFit(f"The checkpoint {self.file} is of another fit: {difference}. Delete it to start afresh.")

    @contextmanager
    def _unless_spent(self) -> Iterator[None]:
        """Another fit's checkpoint is replaced if that fit has ended, or has not even surveyed its rows."""
        try:
            yield
        except _OfAnotherFit:
            assert self.stored is not None
            if not self.stored.get("finished") and self.stored.get("row_checksum", 0) is not None:
                raise
            self.stored, self.state = None, {}

    def begin(self, blocks: Blocks, seed: int) -> tuple[int, Statistic]:
        """The seed of the fit, which is the stored one if it resumes, and a checksum for its first pass."""
        self.seed, self.data = seed, {"schema": _schema(blocks.layout), "number of rows": blocks.n_rows}
        self._starts, self._has_recipe = blocks.starts, bool(blocks.table.recipe)
        by_blocks = []
        with reading(self.file, "a distsom checkpoint"), self._unless_spent():
            if self.stored is not None:
                for name, own in self.data.items():
                    if self.stored["data"].get(name, own) != own:
                        raise self._refusal(f"the data differs in its {name}")
                self.seed, self.state = self.stored["seed"], dict(self.stored["state"])
                self.row_checksum, self.stamp = self.stored.get("row_checksum"), self.stored.get("stamp")
                by_blocks = [] if "row_checksum" in self.stored else [BlockChecksum(self.stored, blocks)]
                self.journal.restore({key: own.tobytes() for key, own in self.stored.get("passes", {}).items()})
        self.journal.scope = self._own_stamp and not by_blocks and (self._own_stamp, self._starts)
        return self.seed, Together(Checksum(), *by_blocks)

    def resume(self, checksum: Sequence[int], progress: Progress) -> State:
        """The stored state, if any. `checksum` is the result of the statistic that `begin` gave."""
        own, *by_blocks = checksum
        # Another type of CPU may round a recipe's functions otherwise, so there unchanged files are proof enough.
        is_vouched = self._has_recipe and self._own_stamp and self._own_stamp == self.stamp
        with self._unless_spent():
            if self.stored and not is_vouched and (not all(by_blocks) or self.row_checksum not in (None, own)):
                raise self._refusal("the data differs in its values")
        if self.stored is None or self.row_checksum is None:
            self.row_checksum = own
        self.stamp, self.journal.scope = self._own_stamp, (self.row_checksum, self._starts)
        self.journal.keep_for_good()
        if self.stored is None:
            self._write()
        else:
            progress.say(f"Resuming from {self.file}")
        return self.state

    def save(self, state: State) -> None:
        self.state, self._is_saved = state, False
        self.journal.forget_passes()
        if time.monotonic() >= self._rests_until:
            self._write()

    def _write(self, is_finished: bool = False) -> None:
        began, entries = time.monotonic(), {} if is_finished else self.journal.entries()
        content = {
            "model": self.model,
            "settings": self.settings,
            "data": self.data,
            "row_checksum": self.row_checksum,
            "stamp": self.stamp,
            "outdated_defaults": list(self.outdated_defaults),
            "seed": self.seed,
            "state": self.state,
            "passes": {key: np.frombuffer(entry, np.uint8) for key, entry in entries.items()},
            "finished": is_finished,
        }
        write_archive(self.file, "checkpoint", content)
        self._is_saved = True
        if entries:  # They may be far larger than the state.
            self._rests_until = time.monotonic() + _REST_PER_WRITE * (time.monotonic() - began)

    @contextmanager
    def guarding(self) -> Iterator[Journal]:
        """Around the passes of the fit."""
        try:
            with ending_by_exception():
                yield self.journal
        except BaseException as error:
            if not self._is_saved or (self.journal.has_news and may_pass(error)):
                with suppress(OSError):
                    self._write()
            if isinstance(error, LostCluster):
                raise LostCluster(f"{error} The same call resumes from the checkpoint {self.file}.") from None
            raise
        self._write(is_finished=True)
