"""Kernels are compiled once, by one process, and kept for the CPUs that can run them."""

import os
import pickle
import pty
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distsom._cli import compile as command
from distsom._numerics import cache, processors, rehearsal
from distsom._numerics.jit import KERNELS
from distsom._numerics.search.branches import select
from tests.support import ROOT

# It prints how many kernels it has compiled.
ONE_KERNEL = """
from numba.core.event import install_recorder
from distsom._numerics.sampling import uniform
with install_recorder("numba:compile") as events:
    assert 0 < uniform(0, 0, 1)[0] < 1
print(sum(event.is_start and event.data["dispatcher"].__name__ == "_uniform" for _, event in events.buffer))
"""


def start(folder, stderr=None, **settings):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder), "NUMBA_NUM_THREADS": "1"} | settings
    options = {"env": environment, "cwd": ROOT, "stdout": subprocess.PIPE, "stderr": stderr}
    return subprocess.Popen([sys.executable, "-c", ONE_KERNEL], **options)


def n_compiled(*processes):
    return sum(int(process.communicate()[0]) for process in processes)


def test_processes_that_start_together_compile_once_and_say_so_on_a_terminal(tmp_path):
    screen, terminal = pty.openpty()
    assert n_compiled(start(tmp_path, terminal), start(tmp_path, terminal)) == 1
    assert b"only once" in os.read(screen, 1000)
    assert n_compiled(start(tmp_path, terminal)) == 0
    os.write(terminal, b"nothing more")
    assert os.read(screen, 1000) == b"nothing more"


def test_a_cpu_takes_the_kernels_of_its_level_and_of_no_other_cpu(tmp_path):
    assert n_compiled(start(tmp_path, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")) == 1
    level = processors.LEVELS[cache.OWN_LEVEL].environment if cache.OWN_LEVEL else {}
    assert n_compiled(start(tmp_path, **level)) == 1
    assert n_compiled(start(tmp_path)) == 0


def test_a_damaged_file_is_as_good_as_none(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_folders", lambda _: [tmp_path])
    monkeypatch.setattr(cache, "writable_folder", lambda: tmp_path)
    cache.store("kernel", b"code")
    assert cache.stored("kernel") == b"code"
    (tmp_path / "kernel").write_bytes((tmp_path / "kernel").read_bytes()[:-1])
    assert cache.stored("kernel") is None


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    assert n_compiled(start(tmp_path / "file", XDG_CACHE_HOME=str(tmp_path / "file"))) == 1


@pytest.mark.parametrize(
    ("features", "level"),
    [
        ("+neon", None),
        (processors.LEVELS["x86-64-v2"].features, "x86-64-v2"),
        (processors.LEVELS["x86-64-v2"].features + ",+avx", None),
        (processors.LEVELS["x86-64-v3"].features + ",-avx512f,+sha", "x86-64-v3"),
        (processors.LEVELS["x86-64-v4"].features + ",+avx512vnni,+amx-tile", "x86-64-v4-vnni"),
    ],
)
def test_the_level_of_a_cpu(features, level):
    assert processors.level_of("x86_64-linux", features) == level and list(command.LEVELS) == list(processors.LEVELS)


def test_the_rehearsal_calls_every_kernel_with_all_the_types_that_jobs_have_used():
    rehearsed = pickle.loads(rehearsal._output_of("all", None))
    source = "".join(path.read_text() for path in (ROOT / "distsom").rglob("*.py"))
    assert sum(map(bool, rehearsed.values())) == source.count("\n@kernel\n")
    assert not {name for name, kernel in KERNELS.items() if set(kernel.signatures) - set(rehearsed[name])}


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30), st.data())
def test_selection_parts_the_keys_at_a_place(keys, data):
    keys, order, place = np.array(keys), np.arange(len(keys)), data.draw(st.integers(0, len(keys) - 1))
    select(keys, order, place)
    assert sorted(order) == list(range(len(keys))) and keys[order[place]] == np.sort(keys)[place]
    assert keys[order[:place]].max(initial=0) <= keys[order[place:]].min()
