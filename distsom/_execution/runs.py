"""Runs of neighbouring blocks, each of which is one task. Their number goes by the workers, and not by the blocks."""

import bisect
import itertools
import operator
import pickle
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

import cloudpickle
from dask.task_spec import DataNode, Task, TaskRef

from .._data.block import NarrowBlock
from .._data.table import Read
from .._numerics.threads import serial_blas
from .connection import current_engine
from .engines.base import Watch
from .engines.team import Team
from .graphs import Planner, needs_other_tasks, unique_name
from .progress import Pass

_MOST_PER_THREAD = 64  # Blocks in a run, which bounds the work that a lost worker or Ctrl-C wastes.
_Result = TypeVar("_Result")


class Run(NamedTuple):
    numbers: Sequence[int]
    items: object  # An argument that reaches the task as an iterable of blocks, or of their reads.
    team: Team | None = None  # None for a single block that is an ordinary task.


def _power_of_two_within(count: float) -> int:
    return 1 << max(int(count).bit_length() - 1, 0)


def run_lengths(n_blocks: int, n_threads: int, team: int, runs_per_team: int) -> Iterator[int]:
    """Powers of two, so that each run is one subtree of the sums. The last are shorter, so that all end together."""
    n_teams = max(n_threads // team, 1)
    enough = min(_power_of_two_within(2 * team - 1), _power_of_two_within(n_blocks / n_teams))
    usual = _power_of_two_within(min(n_blocks / n_teams / runs_per_team, _MOST_PER_THREAD * team))
    while n_blocks > 0:
        length = max(min(usual, _power_of_two_within(n_blocks / n_teams / 2)), usual // 4, enough)
        yield min(length, n_blocks)
        n_blocks -= length


class _Packed:
    """Reads as compressed bytes, so that the driver pickles them once for all passes, and a scheduler never does."""

    def __init__(self, read: Callable[[int], Read[object]], numbers: Sequence[int]) -> None:
        self._read, self._numbers, self._packed = read, numbers, b""

    def __getstate__(self) -> dict[str, bytes]:
        self._packed = self._packed or zlib.compress(cloudpickle.dumps(list(map(self._read, self._numbers))), 1)
        return {"_packed": self._packed}

    def __iter__(self) -> Iterator[Read[object]]:
        return iter(pickle.loads(zlib.decompress(self._packed)))


def _together(*items: object) -> tuple[object, ...]:
    return items


def _ready(item: object) -> object:
    return item() if isinstance(item, Read) else item.widened() if isinstance(item, NarrowBlock) else item


def each_result(team: Team | None, function: Callable[..., _Result], items: Iterable[Any], *more: Iterable[Any]) -> Any:
    """On a worker: a context that gives `function(block, *more)` for each block of a run, in order."""

    def work(given: tuple[Any, ...]) -> _Result:
        with serial_blas():
            return function(_ready(given[0]), *given[1:])

    return closing((team or Team()).map(work, zip(items, *more, strict=True)))


def _map_run(
    team: Team | None, function: Callable[[Any, int], _Result], numbers: Sequence[int], items: Iterable[Any]
) -> tuple[_Result, ...]:
    with each_result(team, function, items, numbers) as results:
        return tuple(results)


def _read_run(team: Team | None, items: Iterable[Any]) -> tuple[object, ...]:
    """Unlike `each_result`, it leaves a narrow block so."""
    with serial_blas():
        return tuple((team or Team()).map(lambda item: item() if isinstance(item, Read) else item, items))


def _itself(item: _Result, number: int) -> _Result:
    return item


class Source(ABC):
    """Numbered blocks, or other results of reads, as tasks get them."""

    def __init__(self, count: int) -> None:
        self.count, self.planner = count, Planner()

    @abstractmethod
    def task(self, number: int) -> Task:
        """A task, to be nested in another, that gives one block."""

    def runs(self, numbers: Sequence[int]) -> list[Run]:
        return [Run((number,), Task(None, _together, self.task(number))) for number in numbers]

    def map(
        self,
        task_name: str,
        function: Callable[[Any, int], Any] = _itself,
        current: Pass | None = None,
        numbers: Sequence[int] | None = None,
    ) -> list[Any]:
        """Apply a function now to each block and its number, or to those with these `numbers`."""
        name, model = unique_name(task_name), DataNode(unique_name("model"), function)
        runs = self.runs(range(self.count) if numbers is None else numbers)
        tasks = [Task((name, i), _map_run, run.team, model.ref(), run.numbers, run.items) for i, run in enumerate(runs)]
        watch: Watch = {(name, i): current.counter(len(run.numbers)) for i, run in enumerate(runs) if current}
        results = current_engine().run(self.planner.graph([model, *tasks]), [task.key for task in tasks], watch)
        return list(itertools.chain.from_iterable(results))


class Reads(Source):
    """Blocks that are read in each pass.

    They go singly on threads, where a task costs next to nothing. They do too if they are not `self_contained`: if they
    hold the caller's rows, or need tasks of their own, as the first shows for lazy arrays and frames.
    """

    def __init__(self, read: Callable[[int], Read[Any]], count: int, self_contained: bool) -> None:
        super().__init__(count)
        self.read, self.self_contained = read, self_contained
        self._packed: dict[Sequence[int], _Packed] = {}

    def task(self, number: int) -> Task:
        return self.planner.task(self.read(number))

    def runs(self, numbers: Sequence[int]) -> list[Run]:
        engine = current_engine()
        if engine.shares_memory or not self.self_contained or needs_other_tasks(self.read(numbers[0])):
            return super().runs(numbers)
        team, numbers = engine.team(), numbers if isinstance(numbers, range) else tuple(numbers)
        lengths = run_lengths(len(numbers), engine.capacity().threads, team.size, engine.runs_per_team)
        ends = itertools.accumulate(lengths, initial=0)
        cut = [numbers[start:stop] for start, stop in itertools.pairwise(ends)]
        self._packed = {own: self._packed.get(own) or _Packed(self.read, own) for own in cut}
        return [Run(own, packed, team) for own, packed in self._packed.items()]


class Kept(Source):
    """Blocks that stay in the workers' memory while this lives."""

    def __init__(self, reads: Reads) -> None:
        super().__init__(reads.count)
        self._name, runs = unique_name("read-block"), reads.runs(range(reads.count))
        self._numbers, self._has_teams = [run.numbers for run in runs], runs[0].team is not None
        tasks = [Task((self._name, i), _read_run, run.team, run.items) for i, run in enumerate(runs)]
        self.planner.upstream = current_engine().keep(reads.planner.graph(tasks), [task.key for task in tasks], {})

    def task(self, number: int) -> Task:
        place = bisect.bisect_right(self._numbers, number, key=operator.itemgetter(0)) - 1
        kept = Task(None, operator.getitem, TaskRef((self._name, place)), number - self._numbers[place][0])
        return Task(None, _ready, kept)

    def runs(self, numbers: Sequence[int]) -> list[Run]:
        if len(numbers) < self.count:
            return super().runs(numbers)
        team = current_engine().team() if self._has_teams else None
        return [Run(own, TaskRef((self._name, i)), team) for i, own in enumerate(self._numbers)]
