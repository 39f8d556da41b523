"""Threads in this process."""

import functools
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import dask
import dask.threaded
from dask.local import get_async
from dask.system import CPU_COUNT
from dask.task_spec import DataNode

from .base import Capacity, Engine, Graph, Watch, free_memory, machine_memory

_MOST_CACHED = 2**30


class ThreadEngine(Engine):
    name, shares_memory = "threads", True

    def __init__(self, n_threads: int | None = None, memory_limit: int | Literal["auto"] | None = None) -> None:
        super().__init__()
        self.n_threads = n_threads or dask.config.get("num_workers", None) or CPU_COUNT
        if memory_limit == "auto":
            self.memory = free_memory()
            self.cache = self.memory / 2
        else:
            self.memory = memory_limit or machine_memory()
            self.cache = memory_limit / 4 if memory_limit else min(_MOST_CACHED, self.memory / 4)

    @property
    def scheduler(self) -> object:
        return functools.partial(dask.threaded.get, num_workers=self.n_threads)

    def capacity(self) -> Capacity:
        return Capacity(self.n_threads, self.n_threads, self.memory, self.cache)

    def run(self, graph: Graph, keys: list[Hashable], watch: Watch) -> list[Any]:
        def finished(key: Hashable, *_: object) -> None:
            if key in watch:
                watch[key]()

        pool, callbacks = ThreadPoolExecutor(self.n_threads), [(None, None, None, finished, None)]
        try:
            # One task waits in line, so that a thread that is done need not wait for this one to wake.
            return list(get_async(pool.submit, self.n_threads + 1, graph, keys, callbacks=callbacks))
        finally:
            pool.shutdown(cancel_futures=True)  # after an error, no task is left running

    def keep(self, graph: Graph, keys: list[Hashable], watch: Watch) -> Graph:
        return {key: DataNode(key, value) for key, value in zip(keys, self.run(graph, keys, watch), strict=True)}
