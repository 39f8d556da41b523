"""An open file that may travel to a worker."""

import functools
import io
from typing import IO

from .location import Location


class Reopening(io.BufferedIOBase):
    """A copy opens the file anew. What a file system itself opens, such as a cached copy, may not be picklable."""

    def __init__(self, file: Location) -> None:
        self._file = file

    def __reduce__(self) -> tuple[type, tuple[Location]]:
        return Reopening, (self._file,)

    @functools.cached_property
    def _stream(self) -> IO[bytes]:
        return self._file.open()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        return self._stream.read(-1 if size is None else size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()
