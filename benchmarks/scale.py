"""A thousand threads on the real Dask scheduler and the real Ray. Their storage only waits, so two cores will do."""

import asyncio
import gc
import multiprocessing
import os
import pickle
import time
from contextlib import contextmanager
from unittest import mock

import dask
import distributed
import numpy as np
import psutil

import distsom
from benchmarks.measure import Figure, apart, timed
from benchmarks.waiting import Epoch, wait
from benchmarks.workloads import write_store
from distsom._data.table import Read
from distsom._execution.progress import Progress
from distsom._execution.runs import Reads, _Packed
from distsom._execution.tree import reduce_in_tree
from tests.support import blocks_of, free_port

BLOCKS_PER_THREAD, BLOCK_SECONDS = 64, 0.11  # 2 GiB, at the time that a block takes to be read and searched.
IDEAL = BLOCKS_PER_THREAD * BLOCK_SECONDS
# Idle Ray processes take so much CPU that two cores carry only twenty workers, on two nodes. Each worker has the 32
# threads that it would have on a large cluster of nodes with 64 CPUs, and the first node, which may be slow, has one.
RAY_TEAM, RAY_CPUS = 32, (32, 608)
# Twenty workers share two cores here, so they do without their gauges, and without full garbage collections.
LIGHT_WORKER = {
    "distributed.admin.system-monitor.interval": "30s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "2s",
    "distributed.worker.profile.enabled": False,
}


def passes(head, n_blocks, seconds, slow_worker=None, count=3):
    """For each: its seconds, and the CPU seconds of the driver and of the head."""
    reads = Reads(lambda number: Read(wait, seconds, slow_worker), n_blocks, self_contained=True)

    def clocks():
        return np.array([time.perf_counter(), time.process_time(), sum(head.cpu_times()[:2])])

    for _ in range(count):
        before = clocks()
        with Progress().one_pass(Epoch.task_name, n_blocks, None) as current:
            assert reduce_in_tree(Epoch(), reads, range(n_blocks), current)[1] == n_blocks
        yield clocks() - before


def spent(driver, head, head_name):
    return f"{driver:.2f} s in the driver and {head:.2f} s in the {head_name}"


def figures(engine, n_threads, head_name, head):
    n_blocks, named = n_threads * BLOCKS_PER_THREAD, f"{engine}, {n_threads:,} threads"
    list(passes(head, 8 * n_threads, 3, count=2))  # The workers load distsom.
    first, *later = passes(head, n_blocks, BLOCK_SECONDS, count=6)
    seconds, *costs = np.median(later, axis=0)
    slowed = np.median(list(passes(head, n_blocks, BLOCK_SECONDS, slow_worker="0")), axis=0)[0]
    _, *halved = np.median(list(passes(head, n_blocks // 2, 2 * BLOCK_SECONDS)), axis=0)
    return [
        Figure(f"{named}: % of the ideal rate", 100 * IDEAL / seconds, f"{seconds:.2f} s; first {first[0]:.2f} s", 90),
        Figure(
            f"{named}, one worker slow: time over none", slowed / seconds, f"{slowed:.2f} s", most=1.5, is_check=True
        ),
        Figure(
            f"{named}: cost over that of half the blocks",
            sum(costs) / sum(halved),
            spent(*halved, head_name),
            is_check=True,
        ),
        Figure(f"{named}: threads that could be fed", n_threads * IDEAL / max(costs), spent(*costs, head_name), 5000),
    ]


def serve(role, count, arguments, options, worker=""):
    async def main():
        servers = [await getattr(distributed, role)(*arguments, host="127.0.0.1", **options) for _ in range(count)]
        if worker:
            gc.freeze()
        await servers[0].finished()

    os.environ["WORKER"] = worker
    dask.config.set(LIGHT_WORKER if worker else {})
    asyncio.run(main())


@contextmanager
def dask_cluster(n_workers, n_threads, n_processes=20):
    """It gives the scheduler's process. The workers are spread over others."""
    address, spawn = f"tcp://127.0.0.1:{(port := free_port())}", multiprocessing.get_context("spawn").Process
    dashboard = {"dashboard_address": "127.0.0.1:0"}
    worker = "Worker", n_workers // n_processes, (address,), dashboard | {"nthreads": n_threads, "memory_limit": None}
    processes = [spawn(target=serve, args=("Scheduler", 1, (), dashboard | {"port": port}))]
    processes += [spawn(target=serve, args=(*worker, str(number))) for number in range(n_processes)]
    try:
        for process in processes:
            process.start()
        with distsom.connect(address, n_workers=n_workers, timeout=180):
            yield psutil.Process(processes[0].pid)
    finally:
        for process in processes:
            if process.is_alive():
                process.kill()


def on_dask():
    with dask_cluster(20, 50) as scheduler:
        return figures("Dask", 1000, "scheduler", scheduler)


def on_many_dask_workers():
    """A worker gets as many tasks with 2 threads as with 32."""
    with dask_cluster(200, 2) as scheduler:
        _, *costs = np.median(list(passes(scheduler, 400 * BLOCKS_PER_THREAD, BLOCK_SECONDS, count=5))[2:], axis=0)
    name = "Dask, 200 workers: threads that could be fed, at 32 each"
    return [Figure(name, 200 * 32 * IDEAL / max(costs), spent(*costs, "scheduler"), least=5000)]


def on_ray():
    from ray.cluster_utils import Cluster

    os.environ.update(RAY_enable_worker_prestart="0", RAY_prestart_worker_first_driver="0", RAY_worker_niceness="0")
    node = {"object_store_memory": 10**8}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"num_cpus": 0, "include_dashboard": False})
    try:
        for number, n_cpus in enumerate(RAY_CPUS):
            os.environ["WORKER"] = str(number)
            cluster.add_node(num_cpus=n_cpus, **node)
        os.environ["RAY_ADDRESS"] = cluster.address
        teams = mock.patch("distsom._execution.engines.ray_cluster.Cluster.team_size", return_value=RAY_TEAM)
        with teams, distsom.connect("ray", n_workers=len(RAY_CPUS), timeout=180):
            gcs = next(child for child in psutil.Process().children() if child.name() == "gcs_server")
            return figures("Ray", sum(RAY_CPUS), "GCS", gcs)
    finally:
        cluster.shutdown()


def packing(path):
    """Reads are pickled once in a job, in its first pass."""
    reads, n_blocks = blocks_of(path)._source, blocks_of(path).n_blocks
    seconds, packed = timed(lambda: pickle.dumps(_Packed(reads.read, range(n_blocks))))
    detail = f"{len(packed) / n_blocks:.0f} bytes"
    return Figure("Zarr: the driver's µs for each block, once", 1e6 * seconds / n_blocks, detail, is_check=True)


def run(folder):
    os.environ["DASK_LOGGING__DISTRIBUTED"] = "error"
    for measure in (on_dask, on_many_dask_workers, on_ray):
        yield from apart(measure)[0]
    with mock.patch("distsom._data.table._MOST_BYTES", 1):
        yield packing(write_store(folder / "rows.zarr", 2000, chunk_rows=1))
