"""What a fit will cost. It is rehearsed on a few real blocks, and the time of each pass is scaled to all of them."""

import math
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

from .._execution import Blocks, Progress
from .._execution.blocks import BESIDE_EACH_ROW
from .._execution.connection import current_engine
from .._execution.engines.base import PROGRAM_BYTES
from .._numerics.threads import serial_blas
from .._passes import Ask, Rows, Statistic, Trainer
from .._passes.results import Result, shown
from .._passes.statistic import compute
from .._passes.survey import Survey
from .._passes.training import training
from .._quantizer import Setup

_FEWEST_BLOCKS = 4
_ROWS_PER_SAMPLED = 3  # So that the fit's sample leaves its passes something to learn.
_COPIES_OF_BLOCK, _COPIES_OF_SUMS, _COPIES_IN_DRIVER = 4, 2, 5


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Plan(Result):
    """What `plan` returns, and `--dry-run` prints. Times and sizes are estimates.

    Attributes
    ----------
    passes
        How often the fit goes through the rows. k-means stops when it has settled, which may take more or fewer.
    bytes_per_pass
        The size of the features in memory.
    kept
        Whether the blocks fit in the workers' memory, and so are read only once.
    driver_bytes, worker_bytes
        The peak memory of this process, and of each worker. On threads they are the same.
    seconds
        The fit's time. None for k-means with many centres, whose sample is too large to rehearse.
    """

    passes: int
    bytes_per_pass: int
    kept: bool
    driver_bytes: int
    worker_bytes: int
    seconds: float | None

    def _rows(self) -> list[tuple[str, str]]:
        return [
            (name, f"{value / 1e6:,.0f} MB" if "bytes" in name else "unknown" if value is None else shown(value))
            for name, value in self.to_dict().items()
        ]


class _Reading(Statistic):
    task_name, takes_sparse = "plan", True

    def chunk(self, rows: Rows) -> int:
        return len(rows)


@contextmanager
def _watching_memory() -> Iterator[list[int]]:
    """Gives a list of this process's size at many moments."""
    process, has_ended = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not has_ended.wait(0.02):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield sizes
    finally:
        has_ended.set()


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def _some_blocks(blocks: Blocks, n_rows: int, n_threads: int) -> list[int]:
    """From all over the data, with so many rows between them, and as many for each of a few threads."""
    filled = np.flatnonzero(blocks.lengths)
    count = max(math.ceil(n_rows * len(filled) / (blocks.n_rows or 1)), _FEWEST_BLOCKS)
    count += -count % min(n_threads, 2 * _FEWEST_BLOCKS)
    return filled[np.unique(np.linspace(0, len(filled) - 1, count).round().astype(int))].tolist()


class _Rehearsal:
    def __init__(self, blocks: Blocks, n_sampled: int, is_kept: bool) -> None:
        self.blocks, self.is_kept, self.n_threads = blocks, is_kept, current_engine().capacity().threads
        self.numbers = _some_blocks(blocks, _ROWS_PER_SAMPLED * n_sampled, self.n_threads)
        self.share = sum(blocks.lengths[number] for number in self.numbers) / (blocks.n_rows or 1)
        self.n_passes, self.largest_sums = 0, 0
        others = np.setdiff1d(np.flatnonzero(blocks.lengths), self.numbers)[: min(self.n_threads, _FEWEST_BLOCKS)]
        compute(blocks, _Reading(), only=others.tolist() or self.numbers[:1])  # Libraries and threads warm up.
        # Only the first reading of a block comes from its storage.
        self.cold, self.warm = (_timed(lambda: compute(blocks, _Reading(), only=self.numbers))[1] for _ in range(2))
        self.seconds = is_kept * self._scaled(self.cold, 1.0)

    def _scaled(self, seconds: float, share_wanted: float) -> float:
        """From our blocks to a share of all. A thread that had no block here will have one then."""
        n_all = max(len(self.numbers) / self.share * share_wanted, 1)
        return seconds * math.ceil(n_all / self.n_threads) / math.ceil(len(self.numbers) / self.n_threads)

    def answer(self, ask: Ask) -> Any:
        statistic, wanted = ask.statistic, 1.0 if ask.only is None else len(ask.only) / self.blocks.n_blocks
        numbers = self.numbers if ask.only is None else list(ask.only[: len(self.numbers)])
        if isinstance(statistic, Survey):
            statistic.below /= self.share
        # The first time, kernels are loaded and the search chooses its plan, whatever the number of rows.
        (_, first), (result, seconds) = (
            _timed(lambda: compute(self.blocks, statistic, ask.quantizer, only=numbers)) for _ in range(2)
        )
        self.seconds += max(first - seconds, 0)
        working = max(seconds - self.warm, seconds / 10)
        self.seconds += self._scaled(working + self.cold * (not self.is_kept), wanted)
        self.n_passes, self.largest_sums = self.n_passes + 1, max(self.largest_sums, statistic.partial_bytes)
        return result

    def run(self, trainer: Trainer, setup: Setup, seed: int) -> None:
        job, result = training(trainer, setup, seed, None, Progress()), None
        with warnings.catch_warnings(action="ignore"), serial_blas():  # They would be of these blocks alone.
            while True:
                began = time.perf_counter()
                try:
                    ask = job.send(result)
                except StopIteration:
                    return
                finally:
                    self.seconds += time.perf_counter() - began
                result = self.answer(ask)


def plan_of(trainer: Trainer, setup: Setup, seed: int) -> Plan:
    blocks, engine, needs = trainer.blocks, current_engine(), trainer.needs
    capacity, n_rows = engine.capacity(), blocks.n_rows or 0
    is_kept = blocks.kept_bytes <= capacity.cache
    hints = min(n_rows * BESIDE_EACH_ROW, capacity.cache) * engine.shares_memory
    held = (blocks.kept_bytes if is_kept else hints) + needs.spread_share * n_rows * blocks.layout.row_bytes
    with _watching_memory() as sizes:
        rehearsal = _Rehearsal(blocks, needs.sample_size, is_kept)
        if needs.spread_share:
            rehearsal.n_passes, rehearsal.largest_sums = needs.most_passes, needs.model_bytes
        else:
            rehearsal.run(trainer, setup, seed)
    each_thread = _COPIES_OF_BLOCK * max(blocks.lengths) * blocks.layout.stored_row_bytes
    each_thread += _COPIES_OF_SUMS * rehearsal.largest_sums
    driver: float = max(sizes) + _COPIES_IN_DRIVER * rehearsal.largest_sums * bool(needs.spread_share)
    if engine.shares_memory:
        n_idle = max(min(capacity.threads, blocks.n_blocks) - len(rehearsal.numbers), 0)
        driver = worker = driver + held + n_idle * each_thread
    else:
        worker = PROGRAM_BYTES + held / max(engine.n_workers(), 1) + capacity.threads_per_worker * each_thread
    return Plan(
        passes=rehearsal.n_passes + bool(blocks.uncounted),
        bytes_per_pass=int(n_rows * blocks.layout.stored_row_bytes),
        kept=is_kept,
        driver_bytes=int(driver),
        worker_bytes=int(worker),
        seconds=None if needs.spread_share else float(f"{rehearsal.seconds:.2g}"),
    )
