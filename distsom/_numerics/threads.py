"""One BLAS thread, so that sums are added in one order and tasks do not fight over cores."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_limit = ExitStack()
_controller = functools.cache(ThreadpoolController)


@contextmanager
def serial_blas() -> Iterator[None]:
    """The limit is global to the process, so it lasts until the last thread that wants it has left."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
