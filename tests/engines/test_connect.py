import importlib.util
import os
import pty
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import psutil
import pytest

import distsom
from distsom._execution.connection import current_engine
from distsom._execution.engines import base
from tests.engines import jobs
from tests.support import BIN, bits, free_port, refused, run, wait_for


def test_several_threads_give_the_same_bits(inputs, on_one_thread, tmp_path):
    with distsom.connect(n_workers=3, memory_limit="1GB"):
        assert jobs.whole_job(inputs, tmp_path) == on_one_thread["whole job"]
        jobs.check_a_rewritten_store_gives_the_new_answer(tmp_path / "again.zarr")
    with distsom.connect(memory_limit="4MB"):  # too little to keep the blocks
        assert jobs.small_map(inputs) == on_one_thread["map"]


def test_the_innermost_connection_is_used():
    with distsom.connect(n_workers=5):
        with distsom.connect(n_workers=7):
            assert current_engine().capacity().threads == 7
        assert current_engine().capacity().threads == 5
    assert dask.config.get("scheduler", None) is None


@pytest.mark.parametrize(
    ("engine", "options", "message"),
    [
        ("spark", {}, "'spark'"),
        ("127.0.0.1:8786", {}, "tcp://"),
        ("threads", {"threads_per_worker": 2}, "threads_per_worker does not apply"),
        ("tcp://127.0.0.1:1", {"memory_limit": "1GB"}, "memory_limit does not apply"),
        ("dask", {"memory_limit": "plenty"}, "memory_limit"),
    ],
)
def test_bad_engines_are_refused(engine, options, message):
    with refused(message):
        distsom.connect(engine, **options)


@pytest.mark.parametrize("scheme", ["tcp", "ray"])
def test_an_address_that_does_not_answer(scheme):
    with pytest.raises(ConnectionError, match="within 1 s"):
        distsom.connect(f"{scheme}://127.0.0.1:{free_port()}", timeout=1)


def test_without_the_extra_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r'pip install "\.\[ray\]"'):
        distsom.connect("ray")


FULL_PASSES = ["--shape", "20x20", "--n-passes", "none"]


def start_fit(inputs, *options, **streams):
    command = [BIN / "distsom", "fit", "som", inputs / "data.zarr", "-o", "som.npz", *FULL_PASSES, *options]
    return subprocess.Popen(command, **{"stderr": subprocess.PIPE, "text": True} | streams)


def test_a_killed_driver_resumes(inputs, in_tmp):
    options = ["--n-epochs", "300", "--checkpoint", "run.ckpt"]
    with start_fit(inputs, *options) as driver:
        next(line for line in driver.stderr if line.startswith("som-epoch 5/300"))
        driver.kill()
    assert not (in_tmp / "som.npz").exists()
    with start_fit(inputs, *options) as driver:
        log = driver.stderr.read()
    assert "Resuming" in log and "som-epoch 3/300" not in log and "som-epoch 300/300: " in log
    run("fit", "som", inputs / "data.zarr", "-o", "unbroken.npz", *FULL_PASSES, *options[:2])
    assert bits(distsom.load_model("som.npz")) == bits(distsom.load_model("unbroken.npz"))


@pytest.mark.parametrize("engine", ["dask", "ray"])
def test_a_local_cluster_stays_on_loopback_and_ends_on_ctrl_c(inputs, in_tmp, engine):
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start_fit(inputs, "--n-epochs", "100000", "--engine", engine, **interruptible) as driver:
        try:
            lines = iter(driver.stderr)
            assert "http://127.0.0.1:" in next(line for line in lines if line.startswith("Dashboard"))
            next(line for line in lines if line.startswith("som-epoch 2/"))
            family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
            sockets = [(process.name(), found) for process in family for found in process.net_connections()]
            listening = {(name, found.laddr.ip) for name, found in sockets if found.status == "LISTEN"}
            driver.send_signal(signal.SIGINT)
            assert "Traceback" not in driver.communicate(timeout=60)[1] and driver.returncode != 0
        finally:
            driver.terminate()
    assert listening and not {(name, ip) for name, ip in listening if not ip.endswith(("127.0.0.1", "::1"))}
    wait_for(lambda: all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in family))
    assert not list(in_tmp.iterdir())


def test_a_terminal_gets_a_bar_with_the_time_left(inputs, in_tmp):
    screen, terminal = pty.openpty()
    shown = b""
    with start_fit(inputs, "--n-epochs", "100", stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}):
        while b"Saved" not in shown and b"Error" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen), os.close(terminal)
    assert "━".encode() in shown and b"0:00:0" in shown and b"rows/s" in shown


def test_help_imports_nothing_heavy():
    code = "import sys, distsom._cli; print({'numpy', 'dask', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_connections_may_close_in_any_order():
    with dask.config.set(scheduler="sync"):
        first, second = distsom.connect(n_workers=5), distsom.connect(n_workers=7)
        first.close(), first.close()
        assert current_engine().capacity().threads == dask.config.get("scheduler").keywords["num_workers"] == 7
        second.close()
        assert dask.config.get("scheduler") == "sync"


def test_each_thread_uses_its_own_connection():
    meeting = threading.Barrier(2)

    def work(n_workers):
        with distsom.connect(n_workers=n_workers):
            meeting.wait()
            found = current_engine().capacity().threads
            meeting.wait()
        return found

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [5, 7])) == [5, 7]
    assert dask.config.get("scheduler", None) is None


def test_auto_plans_with_the_free_memory(monkeypatch):
    assert 0 < base.free_memory() <= base.machine_memory()
    monkeypatch.setattr("distsom._execution.engines.threads.free_memory", lambda: 40 * 2**30)
    with distsom.connect(memory_limit="auto"):
        assert current_engine().capacity()[2:] == (40 * 2**30, 20 * 2**30)
