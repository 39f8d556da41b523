"""A Dask cluster."""

import logging
import warnings
from collections.abc import Hashable
from contextlib import AbstractContextManager, suppress
from typing import Any

import distributed
from dask import config
from dask.system import CPU_COUNT

from ..._errors import InputError, redact
from ..._numerics.cuda import runtime
from .base import Capacity, Engine, Event, Graph, Watch, free_memory

# Below the 60% at which a worker starts to spill, with room for the tasks that are running.
_CACHED_SHARE = 0.3
# By Dask's default, glibc hands freed memory back at once, and each block's arrays are paged in anew.
# These are the limits up to which it keeps that memory in any other process.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": 2**25, "MALLOC_TRIM_THRESHOLD_": 2**26}


class _OwnGpu(distributed.WorkerPlugin):
    """The workers of a local cluster are numbered, and keep their numbers when they are started again."""

    def setup(self, worker: distributed.Worker) -> None:
        runtime.choose(worker.name)


class DaskEngine(Engine):
    def __init__(self, client: distributed.Client) -> None:
        super().__init__()
        self.client = client

    @classmethod
    def start(
        cls, n_workers: int | None, n_threads: int | None, memory_limit: int | str | None, on_gpus: bool
    ) -> "DaskEngine":
        if on_gpus:
            n_gpus = runtime.count()
            n_workers = n_workers or n_gpus
        n_threads = n_threads or (max(1, CPU_COUNT // n_workers) if n_workers else 1)
        n_workers = n_workers or max(1, CPU_COUNT // n_threads)
        if memory_limit == "auto":  # To Dask, that word means a share of all memory, whether it is free or not.
            memory_limit = free_memory() // n_workers
        setting = "distributed.nanny.pre-spawn-environ"
        with warnings.catch_warnings(), config.set({setting: config.get(setting) | _ALLOCATOR}):
            warnings.filterwarnings("ignore", "Port 8787")  # another one is taken, and its link printed
            cluster = distributed.LocalCluster(
                host="127.0.0.1",
                dashboard_address="127.0.0.1:8787",
                worker_dashboard_address="127.0.0.1:0",
                n_workers=n_workers,
                threads_per_worker=n_threads,
                memory_limit=memory_limit or "auto",
                plugins=[_OwnGpu()] * on_gpus,
                silence_logs=logging.CRITICAL,  # a task's error is raised here, and not logged as well
            )
        engine = cls(distributed.Client(cluster))
        engine.started.enter_context(cluster)
        engine.started.callback(engine.client.close)
        return engine

    @classmethod
    def join(cls, address: str, timeout: float) -> "DaskEngine":
        try:
            engine = cls(distributed.Client(address, timeout=timeout))
        except OSError:
            raise ConnectionError(f"No Dask scheduler answered at {redact(address)} within {timeout:g} s.") from None
        except (TypeError, RuntimeError, ValueError) as error:
            raise InputError(f"Cannot connect to {redact(address)}: {error}") from None
        engine.started.callback(engine.client.close)
        return engine

    @property
    def dashboard_link(self) -> str | None:  # type: ignore[override]
        return self.client.dashboard_link

    @property
    def scheduler(self) -> object:
        # By name where that will do: a nanny pickles the settings to restart a worker, and a client cannot be.
        with suppress(ValueError):
            if distributed.default_client() is self.client:
                return "dask.distributed"
        return self.client

    def take_gpus(self, timeout: float) -> list[runtime.Gpu]:
        try:
            self.client.wait_for_workers(1, timeout)
        except TimeoutError:
            raise TimeoutError(f"No worker, and so no GPU, joined the cluster within {timeout:g} s.") from None
        found = self.client.run(runtime.describe, on_error="return")
        for address, gpu in found.items():
            if isinstance(gpu, Exception):
                raise InputError(f"On the worker {address}: {gpu}")
        return list(found.values())

    def n_workers(self) -> int:
        return len(self.client.nthreads())

    def capacity(self) -> Capacity:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        threads = [worker["nthreads"] for worker in workers] or [1]
        limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
        return Capacity(sum(threads), max(threads), min(limits, default=float("inf")), _CACHED_SHARE * sum(limits))

    def _submit(self, graph: Graph, keys: list[Hashable]) -> dict[Hashable, distributed.Future]:
        with warnings.catch_warnings():
            # The model travels in the graph on purpose: scattered data would die with its workers.
            warnings.filterwarnings("ignore", "Sending large graph")
            return dict(zip(keys, self.client.get(graph, keys, sync=False), strict=True))

    def run(self, graph: Graph, keys: list[Hashable], watch: Watch) -> list[Any]:
        wanted = set(keys)
        futures = self._submit(graph, list(dict.fromkeys([*keys, *watch])))
        try:
            for future in distributed.as_completed(list(futures.values()), loop=self.client.loop):
                if future.status in ("error", "cancelled"):
                    future.result()
                if future.key in watch:
                    watch[future.key]()
                if future.key not in wanted:
                    future.release()
            return self.client.gather([futures[key] for key in keys])
        except distributed.KilledWorker as error:
            raise MemoryError(
                f"The task {error.task} ended {error.allowed_failures + 1} workers in a row, most likely for "
                "lack of memory. Give each worker more memory or fewer threads."
            ) from None
        finally:
            for future in futures.values():
                future.release()  # cancels whatever has not run

    def keep(self, graph: Graph, keys: list[Hashable]) -> Graph:
        return self._submit(graph, keys)

    def span(self, name: str) -> AbstractContextManager[object]:
        return distributed.span(name)

    def publish(self, event: Event) -> None:
        self.client.log_event("distsom", event)
