"""On Dask, a job that cannot go on says so."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import distributed
import pytest

import distsom
from distsom._execution.connection import current_engine
from distsom._execution.engines import waiting as waiting
from tests.engines import jobs
from tests.support import before_each_pass, bits, free_port, refused, wait_for

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


def test_workers_that_are_too_small_are_refused_with_both_figures(inputs):
    too_small = r"memory limit of 381.47 MiB, and needs at least \d+.\d+ MiB"
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="400MB", **LOCAL) as cluster:
        with refused(too_small):
            distsom.connect(cluster.scheduler_address)
        with distributed.Client(cluster), refused(too_small):
            jobs.small_map(inputs)


def test_a_worker_that_has_paused_for_good_ends_the_job(inputs):
    def hoard(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 0.01

    with distsom.connect("dask", n_workers=1, memory_limit="1GB", timeout=1):
        current_engine().client.run(hoard)
        time.sleep(0.5)
        with pytest.raises(
            MemoryError, match=r"paused for good: it holds [\d.]+ MiB, and its memory limit is 0.93 GiB"
        ):
            jobs.small_map(inputs)


@pytest.mark.parametrize("most_teams", [128, 1])
def test_a_job_without_workers_says_so_and_goes_on_when_one_joins(inputs, on_one_thread, most_teams, monkeypatch):
    monkeypatch.setattr("distsom._execution.engines.dask._MOST_TEAMS", most_teams)
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **LOCAL) as cluster:
        leaving = before_each_pass(lambda number: number == 3 and cluster.scale(0))
        joining = jobs.on_the_warning_of_no_worker(lambda: cluster.scale(1))
        with distsom.connect(cluster.scheduler_address, timeout=1), leaving, joining:
            assert jobs.small_map(inputs) == on_one_thread["map"]


def test_another_clients_task_that_waits_for_a_resource_is_left_alone(inputs, on_one_thread):
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **LOCAL) as cluster,
        distributed.Client(cluster, set_as_default=False) as other,
    ):
        theirs = other.submit(abs, -1, resources={"GPU": 1})
        wait_for(lambda: cluster.scheduler.unrunnable)
        with distsom.connect(cluster.scheduler_address):
            current_engine().cluster.look()  # As a job does whenever no task ends for a while.
            assert jobs.small_map(inputs) == on_one_thread["map"]
        assert [task.key for task in cluster.scheduler.unrunnable] == [theirs.key]
        assert cluster.scheduler.tasks[theirs.key].state == "no-worker"


def test_the_warning_comes_after_the_timeout_and_then_once_a_minute(monkeypatch):
    watch, warned = waiting.WaitTimer(30), []
    for second in range(1, 260):
        monkeypatch.setattr(waiting.time, "monotonic", lambda second=second: second)
        warned += [second] * (watch.overdue(second != 200) is not None)
    assert warned == [31, 91, 151, 231]


def test_an_adaptive_cluster_grows_from_nothing(inputs, on_one_thread, monkeypatch):
    monkeypatch.setattr("distsom._execution.engines.dask._MOST_TEAMS", 1)
    with distributed.LocalCluster(n_workers=0, threads_per_worker=2, **LOCAL) as cluster:
        cluster.adapt(minimum=0, maximum=2, interval="200ms", wait_count=50)
        with distsom.connect(cluster.scheduler_address):
            assert jobs.small_map(inputs) == on_one_thread["map"] and current_engine().team().size == 1


@contextmanager
def program(role, *arguments, without_distsom=False):
    code = "import sys; sys.modules['distsom'] = None; " * without_distsom + "import dask.__main__ as d; d.main()"
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen([sys.executable, "-c", code, role, *options, *map(str, arguments)]) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_lost_scheduler_is_an_error_that_names_the_checkpoint(inputs, on_one_thread, tmp_path):
    address, checkpoint = f"tcp://127.0.0.1:{(port := free_port())}", tmp_path / "fit.ckpt"
    with program("scheduler", "--port", port) as scheduler, program("worker", address, "--no-nanny"):
        distributed.Client(address).close()  # It is up, so a short timeout will do.
        killing = before_each_pass(lambda number: number == 4 and os.kill(scheduler.pid, signal.SIGKILL))
        lost = pytest.raises(ConnectionError, match=f"{address} is lost. .* resumes from the checkpoint {checkpoint}")
        with lost, distsom.connect(address, timeout=3), killing:
            jobs.small_map(inputs, checkpoint=checkpoint)
    passes = []
    with before_each_pass(passes.append):
        assert jobs.small_map(inputs, checkpoint=checkpoint) == on_one_thread["map"] and len(passes) == 5


@pytest.mark.parametrize("role", ["scheduler", "worker"])
def test_a_process_without_distsom_is_named(role, inputs):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    scheduler = program("scheduler", "--port", port, without_distsom=role == "scheduler")
    with scheduler, program("worker", address, "--no-nanny", without_distsom=role == "worker"):
        with pytest.raises(ImportError, match=f"The Dask {role} tcp://127.0.0.1:[0-9]+ has no distsom"):
            distsom.connect(address, n_workers=1)
        with distributed.Client(address), pytest.raises(ImportError, match=f"The Dask {role} .* has no distsom"):
            bits(distsom.SOM((2, 2)).fit(inputs / "many.zarr"))
