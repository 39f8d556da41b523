"""The blocks of a job, on the current engine."""

import bisect
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from dask.task_spec import DataNode, GraphNode, Task, TaskRef

from .._data.block import BadCell, Block, Unread
from .._data.layout import Layout
from .._data.stamps import check_stamps
from .._data.table import Read, Table
from .._errors import InputError
from .._numerics.cuda.seat import Seat
from .._numerics.search import Hints
from .._numerics.threads import serial_blas
from .connection import current_engine
from .device import say_runs_on_cpu
from .engines.base import Graph
from .graphs import Planner, counted, in_runs, needs_other_tasks, unique_name
from .progress import Pass
from .tree import Reduction, reduce_in_tree

_BESIDE_EACH_ROW = 36  # Bytes of weight and hints.
_LONGEST_RUN, _RUNS_PER_THREAD = 8, 8
_LARGEST_RESULT = 2**27  # Bytes that one block may be mapped to.
_Result = TypeVar("_Result")


def _together(*blocks: Block | Unread) -> tuple[Block | Unread, ...]:
    return blocks


def _with_hints(block: Block, hints: Hints) -> Block:
    return replace(block, hints=hints)


def _seated(block: Block, stays: bool) -> Block:
    return replace(block, hints=replace(block.hints, seat=Seat(stays)))


def _bad_cell_of(reading: Callable[[], Block]) -> BadCell | None:
    try:
        reading()
    except BadCell as found:
        return found
    return None


def _unread(reading: Read[Block]) -> Unread:
    return Unread(reading, Seat(stays=True))


def _apply(function: Callable[[int, Block], _Result], number: int, block: Block | Unread) -> _Result:
    with serial_blas():
        return function(number, block.read() if isinstance(block, Unread) else block)


@dataclass(frozen=True, eq=False)
class Blocks:
    """A layout's rows in blocks. Each is one partition of its table, unless they have been cut anew."""

    layout: Layout
    tables: list[Table]  # Those of the layout, some of which may have been counted since.
    cuts: list[int] | None = None  # The first row of each block, and then the number of rows.
    kept: tuple[str, int] | None = None  # The name of the runs of blocks that are kept, and their length.
    hints: Sequence[Hints] = ()  # Those of the first blocks, where the blocks themselves are not kept.
    planner: Planner = field(default_factory=Planner)

    @classmethod
    def of(cls, layout: Layout) -> "Blocks":
        tables = list(layout.sources)
        if len(tables) > 1:  # Their rows are paired by number.
            tables = list(map(counted, tables))
            for other in tables:
                if other.n_rows != tables[0].n_rows:
                    raise InputError(
                        f"Found inconsistent numbers of samples: {tables[0].name} has {tables[0].n_rows:,} rows, "
                        f"but {other.name} has {other.n_rows:,}."
                    )
        return cls(layout, tables)

    @property
    def table(self) -> Table:
        return self.tables[0]

    @property
    def starts(self) -> list[int]:
        return self.cuts or self.table.starts

    @property
    def n_blocks(self) -> int:
        return len(self.starts) - 1

    @property
    def n_rows(self) -> int | None:
        return self.table.n_rows

    @functools.cached_property
    def lengths(self) -> list[int]:
        return list(map(operator.sub, self.starts[1:], self.starts))

    def counted(self) -> "Blocks":
        """With the number of rows known, which may take a pass."""
        return replace(self, tables=list(map(counted, self.tables)))

    def cut_evenly(self, step: int) -> "Blocks":
        blocks = self.counted()
        return replace(blocks, cuts=[*range(0, blocks.n_rows or 1, step), blocks.n_rows or 0])

    def of_equal_length(self) -> "Blocks":
        blocks = self.counted()
        *most, last = lengths = blocks.lengths
        return blocks if len(set(most)) <= 1 and 0 < last <= lengths[0] else blocks.cut_evenly(max(*lengths, 1))

    def for_results_of(self, row_bytes: int) -> "Blocks":
        """Cut finer where each row gives so wide a result, as a distance to every node is, that a block's is large."""
        step = max(_LARGEST_RESULT // max(row_bytes, 1), 1)
        if self.table.is_callers_chunks or max(self.lengths) <= step:
            return self
        pieces = (range(start, start + length, step) for start, length in zip(self.starts, self.lengths, strict=False))
        return replace(self, cuts=[*(start for piece in pieces for start in piece), self.starts[-1]])

    def check_unchanged(self) -> None:
        """Refuse files that have changed, even if their blocks were kept and so never read again."""
        check_stamps(self.layout.stamps)

    def _reading(self, number: int) -> Read[Block]:
        if self.cuts:
            return self.layout.read_rows(self.tables, self.cuts[number], self.cuts[number + 1])
        return self.layout.read(self.tables, number)

    @functools.cached_property
    def _uses_gpu(self) -> bool:
        if self.layout.is_sparse:
            say_runs_on_cpu("Work on sparse rows")
        return current_engine().gpu is not None and not self.layout.is_sparse

    def _block_task(self, number: int, stays: bool = False) -> Task:
        """A task, to be nested in another, that gives a block. One that `stays` is to remain on its GPU."""
        if self.kept:
            name, length = self.kept
            return Task(None, operator.getitem, TaskRef((name, number // length)), number % length)
        task = self.planner.task(self._reading(number))
        if self._uses_gpu:
            return Task(None, _seated, task, stays)
        return Task(None, _with_hints, task, self.hints[number]) if number < len(self.hints) else task

    def _run_length(self, n_blocks: int) -> int:
        """How many neighbours one task should take, of so many blocks at once: a power of two.

        A task costs a cluster milliseconds, and threads next to nothing. Blocks that come from the caller's
        graph may lie on different workers, so they go singly.
        """
        engine = current_engine()
        if engine.shares_memory or any(table.lazy for table in self.tables):
            return 1
        longest = self.kept[1] if self.kept else _LONGEST_RUN
        return min(longest, 1 << (n_blocks // (2 * _RUNS_PER_THREAD * engine.capacity().threads)).bit_length())

    def keep(self) -> "Blocks":
        """For several passes: the same blocks, held in the workers' memory if they all fit there.

        If they do not, GPUs keep the rows, and else threads the hints, of as many blocks as they have room for.
        """
        engine, layout = current_engine(), self.layout
        whole_rows = len(layout.features) == sum(column.width for column in self.table.columns.values())
        are_views = engine.shares_memory and whole_rows and self.table.view_type is layout.assembler.dtype
        label_bytes = 8 * len(layout.targets or ()) + 64 * len(layout.classes or ())
        row_bytes = (0 if are_views else layout.stored_row_bytes) + label_bytes + _BESIDE_EACH_ROW
        if self.kept:
            return self
        if (self.n_rows or 0) * row_bytes <= (cache := engine.capacity().cache):
            return self._kept([self._block_task(number, stays=True) for number in range(self.n_blocks)])
        if self._uses_gpu:
            readings = list(map(self._reading, range(self.n_blocks)))
            if not any(map(needs_other_tasks, readings)):
                return self._kept([Task(None, _unread, reading) for reading in readings])
        n_hinted = bisect.bisect_right(self.starts, cache / _BESIDE_EACH_ROW) - 1
        return replace(self, hints=[Hints() for _ in range(n_hinted * engine.shares_memory)])

    def _kept(self, blocks: list[Task]) -> "Blocks":
        name, length = unique_name("read-block"), self._run_length(self.n_blocks)
        tasks = [Task((name, i), _together, *run) for i, run in enumerate(in_runs(blocks, length))]
        planner = Planner()
        with self._naming_the_first_bad_cell():
            planner.upstream = current_engine().keep(self.planner.graph(tasks), [task.key for task in tasks])
        return replace(self, kept=(name, length), planner=planner)

    def reduce(self, reduction: Reduction[_Result], current: Pass, numbers: Sequence[int] | None = None) -> _Result:
        """The sums of all blocks, or of those with these numbers, added in a fixed tree."""
        numbers = range(self.n_blocks) if numbers is None else numbers
        with self._naming_the_first_bad_cell():
            return reduce_in_tree(reduction, numbers, self._block_task, self._run_length, self.planner, current)

    def mapping(
        self, function: Callable[[int, Block], object], name: str, *suffix: int
    ) -> tuple[Graph, list[GraphNode]]:
        """A graph that applies a function to each block and its number, and the tasks in it that do so."""
        if self.n_rows == 0:
            raise InputError(f"{self.table.name} has no rows.")
        model = DataNode(unique_name("model"), function)
        tasks = [Task((name, i, *suffix), _apply, model.ref(), i, self._block_task(i)) for i in range(self.n_blocks)]
        return self.planner.graph([model, *tasks]), tasks

    def map(
        self, function: Callable[[int, Block], _Result], task_name: str, current: Pass | None = None
    ) -> list[_Result]:
        """Apply a function to each block and its number now."""
        graph, tasks = self.mapping(function, unique_name(task_name))
        watch = {task.key: current.counter(1) for task in tasks} if current else {}
        with self._naming_the_first_bad_cell():
            return current_engine().run(graph, [task.key for task in tasks], watch)

    def _first_bad_cell(self, met: BadCell) -> BadCell:
        """Blocks are read in any order, so those up to the one in which a cell was `met` are looked at in theirs."""
        engine, planner, name = (
            current_engine(),
            self.planner if not self.kept else Planner(),
            unique_name("check-cells"),
        )
        for wave in in_runs(range(self.n_blocks), 4 * engine.capacity().threads):
            tasks = [Task((name, i), _bad_cell_of, planner.task(self._reading(i).deferred())) for i in wave]
            if found := next(filter(None, engine.run(planner.graph(tasks), [task.key for task in tasks], {})), None):
                return found
        return met

    @contextmanager
    def _naming_the_first_bad_cell(self) -> Iterator[None]:
        try:
            yield
        except BadCell as met:
            first = self._first_bad_cell(met)
            cell = first.cell if first.feature is None else f"column {self.layout.features.names[first.feature]!r}"
            raise InputError(f"{first.partition.where(first.row)}: {cell} {first.found}") from None
