"""Every use of a private part of Dask or Ray. Each fails with a message on a version that lacks it."""

import importlib.metadata
import pkgutil
import time
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dask.task_spec import GraphNode


def private_part(path: str, library: str) -> Any:
    """An object by its path, such as `dask._task_spec:cull`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        raise unknown_version(library, path) from None


def unknown_version(library: str, lacking: str) -> ImportError:
    return ImportError(
        f"This distsom does not know {library} {importlib.metadata.version(library)}, which lacks {lacking}. "
        f"Upgrade distsom, or install the {library} that requirements/runtime.txt names."
    )


def as_tasks(graph: Mapping[Hashable, object]) -> dict[Hashable, GraphNode]:
    """The graph of a Dask collection, in which a task may still be a tuple."""
    return private_part("dask._task_spec:convert_legacy_graph", "dask")(graph)


def only_needed(graph: dict[Hashable, GraphNode], keys: Iterable[Hashable]) -> dict[Hashable, GraphNode]:
    return private_part("dask._task_spec:cull", "dask")(graph, set(keys))


def adaptive_clusters(own: object) -> list[Any]:
    """The cluster objects in this process, and `own`, that scale themselves by their tasks."""
    every = [own, *private_part("distributed:SpecCluster._instances", "distributed")]
    return [cluster for cluster in every if getattr(cluster, "_adaptive", None)]


PLACED_BY = "distsom_placed_by"  # An annotation of the tasks that prefer a worker: the id of their client.


def wake_stranded_tasks(client_id: str, dask_scheduler: Any) -> None:
    """Dask offers a new worker no task that prefers another, if that task was left when there was no worker at all.

    This runs on the scheduler. It wakes only the tasks that this client placed, and none that waits for a resource.
    """
    if not all(hasattr(dask_scheduler, name) for name in ("unrunnable", "transitions")):
        raise unknown_version("distributed", "Scheduler.unrunnable or Scheduler.transitions")
    stranded = [
        task.key
        for task in dask_scheduler.unrunnable
        if (task.annotations or {}).get(PLACED_BY) == client_id and not task.resource_restrictions
    ]
    dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), f"distsom-wake-{time.time()}")


@contextmanager
def ray_switch_off(name: str) -> Iterator[None]:
    """Ray reads these switches from the environment when it is imported, which may have been long ago."""
    before = private_part(f"ray._private.ray_constants:{name}", "ray")
    constants = private_part("ray._private.ray_constants", "ray")
    setattr(constants, name, False)
    try:
        yield
    finally:
        setattr(constants, name, before)
