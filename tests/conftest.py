"""Settings that keep every test, and every process that one starts, on loopback and out of the real HOME."""

import os
import secrets
import tempfile
from pathlib import Path

import numpy as np
import pytest

_home = tempfile.TemporaryDirectory(prefix="distsom-home-")
# Without this file, a new Ray head asks cloud metadata addresses where it runs.
Path(_home.name, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_", "DASK_", "XDG_"))]:
    del os.environ[name]
os.environ.update(
    HOME=_home.name,
    AWS_EC2_METADATA_DISABLED="true",
    GRPC_ENABLE_FORK_SUPPORT="0",  # or the server behind a ray:// address crashes when it forks
    MPLBACKEND="agg",
    RAY_AUTH_MODE="token",
    RAY_AUTH_TOKEN=secrets.token_hex(),
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    SCIPY_ARRAY_API="1",  # or scikit-learn skips a check
)


def pytest_unconfigure():
    _home.cleanup()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
