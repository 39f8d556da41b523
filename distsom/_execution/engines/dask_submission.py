"""One graph on its way through a Dask cluster."""

import asyncio
import concurrent.futures
import itertools
import queue
import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from contextlib import nullcontext
from typing import Any

import distributed
from dask import annotate

from .base import Graph, Opaque, Watch, in_order
from .dask_cluster import Cluster
from .internals import PLACED_BY
from .team import team_of
from .waiting import TICK


class Submission:
    def __init__(self, cluster: Cluster, keys: list[Hashable], watch: Watch) -> None:
        self.cluster, self.keys, self.watch = cluster, keys, watch
        self.futures: dict[Hashable, distributed.Future] = {}  # Those of `keys`, and those that have yet to end.
        self._wanted, self._n_awaited = set(keys), 0
        self._ended: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
        self._holders: dict[Hashable, str] = {}  # The worker that each run has been dealt to, until it ends.
        self._n_held, self._n_ended = Counter[str](), Counter[str]()  # The runs of each worker.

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

    def _wait(self) -> None:
        """For one task to end, or for a tick."""
        try:
            future = self._ended.get(timeout=TICK)
        except queue.Empty:
            self.cluster.look()
            return
        self.cluster.note_progress()
        self._n_awaited -= 1
        if future.status in ("error", "cancelled"):
            future.result()
        if future.key in self.watch:
            self.watch[future.key]()
        if future.key not in self._wanted:
            del self.futures[future.key]
        if holder := self._holders.pop(future.key, None):
            self._n_held[holder] -= 1
            self._n_ended[holder] += 1

    def start(self, graph: Graph, places: Mapping[Hashable, str] | None = None) -> None:
        """Tasks that take a whole worker are dealt out, unless their blocks are kept and so have a place already."""
        teams = [team.size for team in map(team_of, graph.values()) if team]
        if max(teams, default=1) > 1 and not any(isinstance(task, distributed.Future) for task in graph.values()):
            return self._deal(graph)
        options = {"priority": {key: -place for place, key in enumerate(graph)}.get} if teams else {}
        for future in self._submit(graph, list(dict.fromkeys([*self.keys, *self.watch])), places or {}, **options):
            self._await(future)

    def _free_workers(self) -> list[str]:
        """Those with no run, or else those with none in wait. None waits at one that lags far behind the others."""
        workers = self.cluster.workers()
        least = self._n_ended.total() / (2 * len(workers) or 1) - 1
        idle = [worker for worker in workers if not self._n_held[worker]]
        return idle or [worker for worker in workers if self._n_held[worker] < 2 and self._n_ended[worker] >= least]

    def _deal(self, graph: Graph) -> None:
        """Dask counts each task as one thread, and would give a worker as many runs as it has threads.

        Here a worker has one run in hand and one in wait, and gets another as one ends. So a slow worker takes fewer.
        Tasks are gathered while there is news to take in, so a busy cluster gets them in fewer messages.
        """
        inputs: Graph = {}  # The futures that tasks still to come will need.
        gathered: dict[Hashable, list[Hashable]] = {}  # Each with the inputs that none needs after it.
        free: list[str] = []

        def send() -> None:
            tasks = {name: inputs[name] for key in gathered for name in graph[key].dependencies if name in inputs}
            places = {key: self._holders[key] for key in gathered if key in self._holders}
            for future in self._submit(tasks | {key: graph[key] for key in gathered}, list(gathered), places):
                inputs[future.key] = future
                if future.key in places or future.key in self._wanted or future.key in self.watch:
                    self._await(future)
            for name in itertools.chain(*gathered.values()):
                del inputs[name]
            gathered.clear()

        for key, spent in in_order(graph):
            if team_of(graph[key]):
                while not (free := free or self._free_workers()):
                    if gathered and self._ended.empty():
                        send()
                    self._wait()
                self._holders[key] = free.pop()
                self._n_held[self._holders[key]] += 1
            gathered[key] = spent
        send()

    def finish(self) -> None:
        while self._n_awaited:
            self._wait()

    def results(self) -> list[Any]:
        self.finish()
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
