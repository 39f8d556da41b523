"""A result for every row: in memory for input in memory, a Dask collection for any other, or a file."""

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from dask.task_spec import DataNode, GraphNode, Task

from .._data import Block, Columns
from .._data.columns import Values
from .._data.notes import Notes
from .._data.packing import key_of
from .._data.workplace import Parts
from .._data.writers.base import as_arrow
from .._data.writers.output import Output
from .._errors import warn
from .._numerics import Array
from .blocks import Blocks
from .engines.base import Opaque
from .graphs import unique_name
from .steps import is_written, steps_toward

if TYPE_CHECKING:
    from dask.array import Array as DaskArray
    from dask.dataframe import DataFrame as DaskFrame

    from .._passes.row_check import RowCheck

ArrayResult: TypeAlias = "Array | DaskArray"
FrameResult: TypeAlias = "pd.DataFrame | DaskFrame"
Write: TypeAlias = Callable[[int, Columns], Parts]  # Writes the block of some number.
_Result = TypeVar("_Result")


def _checking(
    function: Callable[[Block], _Result], check: "RowCheck", number: int, block: Block
) -> tuple[_Result, Array]:
    return function(block), check.of_block(block)


def _map_now(blocks: Blocks, function: Callable[[Block], _Result], check: "RowCheck", task_name: str) -> list[_Result]:
    results, sums = zip(*blocks.map(functools.partial(_checking, function, check), task_name), strict=True)
    check.finalize(np.sum(sums, axis=0))
    return list(results)


def _lazily(function: Callable[[Block], _Result], check: "RowCheck", number: int, block: Block) -> _Result:
    """Nothing sees all the blocks of a lazy result, so its first stands for them. Dask passes a worker's warning on."""
    if number == 0 and (message := check.far_rows(check.of_block(block))):
        (sys.modules["distributed"].warn if "distributed" in sys.modules else warn)(message)
    return function(block)


def map_to_array(blocks: Blocks, function: Callable[[Block], Array], task_name: str, check: "RowCheck") -> ArrayResult:
    if blocks.table.in_memory:
        return np.concatenate(_map_now(blocks, function, check, task_name))
    from dask.array import Array as DaskArray

    name, empty = unique_name(task_name), function(blocks.empty())
    blocks = blocks.for_results_of(empty.itemsize * int(np.prod(empty.shape[1:])))
    graph, _ = blocks.mapping(functools.partial(_lazily, function, check), name, *[0] * (empty.ndim - 1))
    lengths = (np.nan,) * blocks.n_blocks if blocks.n_rows is None else tuple(blocks.lengths)
    return DaskArray(graph, name, (lengths, *((size,) for size in empty.shape[1:])), meta=empty)


def _flat(cells: Values) -> Values:
    """In a frame, a column of vectors holds a list in each cell."""
    return pd.arrays.ArrowExtensionArray(as_arrow(cells)) if cells.ndim == 2 else cells


def as_frame(function: Callable[[Block], Columns], block: Block) -> pd.DataFrame:
    index = pd.RangeIndex(block.start, block.start + len(block.rows)) if block.index is None else block.index
    # pandas would choose a type for objects by their values, and so differently in an empty block.
    series = {
        name: pd.Series(_flat(cells), dtype=object if cells.dtype == object else None)
        for name, cells in function(block).items()
    }
    return pd.DataFrame(series).set_axis(index)


def row_bytes(empty: Columns) -> int:
    """About those of one row of results."""
    return sum(cells.dtype.itemsize * cells.shape[1] if cells.ndim == 2 else 8 for cells in empty.values())


def _numbered_from(start: int, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))


def _numbered_through(frames: list[GraphNode], task_name: str) -> tuple[list[GraphNode], list[GraphNode]]:
    """Tasks that number the rows of frames of unknown length, and the tasks that count for them."""
    name, counting = unique_name(task_name), unique_name("count-rows")
    starts: list[GraphNode] = [DataNode((counting, 0), 0)]
    for i, frame in enumerate(frames[:-1], 1):
        starts.append(Task((counting, i), operator.add, starts[-1].ref(), Task(None, len, frame.ref())))
    pairs = enumerate(zip(starts, frames, strict=True))
    return [Task((name, i), _numbered_from, start.ref(), frame.ref()) for i, (start, frame) in pairs], starts


def map_to_frame(
    blocks: Blocks, function: Callable[[Block], Columns], task_name: str, check: "RowCheck"
) -> FrameResult:
    """The index is that of an input frame, or else it counts the rows."""
    framed = functools.partial(as_frame, function)
    if blocks.table.in_memory:
        return pd.concat(_map_now(blocks, framed, check, task_name))
    from dask.dataframe import from_graph

    empty = as_frame(function, blocks.empty())
    blocks = blocks.for_results_of(row_bytes(function(blocks.empty())))
    graph, tasks = blocks.mapping(functools.partial(_lazily, framed, check), unique_name(task_name))
    if blocks.n_rows is None and blocks.table.empty_index is None:
        tasks, counting = _numbered_through(tasks, task_name)
        graph |= {task.key: task for task in [*tasks, *counting]}
    return from_graph(Opaque(graph), empty, (None,) * (len(tasks) + 1), [task.key for task in tasks], task_name)


def _write(
    write: Write, make: Callable[[Block], Columns], check: "RowCheck | None", number: int, block: Block
) -> Parts:
    return write(number, make(block))._replace(found=check and check.of_block(block))


def _write_by_start(write: Write, make: Callable[[Block], Columns], numbers: dict[int, int], block: Block) -> None:
    write(numbers[block.start], make(block))


@contextmanager
def written_in_passing(
    blocks: Blocks, function: Callable[[Block], Columns], output: Output, notes: Notes
) -> Iterator[Callable[[Block], None]]:
    """Gives a function that another job's pass must call on each of these counted blocks that has rows."""
    empty = function(blocks.empty())
    with output.written(notes, empty, blocks.starts) as write:
        numbers = {}
        for number, length in enumerate(blocks.lengths):
            if length:
                numbers[blocks.starts[number]] = number
            else:
                write(number, empty)
        yield functools.partial(_write_by_start, write, function, numbers)
        blocks.check_unchanged()


def map_to_file(
    blocks: Blocks,
    function: Callable[[Block], Columns],
    output: Output,
    notes: Notes,
    verbose: bool,
    check: "RowCheck | None" = None,
    job: str | None = None,
) -> None:
    """`job` is the key of the rows and the function. With one, finished parts outlive an interruption."""
    output.check_free(notes)
    empty = function(blocks.empty())
    blocks = blocks.for_results_of(row_bytes(empty))
    blocks = blocks.of_equal_length() if output.writer.needs_equal_blocks else blocks
    if blocks.n_rows == 0:
        raise blocks.table.no_rows()
    job = job and key_of(job, output.writer.task_name, blocks.starts)
    if is_written(output.target, job, blocks, verbose):
        return
    with (
        steps_toward(output.target, job, verbose) as steps,
        output.written(replace(notes, job=job), empty, blocks.starts, steps.place) as write,
    ):
        parts = steps.of_blocks(blocks, functools.partial(_write, write, function, check), output.writer.task_name)
        if check:
            check.finalize(np.sum([own.found for own in parts], axis=0))
        blocks.check_unchanged()
