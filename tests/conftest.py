import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from tests.isolation import isolate

_home = isolate()
os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips a check
os.environ.update(RAY_worker_niceness="0")  # at Ray's 15, another busy process starves its workers

# The same few examples in every run. `--hypothesis-profile=thorough` draws many new ones.
_untimed = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.register_profile("quick", _untimed, derandomize=True, max_examples=25)
settings.register_profile("thorough", _untimed, max_examples=1000)
settings.load_profile("quick")


def pytest_unconfigure():
    _home.cleanup()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
