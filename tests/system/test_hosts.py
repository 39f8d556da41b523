"""The head, the workers, the driver and an S3 server as separate hosts, with no shared disk."""

import json
import re
import subprocess
import sys
import threading

import pytest

from tests.support import BIN, ROOT, wait_for
from tests.system.hosts import ADDRESSES, Network
from tests.system.programs import s3_server, s3_settings

HEAD = ADDRESSES["head"]
# By default, each engine takes half a minute or more to give up on a host.
SETTINGS = s3_settings(ADDRESSES["store"], 8333) | {
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "15s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "15s",
    "RAY_ADDRESS": f"{HEAD}:6379",
    "RAY_health_check_period_ms": 1000,
    "RAY_health_check_timeout_ms": 3000,
}


class Cluster:
    def __init__(self, network, engine):
        self.network, self.engine = network, engine
        self.hosts = {name: network.host(name) for name in ("head", "driver", "store")}
        self.workers = {}
        log = self.hosts["store"].start(*s3_server(network.disk, ADDRESSES["store"], 8333))
        if engine == "dask":
            self.hosts["head"].start(BIN / "dask", "scheduler", "--host", HEAD)
        else:
            self._start_ray(self.hosts["head"], "--head", "--num-cpus=0", "--include-dashboard=false")
            self._start_ray(self.hosts["driver"], f"--address={HEAD}:6379", "--num-cpus=0")
        for name in ("worker1", "worker2", "worker3"):
            self.add_worker(name)
        wait_for(lambda: "Start Seaweed S3" in log.read_text())
        self.drive("prepare", engine="threads")

    def _start_ray(self, host, *options):
        sizes = ["--object-store-memory=200000000", f"--node-ip-address={host.address}"]
        log = host.start(
            "env", "-u", "RAY_ADDRESS", "PYTHONUNBUFFERED=1", BIN / "ray", "start", "--block", *sizes, *options
        )
        wait_for(lambda: "block forever" in log.read_text(), 120)

    def add_worker(self, name):
        self.workers[name] = host = self.network.host(name)
        if self.engine == "ray":
            return self._start_ray(host, f"--address={HEAD}:6379", "--num-cpus=1")
        log = host.start(BIN / "dask", "worker", f"{HEAD}:8786", "--nthreads=1", "--memory-limit=2GB", "--no-nanny")
        wait_for(lambda: "Registered to" in log.read_text(), 120)

    def drive(self, job, meanwhile=lambda: None, engine=None):
        """The outcome of a job in `driver.py`. `meanwhile` is called just as its third pass begins."""
        engine = engine or {"dask": f"tcp://{HEAD}:8786", "ray": "ray"}[self.engine]
        program = ["timeout", 300, sys.executable, ROOT / "tests/system/driver.py", engine, job, len(self.workers)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        lines = []
        with subprocess.Popen(self.hosts["driver"].command(*program), **pipes) as driver:
            for line in driver.stdout:
                lines.append(line)
                if line == "paused\n":
                    meanwhile()
                    print(file=driver.stdin, flush=True)
        assert driver.returncode == 0, lines
        return json.loads(next(line for line in reversed(lines) if re.match(r'["{]|\["|\[\d|null', line)))


@pytest.fixture(scope="module", params=["dask", "ray"])
def cluster(request, tmp_path_factory):
    with Network(tmp_path_factory.mktemp("logs"), SETTINGS) as network:
        yield Cluster(network, request.param)


@pytest.fixture(scope="module")
def on_threads(cluster):
    return cluster.drive("whole_job", engine="threads")["bits"]


def test_with_20_ms_of_delay(cluster, on_threads):
    """A frame passes through two cables."""
    hosts = [*cluster.hosts.values(), *cluster.workers.values()]
    for host in hosts:
        host.cable.delay = 0.01
    try:
        assert cluster.drive("whole_job") == {"bits": on_threads, "hosts": list(cluster.workers)}
    finally:
        for host in hosts:
            host.cable.delay = 0


def test_what_only_the_driver_sees_is_refused_before_the_first_pass(cluster):
    unseen = [
        "mine.parquet",
        "mine.csv, nor the folder",
        "the folder .* parsed text",
        "the folder of nodes/",
        ".* found/",
    ]
    for message, what in zip(cluster.drive("use_own_disk"), unseen, strict=True):
        assert re.match(f"The workers on '192.0.2.*' cannot see {what}", message)
    assert cluster.drive("use_own_sample_sheet") == [140_000]


def test_while_a_host_is_cut_off_and_comes_back(cluster, on_threads):
    def cut():
        cluster.workers["worker1"].cable.is_cut = True
        threading.Timer(5, setattr, [cluster.workers["worker1"].cable, "is_cut", False]).start()

    assert cluster.drive("whole_job", cut) == {"bits": on_threads, "hosts": list(cluster.workers)}


def test_while_a_host_is_lost_for_good(cluster, on_threads):
    """It says no word of farewell, as a host that has lost its power."""

    def lose():
        host = cluster.workers.pop("worker2")
        host.cable.is_cut = True
        host.close()

    assert cluster.drive("whole_job", lose) == {"bits": on_threads, "hosts": ["worker1", "worker3"]}


def test_while_a_host_joins(cluster, on_threads):
    outcome = cluster.drive("whole_job", lambda: cluster.add_worker("worker4"))
    assert outcome["bits"] == on_threads and "worker4" in outcome["hosts"]


def test_a_lost_head_is_an_error_that_names_the_checkpoint(cluster):
    outcome = cluster.drive("whole_job", lambda: setattr(cluster.hosts["head"].cable, "is_cut", True))
    assert re.search(f"{HEAD}:[0-9]+ is lost. .* resumes from the checkpoint s3://bucket/.*/som.ckpt", outcome)
