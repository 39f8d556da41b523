"""Where compiled kernels are kept: one file for each kernel and its types, in a folder for each CPU and version."""

import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numba
import platformdirs

from .compiler import FEATURES, PROCESSOR, TRIPLE
from .processors import LEVELS, Processor, level_of

_PATIENCE = 120  # Seconds to wait for another process that is compiling the same kernel.
_SEAL = 16  # Each file begins with so many bytes of the hash of the rest.
_HERE = Path(__file__).parent
_SOURCES = b"".join(path.read_bytes() for path in sorted(_HERE.rglob("*.py")))
OWN_LEVEL = level_of(TRIPLE, FEATURES)


def digest(text: object) -> str:
    return hashlib.sha256(str(text).encode()).hexdigest()[:12]


@functools.cache
def _folders(processor: Processor) -> list[Path]:
    settings = (sys.implementation.cache_tag, numba.__version__, numba.config.BOUNDSCHECK, TRIPLE, processor)
    name = f"{processor.name}-{digest((hashlib.sha256(_SOURCES).hexdigest(), settings))}"
    first = Path(numba.config.CACHE_DIR or _HERE / "__pycache__").absolute()
    return [first / "distsom" / name, platformdirs.user_cache_path("distsom") / name]


@functools.cache
def writable_folder() -> Path | None:
    for folder in _folders(Processor(PROCESSOR, FEATURES)):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def _seal(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_SEAL]


def stored(name: str) -> bytes | None:
    """What was compiled for this CPU, or else for its level. A damaged file is as good as none."""
    processors = [Processor(PROCESSOR, FEATURES), *([LEVELS[OWN_LEVEL]] if OWN_LEVEL else [])]
    for folder in (folder for processor in processors for folder in _folders(processor)):
        with suppress(OSError):
            content = (folder / name).read_bytes()
            if content[:_SEAL] == _seal(content[_SEAL:]):
                return content[_SEAL:]
    return None


def store(name: str, content: bytes) -> None:
    """Whole or not at all. A job does not fail for a cache that is read-only or full."""
    if folder := writable_folder():
        with suppress(OSError):
            partial = folder / f"{name}.{os.urandom(4).hex()}.partial"
            partial.write_bytes(_seal(content) + content)
            partial.replace(folder / name)


@contextmanager
def only_process_at(name: str, patience: float = _PATIENCE) -> Iterator[bool]:
    """Wait for other processes that are making this file. It gives whether the lock was had."""
    from filelock import FileLock

    with ExitStack() as stack:
        is_locked = False
        if folder := writable_folder():
            with suppress(OSError, NotImplementedError):
                is_locked = stack.enter_context(FileLock(folder / f"{name}.lock", patience)).is_locked
        yield is_locked
