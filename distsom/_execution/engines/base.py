"""What an engine must do: run graphs, and say what it has to run them with."""

import functools
import pkgutil
import uuid
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeAlias

import psutil
from dask.order import order
from dask.task_spec import DataNode, GraphNode

from ... import __version__
from .team import Team, team_of

Graph: TypeAlias = dict[Hashable, GraphNode]
Event: TypeAlias = dict[str, str | float]
Watch: TypeAlias = Mapping[Hashable, Callable[[], None]]
TIMEOUT = 30
VERSION_QUESTION = functools.partial(pkgutil.resolve_name, "distsom:__version__")  # It is unpickled without distsom.
PROGRAM_BYTES = 330 * 10**6  # A worker that has loaded distsom and its compiled kernels.

# For each version of Linux's control groups: the folder, the file of used memory, and the part that can be reclaimed.
_CGROUPS = (
    ("/sys/fs/cgroup", "memory.current", "inactive_file"),
    ("/sys/fs/cgroup/memory", "memory.usage_in_bytes", "total_inactive_file"),
)


class Capacity(NamedTuple):
    threads: int  # over all workers
    threads_per_worker: int
    worker_memory: float  # of the smallest worker; infinite if unknown
    cache: float  # bytes of blocks that may be kept between passes


class Opaque(dict[Hashable, GraphNode]):
    """A graph that Dask gives a unique name, and not one that it finds by hashing all that is in it."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._name = uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._name


def has_runs(graph: Graph) -> bool:
    """A graph of runs of blocks lists its tasks in the order in which they should be begun."""
    return any(map(team_of, graph.values()))


def in_order(graph: Graph, wanted: Iterable[Hashable] = ()) -> Iterator[tuple[Hashable, list[Hashable]]]:
    """Depth first, and each task after those that it needs. With each come the results that none needs after it."""
    users = Counter([*wanted, *(name for task in graph.values() for name in task.dependencies)])
    places = {key: not isinstance(task, DataNode) for key, task in graph.items()} if has_runs(graph) else order(graph)
    for key in sorted(graph, key=places.__getitem__):
        users.subtract(graph[key].dependencies)
        yield key, [name for name in graph[key].dependencies if not users[name]]


@functools.cache
def machine_memory() -> int:
    """This machine's memory, or its container's limit if that is lower."""
    total = psutil.virtual_memory().total
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        try:
            with open(path) as file:
                return min(total, int(file.read()))
        except (OSError, ValueError):
            continue
    return total


def free_memory() -> int:
    """What this process could take now, without swapping and within its container's limit."""
    free = psutil.virtual_memory().available
    for folder, used, cached in _CGROUPS:
        try:
            counts = dict(line.split() for line in Path(folder, "memory.stat").read_text().splitlines())
            return min(free, machine_memory() - int(Path(folder, used).read_text()) + int(counts[cached]))
        except (OSError, ValueError, KeyError):
            continue
    return free


def other_version(who: str, its: object, the_drivers: str) -> ImportError:
    """Another version may compute other sums, or none."""
    return ImportError(f"{who} has distsom {its}, but the driver has {the_drivers}. Install the same on all.")


def check_version(who: str, answer: object) -> None:
    """On the driver, for an answer to `VERSION_QUESTION`."""
    if answer != __version__:
        raise other_version(who, answer, __version__)


class Engine(ABC):
    name: ClassVar[str]
    dashboard_link: str | None = None
    shares_memory = False
    # In a pass. A worker that is five times as slow ends its second run when the others have done the rest.
    runs_per_team = 8
    # Runs. Watching a task costs a Dask client about as much as the task costs the scheduler.
    most_watched: float = 64

    def __init__(self) -> None:
        self.started = ExitStack()  # closes what this engine started, and nothing else

    @property
    @abstractmethod
    def scheduler(self) -> object:
        """The value for Dask's `scheduler` setting."""

    @abstractmethod
    def capacity(self) -> Capacity: ...

    def n_workers(self) -> int:
        return 1

    def team(self) -> Team:
        """The threads that each run of blocks gets."""
        return Team()

    def on_each_host(self, question: Callable[[], bool]) -> dict[str, bool]:
        """The answer of each host that has a worker now."""
        return {"this host": question()}

    def check_installed(self) -> None:  # noqa: B027  (threads are the driver's own)
        """Refuse a cluster that lacks this version of distsom."""

    def check_memory(self, block_bytes: float) -> None:  # noqa: B027  (only Dask's workers wait for memory)
        """Refuse workers that would wait for ever for the memory of the program and one such block."""

    @abstractmethod
    def run(self, graph: Graph, keys: list[Hashable], watch: Watch) -> list[Any]:
        """The values of `keys`. Each callback in `watch` is called when its key is done."""

    @abstractmethod
    def keep(self, graph: Graph, keys: list[Hashable], watch: Watch) -> Graph:
        """Hold sequences, such as of blocks with their hints, in the workers' memory while the returned graph lives.

        If nothing is watched, it may return before they have been made.
        """

    def span(self, name: str) -> AbstractContextManager[object]:
        return nullcontext()

    def publish(self, event: Event) -> None:  # noqa: B027  (threads have no dashboard)
        """Show a finished pass on the dashboard."""
