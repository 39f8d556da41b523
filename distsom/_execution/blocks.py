"""The blocks of a job, on the current engine."""

import bisect
import functools
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from dask.task_spec import DataNode, GraphNode, Task

from .._data import Block, Layout, Table
from .._data.block import BadCell
from .._data.layout import Tables
from .._data.stamps import check_whole
from .._data.table import Read
from .._errors import InputError
from .._numerics.search import Hints
from .._numerics.threads import serial_blas
from .connection import current_engine
from .engines.base import Graph
from .graphs import Planner, in_runs, needs_other_tasks, unique_name
from .progress import Pass
from .reading import counted
from .refusals import require_its_engine, require_seen
from .runs import Kept, Reads, Source
from .shelf import Shelf
from .tree import Halfway, Reduction, reduce_in_tree

BESIDE_EACH_ROW = 36  # Bytes of weight and hints.
_LARGEST_RESULT = 2**27  # Bytes that one block may be mapped to.
_Result = TypeVar("_Result")


def _reading(
    layout: Layout, tables: Tables, cuts: list[int] | None, hints: Sequence[Hints], number: int
) -> Read[Block]:
    read = layout.read_rows(tables, cuts[number], cuts[number + 1]) if cuts else layout.read(tables, number)
    return Read(_with_hints, read, hints[number]) if number < len(hints) else read


def _with_hints(block: Block, hints: Hints) -> Block:
    return replace(block, hints=hints)


def _bad_cell_of(reading: Callable[[], Block]) -> BadCell | None:
    try:
        reading()
    except BadCell as found:
        return found
    return None


def _apply(function: Callable[[int, Block], _Result], block: Block, number: int) -> _Result:
    with serial_blas():
        return function(number, block)


@dataclass(frozen=True, eq=False)
class Blocks:
    """A dataset's rows as one job reads them. Each block is one partition, unless they have been cut anew."""

    layout: Layout
    tables: Tables
    uncounted: Sequence[str]  # The names of the tables whose lengths were not known at first.
    cuts: list[int] | None = None  # The first row of each block, and then the number of rows.
    kept: Kept | None = None
    hints: Sequence[Hints] = ()  # Those of the first blocks, where the blocks themselves are not kept.
    checked: threading.Event = field(default_factory=threading.Event)  # Set once the workers have been found fit.

    @classmethod
    def of(cls, layout: Layout, tables: Tables) -> "Blocks":
        for table in tables.values():
            require_its_engine(table)
        blocks = cls(layout, tables, [table.name for table in tables.values() if table.n_rows is None])
        blocks = blocks.counted() if len(tables) > 1 else blocks  # Their rows are paired by number.
        for other in blocks.tables.values():
            if other.n_rows != blocks.n_rows:
                raise InputError(
                    f"Found inconsistent numbers of samples: {blocks.table.name} has {blocks.n_rows:,} rows, "
                    f"but {other.name} has {other.n_rows:,}."
                )
        return blocks

    def with_parts(self, **parts: Any) -> "Blocks":
        """The same rows, with these parts of their `Layout`."""
        return replace(self, layout=replace(self.layout, **parts))

    def empty(self) -> Block:
        return self.layout.empty_block(self.tables)

    @property
    def table(self) -> Table:
        return self.tables[""]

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
        return replace(self, tables={argument: counted(table) for argument, table in self.tables.items()})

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
        check_whole([stamp for table in self.tables.values() for stamp in table.stamps])

    @property
    def _reading(self) -> Callable[[int], Read[Block]]:
        return functools.partial(_reading, self.layout, self.tables, self.cuts, self.hints)

    @functools.cached_property
    def _are_self_contained(self) -> bool:
        if any(table.is_held_in_memory for table in self.tables.values()):
            return False
        may_share_reads = bool(self.cuts) or len(self.tables) > 1
        return not (may_share_reads and any(map(needs_other_tasks, map(self._reading, range(self.n_blocks)))))

    @functools.cached_property
    def _source(self) -> Source:
        return self.kept or self._reads()

    def _reads(self, stays_narrow: bool = False) -> Reads:
        layout = replace(self.layout, stays_narrow=True) if stays_narrow else self.layout
        reading = functools.partial(_reading, layout, self.tables, self.cuts, self.hints)
        return Reads(reading, self.n_blocks, self._are_self_contained)

    def _check_workers(self) -> None:
        """Refuse workers that cannot see the data, or have no room for a block."""
        if not self.checked.is_set() and not current_engine().shares_memory:
            current_engine().check_memory(max(self.lengths) * self.layout.stored_row_bytes)
            for table in self.tables.values():
                require_seen(table.innermost.need_of_workers())
            self.checked.set()

    @property
    def kept_bytes(self) -> int:
        """What all the blocks take, if they are held between passes."""
        layout, whole_row = self.layout, sum(column.width for column in self.table.columns.values())
        is_whole = len(layout.features) == whole_row
        are_views = current_engine().shares_memory and is_whole and self.table.view_type is layout.dtype
        label_bytes = 8 * len(layout.targets or ()) + 64 * len(layout.classes or ())
        narrow = layout.narrow_type
        cell_bytes = layout.stored_row_bytes if narrow is None else narrow.itemsize * len(layout.features)
        return int((self.n_rows or 0) * ((0 if are_views else cell_bytes) + label_bytes + BESIDE_EACH_ROW))

    def keep(self) -> "Blocks":
        """For several passes: the same blocks, held in the workers' memory if they all fit there.

        If they do not, threads keep the hints of as many blocks as they have room for.
        """
        engine = current_engine()
        if self.kept:
            return self
        self._check_workers()
        if self.kept_bytes <= (cache := engine.capacity().cache):
            with self._naming_the_first_bad_cell():
                return replace(self, kept=Kept(self._reads(stays_narrow=self.layout.narrow_type is not None)))
        n_hinted = bisect.bisect_right(self.starts, cache / BESIDE_EACH_ROW) - 1
        return replace(self, hints=[Hints() for _ in range(n_hinted * engine.shares_memory)])

    def reduce(
        self,
        reduction: Reduction[_Result],
        current: Pass,
        numbers: Sequence[int] | None = None,
        shelf: Shelf | None = None,
        halfway: Halfway | None = None,
    ) -> _Result:
        """The sums of all blocks, or of those with these numbers, added in a fixed tree."""
        numbers = range(self.n_blocks) if numbers is None else numbers
        self._check_workers()
        with self._naming_the_first_bad_cell():
            return reduce_in_tree(reduction, self._source, numbers, current, shelf, halfway)

    def _require_rows(self) -> None:
        """A frame may be one batch of many, as in `map_partitions`, and some of those are empty."""
        if self.n_rows == 0 and not (self.table.in_memory and self.table.empty_index is not None):
            raise self.table.no_rows()

    def mapping(
        self, function: Callable[[int, Block], object], name: str, *suffix: int
    ) -> tuple[Graph, list[GraphNode]]:
        """A graph that applies a function to each block and its number, and the tasks in it that do so."""
        self._require_rows()
        model, source = DataNode(unique_name("model"), function), self._source
        tasks = [Task((name, i, *suffix), _apply, model.ref(), source.task(i), i) for i in range(self.n_blocks)]
        return source.planner.graph([model, *tasks]), tasks

    def map(
        self,
        function: Callable[[int, Block], _Result],
        task_name: str,
        current: Pass | None = None,
        numbers: Sequence[int] | None = None,
    ) -> list[_Result]:
        """Apply a function now to each block and its number, or to those with these `numbers`."""
        self._require_rows()
        if self._is_at_hand:
            with self._naming_the_first_bad_cell():
                return [_apply(function, self._reading(0)(), 0)]
        self._check_workers()
        with self._naming_the_first_bad_cell():
            return self._source.map(task_name, functools.partial(_apply, function), current, numbers)

    @property
    def _is_at_hand(self) -> bool:
        """One block in memory is a single task, so the calling thread does it sooner than any pool or cluster."""
        return self.n_blocks == 1 and not self.kept and all(table.in_memory for table in self.tables.values())

    def _first_bad_cell(self, met: BadCell) -> BadCell:
        """Blocks are read in any order, so those up to the one in which a cell was `met` are looked at in theirs."""
        engine, planner, name = current_engine(), Planner(), unique_name("check-cells")
        reading = functools.partial(_reading, self.layout, self.tables, self.cuts, ())
        for wave in in_runs(range(self.n_blocks), 4 * engine.capacity().threads):
            tasks = [Task((name, i), _bad_cell_of, planner.task(reading(i).deferred())) for i in wave]
            if found := next(filter(None, engine.run(planner.graph(tasks), [task.key for task in tasks], {})), None):
                return found
        return met

    @contextmanager
    def _naming_the_first_bad_cell(self) -> Iterator[None]:
        try:
            yield
        except BadCell as met:
            first = met if self.n_blocks == 1 else self._first_bad_cell(met)
            cell = first.cell if first.feature is None else f"column {self.layout.features.names[first.feature]!r}"
            raise InputError(f"{first.where}: {cell} {first.found}") from None
