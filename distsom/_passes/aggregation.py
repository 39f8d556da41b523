"""Send a model to the blocks, reduce each to a few sums, and add the sums in a fixed tree."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from dask.task_spec import DataNode, Task, TaskRef

from .._data.blocks import Block
from .._data.feed import Feed, in_runs
from .._data.source import unique_name
from .._engines import Graph, current_engine
from .._engines.base import Watch
from .._engines.progress import Pass, Progress
from .._numerics.threads import serial_blas

_LIVE_BYTES = 2**26  # of partial sums, for each thread of the engine
_FAN_IN = 8


class Aggregation(ABC):
    """One pass. The object is the model that goes to the workers, so it must be small and picklable."""

    name: str  # of its tasks on a dashboard, with no digit in it
    partial_bytes: int = 0  # about the size of what `chunk` returns

    @abstractmethod
    def chunk(self, block: Block) -> Any:
        """The sums of one block, which may have no rows. It must not change the block."""

    def combine(self, a: Any, b: Any) -> Any:
        """Tuples combine field by field, things with a `merge` method by that, and the rest by addition."""
        if a is None:
            return None
        if hasattr(a, "merged_with"):
            return a.merged_with(b)
        if isinstance(a, tuple):
            fields = map(self.combine, a, b)
            return type(a)(*fields) if hasattr(a, "_fields") else tuple(fields)
        return a + b

    def finalize(self, total: Any) -> Any:
        return total

    def error(self, result: Any) -> float | None:
        """The figure to show for this pass."""
        return None


class Together(Aggregation):
    """Several aggregations in one reading of the data."""

    def __init__(self, *parts: Aggregation) -> None:
        self.parts, self.name = parts, parts[0].name
        self.partial_bytes = sum(part.partial_bytes for part in parts)

    def chunk(self, block: Block) -> tuple[Any, ...]:
        return tuple(part.chunk(block) for part in self.parts)

    def combine(self, a: Any, b: Any) -> tuple[Any, ...]:
        return tuple(part.combine(x, y) for part, x, y in zip(self.parts, a, b, strict=True))

    def finalize(self, total: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(part.finalize(sums) for part, sums in zip(self.parts, total, strict=True))


def _chunk(aggregation: Aggregation, block: Block) -> Any:
    with serial_blas():
        return aggregation.chunk(block)


def _combine(aggregation: Aggregation, *partials: Any) -> Any:
    """Neighbours in pairs, then those in pairs."""
    level: Sequence[Any] = partials
    while len(level) > 1:
        level = [*map(aggregation.combine, level[::2], level[1::2]), *level[len(level) & ~1 :]]
    return level[0]


def _counters(tasks: list[Task], counts: list[int], current: Pass) -> Watch:
    return {task.key: current.counter(count) for task, count in zip(tasks, counts, strict=True)}


def _run_wave(feed: Feed, aggregation: Aggregation, blocks: range, fan_in: int, current: Pass) -> Any:
    model = DataNode(unique_name("model"), aggregation)
    name = unique_name(aggregation.name)
    runs, level = in_runs(blocks, feed.run_length(len(blocks))), []
    for run in runs:
        chunks = (Task(None, _chunk, TaskRef(model.key), feed.block(i)) for i in run)  # one block in hand at a time
        level.append(Task((name, run[0]), _combine, TaskRef(model.key), *chunks))
    counts = [len(run) for run in runs]
    graph: Graph = {node.key: node for node in [model, *level]}
    # Watching a task costs the driver of a cluster about as much as the task costs its scheduler.
    watch = _counters(level, counts, current) if len(level) <= 64 else {}
    while len(level) > 1:
        name = unique_name(f"{aggregation.name}-sum")
        level = [
            Task((name, i), _combine, TaskRef(model.key), *(task.ref() for task in group))
            for i, group in enumerate(in_runs(level, fan_in))
        ]
        graph |= {task.key: task for task in level}
        watch = watch or _counters(level, [sum(group) for group in in_runs(counts, fan_in)], current)
    return current_engine().run(feed.upstream(graph), [level[0].key], watch)[0]


def aggregate(
    feed: Feed,
    aggregation: Aggregation,
    progress: Progress | None = None,
    number: int = 1,
    of: int | None = None,
) -> Any:
    """Run one pass.

    The sums meet in a binary tree over the blocks' numbers. A task covers a subtree, and so does each wave
    of blocks that is submitted to bound the bytes of live sums. Neither size can change a bit of the result.
    """
    threads, size = current_engine().capacity().threads, max(aggregation.partial_bytes, 1)
    wave = 1 << (max(2 * threads - 1, threads * _LIVE_BYTES // size // 2, 1)).bit_length()
    fan_in = _FAN_IN if size * _FAN_IN <= _LIVE_BYTES else 2
    progress = progress or Progress()
    with (
        progress.one_pass(aggregation.name, feed.n_blocks, feed.n_rows, number, of) as current,
        serial_blas(),
    ):
        subtrees: list[Any] = []
        for count, first in enumerate(range(0, feed.n_blocks, wave), 1):
            blocks = range(first, min(first + wave, feed.n_blocks))
            subtrees.append(_run_wave(feed, aggregation, blocks, fan_in, current))
            last = blocks.stop == feed.n_blocks
            while len(subtrees) > (1 if last else count.bit_count()):
                subtrees[-2:] = [aggregation.combine(*subtrees[-2:])]
        result = aggregation.finalize(subtrees.pop())
        current.error = aggregation.error(result)
    return result
