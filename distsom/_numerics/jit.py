"""Kernels: each is compiled once for a machine, by whichever process needs it first."""

import atexit
import functools
import gc
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike, DTypeLike

from . import Array, cache
from .compiler import HELPER_OPTIONS, Dispatcher, global_compiler_lock

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
USUAL_ARE_DONE = "usual-kernels"  # The cache has a file of this name once it has those that most jobs need.
KERNELS: dict[str, "_Kernel"] = {}


def rehearsing_process(task: str, settings: Mapping[str, str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start `rehearsal.py`, from this very copy of the package."""
    paths = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, **settings, "PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.Popen([sys.executable, "-P", "-m", f"{__package__}.rehearsal", task], env=environment, **options)


def _is_the_users_process() -> bool:
    """As against a worker, or a rehearsal."""
    main = getattr(sys.modules["__main__"], "__spec__", None)
    return multiprocessing.parent_process() is None and getattr(main, "parent", None) != __package__


@functools.cache
def compile_ahead() -> None:
    """On a first run, another process compiles the usual kernels while this one reads. It ends with this one."""
    if not _is_the_users_process() or numba.config.NUMBA_NUM_THREADS == 1:
        return
    if cache.stored(USUAL_ARE_DONE) is None and cache.writable_folder():
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with suppress(OSError):
            process = rehearsing_process("usual", {}, **silent)
            atexit.register(process.wait)
            atexit.register(process.kill)


@functools.cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty() and _is_the_users_process():
        again = "No folder can keep them, so set NUMBA_CACHE_DIR to one that is writable."
        after = "That happens only once." if cache.writable_folder() else again
        print(f"Compiling kernels for this CPU. {after}", file=sys.stderr, flush=True)


@contextmanager
def _without_collections() -> Iterator[None]:
    """The compiler makes so many objects that Python would search them for garbage again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Kernel(Dispatcher):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        KERNELS[self.name] = self

    def _load(self, file: str) -> bool:
        if code := cache.stored(file):
            self.install(code)
        return bool(code)

    def compile(self, types: tuple[Any, ...]) -> Any:
        """Numba calls this when it meets arguments of new types."""
        file = f"{self.name}-{cache.digest(types)}"
        with global_compiler_lock:
            if types not in self.overloads and not self._load(file):
                _announce()
                compile_ahead()
                with cache.only_process_at(file), _without_collections():
                    if not self._load(file):
                        super().compile(types)
                        cache.store(file, self.code_for(types))
            return self.overloads[types].entry_point


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """An entry point: serial and free of the GIL, since the engine supplies the parallelism.

    It cannot allocate, so its caller passes any array that it fills. `rehearsal.py` must call it.
    """
    return _Kernel(function)


def helper(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """A piece of a kernel."""
    return register_jitable(**HELPER_OPTIONS)(function)


def frozen(array: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A read-only, C-ordered view: the one layout that kernels are compiled for."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view
