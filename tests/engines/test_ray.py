import gc
import os
import signal
import time
import urllib.request

import dask.array as da
import numpy as np
import pytest
import ray
from ray.cluster_utils import Cluster

import distsom
from distsom._execution.connection import current_engine
from distsom._execution.engines.ray import RayEngine
from tests.engines import jobs
from tests.support import before_each_pass, bits, blobs, free_port, refused, wait_for

STORE = 200 * 2**20


def test_one_worker_gives_the_same_bits(inputs, on_one_thread):
    lease = "RAY_worker_lease_timeout_milliseconds"
    with distsom.connect("ray", n_workers=1, memory_limit=STORE):
        assert os.environ[lease] == "10000"
        assert jobs.small_map(inputs) == on_one_thread["map"]
        url = f"http://127.0.0.1:{ray.nodes()[0]['MetricsExportPort']}/metrics"
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"})
        wait_for(lambda: b"distsom_rows_per_second" in urllib.request.urlopen(request).read())
    assert not ray.is_initialized() and lease not in os.environ


def test_tasks_of_several_cpus_on_the_ray_that_ray_address_calls_local(inputs, on_one_thread, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setattr("distsom._execution.engines.ray_cluster._MOST_TEAMS", 1)
    with distsom.connect("ray", n_workers=4, memory_limit=STORE):
        assert current_engine().team().size == 2 and jobs.small_map(inputs) == on_one_thread["map"]
        jobs.check_runs_of_blocks(inputs)

        @ray.remote(num_cpus=3)
        class OtherJob:
            def start(self):
                pass

        ray.get((other := OtherJob.remote()).start.remote())
        with distsom.connect("ray", timeout=1):
            assert current_engine().team().size == 1 and jobs.small_map(inputs) == on_one_thread["map"]
        ray.kill(other)


class TestOnTwoNodes:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls):
        port = free_port()
        head = {"num_cpus": 0, "object_store_memory": STORE, "ray_client_server_port": port, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        cluster.client_address = f"ray://127.0.0.1:{port}"
        for _ in range(2):
            cluster.add_node(num_cpus=1, object_store_memory=STORE)
        yield cluster
        cluster.shutdown()

    @pytest.fixture
    def joined(self, cluster, monkeypatch):
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        with distsom.connect("ray", n_workers=2):
            yield

    def test_the_same_bits(self, joined, inputs, on_one_thread, tmp_path):
        assert jobs.back_to_rows(inputs, tmp_path / "rows") == on_one_thread["rows"]
        assert jobs.whole_job(inputs, tmp_path) == on_one_thread["whole job"]
        jobs.check_a_rewritten_store_gives_the_new_answer(tmp_path / "again.zarr")
        jobs.check_an_error_arrives_once(inputs, tmp_path)
        jobs.check_runs_of_blocks(inputs)

    def test_through_a_client_address(self, cluster, inputs, on_one_thread):
        with distsom.connect(cluster.client_address):
            assert jobs.small_map(inputs) == on_one_thread["map"]

    def test_a_running_ray_is_left_running_and_few_tasks_are_in_flight(self, joined, monkeypatch):
        wait, flying = ray.wait, []
        monkeypatch.setattr(ray, "wait", lambda waited, **how: flying.append(len(waited)) or wait(waited, **how))
        with distsom.connect("ray"):
            assert da.ones(200, chunks=1).sum().compute() == 200
        assert ray.is_initialized() and max(flying) <= 12

    def test_after_an_error_the_tasks_in_flight_end_and_no_more_start(self, joined, tmp_path, monkeypatch):
        def work(block, block_id=None):
            if next(tmp_path.iterdir(), None) and not (tmp_path / "failed").exists():
                (tmp_path / "failed").touch()
                raise ValueError("a bad block")
            (tmp_path / f"began-{block_id[0]}").touch()
            time.sleep(0.2)
            (tmp_path / f"ended-{block_id[0]}").touch()
            return block

        unfetched = []
        monkeypatch.setattr("ray._private.worker._unhandled_error_handler", unfetched.append)
        monkeypatch.setattr(
            "distsom._execution.engines.ray._LANDING_SECONDS", 120
        )  # on a busy machine, a worker starts slowly
        with refused("a bad block"):
            da.ones(200, chunks=1).map_blocks(work, meta=np.empty(0)).compute()
        assert 0 < len(list(tmp_path.glob("began-*"))) == len(list(tmp_path.glob("ended-*"))) < 30
        gc.collect()
        time.sleep(0.5)  # Ray reports them from another thread
        assert not unfetched

    def test_a_worker_dies_in_a_task(self, joined, tmp_path):
        X, model = da.from_array(blobs(8000)[0], (1000, 4)), distsom.KMeans(4, random_state=0)
        assert bits(model.fit(jobs.deadly(X, tmp_path / "died"))) == bits(model.fit(X)) and (tmp_path / "died").exists()

    def test_hints_last_from_pass_to_pass_and_their_loss_is_no_error(self, joined, inputs):
        visit = jobs.visits(inputs)
        counts, pids = [visit() for _ in range(3)][-1]
        assert set(counts) == {3}
        for pause in (0, 3, 10, 30):  # for a while, a store may still hand out the objects of a dead worker
            os.kill(pids[0], signal.SIGKILL)
            time.sleep(pause)
            after, pids = visit()
            if 1 in after:
                break
        assert after == [1] * len(counts) and visit()[0] == [2] * len(counts)

    def test_hints_may_be_lost_again_while_a_pass_is_repeated(self, joined, inputs, monkeypatch):
        visit, submit, losses = jobs.visits(inputs), RayEngine._submit, [1, 2, 3]

        def lose(*arguments):
            references = submit(*arguments)
            if losses:
                raise ray.exceptions.OwnerDiedError(str(losses.pop()), None, "")
            return references

        monkeypatch.setattr(RayEngine, "_submit", lose)
        assert set(visit()[0]) == {1} and not losses

    def test_a_node_that_holds_blocks_is_killed(self, cluster, joined, inputs, on_one_thread):
        def kill(number):
            if number == 4:
                cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)

        with before_each_pass(kill):
            assert jobs.small_map(inputs) == on_one_thread["map"]

    def test_a_job_without_workers_says_so_and_goes_on_when_one_joins(
        self, cluster, inputs, on_one_thread, monkeypatch
    ):
        for node in list(cluster.worker_nodes):
            cluster.remove_node(node)
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        joining = jobs.on_the_warning_of_no_worker(lambda: cluster.add_node(num_cpus=1, object_store_memory=STORE))
        with distsom.connect("ray", timeout=1), joining:
            assert jobs.small_map(inputs) == on_one_thread["map"]
