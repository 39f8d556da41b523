"""A Dask cluster."""

import logging
import uuid
import warnings
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any

import distributed
from dask import config
from dask.system import CPU_COUNT
from dask.task_spec import Task

from ..._errors import InputError
from ..._urls import safe_message, safe_url
from .base import TIMEOUT, Capacity, Engine, Event, Graph, Watch, free_memory
from .dask_cluster import Cluster
from .dask_submission import Submission
from .team import Team

# Below the 60% at which a worker starts to spill, with room for the tasks that are running.
_CACHED_SHARE = 0.3
# By Dask's default, glibc hands freed memory back at once, and each block's arrays are paged in anew.
# These are the limits up to which it keeps that memory in any other process.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": 2**25, "MALLOC_TRIM_THRESHOLD_": 2**26}
_MOST_TEAMS = 128  # Up to so many threads, the scheduler keeps up with tasks for each of them.
_THREADS_TO_COME = 16  # What a cluster without workers is planned for.


class _DaskTeam(Team):
    def worker(self) -> tuple[Hashable, int]:
        worker = distributed.get_worker()
        return worker.address, worker.state.nthreads

    def check_wanted(self) -> None:
        worker = distributed.get_worker()
        if getattr(worker.state.tasks.get(worker.get_current_task()), "state", None) == "cancelled":
            raise distributed.Reschedule


class DaskEngine(Engine):
    name = "dask"

    def __init__(self, client: distributed.Client, timeout: float = TIMEOUT) -> None:
        super().__init__()
        self.client, self.cluster = client, Cluster(client, timeout)

    @classmethod
    def start(
        cls, n_workers: int | None, n_threads: int | None, memory_limit: int | str | None, timeout: float
    ) -> "DaskEngine":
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
                silence_logs=logging.CRITICAL,  # a task's error is raised here, and not logged as well
            )
        engine = cls(distributed.Client(cluster), timeout)
        engine.started.enter_context(cluster)
        engine.started.callback(engine.client.close)
        return engine

    @classmethod
    def join(cls, address: str, timeout: float) -> "DaskEngine":
        try:
            engine = cls(distributed.Client(address, timeout=timeout), timeout)
        except OSError:
            raise ConnectionError(f"No Dask scheduler answered at {safe_url(address)} within {timeout:g} s.") from None
        except (TypeError, RuntimeError, ValueError) as error:
            raise InputError(f"Cannot connect to {safe_url(address)}: {safe_message(error)}") from None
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

    def n_workers(self) -> int:
        with self.cluster.asking():
            return len(self.client.nthreads())

    def capacity(self) -> Capacity:
        workers = self.cluster.workers().values()
        threads = [worker["nthreads"] for worker in workers]
        limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
        smallest, cache = min(limits, default=float("inf")), _CACHED_SHARE * sum(limits)
        return Capacity(sum(threads) or _THREADS_TO_COME, max(threads, default=1), smallest, cache)

    def team(self) -> Team:
        """An adaptive cluster grows by a thread for each task, so there a task never takes a whole worker."""
        capacity = self.capacity()
        is_large = capacity.threads > _MOST_TEAMS and not self.cluster.is_adaptive()
        return _DaskTeam(capacity.threads_per_worker if is_large else 1)

    def on_each_host(self, question: Callable[[], bool]) -> dict[str, bool]:
        workers = {worker["host"]: address for address, worker in self.cluster.workers().items()}
        name = f"check-paths-{uuid.uuid4().hex}"
        graph: Graph = {(name, host): Task((name, host), question) for host in workers}
        places = dict(zip(graph, workers.values(), strict=True))
        return dict(zip(workers, self.run(graph, list(graph), {}, places) if graph else (), strict=True))

    def check_installed(self) -> None:
        self.cluster.check_installed()

    def check_memory(self, block_bytes: float) -> None:
        self.cluster.check_memory(block_bytes)

    def run(
        self, graph: Graph, keys: list[Hashable], watch: Watch, places: Mapping[Hashable, str] | None = None
    ) -> list[Any]:
        submission = Submission(self.cluster, keys, watch)
        try:
            with self.cluster.explaining_failures():
                submission.start(graph, places)
                return submission.results()
        finally:
            submission.release()

    def keep(self, graph: Graph, keys: list[Hashable], watch: Watch) -> Graph:
        submission = Submission(self.cluster, keys, watch)
        try:
            with self.cluster.explaining_failures():
                submission.start(graph)
                if watch:
                    submission.finish()
        except BaseException:
            submission.release()
            raise
        return submission.futures

    def span(self, name: str) -> AbstractContextManager[object]:
        return distributed.span(name)

    def publish(self, event: Event) -> None:
        with self.cluster.asking():
            self.client.log_event("distsom", event)
