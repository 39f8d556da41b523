"""Jobs of several passes, written as generators, and several such jobs that share each pass."""

import functools
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

from .._execution import Blocks, Progress
from .._execution.shelf import Shelf
from .._numerics.search import Hints
from .._numerics.threads import serial_blas
from .._quantizer import Quantizer
from .journal import Journal
from .rows import Rows
from .statistic import Statistic, Together, compute, sums_of

_Result = TypeVar("_Result")


class Ask(NamedTuple):
    """One pass, which is `number` of a series `of` so many, if that is known."""

    statistic: Statistic
    quantizer: Quantizer | None = None
    number: int = 1
    of: int | None = None
    only: Sequence[int] | None = None  # The blocks that it needs, if not all. Beside other jobs it gets all.
    shelf: Shelf | None = None  # One to fill on the way.


Passes: TypeAlias = Generator[Ask, Any, _Result]  # It yields each pass that it needs, and is sent that pass's result.


class _UnderOwnModels(Together):
    """Statistics that each have a model. Those with the same one share its matching, and the others have own hints."""

    def __init__(self, asks: dict[int, Ask]) -> None:
        super().__init__(*(ask.statistic for ask in asks.values()))
        self.asks = asks

    def chunk(self, rows: Rows) -> list[object]:
        sums, own = [], None
        for job, ask in self.asks.items():
            if own is None or not own.serves(ask.quantizer, ask.statistic.uses_second_node):
                block = replace(rows.block, hints=rows.block.hints.jobs.setdefault(job, Hints()))
                own = Rows(block, ask.quantizer, second=ask.statistic.uses_second_node)
            sums.append(sums_of(ask.statistic, own))
        return sums


def run_together(
    blocks: Blocks, jobs: Sequence[Passes[_Result]], progress: Progress, journal: Journal | None = None
) -> list[_Result]:
    """The blocks are read as often as the longest job needs them.

    But a pass that fills a shelf is not shared, so that its job is done with the shelf before another fills one.
    """

    def alone(ask: Ask) -> Any:
        arguments = blocks, ask.statistic, ask.quantizer, progress, ask.number, ask.of, (), ask.only, ask.shelf
        if journal is None or ask.shelf is not None:
            return compute(*arguments)
        return journal.result(ask.statistic, (ask.quantizer, ask.only), functools.partial(compute, *arguments))

    outcomes: dict[int, _Result] = {}
    results: dict[int, object] = dict.fromkeys(range(len(jobs)))
    with serial_blas():
        while True:
            asks = {}
            for job, result in results.items():
                try:
                    ask = jobs[job].send(result)
                    while ask.shelf is not None:
                        ask = jobs[job].send(alone(ask))
                    asks[job] = ask
                except StopIteration as end:
                    outcomes[job] = end.value
            if not asks:
                return [outcomes[job] for job in range(len(jobs))]
            first, ask = next(iter(asks.items()))
            if len(jobs) == 1 or (len(asks) == 1 and ask.only is not None):
                results = {first: alone(ask)}
            else:
                sums = alone(Ask(_UnderOwnModels(asks), None, ask.number))
                results = dict(zip(asks, sums, strict=True))


def run(job: Passes[_Result], blocks: Blocks, verbose: bool) -> _Result:
    """One job on its own."""
    with Progress(verbose) as progress:
        return run_together(blocks, [job], progress)[0]


def once(statistic: Statistic, quantizer: Quantizer | None = None) -> Passes[Any]:
    """The job of a single pass."""
    return (yield Ask(statistic, quantizer))


def alongside(job: Passes[_Result], statistic: Statistic, quantizer: Quantizer) -> Passes[tuple[_Result, Any]]:
    """A job's result, and that of a statistic which shares the job's first pass. Both are under this quantizer."""
    try:
        ask = next(job)
    except StopIteration as end:
        return end.value, (yield Ask(statistic, quantizer))
    result, found = yield ask._replace(statistic=Together(ask.statistic, statistic), only=None)
    while True:
        try:
            ask = job.send(result)
        except StopIteration as end:
            return end.value, found
        result = yield ask
