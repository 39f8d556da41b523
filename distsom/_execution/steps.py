"""The steps of a job that writes many parts. Run again, it leaves out the tasks that it has finished."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from .._data import Block, Columns, Location, Request
from .._data.readers.sources import open_table
from .._data.table import Read
from .._data.workplace import Workplace, workplace
from .._data.writers.earlier import job_of
from .._errors import InputError
from .._log import say
from .blocks import Blocks
from .progress import Pass, Progress
from .reading import perform, scan
from .refusals import require_shared
from .runs import Reads

_Result = TypeVar("_Result")


def _recorded(place: Workplace, step: str, result: _Result, number: int) -> _Result:
    place.record(step, number, result)
    return result


def _of_block(
    record: Callable[[_Result, int], _Result], function: Callable[[int, Block], _Result], number: int, block: Block
) -> _Result:
    return record(function(number, block), number)


class Steps:
    """Each try must take the same steps in the same order, with the same tasks in each."""

    def __init__(self, place: Workplace, progress: Progress) -> None:
        self.place, self.progress, self._numbers = place, progress, itertools.count()

    def _step(
        self, task_name: str, count: int, n_rows: int | None, run: Callable[[Any, Pass, Sequence[int]], list[_Result]]
    ) -> list[_Result]:
        results = self.place.records(step := str(next(self._numbers)))
        if results:
            self.progress.say(f"Resuming {task_name}: {len(results):,} of {count:,} parts are done")
        left = [number for number in range(count) if number not in results] if results else range(count)
        if left:
            with self.progress.one_pass(task_name, len(left), None if results else n_rows) as current:
                results |= zip(left, run(functools.partial(_recorded, self.place, step), current, left), strict=True)
        return [results[number] for number in range(count)]

    def of_blocks(self, blocks: Blocks, function: Callable[[int, Block], _Result], task_name: str) -> list[_Result]:
        def run(record: Any, current: Pass, numbers: Sequence[int]) -> list[_Result]:
            return blocks.map(functools.partial(_of_block, record, function), task_name, current, numbers)

        return self._step(task_name, blocks.n_blocks, blocks.n_rows, run)

    def perform(self, task_name: str, reads: Sequence[Read[_Result]]) -> list[_Result]:
        source = Reads(reads.__getitem__, len(reads), self_contained=True)
        return self._step(task_name, len(reads), None, functools.partial(source.map, task_name))


@contextmanager
def steps_toward(target: Location, job: str | None, verbose: bool) -> Iterator[Steps]:
    """Whatever they write lies where the output will, so workers need share nothing else."""
    require_shared(target)
    with workplace(target, job, perform) as place, Progress(verbose) as progress:
        yield Steps(place, progress)


def _n_rows(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def is_written(target: Location, job: str | None, blocks: Blocks, verbose: bool) -> bool:
    """Whether this job has written the target before, and all of that can still be read."""
    if job is None or not target.exists():
        return False
    request = Request(storage_options=target.fs.storage_options, scan=scan, perform=perform)
    try:
        if job_of(target) != job:
            return False
        with warnings.catch_warnings(action="ignore"):
            table = open_table(target.path if target.local else target.fs.unstrip_protocol(target.path), request)
        n_rows = sum(scan(table, "check-output", table.visible, _n_rows))
    except (InputError, FileNotFoundError):
        return False
    if n_rows != blocks.counted().n_rows:
        return False
    blocks.check_unchanged()
    say(f"{target} is whole, and from the same model, input and options, so it stays.", verbose)
    return True
