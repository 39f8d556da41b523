import os
import signal

import dask
import dask.array as da
import distributed
import pytest

import distsom
from distsom._execution.connection import current_engine
from tests.engines import jobs
from tests.support import before_each_pass, bits, blobs, write_certificate


@pytest.fixture(scope="module")
def cluster():
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **addresses) as started:
        yield started


@pytest.fixture
def client(cluster):
    with distsom.connect(cluster.scheduler_address, n_workers=2):
        yield current_engine().client


def test_several_workers_give_the_same_bits(client, inputs, on_one_thread, tmp_path):
    assert jobs.whole_job(inputs, tmp_path) == on_one_thread["whole job"]
    jobs.check_a_rewritten_store_gives_the_new_answer(tmp_path / "again.zarr")
    jobs.check_the_first_releases_results()


def test_one_worker_gives_the_same_bits_and_one_error(inputs, on_one_thread, tmp_path, capfd):
    with distsom.connect("dask", n_workers=1):
        assert jobs.whole_job(inputs, tmp_path) == on_one_thread["whole job"]
        jobs.check_an_error_arrives_once(inputs, tmp_path)
    assert "is empty" not in capfd.readouterr().err


def test_an_existing_client_is_found_and_left_open(cluster):
    with distributed.Client(cluster) as client:
        assert current_engine().client is client
        distsom.connect(client).close()
        assert client.submit(abs, -1).result() == 1
        with pytest.raises(TimeoutError, match="Only 2 of 3 workers"):
            distsom.connect(client, n_workers=3, timeout=0.5)


def test_passes_are_named_spans_and_events(client, cluster, inputs):
    jobs.small_map(inputs)
    last = client.get_events("distsom")[-1][1]
    assert (last["task"], last["pass"]) == ("som-epoch", 6) and last["rows_per_second"] > 0 and last["error"] > 0
    assert ("som-epoch",) in cluster.scheduler.extensions["spans"].spans_search_by_name
    assert {"read-block", "survey", "som-epoch"} <= set(cluster.scheduler.task_prefixes)


def test_a_task_takes_several_neighbours_and_their_hints_last(inputs):
    with distsom.connect("dask", n_workers=1, threads_per_worker=1):
        visit = jobs.visits(inputs)
        counts = [visit()[0] for _ in range(3)][-1]
        kept = [key for key in current_engine().client.who_has() if key[0].startswith("read-block")]
        assert set(counts) == {3} and 1 <= len(kept) < len(counts)


def test_a_worker_that_holds_blocks_is_killed(client, inputs, on_one_thread):
    def kill(number):
        if number == 4:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            os.kill(client.run(os.getpid)[holder], signal.SIGKILL)

    with before_each_pass(kill):
        assert jobs.small_map(inputs) == on_one_thread["map"]


def test_a_worker_dies_in_a_task(client, tmp_path):
    X, model = da.from_array(blobs(8000)[0], (1000, 4)), distsom.KMeans(4, random_state=0)
    assert bits(model.fit(jobs.deadly(X, tmp_path / "died"))) == bits(model.fit(X)) and (tmp_path / "died").exists()


def test_tls_settings_pass_through(inputs, on_one_thread, tmp_path):
    certificate, key = write_certificate(tmp_path)
    roles = {role: {"cert": certificate, "key": key} for role in ("scheduler", "worker", "client")}
    settings = {"require-encryption": True, "tls": {"ca-file": certificate, **roles}}
    merged = dask.config.merge(dask.config.get("distributed.comm"), settings)
    with dask.config.set({"distributed.comm": merged}), distsom.connect("dask", n_workers=1):
        address = current_engine().client.scheduler.address
        with distsom.connect(address):
            assert address.startswith("tls://") and jobs.small_map(inputs) == on_one_thread["map"]
