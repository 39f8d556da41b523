"""What can be checked of device="cuda" without a GPU. The rest is in tests/gpu."""

import subprocess
import sys
import warnings

import pytest

import distsom
from distsom._numerics.cuda import runtime
from tests.support import before_each_pass, bits, blobs, refused, run


@pytest.fixture
def small_gpu(monkeypatch):
    """One that is only described, which does for work that never reaches it."""
    monkeypatch.setattr(runtime, "describe", lambda: runtime.Gpu("Small GPU", 2**20))
    monkeypatch.setattr(runtime, "give_back_memory", lambda: None)


def test_an_unknown_device_is_refused():
    with refused("device must be one of 'cpu', 'cuda', not 'gpu'"):
        distsom.connect(device="gpu")


def test_without_cupy_the_install_command_is_given(inputs, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    runtime.cupy.cache_clear()
    message = run("fit", "som", inputs / "data.zarr", "-o", tmp_path / "som.npz", "--device", "cuda", fails=True)
    assert 'pip install ".[gpu]"' in message


def test_cupy_is_not_imported_for_the_cpu():
    program = "import sys, distsom; distsom.SOM().fit([[1.0], [2.0]]); assert 'cupy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("memory_limit", ["1GB", "4MB"])
def test_other_work_runs_on_the_cpu_and_says_so_once(small_gpu, inputs, memory_limit):
    def job():
        som = distsom.SOM((3, 3), n_epochs=3, distance="manhattan").fit(inputs / "data.zarr")
        kmeans = distsom.KMeans(3, missing="ignore", max_iter=2, random_state=0).fit(inputs / "data.zarr")
        return bits([som, kmeans, som.predict(inputs / "data.zarr").compute()])

    with distsom.connect(device="cuda", memory_limit=memory_limit), warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        found = job()
    assert found == job()
    assert [str(warning.message).partition(".")[0] for warning in said] == [
        "The search under distance='manhattan' runs on the CPU",
        'The search under missing="ignore" runs on the CPU',
    ]


@pytest.mark.parametrize("model", [distsom.SOM((100, 100)), distsom.KMeans(2000), distsom.RBFClassifier(300)])
def test_a_model_that_cannot_fit_is_refused_before_the_first_pass(small_gpu, model):
    message = r"with its working copies [\d.]+ MiB, but the Small GPU has 1.00 MiB free"
    with distsom.connect(device="cuda"), before_each_pass(pytest.fail), refused(message):
        model.fit(*blobs(10_000, 10))
