"""The threads of a worker among which one task shares out its blocks."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# For each worker in this process: its threads, and the turn to give them work.
_pools: dict[tuple[Hashable, int], tuple[ThreadPoolExecutor, threading.Lock]] = {}


@dataclass(frozen=True)
class Team:
    """As a task's first argument, it tells the engine how many threads the task takes."""

    size: int = 1

    def worker(self) -> tuple[Hashable, int]:
        """The worker that this task is on, and the threads that it has there."""
        return None, self.size

    def check_wanted(self) -> None:
        """Raise if the task has been cancelled, on an engine that can tell."""

    def map(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Generator[_Result, None, None]:
        """The results in order. A worker's next task fills its threads as the last blocks of this one leave them."""
        if self.size == 1:
            for item in items:
                self.check_wanted()
                yield function(item)
            return
        _, n_threads = worker = self.worker()
        pool, turn = _pools.setdefault(worker, (ThreadPoolExecutor(n_threads, "distsom-team"), threading.Lock()))
        begun: deque[Future[_Result]] = deque()
        try:
            with turn:
                for item in items:
                    if len(begun) >= 2 * n_threads:
                        yield begun.popleft().result()
                    self.check_wanted()
                    begun.append(pool.submit(function, item))
            while begun:
                yield begun.popleft().result()
        finally:
            for future in begun:
                future.cancel()


def team_of(task: object) -> Team | None:
    first = next(iter(getattr(task, "args", ())), None)
    return first if isinstance(first, Team) else None
