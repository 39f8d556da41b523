"""File systems whose open files share one position, made safe for threads.

fsspec gives all readers of a file in memory the same stream, and all members of a tar archive the archive's stream.
One thread could seek between another's seek and read, which would then get the wrong rows and no error.
"""

import threading
from typing import IO, Any

from fsspec import AbstractFileSystem
from fsspec.implementations.cached import CachingFileSystem
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.implementations.tar import TarFileSystem
from fsspec.spec import AbstractBufferedFile

_TURN = threading.Lock()


class _Reader(AbstractBufferedFile):
    """Keeps a position of its own in a shared stream."""

    def __init__(self, fs: AbstractFileSystem, path: str, shared: IO[bytes]) -> None:
        super().__init__(fs, path, cache_type="none")
        self._shared = shared

    def _fetch_range(self, start: int, end: int) -> bytes:
        with _TURN:
            self._shared.seek(start)
            return self._shared.read(end - start)


class _TakingTurns(AbstractFileSystem):
    def _open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        with _TURN:  # Opening rewinds the stream.
            stream = super()._open(path, mode, **options)
        return _Reader(self, path, stream) if mode == "rb" else stream


class _Memory(_TakingTurns, MemoryFileSystem):
    pass


class _Tar(_TakingTurns, TarFileSystem):
    pass


def safe_for_threads(fs: AbstractFileSystem) -> AbstractFileSystem:
    if own := {MemoryFileSystem: _Memory, TarFileSystem: _Tar}.get(type(fs)):
        if own is _Tar:
            fs.fo.seek(0)  # The caller may have given an open file, which the first index has read through.
        return own(*fs.storage_args, **fs.storage_options)
    if isinstance(fs, CachingFileSystem) and isinstance(behind := safe_for_threads(fs.fs), _TakingTurns):
        return type(fs)(**fs.storage_options | {"fs": behind, "target_protocol": None})
    return fs
