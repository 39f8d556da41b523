"""Passes that read a table, or pieces of files, before there are blocks."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

from .._data import Columns, Table
from .._data.table import Read
from .graphs import needs_other_tasks
from .refusals import require_its_engine, require_seen
from .runs import Reads

_Result = TypeVar("_Result")


def perform(task_name: str, reads: Sequence[Read[_Result]]) -> list[_Result]:
    return Reads(reads.__getitem__, len(reads), self_contained=True).map(task_name)


def _scanning(table: Table, names: Sequence[str], function: Callable[[Columns], _Result], number: int) -> Read[_Result]:
    return Read(function, table.read(number, names))


def scan(table: Table, task_name: str, names: Sequence[str], function: Callable[[Columns], _Result]) -> list[_Result]:
    """Make one pass now, and give what `function` returns for these columns of each partition."""
    require_its_engine(table)
    require_seen(table.innermost.need_of_workers())
    read = functools.partial(_scanning, table, names, function)
    return Reads(read, len(table.partitions), not table.is_held_in_memory).map(task_name)


def scan_here(
    table: Table, task_name: str, names: Sequence[str], function: Callable[[Columns], _Result]
) -> list[_Result]:
    """`scan` for a small table, such as a sample sheet, which the workers need not see."""
    if needs_other_tasks(table.read(0, names)):
        return scan(table, task_name, names, function)
    return [_scanning(table, names, function, number)() for number in range(len(table.partitions))]


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def counted(table: Table) -> Table:
    """The same table with the length of every partition known, which may take a pass."""
    if table.n_rows is not None:
        return table
    counts = scan(table, "count-rows", list(table.columns)[:1], _length)
    return table.with_partitions([old._replace(n_rows=n) for old, n in zip(table.partitions, counts, strict=True)])
