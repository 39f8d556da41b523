import os

import numpy as np
import pytest

from tests.isolation import isolate

_home = isolate()
os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips a check
os.environ.update(RAY_worker_niceness="0")  # at Ray's 15, another busy process starves its workers


def pytest_unconfigure():
    _home.cleanup()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
