"""This process's GPU: which it is, its memory, its kernels, and the streams that threads take turns to use."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._errors import InputError, import_extra
from .. import Array

GpuArray: TypeAlias = Any  # CuPy's, which cannot be named where it is not installed.
Kernel: TypeAlias = Callable[[tuple[int, ...], tuple[int], tuple[object, ...]], None]  # Blocks, threads, arguments.

MOST_STREAMS = 16
_STAGED_BYTES = 2**22
_SPARE_SHARE = 0.25  # Of the memory, which no block may stay in, since models and passing blocks need it.
_turns = threading.BoundedSemaphore(MOST_STREAMS)
_idle: "list[Stream]" = []
_chosen = 0


class Gpu(NamedTuple):
    name: str
    memory: int  # The bytes that are free to this process.


@functools.cache
def cupy() -> Any:
    return import_extra("cupy", 'device="cuda"', "gpu")


def count() -> int:
    runtime = cupy().cuda.runtime
    try:
        return int(runtime.getDeviceCount())
    except runtime.CUDARuntimeError as error:
        raise InputError(f'device="cuda" needs an NVIDIA GPU and its driver, but CUDA finds none ({error}).') from None


def choose(number: int) -> None:
    """Make this process take another GPU than the first. Call it before any is used."""
    global _chosen
    _chosen = number % count()


def describe() -> Gpu:
    count()
    facts = cupy().cuda.runtime.getDeviceProperties(_chosen)
    name = facts["name"].decode()
    if facts["major"] < 8:
        found = f"{facts['major']}.{facts['minor']}"
        raise InputError(f'device="cuda" needs a GPU of compute capability 8.0 or more, but the {name} has {found}.')
    with cupy().cuda.Device(_chosen):
        return Gpu(name, _free_and_total()[0])


def _free_and_total() -> tuple[int, int]:
    """Within any limit that CuPy has been given, as by CUPY_GPU_MEMORY_LIMIT."""
    (free, total), pool = cupy().cuda.runtime.memGetInfo(), cupy().get_default_memory_pool()
    limit = pool.get_limit() or total
    return min(free + pool.free_bytes(), limit - pool.used_bytes()), min(total, limit)


def has_room() -> bool:
    """Whether what is on the GPU now may stay there."""
    free, total = _free_and_total()
    return free > _SPARE_SHARE * total


def give_back_memory() -> None:
    with cupy().cuda.Device(_chosen):
        cupy().get_default_memory_pool().free_all_blocks()


@functools.cache
def n_multiprocessors() -> int:
    return int(cupy().cuda.runtime.getDeviceProperties(_chosen)["multiProcessorCount"])


@functools.cache
def _module(file: str, **definitions: object) -> Any:
    # The CPU rounds each product before it is added, unless it is told to fuse the two.
    options = ("--fmad=false", "--std=c++17", *(f"-D{name}={value}" for name, value in definitions.items()))
    code = "".join(Path(__file__).with_name(name).read_text("utf-8") for name in ("common.cu", file))
    return cupy().RawModule(code=code, options=options)


@functools.cache
def kernel(file: str, name: str, **definitions: object) -> Kernel:
    """CuPy compiles it for this GPU once, and keeps the result on disk."""
    return _module(file, **definitions).get_function(name)


class Stream:
    """A queue of work for the GPU, with page-locked memory through which arrays travel at the bus's full rate."""

    def __init__(self) -> None:
        self.queue = cupy().cuda.Stream(non_blocking=True)
        self._staging = [np.frombuffer(cupy().cuda.alloc_pinned_memory(_STAGED_BYTES), np.uint8) for _ in range(2)]

    def upload(self, array: Array) -> GpuArray:
        """One piece is staged while the last one travels."""
        out, cells = cupy().empty(array.shape, array.dtype), np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        for number, start in enumerate(range(0, len(cells), _STAGED_BYTES)):
            piece, staging = cells[start : start + _STAGED_BYTES], self._staging[number % 2]
            staging[: len(piece)] = piece
            self.queue.synchronize()
            (out.data + start).copy_from_host_async(staging.ctypes.data, len(piece), self.queue)
        self.queue.synchronize()
        return out

    def download(self, array: GpuArray, dtype: type | None = None) -> Array:
        """A C-ordered array, once all earlier work has ended."""
        out = np.empty(array.size, dtype or array.dtype)
        staging = self._staging[0].view(array.dtype)
        for start in range(0, len(out), len(staging)):
            piece = staging[: len(out) - start]
            (array.data + start * piece.itemsize).copy_to_host_async(piece.ctypes.data, piece.nbytes, self.queue)
            self.queue.synchronize()
            out[start : start + len(piece)] = piece
        return out.reshape(array.shape)


@contextmanager
def stream() -> Iterator[Stream]:
    """A stream for this thread alone, so that its copies and kernels overlap with those of other threads."""
    with _turns, cupy().cuda.Device(_chosen):
        try:
            own = _idle.pop()
        except IndexError:
            own = Stream()
        try:
            with own.queue:
                yield own
        finally:
            _idle.append(own)
