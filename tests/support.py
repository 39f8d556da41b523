"""Data, and ways to run things, that several test files need."""

import itertools
import socket
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask.array as da
import distributed
import numpy as np
import pytest
from click.testing import CliRunner

import distsom
from distsom._answers import duplicates
from distsom._cli import cli
from distsom._dataset.opening import dataset_of, request_of
from distsom._execution import shuffle
from distsom._execution.graphs import needs_other_tasks
from distsom._models.kmeans import minibatch, spread
from distsom._numerics.sparse import SparseRows
from distsom._passes import series

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "samples"
BIN = Path(sys.executable).parent
DISTANCES = ["euclidean", "manhattan", "chebyshev", "cosine", "correlation", "dtw", "cross_correlation"]
NORMALIZATIONS = ["none", "zscore", "robust", "01scale", "zscore_sample", "robust_sample", "minmax_sample", "l2"]
PLAIN = {"basis": "gaussian", "metric": "euclidean", "width_scaling": 2.0}  # An RBF network that does not tune itself.
ODD_TEXTS = ["<b>x</b>", "</script>", "a $_{ b", "温度"]


def refused(pattern):
    return pytest.raises(ValueError, match=pattern)


def column(*values):
    return np.array(values, float)[:, None]


def ragged(array, seed=0, n_blocks=5):
    """A Dask array cut at random rows, so that blocks may be empty, and at a random column."""
    rng = np.random.default_rng(seed)
    cuts = [
        np.sort(rng.integers(0, size + 1, count)) for size, count in zip(array.shape, (n_blocks - 1, 1), strict=False)
    ]
    chunks = [tuple(np.diff([0, *cut, size]).tolist()) for cut, size in zip(cuts, array.shape, strict=True)]
    return da.from_array(array, chunks=tuple(chunks))


def counting(rows):
    """The rows as a Dask array, and how often each of its blocks has been read."""
    reads = Counter()

    def read(block, block_id):
        reads[block_id] += 1
        return block

    return da.from_array(rows, (2500, -1)).map_blocks(read, meta=rows[:0]), reads


def blobs(n_rows=300, n_features=4, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    return rng.normal(size=(n_classes, n_features))[y] * 3 + rng.normal(size=(n_rows, n_features)), y


@contextmanager
def as_if_many_centers(**limits):
    """In this block k-means takes the way that it has for many centres, however small the job."""
    limits |= {"_FEWEST_CENTERS": 2, "_FEWEST_CELLS": 0, "_LEAST_WORK": 0, "_FEWEST_IN_TASK": 100}
    with mock.patch.multiple(spread, **limits), mock.patch.object(minibatch, "_FEWEST_ROWS", 1):
        yield


def blocks_of(data):
    return dataset_of(data, request_of()).blocks("allow", weight=None)


def rows_of(data):
    """The features of a dataset, read with no model. Only lazy arrays and frames need an engine."""
    blocks = blocks_of(data)
    if needs_other_tasks(blocks.layout.read(blocks.tables, 0)):
        pieces = blocks.map(lambda _, block: block.rows, "read")
    else:
        pieces = [blocks.layout.read(blocks.tables, number)().rows for number in range(blocks.n_blocks)]
    return np.concatenate([rows.dense() if isinstance(rows, SparseRows) else rows for rows in pieces])


def run(*arguments, fails=False):
    """Run a command in this process. A failure must be a message, never a traceback."""
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.stderr if fails else result.stdout


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true value of `condition`, which may fail to connect meanwhile."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except OSError as error:
            last = error
        time.sleep(0.1)
    raise AssertionError(f"Waited {seconds} s in vain. The last error: {last}")


def damaged(original, rng):
    """The bytes with a few insertions, changes and cuts."""
    data = bytearray(original)
    for _ in range(rng.integers(1, 5)):
        at, action = rng.integers(len(data) + 1), rng.integers(4)
        piece = bytes(rng.choice(list(b',;\t "\n\r#%x0-.e9\xff'), rng.integers(1, 4)).tolist())
        data[at : [at, at + 1, at + rng.integers(20), len(data)][action]] = piece if action < 2 else b""
    return bytes(data)


class Bracketing(distsom.Statistic):
    """The order in which blocks are added."""

    def chunk(self, rows):
        return str(rows.block.start)

    def combine(self, a, b):
        return f"({a} {b})"


def tree(first, count):
    """The right order, for blocks of one row."""
    half = 1 << (count - 1).bit_length() >> 1
    return f"({tree(first, half)} {tree(first + half, count - half)})" if count > 1 else str(first)


class Stopped(Exception):
    pass


@contextmanager
def before_each_pass(action):
    """Call `action` with the number of each pass of a fit, just before it."""
    run_pass, numbers = series.compute, itertools.count(1)

    def run_after_action(blocks, statistic, *arguments):
        if statistic.task_name != "predict":  # That one only fills labels_, and no checkpoint keeps it.
            action(next(numbers))
        return run_pass(blocks, statistic, *arguments)

    with mock.patch.object(series, "compute", run_after_action):
        yield


@contextmanager
def interrupted(after):
    """The fit in this block stops once it has made so many passes."""

    def stop(number):
        if number > after:
            raise Stopped

    with pytest.raises(Stopped), before_each_pass(stop):
        yield


def bits(value):
    """A model's or a result's state, in a form that is equal only if every bit is."""
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype == object else (value.dtype, value.shape, value.tobytes())
    if isinstance(value, list | tuple):
        return [bits(item) for item in value]
    if hasattr(value, "__dict__"):
        return {name: bits(item) for name, item in vars(value).items() if name not in ("labels_", "provenance")}
    return repr(value)


def write_certificate(folder):
    """The paths of a new self-signed certificate and its key."""
    made = distributed.Security.temporary()
    (folder / "tls.crt").write_text(made.tls_client_cert)
    (folder / "tls.key").write_text(made.tls_client_key)
    return str(folder / "tls.crt"), str(folder / "tls.key")


@contextmanager
def small_tasks(n_bytes=20_000, n_compared=200):
    """In this block a few thousand rows are regrouped and split as billions would be."""
    with (
        mock.patch.object(shuffle, "_TASK_BYTES", n_bytes),
        mock.patch.object(duplicates, "_MOST_COMPARED", n_compared),
    ):
        yield
