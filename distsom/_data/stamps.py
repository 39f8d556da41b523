"""What a file was like when it was opened, so that a change under a job is noticed."""

import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from .._errors import InputError
from .faults import fetching
from .location import Location

# The keys under which file systems give something that changes whenever a file is written, the best first.
_VERSION_KEYS = (
    "ETag", "etag", "generation", "Content-MD5", "Digest",
    "mtime", "last_modified", "Last-Modified", "LastModified", "modified", "modify", "modificationTime", "created",
)  # fmt: skip
_HOST = socket.gethostname()


class Stamp(NamedTuple):
    file: Location
    size: int | None  # None stands for a file that is absent.
    version: object
    host: str = _HOST
    listed_in: Location | None = None  # The remote folder whose listing gave this.
    touched: int = 0  # No copy can set this time back. A new mode moves it too, so it is no sign of a change.

    @classmethod
    def of(cls, file: Location) -> "Stamp":
        try:
            if file.local:
                found = os.stat(file.path)
                return cls(file, found.st_size, (found.st_mtime_ns, found.st_ino), _HOST, touched=found.st_ctime_ns)
            file.fs.invalidate_cache(file.path)
            with fetching(file):
                return cls._described(file, file.fs.info(file.path))
        except (FileNotFoundError, NotADirectoryError):
            return cls(file, None, None, _HOST)

    @classmethod
    def listed(cls, folder: Location, name: str, info: Mapping[str, object]) -> "Stamp":
        """The stamp of a file from its entry in a listing, which spares a remote store one request."""
        return cls.of(folder / name) if folder.local else cls._described(folder / name, info, folder)

    @classmethod
    def _described(cls, file: Location, info: Mapping[str, object], listed_in: Location | None = None) -> "Stamp":
        version, size = next((info[key] for key in _VERSION_KEYS if info.get(key)), None), info.get("size")
        version = version.timestamp() if isinstance(version, datetime) else version
        return cls(file, size if isinstance(size, int) else 0, version, _HOST, listed_in)

    def check(self) -> None:
        now = Stamp.of(self.file)
        if now.size is None and self.size is not None:
            if self.host != _HOST:
                raise FileNotFoundError(f"{self.file} does not exist, or this machine cannot see it.")
            raise _Deleted(f"{self.file} does not exist any more. It was there when the data was opened.")
        # Another host may have its own copy of a local file, which differs in its time and in nothing else.
        comparable = self.host == _HOST or not self.file.local
        if now.size != self.size or (comparable and now.version != self.version):
            raise InputError(
                f"{self.file} has changed since it was opened. Open the data again, and leave it as it is."
            )


class _Deleted(InputError, FileNotFoundError):
    """A file that went away is both a change of the data and a file that is not found."""


def check_stamps(stamps: Sequence[Stamp]) -> None:
    if len(stamps) > 1 and not stamps[0].file.local:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(Stamp.check, stamps))
    else:
        for stamp in stamps:
            stamp.check()


def check_whole(stamps: Sequence[Stamp]) -> None:
    """For all the files of a table. Folders are listed again, since a store lists a thousand files in one request."""
    now: set[tuple[Location, int | None, object]] = set()
    for folder in {stamp.listed_in for stamp in stamps if stamp.listed_in}:
        with fetching(folder):
            listed = [Stamp.listed(folder, name, info) for name, info in folder.files_below().items()]
        now.update((stamp.file, stamp.size, stamp.version) for stamp in listed)
    check_stamps([stamp for stamp in stamps if (stamp.file, stamp.size, stamp.version) not in now])


@contextmanager
def unchanged(stamps: Sequence[Stamp]) -> Iterator[None]:
    """Check the files once they have been read. If reading fails, a change is reported in place of its effects."""
    try:
        yield
    except Exception:
        check_stamps(stamps)
        raise
    check_stamps(stamps)
