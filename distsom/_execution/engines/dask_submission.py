"""One graph on its way through a Dask cluster."""

import asyncio
import concurrent.futures
import queue
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import nullcontext
from typing import Any

import distributed
from dask import annotate

from .base import Graph, Opaque, Watch, in_order
from .crew import crew_of
from .dask_cluster import Cluster
from .internals import PLACED_BY
from .waiting import TICK


class Submission:
    def __init__(self, cluster: Cluster, keys: list[Hashable], watch: Watch) -> None:
        self.cluster, self.keys, self.watch = cluster, keys, watch
        self.futures: dict[Hashable, distributed.Future] = {}  # Those of `keys`, and those that have yet to end.
        self._wanted, self._n_awaited = set(keys), 0
        self._ended: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()

    def _submit(
        self, graph: Graph, keys: list[Hashable], places: Mapping[Hashable, str], **options: object
    ) -> list[distributed.Future]:
        """A place is only a wish, so that Dask makes up for a lost worker."""
        wishes = defaultdict(list, {key: [worker] for key, worker in places.items()})
        owner = {PLACED_BY: self.cluster.client.id}
        placed = annotate(workers=wishes.__getitem__, allow_other_workers=True, **owner) if places else nullcontext()
        with warnings.catch_warnings(), placed:
            # The model travels in the graph on purpose: scattered data would die with its workers.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.cluster.client.get(Opaque(graph), keys, sync=False, **options)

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

    def start(self, graph: Graph, places: Mapping[Hashable, str] | None = None) -> None:
        """Tasks that take a whole worker are dealt out, unless their blocks are kept and so have a place already."""
        crews = [crew.size for crew in map(crew_of, graph.values()) if crew]
        if max(crews, default=1) > 1 and not any(isinstance(task, distributed.Future) for task in graph.values()):
            return self._deal(graph)
        options = {"priority": {key: -place for place, key in enumerate(graph)}.get} if crews else {}
        for future in self._submit(graph, list(dict.fromkeys([*self.keys, *self.watch])), places or {}, **options):
            self._await(future)

    def _deal(self, graph: Graph) -> None:
        """Tasks are gathered while there is news to take in, so a busy cluster gets them in fewer messages."""
        users = Counter(name for task in graph.values() for name in task.dependencies)
        inputs: Graph = {}  # The futures that tasks still to come will need.
        gathered: Graph = {}
        dealer = _Dealer()

        def send() -> None:
            needed = [name for task in gathered.values() for name in task.dependencies]
            places = {key: dealer.holders[key] for key in gathered if key in dealer.holders}
            earlier = {name: inputs[name] for name in needed if name not in gathered}
            for future in self._submit(earlier | gathered, list(gathered), places):
                inputs[future.key] = future
                if future.key in places or future.key in self._wanted or future.key in self.watch:
                    self._await(future)
            gathered.clear()
            users.subtract(needed)
            for name in {name for name in needed if not users[name]}:
                del inputs[name]

        def next_ended() -> Hashable | None:
            if gathered and self._ended.empty():
                send()
            return self._next_ended()

        for key in in_order(graph):
            if crew_of(graph[key]):
                dealer.deal(key, self.cluster.workers, next_ended)
            gathered[key] = graph[key]
        send()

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

    def __init__(self) -> None:
        self.holders: dict[Hashable, str] = {}
        self._n_held: Counter[str] = Counter()
        self._n_ended: Counter[str] = Counter()
        self._free: list[str] = []

    def _room(self, worker: str, n_workers: int, n_ended: int) -> int:
        """No run waits at a worker that has ended fewer than half as many as the others."""
        lags = 2 * n_workers * (self._n_ended[worker] + 1) < n_ended
        return (1 if lags else 2) - self._n_held[worker]

    def deal(
        self,
        key: Hashable,
        workers: Callable[[], Collection[str]],
        next_ended: Callable[[], Hashable | None],
    ) -> None:
        while not self._free:
            present, n_ended = workers(), self._n_ended.total()
            self._free = [worker for worker in present if not self._n_held[worker]]
            self._free = self._free or [worker for worker in present if self._room(worker, len(present), n_ended) > 0]
            if not self._free and (holder := self.holders.pop(next_ended(), None)):
                self._n_held[holder] -= 1
                self._n_ended[holder] += 1
        self.holders[key] = worker = self._free.pop()
        self._n_held[worker] += 1
