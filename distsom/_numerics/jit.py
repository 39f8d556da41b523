"""How kernels are compiled and cached."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from . import Array

# Numba's cache watches only the file that defines a kernel. A digest of the whole folder in
# each kernel's name makes a change to a helper in another file compile it afresh.
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:10]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point: serial and free of the GIL, since the engine supplies the parallelism."""
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, as in a read-only container
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece of a kernel. It cannot allocate, and so pays for no reference counts."""
    return numba.njit(error_model="numpy", forceinline=True, _nrt=False, no_cpython_wrapper=True)(function)


def frozen(array: Any, dtype: Any = None) -> Array:
    """A read-only, C-ordered view: the one layout that kernels are compiled for."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view
