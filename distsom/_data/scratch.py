"""Temporary files. Their names say which process owns them, so that a later job can remove those of a killed one."""

import os
import re
import shutil
import socket
import tempfile
import time
import uuid
import weakref
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from .location import Location, Need, PathLike, writing

SHARE_IT = "Set scratch to a folder that all workers share, or first run `distsom convert` to make Zarr or Parquet."
OWNER = r"(?P<token>[0-9a-f]{8})-(?P<host>[0-9a-f]{8})-(?P<process>[0-9]{1,9})"  # What `new_owner` gives.
_LONGEST_IDLE = 7 * 24 * 3600  # Seconds, after which what another host left counts as abandoned.
_own_tokens: set[str] = set()


def _this_host() -> str:
    """Containers may have one host name, and still each their own numbers for processes."""
    name = socket.gethostname()
    with suppress(OSError):
        name += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(name.encode()):08x}"


def new_owner() -> str:
    token = uuid.uuid4().hex[:8]
    _own_tokens.add(token)
    return f"{token}-{_this_host()}-{os.getpid()}"


def is_running(token: str, host: str, process: str) -> bool | None:
    """Whether the owner of a name is still at work, or None if it is on another host and cannot be asked."""
    if host != _this_host():
        return None
    if int(process) == os.getpid():  # In a container, each start of a program may get the same number.
        return token in _own_tokens
    try:
        return psutil.Process(int(process)).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def has_long_been_idle(path: str) -> bool:
    return time.time() - os.stat(path).st_mtime > _LONGEST_IDLE


def _remove_folder(path: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child has a copy of this finalizer, and the parent still needs the folder.
        shutil.rmtree(path, ignore_errors=True)


def _remove_abandoned(parent: str) -> None:
    """The folders of jobs that were killed, each of which holds a copy of some rows."""
    with suppress(OSError):
        for name in os.listdir(parent):
            if owner := re.fullmatch(f"distsom-{OWNER}", name):
                path, running = os.path.join(parent, name), is_running(*owner.groups())
                if running is False or (running is None and has_long_been_idle(path)):
                    shutil.rmtree(path, ignore_errors=True)


class Scratch:
    """A folder for what must be unpacked or parsed first. It lasts as long as this object."""

    def __init__(self, parent: PathLike | None) -> None:
        parent = os.path.abspath(tempfile.gettempdir() if parent is None else parent)
        _remove_abandoned(parent)
        self.path = os.path.join(parent, f"distsom-{new_owner()}")
        with writing(f"a scratch folder in {parent}"):
            os.makedirs(self.path, 0o700)
        self.remove = weakref.finalize(self, _remove_folder, self.path, os.getpid())

    def is_seen(self) -> bool:
        """From the host of this process."""
        return os.path.isdir(self.path)

    def __getstate__(self) -> dict[str, str]:
        """A worker's copy does not own the folder."""
        return {"path": self.path}


@dataclass(frozen=True, repr=False)
class StandIn(Location):
    """A place in a scratch folder, which messages call by the name of the file that it was made from."""

    scratch: Scratch = field(compare=False)

    @classmethod
    def new(cls, original: Location, name: str, parent: PathLike | None) -> "StandIn":
        scratch = Scratch(parent)
        place = Location.of(scratch.path) / name
        return cls(place.fs, place.path, original.shown, scratch)

    def need(self) -> Need:
        return Need((self,), f"the folder {self.scratch.path}, which holds {self} unpacked", SHARE_IT)

    def __truediv__(self, name: str) -> "StandIn":
        inner = super().__truediv__(name)
        return StandIn(inner.fs, inner.path, inner.shown, self.scratch)
