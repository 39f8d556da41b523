"""Which file an output may replace: one that is empty, or of the kind that is being written."""

import os
import re
from collections.abc import Callable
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
