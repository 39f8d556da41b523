"""Send a model to the blocks, reduce each to a few sums, and add the sums in a fixed tree.

The sums meet in a binary tree over the blocks' places. A task covers a subtree, and so does each wave of blocks that
is submitted to bound the bytes of live sums. Neither size can change a bit of the result.
"""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from dask.task_spec import DataNode, Task

from .._data.block import Block, Unread
from .._numerics.threads import serial_blas
from .connection import current_engine
from .engines.base import Watch
from .graphs import Planner, in_runs, unique_name
from .progress import Pass

_LIVE_BYTES = 2**26  # Of partial sums, for each thread of the engine.
_FAN_IN = 8
_Sums = TypeVar("_Sums")


class Reduction(Protocol[_Sums]):
    """What goes to the workers in one pass, so it must be small and picklable."""

    task_name: str
    partial_bytes: int  # About the size of one block's sums.

    def chunk(self, block: Block | Unread) -> _Sums: ...

    def combine(self, a: _Sums, b: _Sums) -> _Sums: ...


def _chunk(reduction: Reduction[_Sums], block: Block | Unread) -> _Sums:
    with serial_blas():
        return reduction.chunk(block)


def _combine(reduction: Reduction[_Sums], *partials: _Sums) -> _Sums:
    """Add neighbours in pairs, then those in pairs, and so on."""
    level: Sequence[_Sums] = partials
    while len(level) > 1:
        level = [*map(reduction.combine, level[::2], level[1::2]), *level[len(level) & ~1 :]]
    return level[0]


def _counters(tasks: list[Task], counts: list[int], current: Pass) -> Watch:
    return {task.key: current.counter(count) for task, count in zip(tasks, counts, strict=True)}


def _run_wave(reduction: Reduction[_Sums], runs: list[Sequence[Task]], planner: Planner, current: Pass) -> _Sums:
    """Each run of blocks is one task, which has one block in hand at a time."""
    model, name = DataNode(unique_name("model"), reduction), unique_name(reduction.task_name)
    fan_in = _FAN_IN if reduction.partial_bytes * _FAN_IN <= _LIVE_BYTES else 2
    level = [
        Task((name, i), _combine, model.ref(), *(Task(None, _chunk, model.ref(), block) for block in run))
        for i, run in enumerate(runs)
    ]
    tasks, counts = [model, *level], [len(run) for run in runs]
    # Watching a task costs the driver of a cluster about as much as the task costs its scheduler.
    watch = _counters(level, counts, current) if len(level) <= 64 else {}
    while len(level) > 1:
        name = unique_name(f"{reduction.task_name}-sum")
        level = [
            Task((name, i), _combine, model.ref(), *(task.ref() for task in group))
            for i, group in enumerate(in_runs(level, fan_in))
        ]
        tasks += level
        watch = watch or _counters(level, [sum(group) for group in in_runs(counts, fan_in)], current)
    return current_engine().run(planner.graph(tasks), [level[0].key], watch)[0]


def reduce_in_tree(
    reduction: Reduction[_Sums],
    numbers: Sequence[int],
    block_task: Callable[[int], Task],
    run_length: Callable[[int], int],
    planner: Planner,
    current: Pass,
) -> _Sums:
    threads, size = current_engine().capacity().threads, max(reduction.partial_bytes, 1)
    waves = in_runs(numbers, 1 << (max(2 * threads - 1, threads * _LIVE_BYTES // size // 2, 1)).bit_length())
    subtrees: list[_Sums] = []
    with serial_blas():
        for count, wave in enumerate(waves, 1):
            runs = in_runs(list(map(block_task, wave)), run_length(len(wave)))
            subtrees.append(_run_wave(reduction, runs, planner, current))
            # As in counting in binary, two subtrees of equal size become one.
            while len(subtrees) > (1 if count == len(waves) else count.bit_count()):
                subtrees[-2:] = [reduction.combine(*subtrees[-2:])]
    return subtrees.pop()
