"""The package as a user installs it: outside the checkout, with no extra."""

import sys

import pytest

from tests.support import ROOT
from tests.system.programs import INPUTS, call


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    call(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs(programs, origin, in_tmp):
    package = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", ROOT)
        [package] = in_tmp.glob("dist/*.whl")
    call(programs / "pip", "uninstall", "--yes", "distsom")
    call(programs / "pip", "install", "--no-compile", "--no-index", "--find-links", INPUTS / "wheels", package)
    call(programs / "distsom", "demo", "-o", "out")
    assert sorted(path.name for path in in_tmp.glob("out/*.npz")) == ["kmeans.npz", "rbf.npz", "som.npz"]
    complaint = call(programs / "distsom", "info", "out/digits.zarr", "--engine", "ray", fails=True)
    assert 'pip install ".[ray]"' in complaint and "Traceback" not in complaint
