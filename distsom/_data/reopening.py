"""An open file that may travel to a worker."""

import functools
import gc
import io
import threading
from typing import IO

from .location import Location


class _CollectionPause:
    """Holds off the garbage collector while any thread is inside.

    h5py keeps its one lock while it reads, and fsspec fetches in another thread. A collection there that frees any
    HDF5 object needs that lock too, and then both threads wait for ever.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._was_enabled = threading.RLock(), 0, False

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._was_enabled = gc.isenabled()
                gc.disable()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside and self._was_enabled:
                gc.enable()


_without_collection = _CollectionPause()


class Reopening(io.BufferedIOBase):
    """A copy opens the file anew. What a file system itself opens, such as a cached copy, may not be picklable."""

    def __init__(self, file: Location) -> None:
        self._file = file

    def __reduce__(self) -> tuple[type, tuple[Location]]:
        return Reopening, (self._file,)

    @functools.cached_property
    def _stream(self) -> IO[bytes]:
        with _without_collection:
            return self._file.open()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        with _without_collection:
            return self._stream.read(-1 if size is None else size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def close(self) -> None:
        if "_stream" in vars(self):
            vars(self).pop("_stream").close()
        super().close()
