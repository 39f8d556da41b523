import os
import signal
import threading
import time
import uuid

import dask
import dask.array as da
import distributed
import fsspec
import pytest
import xarray as xr

import distsom
from distsom._execution.connection import current_engine
from tests.engines import jobs
from tests.support import Bracketing, before_each_pass, bits, blobs, refused, tree, wait_for, write_certificate
from tests.web import serving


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
    assert jobs.back_to_rows(inputs, tmp_path / "rows") == on_one_thread["rows"]
    jobs.check_a_rewritten_store_gives_the_new_answer(tmp_path / "again.zarr")
    jobs.check_runs_of_blocks(inputs)


class TestWhereEachTaskTakesAWholeWorker:
    @pytest.fixture(autouse=True)
    def as_on_a_large_cluster(self, monkeypatch):
        monkeypatch.setattr("distsom._execution.engines.dask._MOST_TEAMS", 1)

    def test_the_same_bits(self, client, inputs, on_one_thread, tmp_path):
        assert current_engine().team().size == 2
        assert jobs.whole_job(inputs, tmp_path) == on_one_thread["whole job"]
        jobs.check_runs_of_blocks(inputs)
        jobs.check_an_error_arrives_once(inputs, tmp_path)

    def test_a_slow_worker_takes_fewer_blocks_and_gets_the_model_once(self, client, inputs):
        slow = min(client.run(os.getpid).values())

        class Who(distsom.Statistic):
            def __setstate__(self, state):
                self.copy = uuid.uuid4().hex

            def __getstate__(self):
                return "anything"

            def chunk(self, rows):
                time.sleep(0.1 if os.getpid() == slow else 0.002)
                return {(os.getpid(), self.copy, threading.get_ident()): 1}

        counts = distsom.aggregate(jobs.in_many_blocks(inputs, 256), Who())
        assert len(counts) == 4 and len({key[:2] for key in counts}) == 2
        assert sum(count for (pid, *_), count in counts.items() if pid == slow) < 100

    def test_a_worker_dies_in_a_run(self, client, inputs, tmp_path, tmp_path_factory):
        class Deadly(Bracketing):
            def chunk(self, rows):
                if rows.block.start == 100 and not (tmp_path / "died").exists():
                    (tmp_path / "died").touch()
                    os.kill(os.getpid(), signal.SIGKILL)
                return super().chunk(rows)

        assert distsom.aggregate(jobs.in_many_blocks(inputs), Deadly()) == tree(0, 333)
        jobs.check_rows_after_a_worker_dies_among_its_files(inputs, tmp_path_factory.mktemp("rows"))


def test_ten_times_the_blocks_are_no_more_tasks(client, cluster, inputs):
    def n_tasks(n_blocks):
        before = cluster.scheduler.n_tasks
        distsom.aggregate(jobs.in_many_blocks(inputs, n_blocks), Bracketing())
        return cluster.scheduler.n_tasks - before

    assert n_tasks(1280) <= 1.5 * n_tasks(128) < 100


def test_after_an_error_the_other_runs_stop(client, inputs, tmp_path):
    class Failing(distsom.Statistic):
        def chunk(self, rows):
            (tmp_path / str(rows.block.start)).touch()
            time.sleep(0.2)
            return 1 / rows.block.start

    with pytest.raises(ZeroDivisionError):
        distsom.aggregate(jobs.in_many_blocks(inputs, 2048), Failing())
    wait_for(lambda: not any(client.run(lambda dask_worker: dask_worker.state.executing_count).values()))
    assert len(list(tmp_path.iterdir())) < 64


def test_a_cached_netcdf_file(client, tmp_path):
    field = xr.Dataset({"t": (("time", "x"), blobs(200)[0])})
    field.to_netcdf(tmp_path / "t.nc", engine="h5netcdf")
    with serving(tmp_path) as web:
        sources = (f"simplecache::{web.url}/t.nc", f"{web.url}/t.nc", tmp_path / "t.nc")
        found = [
            bits(distsom.SOM((2, 2), n_epochs=1).fit(distsom.open_dataset(s, sample_dims="time"))) for s in sources
        ]
    assert found[0] == found[1] == found[2]


def test_a_path_that_only_the_driver_sees_is_refused_before_the_first_pass(client, inputs, in_tmp):
    files = fsspec.filesystem("memory")
    files.put(str(inputs / "data.parquet"), "/mine/data.parquet")
    som = distsom.SOM((2, 2), n_epochs=1).fit(inputs / "many.zarr")
    with before_each_pass(pytest.fail), refused("The workers on '127.0.0.1' cannot see memory://mine/data.parquet"):
        distsom.SOM().fit(distsom.open_dataset("memory://mine/data.parquet", features="x0"))
    with refused("cannot see the folder of memory://mine/nodes/"):
        som.predict_to(inputs / "many.zarr", "memory://mine/nodes/")
    assert files.find("/mine") == ["/mine/data.parquet"]
    files.rm("/mine", recursive=True)


def test_text_is_parsed_by_the_workers_or_else_by_the_driver(client, cluster, inputs, monkeypatch):
    def fit(path, loses_scratch=False):
        data = distsom.open_dataset(path, label="kind", id="key")
        if loses_scratch:
            data.table.innermost._scratch.remove()
        return bits(distsom.SOM((3, 3), n_epochs=2).fit(data))

    monkeypatch.setattr("distsom._data.readers.text.pieces._PIECE_BYTES", 2**18)
    with distsom.connect():
        expected = fit(inputs / "data.csv")
    assert fit(inputs / "data.csv", loses_scratch=True) == expected and "parse-text" in cluster.scheduler.task_prefixes
    fsspec.filesystem("memory").put(str(inputs / "data.csv"), "/data.csv")
    assert fit("memory://data.csv") == expected
    fsspec.filesystem("memory").rm("/data.csv")


def test_one_worker_gives_the_same_bits_and_one_error(inputs, on_one_thread, tmp_path, capfd):
    with distsom.connect("dask", n_workers=1):
        assert jobs.small_map(inputs) == on_one_thread["map"]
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


def test_a_worker_with_another_version_is_refused_by_name(client, inputs):
    address = min(client.nthreads())
    client.run(exec, "import distsom; distsom.__version__ = '9.9.9'", {}, workers=[address])
    try:
        with pytest.raises(ImportError, match=f"The Dask worker {address} has distsom 9.9.9"):
            distsom.connect(client)
        with pytest.raises(ImportError, match=r"has distsom 9\.9\.9"):  # As one that joins during a job is.
            jobs.small_map(inputs)
    finally:
        client.run(exec, f"import distsom; distsom.__version__ = {distsom.__version__!r}", {}, workers=[address])
