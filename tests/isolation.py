"""Settings that keep this process, and every one that it starts, on loopback and out of the real HOME."""

import os
import secrets
import tempfile
from pathlib import Path


def isolate():
    """Apply them, and return the temporary HOME for the caller to clean up."""
    home = tempfile.TemporaryDirectory(prefix="distsom-home-")
    # Without this file, a new Ray head asks cloud metadata addresses where it runs.
    Path(home.name, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_", "DASK_", "XDG_"))]:
        del os.environ[name]
    os.environ.update(
        HOME=home.name,
        AWS_EC2_METADATA_DISABLED="true",
        GRPC_ENABLE_FORK_SUPPORT="0",  # or the server behind a ray:// address crashes when it forks
        MPLBACKEND="agg",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(),
        RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_USAGE_STATS_ENABLED="0",
    )
    return home
