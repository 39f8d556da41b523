"""Local folders for what must be unpacked or parsed before its rows can be read in any order."""

import os
import re
import shutil
import tempfile
import weakref
from contextlib import suppress
from dataclasses import dataclass, field

from .leftovers import OWNER, has_long_been_idle, is_running, new_owner
from .location import Location, Need, PathLike, writing

SHARE_IT = "Set scratch to a folder that all workers share, or first run `distsom convert` to make Zarr or Parquet."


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
    """A folder that lasts as long as this object, which every read on the driver refers to."""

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
