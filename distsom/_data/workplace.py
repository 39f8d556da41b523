"""The hidden folder beside an output, into which workers write its parts.

If a job has a key, the folder is named after that and outlives an interruption. Each finished task leaves a record
there, so that the same job can go on later.
"""

import os
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._errors import InputError
from .faults import fetching, hiding_secrets, may_pass
from .location import Location, writing
from .packing import NotPackable, packed, unpacked
from .replacing import shield
from .scratch import OWNER, is_running, new_owner
from .staging import beside, make_parent, remove_abandoned, through_links
from .table import Perform

_OPEN = "_writing"  # This file is there while workers may write.
_OWNER = "_owner"  # It names the job's process, and is empty between two tries. Without it, the rest is rubbish.
_KEPT = re.compile(r"\.(?P<target>.+)\.job-[0-9a-f]{24}\.partial", re.DOTALL)


class Parts(NamedTuple):
    """The result of a task that has written files of the output. Its record counts only while they are intact."""

    sizes: dict[str, int | None]  # By path. A store has an object whole or not at all, so there it is None.
    found: Any = None  # Whatever else the task gives.

    @classmethod
    def of(cls, folder: Location, names: Iterable[str]) -> "Parts":
        return cls({name: os.path.getsize((folder / name).path) if folder.local else None for name in names})

    def are_in(self, folder: Location, names: Container[str]) -> bool:
        """A machine that goes down may leave files cut short."""
        return all(name in names for name in self.sizes) and Parts.of(folder, self.sizes).sizes == self.sizes


@dataclass(frozen=True)
class Workplace:
    """It goes to the workers."""

    root: Location
    perform: Perform | None = None  # How to put the workers to work, if they see this place.
    owner: str = ""
    is_kept: bool = False
    is_resumed: bool = False

    def _inner(self, name: str) -> Location:
        return replace(self.root / name, shown=self.root.shown)

    def folder(self, name: str) -> Location:
        if self.root.local:
            with writing(self.root):
                self.root.fs.makedirs(self._inner(name).path, exist_ok=True)
        return self._inner(name)

    def record(self, step: str, number: int, result: object) -> None:
        """On a worker, once all that the task has written is in place."""
        if self.is_kept:
            with writing_into(records := self._inner("records")):
                records.fs.pipe_file((records / f"{step}-{number}").path, packed(result))

    def records(self, step: str) -> dict[int, Any]:
        """The results of the tasks that an earlier try has finished."""
        folder, found = self._inner("records"), {}
        if not self.is_resumed:
            return {}
        with fetching(folder):
            paths = [(folder / name).path for name in folder.files_below() if name.rpartition("-")[0] == step]
            contents = folder.fs.cat(paths) if paths else {}
        for path, content in contents.items():
            with suppress(NotPackable):  # The task was killed as it wrote this.
                found[int(path.rpartition("-")[2])] = unpacked(content)
        if any(isinstance(result, Parts) for result in found.values()):
            with fetching(output := self._inner("output")):
                names = output.files_below()
            return {number: parts for number, parts in found.items() if parts.are_in(output, names)}
        return found

    def close(self) -> None:
        """Call this before the output is put in place."""
        if _owner_of(self.root) != self.owner:
            raise InputError(f"Another job has begun to write {self.root}, so this one stops.")
        self._inner(_OPEN).remove()


@contextmanager
def writing_into(folder: Location) -> Iterator[None]:
    """On a worker, for a folder of a workplace."""
    root = folder.parent
    if not (root / _OPEN).exists():
        raise InputError(f"A worker cannot see the folder of {folder}. Write to storage that all workers share.")
    try:
        with writing(folder):
            yield
    finally:
        if not (root / _OWNER).exists():  # The write was given up meanwhile, and this task has outlived it.
            root.remove()


def _owner_of(root: Location) -> str | None:
    with suppress(FileNotFoundError), fetching(root):
        return str(root.fs.cat_file((root / _OWNER).path).decode(errors="replace"))
    return None


def _is_in_use(root: Location) -> bool | None:
    """None if that cannot be told: its owner has let go of it, or is on another host."""
    found = re.fullmatch(OWNER, _owner_of(root) or "")
    return is_running(*found.groups()) if found else None


def _remove(root: Location) -> None:
    (root / _OWNER).remove()
    root.remove()


def _can_go_on(root: Location) -> bool:
    """On a disk, the output may have been moved into place already."""
    return _owner_of(root) is not None and (not root.local or (root / "output").exists())


def _remove_other_jobs(target: Location, own: str) -> None:
    with suppress(OSError), hiding_secrets():
        for found in filter(None, map(_KEPT.fullmatch, target.parent.names_inside())):
            if found["target"] == target.name and found[0] != own and not _is_in_use(target.parent / found[0]):
                _remove(target.parent / found[0])


def _opened(place: Workplace, target: Location) -> Workplace:
    with writing(target):
        if place.root.local:
            place.root.fs.makedirs(place.root.path, exist_ok=True)
            shield(place.root, target)
        place.root.fs.pipe({(place.root / _OWNER).path: place.owner.encode(), (place.root / _OPEN).path: b""})
    return place


def _leave(place: Workplace, may_return: bool) -> None:
    root = place.root
    with suppress(OSError), hiding_secrets():
        if _owner_of(root) not in (place.owner, None):
            return
        if may_return and (root / "records").exists() and (root / "records").names_inside():
            (root / _OPEN).remove()
            root.fs.pipe_file((root / _OWNER).path, b"")
        else:
            _remove(root)


@contextmanager
def workplace(target: Location, job: str | None = None, perform: Perform | None = None) -> Iterator[Workplace]:
    """`job` is the key of all that the output depends on. The output itself must go into the folder "output"."""
    real = through_links(target)
    name = f".{real.name}.job-{job}.partial"
    root = replace(real.parent / name, shown=target.shown)
    with writing(target):
        make_parent(real)
    _remove_other_jobs(real, name)
    if job is None or _is_in_use(root):
        with beside(target) as own:
            yield _opened(Workplace(own, perform, new_owner()), target)
        return
    remove_abandoned(real)
    if not (is_resumed := _can_go_on(root)):
        _remove(root)
    place, may_return = Workplace(root, perform, new_owner(), is_kept=True, is_resumed=is_resumed), False
    try:
        _opened(place, target).folder("records")
        yield place
    except BaseException as error:
        may_return = may_pass(error)
        raise
    finally:
        _leave(place, may_return)
