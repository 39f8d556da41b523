"""The driver is killed in the middle of a job on S3, and the same command is run again on the same cluster."""

import os
import signal
import sys

import pandas as pd
import pytest

import distsom
from distsom._data import listing
from tests.support import BIN, ROOT, bits, blobs, free_port, run, wait_for
from tests.system.programs import background

N_BLOCKS, SOURCE = 64, "s3://bucket/many/"


@pytest.fixture(scope="module")
def som(s3):
    frame = pd.DataFrame(blobs(N_BLOCKS * 9000)[0], dtype="float32").add_prefix("x")
    for number in range(N_BLOCKS):
        frame[9000 * number : 9000 * (number + 1)].to_parquet(f"{SOURCE}{number:02}.parquet", row_group_size=9000)
    return distsom.SOM((4, 4)).fit(SOURCE)


@pytest.fixture(scope="module", params=["dask", "ray"])
def engine(request, s3, tmp_path_factory):
    """The options and the variables that take a command to a cluster of two threads, which outlives it."""
    log, port = tmp_path_factory.mktemp("cluster") / "log", free_port()
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
    if request.param == "ray":
        head = [
            BIN / "ray",
            "start",
            "--head",
            "--block",
            f"--port={port}",
            "--num-cpus=2",
            "--include-dashboard=false",
        ]
        with background(head, log, env=env) as process:
            wait_for(lambda: "block forever" in log.read_text(), 120)
            yield ["--engine=ray"], env | {"RAY_ADDRESS": f"127.0.0.1:{port}"}
            process.terminate()
            process.wait(60)
        return
    scheduler = [BIN / "dask", "scheduler", "--host=127.0.0.1", f"--port={port}", "--dashboard-address=127.0.0.1:0"]
    worker = [BIN / "dask", "worker", f"tcp://127.0.0.1:{port}", "--host=127.0.0.1", "--nthreads=2", "--no-nanny"]
    with background(scheduler, log, env=env), background([*worker, "--dashboard-address=127.0.0.1:0"], log, env=env):
        yield [f"--engine=tcp://127.0.0.1:{port}", "--n-workers=1"], env


def killed_and_run_again(engine, arguments, n_before, kill, folder):
    """The blocks that the first try has read, and those that both have."""
    (options, env), tally = engine, folder / "tally"
    command = [sys.executable, "-c", "from tests.system.killable import main; main()", *arguments, *options]
    tally.touch()

    def n_read():
        return len(tally.read_text().split())

    with background(command, folder / "first", env=env | {"TALLY": str(tally)}) as first:
        wait_for(lambda: n_read() >= n_before or first.poll() is not None, 120)
        first.send_signal(kill)
        assert first.wait(60) == (143 if kill == signal.SIGTERM else -kill)
    n_first = n_read()
    with background(command, folder / "second", env=env | {"TALLY": str(tally)}) as second:
        assert second.wait(120) == 0
    print(f"{n_first} blocks were read before the signal, and {n_read()} in all.")
    return n_first, n_read()


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGTERM], ids=lambda kill: kill.name)
def test_a_fit_goes_on_within_its_pass(engine, som, kill, tmp_path):
    out = f"s3://bucket/{tmp_path.name}"
    arguments = ["fit", "som", SOURCE, "-o", f"{out}.npz", "--shape", "4x4", "--checkpoint", f"{out}.ckpt"]
    n_first, n_both = killed_and_run_again(engine, arguments, N_BLOCKS + 45, kill, tmp_path)
    assert 0 <= n_both - 3 * N_BLOCKS < n_first / 4
    assert bits(distsom.load_model(f"{out}.npz")) == bits(som)


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGTERM], ids=lambda kill: kill.name)
def test_predictions_go_on_from_their_finished_parts(engine, som, s3, kill, tmp_path):
    out = f"s3://bucket/{tmp_path.name}"
    som.save(tmp_path / "som.npz")
    arguments = ["predict", tmp_path / "som.npz", SOURCE, "-o", f"{out}/nodes/"]
    n_first, n_both = killed_and_run_again(engine, arguments, 30, kill, tmp_path)
    assert n_first < N_BLOCKS or kill == signal.SIGTERM  # After that, Ray lets its tasks in flight end.
    assert 0 <= n_both - N_BLOCKS < n_first / 4
    pd.testing.assert_frame_equal(pd.read_parquet(f"{out}/nodes/"), som.assign(SOURCE).compute(), check_exact=True)
    s3.invalidate_cache()
    assert not [path for path in s3.find(out) if "partial" in path]
    written = s3.info(f"{out}/nodes/_SUCCESS", refresh=True)["LastModified"]
    run(*arguments)
    assert s3.info(f"{out}/nodes/_SUCCESS", refresh=True)["LastModified"] == written


@pytest.mark.parametrize("patterns", [["part-{:08}"], ["a/c/{}/0", "b/c/{}"], ["a/c/{}/0", "a.{}", "a{}"]])
def test_a_store_with_an_order_of_its_own_loses_no_key(s3, patterns, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "_PAGE", 7)
    folder = f"bucket/{tmp_path.name}"
    s3.pipe({f"{folder}/{pattern.format(number)}": b"1" for number in range(230) for pattern in patterns})
    found, expected = listing.objects_below(s3, folder), s3.find(folder, detail=True)
    assert {path: own["ETag"] for path, own in found.items()} == {path: own["ETag"] for path, own in expected.items()}
    assert len(found) == 230 * len(patterns)
    if len(patterns) == 1:  # Within one folder, its order is Amazon's.
        ranged = listing._in_ranges(s3, "bucket", f"{tmp_path.name}/")
        assert [(path, own["ETag"]) for path, own in ranged.items()] == [(p, own["ETag"]) for p, own in found.items()]
