"""What a Dask cluster has, and whether it can go on with a job."""

import math
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import distributed
from dask import config
from dask.utils import format_bytes

from ..._errors import InputError, LostCluster
from ..._urls import safe_url
from .base import PROGRAM_BYTES, VERSION_QUESTION, check_version
from .internals import adaptive_clusters, wake_stranded_tasks
from .waiting import TICK, WaitTimer

Workers: TypeAlias = dict[str, dict[str, Any]]  # What the scheduler knows of each, by its address.

_MORE_MEMORY = "Give each worker more memory or fewer threads."
# For each client whose scheduler has our version, the workers that have it.
_checked: weakref.WeakKeyDictionary[distributed.Client, set[str]] = weakref.WeakKeyDictionary()


def _usable_share() -> float:
    """Of its limit. Above this, a worker pauses."""
    return config.get("distributed.worker.memory.pause", None) or 1


def _check_answer(who: str, answer: object) -> None:
    if isinstance(answer, ImportError):
        raise ImportError(f"{who} has no distsom. Install it for the scheduler and every worker.")
    check_version(who, answer)


class Cluster:
    def __init__(self, client: distributed.Client, timeout: float) -> None:
        self.client = client
        self._address = safe_url(getattr(client.scheduler, "address", ""))
        self._absence, self._pause = WaitTimer(timeout), WaitTimer(timeout)
        self._workers: Workers = {}
        self._asked = -math.inf
        self._met: set[str] = set()

    def _lost(self) -> LostCluster:
        return LostCluster(f"The connection to the Dask scheduler {self._address} is lost.")

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Around a call to the scheduler."""
        if self.client.status != "running":
            raise self._lost()
        try:
            yield
        except OSError:
            raise self._lost() from None

    def workers(self) -> Workers:
        """As they were at most a tick ago."""
        if not self._workers or time.monotonic() > self._asked + TICK:
            with self.asking():
                self._workers = self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]
            self._asked = time.monotonic()
        return self._workers

    def is_adaptive(self) -> bool:
        """Whether a cluster object in this process scales it by its tasks."""
        adaptive = adaptive_clusters(self.client.cluster)
        return any(own is self.client.cluster or own.scheduler_address == self._address for own in adaptive)

    def check_installed(self) -> None:
        """Otherwise the first task fails to unpickle, in whichever way."""
        try:
            answer = self.client.run_on_scheduler(VERSION_QUESTION)
        except ImportError as error:
            answer = error
        _check_answer(f"The Dask scheduler {self._address}", answer)
        _checked[self.client], self._asked = set(), -math.inf
        self.check_newcomers()

    def check_newcomers(self) -> None:
        if newcomers := list(self.workers().keys() - _checked[self.client]):
            for address, answer in self.client.run(VERSION_QUESTION, workers=newcomers, on_error="return").items():
                if isinstance(answer, str | ImportError):  # Otherwise the worker has gone.
                    _check_answer(f"The Dask worker {address}", answer)
            _checked[self.client].update(newcomers)

    def check_memory(self, block_bytes: float) -> None:
        """One block counts, and not one for each thread: a worker that pauses goes on when its running tasks end."""
        needed = (PROGRAM_BYTES + block_bytes) / _usable_share()
        for address, worker in self.workers().items():
            if 0 < (worker["memory_limit"] or 0) < needed:
                raise InputError(
                    f"The Dask worker {address} has a memory limit of {format_bytes(worker['memory_limit'])}, and "
                    f"needs at least {format_bytes(int(needed))} for this job. Give each worker more memory."
                )

    def look(self) -> None:
        """Call this while no task ends."""
        workers = self.workers()
        self._absence.warn_unless(bool(workers), "worker")
        running = {address for address, worker in workers.items() if worker["status"] == "running"}
        if running - self._met:
            with self.asking():
                self.client.run_on_scheduler(wake_stranded_tasks, self.client.id)
        self._met = running
        paused = {address: worker for address, worker in workers.items() if worker["status"] == "paused"}
        is_working = any(worker["metrics"].get("task_counts", {}).get("executing") for worker in workers.values())
        if self._pause.overdue(bool(paused) and not is_working) is not None:
            address, worker = next(iter(paused.items()))
            raise MemoryError(
                f"The Dask worker {address} has paused for good: it holds {format_bytes(worker['metrics']['memory'])}, "
                f"and its memory limit is {format_bytes(worker['memory_limit'])}. {_MORE_MEMORY}"
            )

    def note_progress(self) -> None:
        self._absence.overdue(False)
        self._pause.overdue(False)
        self.check_newcomers()

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
            if self.client not in _checked:
                self.check_installed()
            yield
        except distributed.KilledWorker as error:
            self.check_installed()
            raise MemoryError(
                f"The task {error.task} ended {error.allowed_failures + 1} workers in a row, most likely for "
                f"lack of memory. {_MORE_MEMORY}"
            ) from None
        except Exception as error:
            if self.client.status != "running" or getattr(error, "reason", None) == "scheduler-connection-lost":
                raise self._lost() from None
            raise
