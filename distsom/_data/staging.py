"""Output that appears whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, TypeVar

from .._errors import InputError
from .._urls import safe_message
from .faults import hiding_secrets
from .location import Location, writing
from .replacing import FileKind, check_may_replace, shield, take_over
from .scratch import OWNER, StandIn, is_running, new_owner
from .table import Perform, Read

_Result = TypeVar("_Result")
_COPIES_PER_TASK = 32
# The first release named no owner.
_HIDDEN_TWIN = re.compile(rf"\.(?P<target>.+)\.(?:{OWNER}|[0-9a-f]{{8}})\.partial", re.DOTALL)


def through_links(target: Location) -> Location:
    """Output goes where a link leads, and the link stays."""
    if not target.local:
        return target
    return Location(target.fs, os.path.realpath(target.path).replace(os.sep, "/"), target.shown)


def _hidden_twin(target: Location) -> Location:
    """A new path beside the target, whose name says which process of which host is writing there."""
    return Location(target.fs, (target.parent / f".{target.name}.{new_owner()}.partial").path, target.shown)


def remove_abandoned(target: Location) -> None:
    """Remove what killed jobs left beside the target. Of those on other hosts, only earlier writes to this target."""
    with suppress(OSError), hiding_secrets():
        target.fs.invalidate_cache()
        for found in filter(None, map(_HIDDEN_TWIN.fullmatch, target.parent.names_inside())):
            running = is_running(found["token"], found["host"], found["process"]) if found["host"] else None
            if running is False or (running is None and found["target"] == target.name):
                (target.parent / found[0]).remove()


def make_parent(target: Location) -> None:
    if target.on_web:  # HTTP has no way to move a complete output into place.
        raise InputError(f"Cannot write {target}: a web server can only be read. Write to a disk or an object store.")
    if target.local:
        os.makedirs(target.parent.path, exist_ok=True)


@contextmanager
def probed(target: Location) -> Iterator[Location]:
    """An empty hidden file beside the target."""
    target = through_links(target)
    probe = _hidden_twin(target)
    try:
        make_parent(target)
        with hiding_secrets():
            target.fs.pipe_file(probe.path, b"")
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or safe_message(error)}.") from None
    try:
        yield probe
    finally:
        probe.remove()


def check_writable(target: Location) -> None:
    """Try the place now, so that hours of work do not end in an error."""
    with probed(target):
        pass


@contextmanager
def beside(target: Location) -> Iterator[Location]:
    """A hidden path beside the target, which is removed afterwards."""
    target = through_links(target)
    with writing(target):
        make_parent(target)
    remove_abandoned(target)
    stage = _hidden_twin(target)
    try:
        yield stage
    finally:
        with suppress(OSError):
            stage.remove()


def _perform_here(task_name: str, reads: Sequence[Read[_Result]]) -> list[_Result]:
    return [read() for read in reads]


def move_into_place(
    stage: Location, target: Location, marker: str | None = None, perform: Perform | None = None
) -> None:
    """A folder that goes to an object store has a `marker`, and `perform` has the workers copy its objects."""
    with writing(target):
        if target.local:
            _rename(stage, through_links(target))
        else:
            _copy_objects(stage, target, marker, perform or _perform_here)


def _rename(stage: Location, target: Location) -> None:
    take_over(stage.path, target.path)
    if not os.path.isdir(target.path):
        os.replace(stage.path, target.path)
        return
    old = _hidden_twin(target)  # A folder cannot be renamed over another.
    os.rename(target.path, old.path)
    try:
        os.rename(stage.path, target.path)
    except BaseException:
        os.rename(old.path, target.path)
        raise
    old.remove()


def _in_stages(folder: Location, marker: str) -> list[list[str]]:
    """Its objects: those that describe Zarr arrays and declare the marker, then the rows, and then the marker."""
    stages: list[list[str]] = [[], [], []]
    for name in folder.files_below() if folder.exists() else ():
        stages[2 if name == marker else 0 if name.endswith("/zarr.json") else 1].append(name)
    return [names for names in stages if names]


def _copy(stage: Location, target: Location, names: list[str]) -> None:
    with writing(target):
        stage.fs.copy([(stage / name).path for name in names], [(target / name).path for name in names])


def _copy_objects(stage: Location, target: Location, marker: str | None, perform: Perform) -> None:
    """Object stores replace one object atomically, but no more. An old marker goes first, and the new comes last."""
    fs = stage.fs
    if marker is None:
        fs.cp_file(stage.path, target.path)
        return
    for names in reversed(_in_stages(target, marker)):
        fs.rm([(target / name).path for name in names])
    target.remove()
    for names in _in_stages(stage, marker):
        runs = [names[first : first + _COPIES_PER_TASK] for first in range(0, len(names), _COPIES_PER_TASK)]
        (perform if len(runs) > 1 else _perform_here)("copy-parts", [Read(_copy, stage, target, own) for own in runs])
    fs.invalidate_cache()


@contextmanager
def written_whole(target: Location, kind: FileKind) -> Iterator[IO[bytes]]:
    """A binary file that replaces `target` once it is complete and on disk."""
    check_may_replace(target, kind)
    with beside(target) as stage:
        with writing(target), stage.open("wb") as file:
            shield(stage, target)
            yield file
            if target.local:
                file.flush()
                os.fsync(file.fileno())
        move_into_place(stage, target)


@contextmanager
def written_locally(target: Location, kind: FileKind) -> Iterator[str]:
    """For a library that writes only to local paths: a file that replaces `target` once it is complete."""
    check_may_replace(target, kind)
    if target.local:
        with beside(target) as stage:
            with writing(target):
                os.mkdir(stage.path, 0o700)  # The library makes the file itself, with whatever mode.
                yield (stage / "output").path
            move_into_place(stage / "output", target)
        return
    local = StandIn.new(target, "output", None)
    with writing(target):
        yield local.path
    with written_whole(target, kind) as out, local.open() as file:
        shutil.copyfileobj(file, out)
