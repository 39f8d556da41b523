"""Which file an output may replace, and how it takes over who may read and write that."""

import functools
import operator
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, NamedTuple

from .._errors import InputError
from .location import Location, reading


class FileKind(NamedTuple):
    name: str  # With its article, as a message has it.
    recognizes: Callable[[IO[bytes]], bool]

    @classmethod
    def starting_with(cls, name: str, pattern: bytes) -> "FileKind":
        return cls(name, lambda stream: re.match(pattern, stream.read(4096), re.DOTALL) is not None)

    def is_kind_of(self, file: Location) -> bool:
        with reading(file, self.name), file.open() as stream:
            return self.recognizes(stream)


PARQUET_FILE = FileKind.starting_with("a Parquet file", rb"PAR1")
CSV_FILE = FileKind.starting_with("a CSV file", rb"\xff\xfe|\xfe\xff|[^\0]*\Z")
GEOTIFF_FILE = FileKind.starting_with("a GeoTIFF file", rb"II[*+]\0|MM\0[*+]")
NETCDF_FILE = FileKind.starting_with("a NetCDF file", rb"CDF[\x01\x02\x05]|\x89HDF")


def holds_something(target: Location) -> bool:
    """Whether a file is there that is not empty."""
    return target.exists() and not target.is_folder() and bool(target.fs.size(target.path))


def check_may_replace(target: Location, kind: FileKind, for_a_folder: str = "Name a file.") -> None:
    if not target.exists():
        return
    if target.is_folder():
        if target.names_inside():
            raise InputError(f"{target} is a folder. {for_a_folder}")
        return
    if target.local and not os.path.isfile(target.path):
        raise InputError(f"{target} is a device or a pipe, and the output must be an ordinary file.")
    check_is_not_protected(target)
    if holds_something(target) and not kind.is_kind_of(target):
        raise InputError(f"{target} exists and is not {kind.name}, so it is kept. Choose another path, or delete it.")


def check_is_not_protected(target: Location) -> None:
    """Renaming over a file needs no right to write it, so that must be asked."""
    if target.local and not os.access(target.path, os.W_OK):
        raise InputError(f"{target} is write-protected, so it is kept. Choose another path, or delete it.")


def _files_in(folder: str) -> Iterator[str]:
    return (os.path.join(here, name) for here, _, names in os.walk(folder) for name in names)


def _mode(path: str) -> int:
    return stat.S_IMODE(os.stat(path).st_mode)


def shield(stage: Location, old: Location) -> None:
    """Closes a stage to whoever may not read the old output. Call this before any row is in it."""
    if old.local:
        with suppress(OSError):  # There may be no old output, and some file systems have no modes.
            closed = sum(rights for rights in (stat.S_IRWXG, stat.S_IRWXO) if not _mode(old.path) & rights & 0o044)
            os.chmod(stage.path, _mode(stage.path) & ~closed)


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
