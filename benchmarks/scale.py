"""A thousand threads on the real Dask scheduler and the real Ray. Their storage only waits, so two cores will do."""

import asyncio
import multiprocessing
import os
import time

import distributed
import numpy as np
import psutil

import distsom
from benchmarks.measure import Figure, apart
from distsom._data.columns import ARRAY, array_column
from distsom._data.table import Read, Table, even_partitions
from distsom._dataset.opening import Opened
from distsom._statistics.base import compute
from tests.support import blocks_of, free_port

BLOCKS_PER_THREAD, BLOCK_SECONDS = 64, 0.11  # 2 GiB, at the time that a block takes to be read and searched.
N_WORKERS, THREADS, SLOWNESS = 20, 50, 5
SUMS = (900, 27)  # A 30 × 30 map, which is also the model.
_ROW = {ARRAY: np.zeros((1, 1))}


def wait_for_block(seconds, slow_workers):
    time.sleep(seconds * (SLOWNESS if os.environ.get("WORKER") in slow_workers else 1))
    return _ROW


class Waiting(Table):
    def __init__(self, n_blocks, seconds, slow_workers):
        super().__init__("storage that waits")
        self.columns = {ARRAY: array_column(ARRAY, (n_blocks, 1), np.dtype(float), self.name)}
        self.partitions, self.arguments = even_partitions(n_blocks, 1, self.name), (seconds, slow_workers)

    def read(self, number, names):
        return Read(wait_for_block, *self.arguments)


class Epoch(distsom.Statistic):
    """Its model and its sums travel at their real size, and cost the workers no arithmetic."""

    def __init__(self):
        self.nodes = np.random.default_rng(0).random(SUMS)
        self.partial_bytes = self.nodes.nbytes

    def chunk(self, rows):
        return self.nodes, 1

    def combine(self, a, b):
        return a[0], a[1] + b[1]


def passes(n_threads, head, slow_workers=(), blocks_per_thread=BLOCKS_PER_THREAD):
    """For the first pass and the median of three more: its seconds, and the CPU seconds of the driver and the head."""
    n_blocks, seconds = n_threads * blocks_per_thread, BLOCK_SECONDS * BLOCKS_PER_THREAD / blocks_per_thread
    blocks = blocks_of(distsom.Dataset(Opened(Waiting(n_blocks, seconds, slow_workers))))

    def clocks():
        return np.array([time.perf_counter(), time.process_time(), sum(head.cpu_times()[:2])])

    def one_pass():
        before = clocks()
        assert compute(blocks, Epoch())[1] == n_blocks
        return clocks() - before

    return one_pass(), np.median([one_pass() for _ in range(3)], axis=0)


def figures(engine, head_name, head):
    n_threads, ideal = N_WORKERS * THREADS, BLOCKS_PER_THREAD * BLOCK_SECONDS
    compute(blocks_of(distsom.Dataset(Opened(Waiting(8 * n_threads, 1, ())))), Epoch())  # The workers load distsom.
    (first, first_cost, _), (seconds, *costs) = passes(n_threads, head)
    _, (slowed, *_) = passes(n_threads, head, slow_workers=("0",))
    _, (_, *fewer) = passes(n_threads, head, blocks_per_thread=BLOCKS_PER_THREAD // 2)
    named = f"{engine}, {n_threads:,} threads"
    detail = f"{seconds:.2f} s; the first pass {first:.2f} s, with {first_cost:.2f} s of the driver's CPU"
    spent = "{:.2f} s in the driver and {:.2f} s in the {}".format
    return [
        Figure(f"{named}: % of the ideal rate", 100 * ideal / seconds, detail, least=90),
        Figure(f"{named}, one worker in 20 slow: time over none", slowed / seconds, f"{slowed:.2f} s", most=1.5),
        Figure(
            f"{named}: threads that could be fed", n_threads * ideal / max(costs), spent(*costs, head_name), least=5000
        ),
        Figure(f"{named}: cost over that of half the blocks", sum(costs) / sum(fewer), spent(*fewer, head_name)),
    ]


def serve(role, arguments, options, worker=""):
    async def main():
        async with getattr(distributed, role)(*arguments, host="127.0.0.1", **options) as server:
            await server.finished()

    os.environ["WORKER"] = worker
    asyncio.run(main())


def on_dask():
    address, spawn = f"tcp://127.0.0.1:{(port := free_port())}", multiprocessing.get_context("spawn").Process
    quiet = {"dashboard_address": "127.0.0.1:0"}
    worker = quiet | {"nthreads": THREADS, "memory_limit": None, "death_timeout": 120}
    processes = [spawn(target=serve, args=("Scheduler", (), quiet | {"port": port}))]
    processes += [spawn(target=serve, args=("Worker", (address,), worker, str(i))) for i in range(N_WORKERS)]
    try:
        for process in processes:
            process.start()
        with distsom.connect(address, n_workers=N_WORKERS, timeout=180):
            return figures("Dask", "scheduler", psutil.Process(processes[0].pid))
    finally:
        for process in filter(multiprocessing.Process.is_alive, processes):
            process.kill()


def run(folder):
    os.environ.update(DASK_LOGGING__DISTRIBUTED="error", DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED="False")
    yield from apart(on_dask)[0]
