"""Dask and Ray with a GPU give the bits of threads with one."""

import os
import signal

import distributed
import pytest

import distsom
from distsom._statistics.base import compute
from distsom._statistics.training import NodeSums
from tests.engines import jobs
from tests.support import before_each_pass, blocks_of, refused

pytestmark = pytest.mark.filterwarnings("ignore:.*runs on the CPU")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return jobs.write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="module")
def on_threads(inputs, tmp_path_factory):
    with distsom.connect(device="cuda"):
        return jobs.whole_job(inputs, tmp_path_factory.mktemp("out")), jobs.small_map(inputs)


def seats(inputs):
    """After one epoch on kept blocks: the processes that hold them, and whether each is on the GPU."""

    class Seats(distsom.Statistic):
        def chunk(self, rows):
            return {(os.getpid(), rows.block.hints.seat.rows is not None): 1}

    blocks = blocks_of(inputs / "data.zarr").keep()
    quantizer = distsom.SOM((3, 3), n_epochs=1).fit(inputs / "data.zarr")._fitted().quantizer
    compute(blocks, NodeSums("som-epoch", quantizer.nodes), quantizer)
    return set(compute(blocks, Seats()))


@pytest.mark.parametrize("engine", ["dask", "ray"])
def test_the_same_bits_from_blocks_that_stay_and_after_a_lost_worker(engine, inputs, on_threads, tmp_path):
    with distsom.connect(engine, n_workers=1 if engine == "dask" else 4, device="cuda", timeout=120):
        assert jobs.whole_job(inputs, tmp_path) == on_threads[0]
        found = seats(inputs)
        assert all(stayed and process != os.getpid() for process, stayed in found)
        with before_each_pass(lambda number: number == 4 and os.kill(min(found)[0], signal.SIGKILL)):
            assert jobs.small_map(inputs) == on_threads[1]
        jobs.check_an_error_arrives_once(inputs, tmp_path)


def test_two_workers_may_share_a_gpu(inputs, on_threads):
    with distsom.connect("dask", n_workers=2, threads_per_worker=1, device="cuda"):
        assert jobs.small_map(inputs) == on_threads[1]


def test_a_worker_without_a_gpu_is_named():
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"CUDA_VISIBLE_DEVICES": ""}}
    with distributed.LocalCluster(n_workers=1, **options) as cluster, refused(r"worker tcp://.* CUDA finds none"):
        distsom.connect(cluster.scheduler_address, device="cuda")
