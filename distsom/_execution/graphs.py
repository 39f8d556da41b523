"""From reads to tasks."""

import uuid
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeVar

from dask.core import flatten
from dask.task_spec import GraphNode, Task, TaskRef

from .._data.table import Chunk, Read
from .engines.base import Graph
from .engines.internals import as_tasks

_Item = TypeVar("_Item")


def unique_name(prefix: str) -> str:
    """Dask takes equal keys for equal values, so nothing here is ever named after its content."""
    return f"{prefix}-{uuid.uuid4().hex}"


def in_runs(items: Sequence[_Item], length: int) -> list[Sequence[_Item]]:
    return [items[first : first + length] for first in range(0, len(items), length)]


def needs_other_tasks(argument: object) -> bool:
    if isinstance(argument, Read):
        return argument.shared is not None or any(map(needs_other_tasks, argument.arguments))
    return isinstance(argument, Chunk)


class Planner:
    """Turns reads into tasks, and holds the tasks that those depend on."""

    def __init__(self) -> None:
        self.upstream: Graph = {}
        self._chunk_keys: dict[int, tuple[object, list[Hashable]]] = {}
        self._shared_keys: dict[Hashable, Hashable] = {}
        self._name = unique_name("read-partition")

    def _keys_of(self, collection: Any) -> list[Hashable]:
        if id(collection) not in self._chunk_keys:
            graph, keys = collection.__dask_graph__(), collection.__dask_keys__()
            if hasattr(collection, "chunks"):  # A frame comes optimised, since that can change its partitions.
                graph = collection.__dask_optimize__(graph, keys)
            self.upstream |= as_tasks(dict(graph))
            self._chunk_keys[id(collection)] = collection, list(flatten(keys))
        return self._chunk_keys[id(collection)][1]

    def _argument(self, given: object) -> object:
        if isinstance(given, Chunk):
            return TaskRef(self._keys_of(given.collection)[given.number])
        if not isinstance(given, Read):
            return given
        if given.shared is None:
            return self.task(given)
        if given.shared not in self._shared_keys:
            key = self._shared_keys[given.shared] = (self._name, len(self._shared_keys))
            self.upstream[key] = self.task(given, key)
        return TaskRef(self._shared_keys[given.shared])

    def task(self, read: Read[object], key: Hashable = None) -> Task:
        """A task with no key is to be nested in another."""
        if not any(map(needs_other_tasks, read.arguments)):
            return Task(key, read)
        return Task(key, read.function, *map(self._argument, read.arguments))

    def graph(self, tasks: Iterable[GraphNode]) -> Graph:
        """These tasks, and those that they need."""
        graph = {task.key: task for task in tasks}
        needed = [key for task in graph.values() for key in task.dependencies]
        while needed:
            key = needed.pop()
            if key not in graph and key in self.upstream:
                graph[key] = self.upstream[key]
                needed += getattr(graph[key], "dependencies", ())
        return graph
