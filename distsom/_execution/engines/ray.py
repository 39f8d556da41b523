"""A Ray cluster, running the same Dask graphs with one Ray task for each graph task."""

import logging
import os
import time
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import ray
from dask.core import flatten
from dask.local import nested_get
from dask.task_spec import DataNode
from dask.utils import key_split
from ray.remote_function import RemoteFunction
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ... import __version__
from ..._errors import LostCluster
from ..._urls import safe_url
from .base import VERSION_QUESTION, Capacity, Engine, Event, Graph, Watch, check_version, has_runs, in_order
from .internals import as_tasks, only_needed, ray_switch_off
from .ray_cluster import Cluster, answers
from .ray_worker import TaskInputs, execute, set_gauges
from .team import Team, team_of
from .waiting import TICK

_TASKS_PER_TEAM = 4
_CACHED_SHARE = 0.5  # of the object stores
_LANDING_SECONDS = 10  # for the tasks in flight, after an error or Ctrl-C
_RETRIES = 10  # after a lost worker or node; an exception is never retried
_LEASE = "RAY_worker_lease_timeout_milliseconds"


class _Kept:
    """A run of blocks in the object store. Objects there cannot change, so their hints are an object of their own."""

    def __init__(self, blocks: ray.ObjectRef) -> None:
        self.blocks = blocks
        self.hints: ray.ObjectRef | tuple[()] = ()


def _kept_in(graph: Graph) -> dict[Hashable, _Kept]:
    return {key: task.value for key, task in graph.items() if isinstance(getattr(task, "value", None), _Kept)}


class RayEngine(Engine):
    name = "ray"
    runs_per_team = 4  # a slow worker delays a pass by one run alone, since none waits for it there
    most_watched = float("inf")  # this process hears of every task anyway

    def __init__(self, timeout: float) -> None:
        super().__init__()
        self._cluster = Cluster(timeout)
        self._remote: dict[tuple[str, int], RemoteFunction] = {}

    def _set_variable(self, name: str, value: str) -> None:
        """Until the engine is closed."""
        if name in os.environ:
            self.started.callback(os.environ.__setitem__, name, os.environ[name])
        else:
            self.started.callback(os.environ.pop, name, None)
        os.environ[name] = value

    def _init(self, address: str, **options: object) -> None:
        # By default a driver hands each worker back after half a second. The node then sees free CPUs and waiting
        # tasks, starts a process for each of those, and ends it unused.
        self._set_variable(_LEASE, os.environ.get(_LEASE, "10000"))
        self.started.callback(ray.shutdown)
        try:
            # Under `uv run`, Ray would upload the working directory.
            with ray_switch_off("RAY_ENABLE_UV_RUN_RUNTIME_ENV"):
                context = ray.init(address, logging_level=logging.WARNING, **options)
        except BaseException:
            self.started.close()
            raise
        if context.dashboard_url:
            self.dashboard_link = "http://" + context.dashboard_url.removeprefix("http://")

    @classmethod
    def start(cls, n_cpus: int | None, store_bytes: int | None, timeout: float) -> "RayEngine":
        engine = cls(timeout)
        # Listen on loopback alone. Child processes read the variable; this one read it on import.
        engine.started.enter_context(ray_switch_off("ENABLE_RAY_CLUSTER"))
        engine._set_variable("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        engine._set_variable("RAY_USAGE_STATS_ENABLED", "0")
        engine._init("local", num_cpus=n_cpus, object_store_memory=store_bytes)
        return engine

    @classmethod
    def join(cls, address: str, timeout: float) -> "RayEngine":
        engine = cls(timeout)
        if address != "auto" and not answers(address, timeout):
            raise ConnectionError(f"No Ray cluster answered at {safe_url(address)} within {timeout:g} s.")
        engine._init(address)
        return engine

    @staticmethod
    def is_running() -> bool:
        return ray.is_initialized()

    def n_workers(self) -> int:
        return len(self._cluster.nodes())

    def capacity(self) -> Capacity:
        nodes = [node["Resources"] for node in self._cluster.nodes()]
        cpus = [max(1, int(node["CPU"])) for node in nodes] or [1]
        memory = min((node.get("memory", float("inf")) for node in nodes), default=float("inf"))
        stores = sum(node.get("object_store_memory", 0) for node in nodes)
        return Capacity(sum(cpus), max(cpus), memory, _CACHED_SHARE * stores)

    def team(self) -> Team:
        return Team(self._cluster.team_size())

    def check_installed(self) -> None:
        for host, version in self.on_each_host(VERSION_QUESTION).items():
            check_version(f"The Ray node {host}", version)

    def on_each_host(self, question: Callable[[], Any]) -> dict[str, Any]:
        nodes = {node["NodeManagerAddress"]: node["NodeID"] for node in self._cluster.nodes()}
        function = ray.remote(name="check-paths", num_cpus=0)(lambda ask: ask())  # It needs no distsom there.
        places = {host: NodeAffinitySchedulingStrategy(node, soft=True) for host, node in nodes.items()}
        asked = [function.options(scheduling_strategy=place).remote(question) for place in places.values()]
        return dict(zip(nodes, self._results(asked), strict=True))

    @property
    def scheduler(self) -> object:
        return self._get

    def _get(self, graph: Any, keys: object, **_: object) -> object:
        graph = graph if isinstance(graph, Mapping) else graph.__dask_graph__()
        flat = list(flatten([keys]))
        return nested_get(keys, dict(zip(flat, self.run(dict(graph), flat, {}), strict=True)))

    def run(self, graph: Graph, keys: list[Hashable], watch: Watch) -> list[Any]:
        unseen = dict(watch)
        for _ in range(_RETRIES):
            try:
                return self._results(self._submit(graph, keys, unseen))
            except ray.exceptions.ObjectLostError:
                if not _kept_in(graph):
                    raise
            for run in _kept_in(graph).values():  # hints end with the worker that made them
                run.hints = ()
        return self._results(self._submit(graph, keys, unseen))

    def _results(self, references: list[ray.ObjectRef]) -> list[Any]:
        """A result may be lost before it arrives."""
        while True:
            with suppress(ray.exceptions.GetTimeoutError), _own_errors():
                return ray.get(references, timeout=TICK)
            self._cluster.look(1)

    def keep(self, graph: Graph, keys: list[Hashable], watch: Watch) -> Graph:
        references = self._submit(graph, keys, dict(watch))
        return {key: DataNode(key, _Kept(run)) for key, run in zip(keys, references, strict=True)}

    def _function(self, key: Hashable, n_cpus: int) -> RemoteFunction:
        name = key_split(key)
        if (name, n_cpus) not in self._remote:
            options = {"name": name, "num_cpus": n_cpus, "num_returns": 2, "max_retries": _RETRIES}
            self._remote[name, n_cpus] = ray.remote(**options)(execute)
        return self._remote[name, n_cpus]

    def _submit(
        self, graph: Graph, keys: list[Hashable], watch: dict[Hashable, Callable[[], None]]
    ) -> list[ray.ObjectRef]:
        """Run the graph depth first, with a bounded number of tasks in flight and no result held too long."""
        graph = graph if has_runs(graph) else only_needed(as_tasks(graph), keys)
        # The sums take as many CPUs as the runs. Beside those, each would get a new process, which takes seconds.
        widest = max((team.size for team in map(team_of, graph.values()) if team), default=1)
        references: dict[Hashable, ray.ObjectRef] = {}
        flying: dict[ray.ObjectRef, tuple[Hashable, ray.ObjectRef]] = {}
        window, checked = 0, float("-inf")
        run, kept = uuid.uuid4().hex, _kept_in(graph)

        def land() -> None:
            """Wait a tick for one task, and take all that have ended by then."""
            if not ray.wait(list(flying), timeout=TICK)[0]:
                return self._cluster.look(widest)
            self._cluster.note_progress()
            done = ray.wait(list(flying), num_returns=len(flying), timeout=0)[0]
            for flag, left in zip(done, _fetch(done), strict=True):
                for name, hints in left.items():
                    kept[name].hints = hints
                watch.pop(flying.pop(flag)[0], lambda: None)()

        try:
            for key, spent in in_order(graph, keys):
                task = graph[key]
                if isinstance(task, DataNode):
                    references[key] = kept[key].blocks if key in kept else ray.put(task.value)
                    continue
                if time.monotonic() > checked + 5:  # the cluster may grow
                    window, checked = _TASKS_PER_TEAM * (self.capacity().threads // widest + 1), time.monotonic()
                while len(flying) >= window:
                    land()
                names = list(task.dependencies)
                constant = [name for name in names if isinstance(graph[name], DataNode) and name not in kept]
                inputs = TaskInputs(__version__, run, names, constant, [name for name in names if name in kept])
                values = [*map(references.get, names), *(kept[name].hints for name in inputs.kept)]
                references[key], flag = self._function(key, widest).remote(task, inputs, *values)
                flying[flag] = key, references[key]
                for name in spent:
                    del references[name]
            while flying:
                land()
        except LostCluster:
            raise
        except BaseException:
            _abandon({flag: value for flag, (_, value) in flying.items()})
            raise
        return [references[key] for key in keys]

    def publish(self, event: Event) -> None:
        if ray.util.client.ray.is_connected():  # this process is outside the cluster, and has no agent
            ray.remote(num_cpus=0)(set_gauges).remote(event)
        else:
            set_gauges(event)


def _abandon(values: dict[ray.ObjectRef, ray.ObjectRef]) -> None:
    """Let the tasks in flight end: `ray.cancel` aborts this whole process if it meets one that is just ending."""
    if not values:
        return
    for flag in ray.wait(list(values), num_returns=len(values), timeout=_LANDING_SECONDS)[0]:
        try:
            ray.get(flag)
        except ray.exceptions.RayError:
            with suppress(ray.exceptions.RayError):  # or Ray prints each error that nobody fetched
                ray.get(values[flag], timeout=_LANDING_SECONDS)


def _fetch(references: list[ray.ObjectRef]) -> list[Any]:
    with _own_errors():
        return ray.get(references)


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError, ray.exceptions.LocalRayletDiedError):
        raise ConnectionError("Ray lost the workers of a task again and again.") from None
    except ray.exceptions.RayTaskError as error:
        cause = error.cause
        while isinstance(cause, ray.exceptions.RayTaskError):
            cause = cause.cause
        if isinstance(cause, (ValueError, OSError, MemoryError, ImportError, ray.exceptions.ObjectLostError)):
            raise cause from None  # it speaks for itself, without the worker's traceback
        raise
