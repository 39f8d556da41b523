"""A Ray cluster, running the same Dask graphs with one Ray task for each graph task."""

import functools
import logging
import os
import socket
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import ray
from dask._task_spec import convert_legacy_graph, cull
from dask.core import flatten
from dask.local import nested_get
from dask.order import order
from dask.task_spec import DataNode
from dask.utils import key_split
from ray._private import ray_constants
from ray.util import metrics

from .._errors import redact
from .base import Capacity, Engine, Graph, Watch

_TASKS_PER_CPU = 4
_CACHED_SHARE = 0.5  # of the object stores
_RETRIES = 10  # after a lost worker or node; an exception is never retried
_GAUGES = {
    "pass": "The number of the pass that ended last",
    "rows_per_second": "Rows per second in that pass",
    "error": "The model's error in that pass",
}


def _execute(task: Any, names: list[Any], *values: Any) -> tuple[Any, None]:
    """The second result lets the driver see an error without fetching the value."""
    return task(dict(zip(names, values, strict=True))), None


@functools.cache
def _gauge(name: str, job: str) -> Any:
    return metrics.Gauge(f"distsom_{name}", _GAUGES[name], tag_keys=("task",))


def _set_gauges(event: dict[str, Any]) -> None:
    job = ray.get_runtime_context().get_node_id()  # a gauge does not outlive its Ray session
    for name in _GAUGES.keys() & event.keys():
        _gauge(name, job).set(event[name], {"task": event["task"]})


def _await_port(address: str, timeout: float) -> None:
    """Ray's own retries take minutes, and cannot be set."""
    url = urlsplit(address if "://" in address else f"//{address}")
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        with suppress(OSError), socket.create_connection((url.hostname, url.port or 10001), left):
            return
        time.sleep(0.2)
    raise ConnectionError(f"No Ray cluster answered at {redact(address)} within {timeout:g} s.")


class RayEngine(Engine):
    def __init__(self) -> None:
        super().__init__()
        self._remote: dict[str, Any] = {}

    def _init(self, address: str, **options: Any) -> None:
        self.started.callback(ray.shutdown)
        try:
            # Under `uv run`, Ray would upload the working directory.
            with mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
                context = ray.init(address, logging_level=logging.WARNING, **options)
        except BaseException:
            self.started.close()
            raise
        if context.dashboard_url:
            self.dashboard_link = "http://" + context.dashboard_url.removeprefix("http://")

    @classmethod
    def start(cls, n_cpus: int | None, store_bytes: int | None) -> "RayEngine":
        engine = cls()
        # Listen on loopback alone. Child processes read the variable; this one read it on import.
        settings = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}
        for name, value in settings.items():
            previous = os.environ.get(name)
            os.environ[name] = value
            if previous is None:
                engine.started.callback(os.environ.pop, name, None)
            else:
                engine.started.callback(os.environ.__setitem__, name, previous)
        engine.started.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        engine._init("local", num_cpus=n_cpus, object_store_memory=store_bytes)
        return engine

    @classmethod
    def join(cls, address: str, timeout: float) -> "RayEngine":
        engine = cls()
        if address != "auto":
            _await_port(address, timeout)
        engine._init(address)
        return engine

    @staticmethod
    def is_running() -> bool:
        return ray.is_initialized()

    def _nodes(self) -> list[dict[str, float]]:
        return [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]

    def n_workers(self) -> int:
        return len(self._nodes())

    def capacity(self) -> Capacity:
        nodes = self._nodes()
        cpus = [max(1, int(node["CPU"])) for node in nodes] or [1]
        memory = min((node.get("memory", float("inf")) for node in nodes), default=float("inf"))
        stores = sum(node.get("object_store_memory", 0) for node in nodes)
        return Capacity(sum(cpus), max(cpus), memory, _CACHED_SHARE * stores)

    @property
    def scheduler(self) -> Any:
        return self._get

    def _get(self, graph: Any, keys: Any, **_: Any) -> Any:
        graph = graph if isinstance(graph, Mapping) else graph.__dask_graph__()
        flat = list(flatten([keys]))
        return nested_get(keys, dict(zip(flat, self.run(dict(graph), flat, {}), strict=True)))

    def run(self, graph: Graph, keys: list[Any], watch: Watch) -> list[Any]:
        references = self._submit(graph, keys, watch)
        return _fetch([references[key] for key in keys])

    def keep(self, graph: Graph, keys: list[Any]) -> Graph:
        references = self._submit(graph, keys, {})
        return {key: DataNode(key, references[key]) for key in keys}

    def _function(self, key: Any) -> Any:
        name = key_split(key)
        if name not in self._remote:
            self._remote[name] = ray.remote(name=name, num_returns=2, max_retries=_RETRIES)(_execute)
        return self._remote[name]

    def _submit(self, graph: Graph, keys: list[Any], watch: Watch) -> dict[Any, Any]:
        """Run the graph depth first, with a bounded number of tasks in flight and no result held too long."""
        graph = cull(convert_legacy_graph(graph), set(keys))
        users = Counter([*keys, *(name for task in graph.values() for name in task.dependencies)])
        references: dict[Any, Any] = {}
        flying: dict[Any, Any] = {}
        window, checked = 0, float("-inf")

        def land() -> None:
            done = ray.wait(list(flying))[0]
            _fetch(done)
            watch.get(flying.pop(done[0]), lambda: None)()

        try:
            for key in sorted(graph, key=order(graph).__getitem__):
                task = graph[key]
                if isinstance(task, DataNode):
                    references[key] = task.value if isinstance(task.value, ray.ObjectRef) else ray.put(task.value)
                    continue
                if time.monotonic() > checked + 5:  # the cluster may grow
                    window, checked = _TASKS_PER_CPU * (self.capacity().threads + 1), time.monotonic()
                while len(flying) >= window:
                    land()
                names = list(task.dependencies)
                references[key], flag = self._function(key).remote(task, names, *map(references.get, names))
                flying[flag] = key
                for name in names:
                    users[name] -= 1
                    if not users[name]:
                        del references[name]
            while flying:
                land()
        except BaseException:
            for flag in flying:
                ray.cancel(flag)
            raise
        return references

    def publish(self, event: dict[str, Any]) -> None:
        if ray.util.client.ray.is_connected():  # this process is outside the cluster, and has no agent
            ray.remote(num_cpus=0)(_set_gauges).remote(event)
        else:
            _set_gauges(event)


def _fetch(references: list[Any]) -> list[Any]:
    try:
        return ray.get(references)
    except ray.exceptions.RayTaskError as error:
        cause = error.cause
        while isinstance(cause, ray.exceptions.RayTaskError):
            cause = cause.cause
        if isinstance(cause, ValueError | OSError | MemoryError):
            raise cause from None  # it speaks for itself, without the worker's traceback
        raise
