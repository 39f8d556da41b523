"""The choice of an engine."""

import importlib.util
import os
import shutil
import sys
import threading
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from dask import config
from dask.utils import parse_bytes

from .._errors import InputError, check_count, check_number, missing_extra
from .._log import say
from .._urls import safe_url
from .engines.base import Engine, free_memory
from .engines.threads import ThreadEngine

if TYPE_CHECKING:
    from distributed import Client


_Memory: TypeAlias = int | Literal["auto"] | None
_OBJECT_STORE_SHARE = 0.5  # Of the free memory. Ray's workers need the rest.


class _OpenEngines:
    """The engines that are in use. They may be closed in any order, and from any thread.

    Dask has one `scheduler` setting for the whole process. It follows the newest engine, and goes back to what it was
    before the first once the last has been closed.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.threads: dict[Engine, int] = {}  # Which thread opened each, the oldest first.
        self._original = ExitStack()

    def remember_setting(self) -> None:
        """Call this before an engine starts, since a new Dask client changes the setting itself."""
        if not self.threads:
            self._original = ExitStack()
            self._original.enter_context(config.set(scheduler=config.get("scheduler", None)))

    def add(self, engine: Engine) -> None:
        self.threads[engine] = threading.get_ident()
        config.set(scheduler=engine.scheduler)

    def close(self, engine: Engine) -> None:
        with self.lock:
            if self.threads.pop(engine, None) is None:
                return
            try:
                engine.started.close()
            finally:
                if self.threads:
                    config.set(scheduler=next(reversed(self.threads)).scheduler)
                else:
                    self._original.close()

    def current(self) -> Engine | None:
        """The newest engine that this thread opened, or else the newest of all."""
        engines = self.threads.copy()
        own = [engine for engine, thread in engines.items() if thread == threading.get_ident()]
        return next(reversed(own or engines), None)


_open = _OpenEngines()


class Connection:
    """An open engine, as `connect` returns it. `dashboard_link` is its dashboard's address, or None."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.dashboard_link = engine.dashboard_link

    def close(self) -> None:
        """Go back to the engine that was in use before, and stop whatever `connect` started."""
        _open.close(self._engine)

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        kind = type(self._engine).__name__.removesuffix("Engine")
        return f"<distsom.Connection: {kind}, dashboard {self.dashboard_link}>"


def connect(
    engine: "str | Client" = "threads",
    *,
    n_workers: int | None = None,
    threads_per_worker: int | None = None,
    memory_limit: int | str | None = None,
    timeout: float = 30,
) -> Connection:
    """Run everything on `engine`, lazy results included, until the connection is closed.

    Parameters
    ----------
    engine
        "threads"; "dask" for a local cluster; a scheduler's "tcp://" or "tls://" address; a Dask `Client`;
        "ray" for the Ray that is running or that `RAY_ADDRESS` names, else a local one; or a "ray://" address.
    n_workers
        How many threads or worker processes to start. On an existing cluster, how many workers (Dask) or
        nodes with CPUs (Ray) to wait for.
    threads_per_worker
        Threads in each process of a local Dask cluster.
    memory_limit
        For example "4GB". For threads, the memory to plan with; for a local Dask cluster, each worker's
        limit; for a local Ray, the size of its object store. "auto" goes by the memory that is free to this process.
    timeout
        Seconds to wait for an address to answer, and again for `n_workers`. A job warns after so long with no worker.
    """
    for name, count in (("n_workers", n_workers), ("threads_per_worker", threads_per_worker)):
        if count is not None:
            check_count(name, count)
    check_number("timeout", timeout, positive=True)
    memory: _Memory = None if memory_limit is None else "auto" if memory_limit == "auto" else _bytes(memory_limit)
    kind = _kind(engine)
    unused = {
        "threads_per_worker": kind != "dask" and threads_per_worker,
        "memory_limit": "/" in kind and memory,
    }
    for name, given in unused.items():
        if given:
            raise InputError(f"{name} does not apply to the engine {safe_url(engine)}. Leave it out.")

    with _open.lock:
        _open.remember_setting()
        opened = _start(engine, kind, n_workers, threads_per_worker, memory, timeout)
        _open.add(opened)
    connection = Connection(opened)
    try:
        if connection.dashboard_link:
            say(f"Dashboard: {connection.dashboard_link}")
        if n_workers and "/" in kind:
            _await_workers(opened, n_workers, timeout)
        if "/" in kind:
            opened.check_installed()
        opened.check_memory(0)
        size: dict[str, Any] = {"workers": opened.n_workers(), "threads": opened.capacity().threads}
        address: dict[str, Any] = {"address": safe_url(engine)} if kind.endswith("address") else {}
        say(f"Running on {opened.name}", False, event="engine", name=opened.name, **size, **address)
    except BaseException:
        connection.close()
        raise
    return connection


def _start(
    engine: "str | Client", kind: str, n_workers: int | None, n_threads: int | None, memory: _Memory, timeout: float
) -> Engine:
    if kind == "threads":
        return ThreadEngine(n_workers, memory)
    if kind.startswith("dask"):
        from .engines.dask import DaskEngine

        if kind == "dask":
            return DaskEngine.start(n_workers, n_threads, memory, timeout)
        return DaskEngine.join(engine, timeout) if kind == "dask/address" else DaskEngine(engine, timeout)
    from .engines.ray import RayEngine

    if kind == "ray":
        return RayEngine.start(n_workers, _object_store() if memory == "auto" else memory, timeout)
    if kind == "ray/running":
        return RayEngine(timeout)
    return RayEngine.join(os.environ["RAY_ADDRESS"] if engine == "ray" else engine, timeout)


def _object_store() -> int:
    """Ray keeps its store in shared memory where there is such a folder, and on macOS is slow with over 2 GiB."""
    most = shutil.disk_usage("/dev/shm").free * 0.9 if os.path.isdir("/dev/shm") else 2**31
    return int(max(min(free_memory() * _OBJECT_STORE_SHARE, most), 10**8))


def _bytes(size: int | str) -> int:
    try:
        count = parse_bytes(size)
    except (ValueError, AttributeError):
        raise InputError(f'memory_limit must be a size such as "4GB", or "auto", not {size!r}.') from None
    return check_count("memory_limit", count)


def _kind(engine: "str | Client") -> str:
    """A kind with a slash is a cluster that exists already."""
    if "distributed" in sys.modules and isinstance(engine, sys.modules["distributed"].Client):
        return "dask/client"
    scheme, is_address, _ = str(engine).partition("://")
    if engine in ("threads", "dask"):
        return engine
    if is_address and scheme in ("tcp", "tls"):
        return "dask/address"
    if scheme != "ray":
        raise InputError(
            'The engine must be "threads", "dask", "ray", a Dask Client, or an address that starts with '
            f"tcp://, tls:// or ray://, not {safe_url(engine)!r}."
        )
    if not importlib.util.find_spec("ray"):
        raise missing_extra("The Ray engine", "ray")
    from .engines.ray import RayEngine

    if RayEngine.is_running():
        if is_address:
            raise InputError('This process is connected to Ray already. Use connect("ray") to work there.')
        return "ray/running"
    return "ray/address" if is_address or os.environ.get("RAY_ADDRESS", "") not in ("", "local") else "ray"


def _await_workers(engine: Engine, wanted: int, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while (found := engine.n_workers()) < wanted:
        if time.monotonic() > deadline:
            raise TimeoutError(f"Only {found} of {wanted} workers joined the cluster within {timeout:g} s.")
        time.sleep(0.2)


def current_engine() -> Engine:
    """The innermost `connect`, else the active Dask client, else threads."""
    if engine := _open.current():
        return engine
    if "distributed" in sys.modules:
        from .engines.dask import DaskEngine

        try:
            return DaskEngine(sys.modules["distributed"].default_client())
        except ValueError:
            pass
    return ThreadEngine()
