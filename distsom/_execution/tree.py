"""Send a model to the blocks, reduce each to a few sums, and add the sums in a fixed tree.

The sums meet in a binary tree over the blocks' places. However the blocks are cut into tasks, and the tasks into the
waves that bound the bytes of live sums, only the two halves of a subtree are ever added. So no cut can change a bit.
"""

import bisect
import functools
import itertools
import operator
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from dask.task_spec import DataNode, Task

from .._data import Block
from .._numerics.threads import serial_blas
from .connection import current_engine
from .engines.team import Team
from .graphs import Planner, in_runs, unique_name
from .progress import Pass
from .runs import Run, Source, each_result
from .shelf import Shelf

_LIVE_BYTES = 2**26  # Of partial sums, for each thread of the engine.
_FAN_IN = 8
WAVE_SECONDS = 30.0  # Of a pass that may be left halfway.
_Sums = TypeVar("_Sums")


class Reduction(Protocol[_Sums]):
    """What goes to the workers in one pass, so it must be small and picklable."""

    task_name: str
    partial_bytes: int  # About the size of one block's sums.

    def chunk(self, block: Block) -> _Sums: ...

    def combine(self, a: _Sums, b: _Sums) -> _Sums: ...


class _Subtree(NamedTuple):
    first: int  # The place of its first block.
    size: int
    sums: Any


def _joined(reduction: Reduction[Any], *neighbours: Iterable[_Subtree]) -> list[_Subtree]:
    """As in counting in binary, the two halves of a subtree become one."""
    whole: list[_Subtree] = []
    with serial_blas():
        for right in itertools.chain(*neighbours):
            while whole and whole[-1].size == right.size and whole[-1].first % (2 * right.size) == 0:
                left = whole.pop()
                right = _Subtree(left.first, 2 * left.size, reduction.combine(left.sums, right.sums))
            whole.append(right)
    return whole


def _reduce_run(team: Team | None, reduction: Reduction[Any], first: int, items: Iterable[Any]) -> list[_Subtree]:
    with each_result(team, reduction.chunk, items) as results:
        return _joined(reduction, (_Subtree(place, 1, sums) for place, sums in enumerate(results, first)))


def _reduce_and_draw(
    team: Team | None, reduction: Reduction[Any], first: int, items: Iterable[Any], draw: Callable[[Block], object]
) -> tuple[list[_Subtree], list[object]]:
    drawn = []

    def leaves(results: Iterable[tuple[object, object]]) -> Iterator[_Subtree]:
        for place, (sums, item) in enumerate(results, first):
            drawn.append(item)
            yield _Subtree(place, 1, sums)

    with each_result(team, lambda block: (reduction.chunk(block), draw(block)), items) as results:
        return _joined(reduction, leaves(results)), drawn


class _Wave:
    """The tasks for some runs, in the order in which they should be begun."""

    def __init__(
        self, reduction: Reduction[Any], runs: Sequence[tuple[int, Run]], current: Pass, shelf: Shelf | None
    ) -> None:
        self._model, self._current, self._shelf = DataNode(unique_name("model"), reduction), current, shelf
        self._drawn: list[Hashable] = []
        self._name, self._sum_name = unique_name(reduction.task_name), unique_name(f"{reduction.task_name}-sum")
        self._fan_in = _FAN_IN if reduction.partial_bytes * _FAN_IN <= _LIVE_BYTES else 2
        self._watched_runs = 1 if len(runs) <= current_engine().most_watched else self._fan_in
        self._tasks: list[Task] = []
        self._watch: dict[Hashable, Callable[[], None]] = {}
        self._root = self._add(runs, is_watched=False)

    def _leaf(self, first: int, run: Run) -> Task:
        arguments = run.team, self._model.ref(), first, run.items
        if self._shelf is None:
            return Task((self._name, first), _reduce_run, *arguments)
        both = Task((self._name, first), _reduce_and_draw, *arguments, self._shelf.draw)
        self._drawn.append(unique_name("keep-sample"))
        self._tasks += [both, Task(self._drawn[-1], operator.getitem, both.ref(), 1)]
        return Task((self._sum_name, len(self._tasks)), operator.getitem, both.ref(), 0)

    def _add(self, runs: Sequence[tuple[int, Run]], is_watched: bool) -> Task:
        """Add the task that sums up these runs, after all that it needs."""
        is_few = len(runs) <= self._watched_runs
        if len(runs) == 1:
            task = self._leaf(*runs[0])
        else:
            span = 1
            while span * self._fan_in < len(runs):
                span *= self._fan_in
            parts = [self._add(group, is_few).ref() for group in in_runs(runs, span)]
            task = Task((self._sum_name, len(self._tasks)), _joined, self._model.ref(), *parts)
        if is_few and not is_watched:
            self._watch[task.key] = self._current.counter(sum(len(run.numbers) for _, run in runs))
        self._tasks.append(task)
        return task

    def run(self, planner: Planner) -> list[_Subtree]:
        graph = planner.graph([self._model, *self._tasks])
        if self._shelf is not None:
            return self._shelf.fill(graph, self._drawn, self._root.key, self._watch)
        return current_engine().run(graph, [self._root.key], self._watch)[0]


@dataclass
class Halfway:
    """How far a pass has come. One that has this goes in short waves, after each of which its sums can be saved."""

    subtrees: list[Any]
    after_wave: Callable[[], None]
    blocks_per_second: float = 0

    def n_runs(self, left: Sequence[tuple[int, Run]], n_threads: int) -> int:
        """Those of the next wave. It has two for each team at least, since all wait for its end."""
        least, last = 2 * max(n_threads // (left[0][1].team or Team()).size, 1), left[0][0]
        count = bisect.bisect(left, last + self.blocks_per_second * WAVE_SECONDS, key=operator.itemgetter(0))
        return max(count, least) if len(left) >= max(count, least) + least else len(left)


def reduce_in_tree(
    reduction: Reduction[_Sums],
    source: Source,
    numbers: Sequence[int],
    current: Pass,
    shelf: Shelf | None = None,
    halfway: Halfway | None = None,
) -> _Sums:
    """A `shelf` is filled from the same reading of each block."""
    threads, size = current_engine().capacity().threads, max(reduction.partial_bytes, 1)
    most_runs = 1 << (max(2 * threads - 1, threads * _LIVE_BYTES // size // 2, 1)).bit_length()
    subtrees: list[_Subtree] = halfway.subtrees if halfway else []
    n_done = sum(subtree.size for subtree in subtrees)
    current.counter(n_done)()
    runs = source.runs(numbers[n_done:]) if n_done < len(numbers) else []
    left = list(zip(itertools.accumulate((len(run.numbers) for run in runs), initial=n_done), runs, strict=False))
    with serial_blas():
        while left:
            count, began = min(halfway.n_runs(left, threads), most_runs) if halfway else most_runs, time.monotonic()
            wave, left = left[:count], left[count:]
            subtrees = _joined(reduction, subtrees, _Wave(reduction, wave, current, shelf).run(source.planner))
            if halfway and left:
                seconds = max(time.monotonic() - began, 1e-6)
                halfway.subtrees, halfway.blocks_per_second = subtrees, (left[0][0] - wave[0][0]) / seconds
                halfway.after_wave()
        sums = [subtree.sums for subtree in reversed(subtrees)]
        return functools.reduce(lambda right, left: reduction.combine(left, right), sums)
