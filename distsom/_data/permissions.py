"""Output that replaces a local file or folder takes over who may read and write it."""

import functools
import operator
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress


def _files_in(folder: str) -> Iterator[str]:
    return (os.path.join(here, name) for here, _, names in os.walk(folder) for name in names)


def _mode(path: str) -> int:
    return stat.S_IMODE(os.stat(path).st_mode)


def shield(stage: str, old: str) -> None:
    """While it is written, the stage is closed to whoever may not read the old output."""
    with suppress(OSError):  # There may be no old output, and some file systems have no modes.
        closed = sum(rights for rights in (stat.S_IRWXG, stat.S_IRWXO) if not _mode(old) & rights & 0o044)
        os.chmod(stage, _mode(stage) & ~closed)


def take_over(new: str, old: str) -> None:
    """The owner, group, mode and access list. Each file in a new folder gets the rights that all the old ones had."""
    if not os.path.exists(old) or os.path.isdir(old) != os.path.isdir(new):
        return
    before = os.stat(old)
    for owner in (before.st_uid, -1):  # Only root may give a file away, but anybody may choose among their groups.
        with suppress(OSError, AttributeError):
            os.chown(new, owner, before.st_gid)
    with suppress(OSError):
        shutil.copystat(old, new)
        os.utime(new)
    with suppress(OSError):
        if modes := set(map(_mode, _files_in(old))):
            for path in _files_in(new):
                os.chmod(path, functools.reduce(operator.and_, modes))
