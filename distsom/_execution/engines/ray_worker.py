"""The part of the Ray engine that runs in its workers."""

import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

import ray
from dask.task_spec import Task
from ray.util import metrics

from ... import __version__
from .base import Event, other_version

_GAUGES = {
    "pass": "The number of the pass that ended last",
    "rows_per_second": "Rows per second in that pass",
    "error": "The model's error in that pass",
}


class TaskInputs(NamedTuple):
    """What a task's arguments are: the values of `names`, and then the hints of those that are `kept`."""

    version: str  # The driver's.
    run: str
    names: list[Hashable]
    constant: list[Hashable]
    kept: list[Hashable]


@functools.lru_cache(maxsize=1)
def _first_copy(run: str, name: Hashable) -> list[object]:
    """Ray unpickles a model for each task. The first copy has built its tables, so the next tasks use that."""
    return []


def execute(task: Task, inputs: TaskInputs, *values: Any) -> tuple[object, dict[Hashable, ray.ObjectRef]]:
    """The task's value, and references to its new hints, by which the driver also sees an error."""
    if inputs.version != __version__:  # The node has joined since the driver asked.
        raise other_version(f"The Ray node {ray.util.get_node_ip_address()}", __version__, inputs.version)
    given = dict(zip(inputs.names, values, strict=False))
    for name in inputs.constant:
        first = _first_copy(inputs.run, name)
        first[:] = first or [given[name]]
        given[name] = first[0]
    for name, hints in zip(inputs.kept, values[len(given) :], strict=True):
        for block, own in zip(given[name], hints, strict=False):
            vars(block.hints).update(vars(own))
    value = task(given)
    left = {name: [getattr(item, "hints", None) for item in given[name]] for name in inputs.kept}
    # Put, not returned: Ray would make a lost result anew by running every earlier pass again.
    return value, {name: ray.put(hints) for name, hints in left.items() if any(hints)}


@functools.cache
def _gauge(name: str, job: str) -> metrics.Gauge:
    return metrics.Gauge(f"distsom_{name}", _GAUGES[name], tag_keys=("task",))


def set_gauges(event: Event) -> None:
    job = ray.get_runtime_context().get_node_id()  # a gauge does not outlive its Ray session
    for name in _GAUGES.keys() & event.keys():
        _gauge(name, job).set(event[name], {"task": event["task"]})
