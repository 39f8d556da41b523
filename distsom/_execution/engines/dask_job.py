"""One graph on its way through a Dask cluster."""

import asyncio
import concurrent.futures
import queue
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Hashable
from typing import Any

import distributed

from .base import Graph, Watch, in_order
from .crew import crew_of
from .dask_cluster import Cluster
from .vigil import TICK


class Job:
    def __init__(self, cluster: Cluster, keys: list[Hashable], watch: Watch) -> None:
        self.cluster, self.keys, self.watch = cluster, keys, watch
        self.futures: dict[Hashable, distributed.Future] = {}  # Those of `keys`, and those that have yet to end.
        self._wanted, self._n_awaited = set(keys), 0
        self._ended: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()

    def _submit(self, graph: Graph, keys: list[Hashable], **options: object) -> list[distributed.Future]:
        with warnings.catch_warnings():
            # The model travels in the graph on purpose: scattered data would die with its workers.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.cluster.client.get(graph, keys, sync=False, **options)

    def _await(self, future: distributed.Future) -> None:
        self.futures[future.key] = future
        self._n_awaited += 1
        future.add_done_callback(self._ended.put)

    def _next_ended(self) -> Hashable | None:
        """None if no task ends within a tick."""
        try:
            future = self._ended.get(timeout=TICK)
        except queue.Empty:
            self.cluster.look()
            return None
        self.cluster.note_progress()
        self._n_awaited -= 1
        if future.status in ("error", "cancelled"):
            future.result()
        if future.key in self.watch:
            self.watch[future.key]()
        if future.key not in self._wanted:
            del self.futures[future.key]
        return future.key

    def start(self, graph: Graph) -> None:
        """Tasks that take a whole worker are dealt out, unless their blocks are kept and so have a place already."""
        crews = [crew.size for crew in map(crew_of, graph.values()) if crew]
        if max(crews, default=1) > 1 and not any(isinstance(task, distributed.Future) for task in graph.values()):
            return self._deal(graph, len(crews))
        options = {"priority": {key: -place for place, key in enumerate(graph)}.get} if crews else {}
        for future in self._submit(graph, list(dict.fromkeys([*self.keys, *self.watch])), **options):
            self._await(future)

    def _deal(self, graph: Graph, n_runs: int) -> None:
        users = Counter(name for task in graph.values() for name in task.dependencies)
        inputs: Graph = {}
        dealer = _Dealer(n_runs)
        for key in in_order(graph):
            task, options = graph[key], {}
            if crew_of(task):
                worker = dealer.next_worker(key, self.cluster.workers, self._next_ended)
                options = {"workers": worker, "allow_other_workers": True}  # So Dask makes up for a lost one.
            [inputs[key]] = self._submit(
                {name: inputs[name] for name in task.dependencies} | {key: task}, [key], **options
            )
            if options or key in self._wanted or key in self.watch:
                self._await(inputs[key])
            for name in task.dependencies:
                users[name] -= 1
                if not users[name]:
                    del inputs[name]

    def results(self) -> list[Any]:
        while self._n_awaited:
            self._next_ended()
        client = self.cluster.client
        gathering = client.gather([self.futures[key] for key in self.keys], asynchronous=True)
        gathered = asyncio.run_coroutine_threadsafe(gathering, client.loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([gathered], TICK).done:  # A result may be lost before it arrives.
                self.cluster.look()
            return gathered.result()
        finally:
            gathered.cancel()

    def release(self) -> None:
        """This cancels whatever has not run."""
        for future in self.futures.values():
            future.release()


class _Dealer:
    """Dask counts each task as one thread, and would give a worker as many runs as it has threads.

    Here a worker has one run in hand and one in wait, and gets another as one ends. So a slow worker takes fewer.
    """

    def __init__(self, n_runs: int) -> None:
        self._n_left = n_runs
        self._holders: dict[Hashable, str] = {}
        self._n_held: Counter[str] = Counter()
        self._n_ended: Counter[str] = Counter()
        self._free: list[str] = []

    def _room(self, worker: str, n_workers: int, n_ended: int) -> int:
        """A run waits neither at a worker that lags, nor at the end, when another worker may be done first."""
        lags = 2 * n_workers * (self._n_ended[worker] + 1) < n_ended
        return (1 if lags or self._n_left <= n_workers else 2) - self._n_held[worker]

    def next_worker(
        self,
        key: Hashable,
        workers: Callable[[], Collection[str]],
        next_ended: Callable[[], Hashable | None],
    ) -> str:
        while not self._free:
            present, n_ended = workers(), self._n_ended.total()
            self._free = [worker for worker in present if not self._n_held[worker]]
            self._free = self._free or [worker for worker in present if self._room(worker, len(present), n_ended) > 0]
            if not self._free and (holder := self._holders.pop(next_ended(), None)):
                self._n_held[holder] -= 1
                self._n_ended[holder] += 1
        self._holders[key] = worker = self._free.pop()
        self._n_held[worker] += 1
        self._n_left -= 1
        return worker
