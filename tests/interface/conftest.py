import shutil

import matplotlib.pyplot as plt
import pytest

from tests.support import run


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "distsom-demo"
    return folder, run("demo", "-o", folder)


@pytest.fixture
def after_demo(demo_run, in_tmp):
    """A working folder in which `distsom demo` has been run."""
    shutil.copytree(demo_run[0], "distsom-demo")
    return in_tmp


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
