"""How kernels are compiled and cached."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

import numba
import numpy as np
from numba.core.registry import cpu_target
from numpy.typing import ArrayLike, DTypeLike

from . import Array

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _digest() -> str:
    """What a kernel's cache files are named after, beside the kernel.

    Numba watches only the file that defines a kernel, so the digest covers the helpers in this whole folder. It also
    covers the CPU: Numba numbers the files of all CPUs in one series, and two that compile at once take one number.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    processor = repr(cpu_target.target_context.codegen().magic_tuple()).encode()
    return hashlib.sha256(sources + processor).hexdigest()[:10]


_DIGEST = _digest()


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile an entry point: serial and free of the GIL, since the engine supplies the parallelism."""
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable, as in a read-only container.
        compiled.enable_caching()
    return compiled


def helper(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile a piece of a kernel. It cannot allocate, and so pays for no reference counts."""
    return numba.njit(error_model="numpy", forceinline=True, _nrt=False, no_cpython_wrapper=True)(function)


def frozen(array: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A read-only, C-ordered view: the one layout that kernels are compiled for."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view
