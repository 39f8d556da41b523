"""What a pass leaves in the workers' memory, such as a sample of its rows, for later tasks to work on."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from dask.task_spec import DataNode, Task, TaskRef

from .._data import Block
from .._numerics.threads import serial_blas
from .connection import current_engine
from .engines.base import Graph, Watch
from .graphs import unique_name
from .progress import Pass

_Result = TypeVar("_Result")


def _of_items(function: Callable[[list[Any]], _Result], *parts: Sequence[object]) -> tuple[_Result]:
    with serial_blas():
        return (function([item for part in parts for item in part]),)


class Shelf:
    """Items in the order of their blocks, in parts that each lie on one worker. A lost part is made anew.

    How they are cut into parts depends on the engine, so no result may depend on that.
    """

    def __init__(self, draw: Callable[[Block], object]) -> None:
        self.draw = draw  # It gives a block's item.
        self._parts: Graph = {}

    def __len__(self) -> int:
        return len(self._parts)

    def fill(self, graph: Graph, parts: list[Hashable], result: Hashable, watch: Watch) -> list[Any]:
        """Run a graph, keep its `parts`, and give the list that is its `result`."""
        engine, fetch = current_engine(), Task(unique_name("fetch-sum"), list, TaskRef(result))
        kept = engine.keep(graph, [*parts, result], watch)
        self._parts |= {key: kept[key] for key in parts}
        return engine.run({result: kept[result], fetch.key: fetch}, [fetch.key], {})[0]

    def _graph(
        self, function: Callable[[list[Any]], object], name: str, n_tasks: int, current: Pass
    ) -> tuple[Graph, list[Hashable], Watch]:
        model, name, keys = DataNode(unique_name("model"), function), unique_name(name), list(self._parts)
        shares = [keys[len(keys) * i // n_tasks : len(keys) * (i + 1) // n_tasks] for i in range(n_tasks)]
        tasks = [Task((name, i), _of_items, model.ref(), *map(TaskRef, own)) for i, own in enumerate(shares)]
        watch = {task.key: current.counter(len(own)) for task, own in zip(tasks, shares, strict=True)}
        return self._parts | {task.key: task for task in (model, *tasks)}, list(watch), watch

    def gather(self, function: Callable[[list[Any]], object], name: str, n_parts: int, current: Pass) -> None:
        """Put in their place up to so many parts, each of the one item that a function makes of some neighbours."""
        graph, keys, watch = self._graph(function, name, min(n_parts, len(self)), current)
        kept = current_engine().keep(graph, keys, watch)
        self._parts = {key: kept[key] for key in keys}

    def map(self, function: Callable[[list[Any]], _Result], name: str, current: Pass) -> list[_Result]:
        """Apply a function to the items of each part."""
        return [result for [result] in current_engine().run(*self._graph(function, name, len(self), current))]

    def clear(self) -> None:
        self._parts = {}
