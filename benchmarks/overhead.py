"""The CPU time that each block costs the processes of which a cluster has only one."""

import itertools
import os
import time
from unittest import mock

import distributed
import psutil

import distsom
from benchmarks.measure import Figure, apart
from benchmarks.reading import epoch
from benchmarks.workloads import pixels, write_store
from distsom._data.table import even_partitions
from distsom._dataset.opening import Opened
from distsom._execution import blocks

ROWS_PER_BLOCK = 32  # so few that the workers keep up, as those of a large cluster would


def cost_per_block(path, n_blocks, scheduler):
    """Milliseconds in the driver and in `scheduler`, for an epoch that reads its blocks."""
    som, data = distsom.SOM((30, 30), n_epochs=1).fit(pixels()[:1000]), distsom.open_dataset(path)
    partitions = even_partitions(n_blocks * ROWS_PER_BLOCK, ROWS_PER_BLOCK, str(path))
    data = distsom.Dataset(Opened(data._table.innermost.with_partitions(partitions)))

    def clocks():
        return time.process_time(), sum(scheduler.cpu_times()[:2])

    before = clocks()
    epoch(som, data)
    return [1000 * (end - start) / n_blocks for start, end in zip(before, clocks(), strict=True)]


def costs(path, scheduler):
    cost_per_block(path, 100, scheduler)
    found = {}
    for run, n_blocks in itertools.product((1, 8), (1000, 10_000)):
        with mock.patch.object(blocks, "_LONGEST_RUN", run):
            found[f"{n_blocks:,} blocks, {run} to a task"] = cost_per_block(path, n_blocks, scheduler)
    return found


def on_dask(path):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        return apart(as_client, path, cluster.scheduler_address, os.getpid())[0]


def as_client(path, address, scheduler):
    with distsom.connect(address):
        return costs(path, psutil.Process(scheduler))


def on_ray(path):
    with distsom.connect("ray", n_workers=2):
        return costs(path, next(child for child in psutil.Process().children() if child.name() == "gcs_server"))


def run(folder):
    path = write_store(folder / "rows.zarr", 10_000 * ROWS_PER_BLOCK, chunk_rows=ROWS_PER_BLOCK)
    for engine, head, measure in (("Dask", "scheduler", on_dask), ("Ray", "GCS", on_ray)):
        for case, (driver, scheduler) in apart(measure, path)[0].items():
            yield Figure(f"{engine}, {case}: the driver's ms per block", driver)
            yield Figure(f"{engine}, {case}: the {head}'s ms per block", scheduler)
