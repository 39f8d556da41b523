"""A finished map of 1e9 × 8 rows from disk."""

import time
from unittest import mock

import distsom
from benchmarks.measure import Figure, apart, timed
from benchmarks.workloads import write_store
from distsom._data.readers import zarr
from distsom._passes.statistic import _OnBlocks

N_ROWS = 10**9


def clocked(function, spent):
    def call(*arguments):
        began = time.perf_counter()
        result = function(*arguments)
        spent.append(time.perf_counter() - began)
        return result

    return call


def fit(path):
    reading, working = [], []
    with (
        mock.patch.object(zarr, "_read_rows", clocked(zarr._read_rows, reading)),
        mock.patch.object(_OnBlocks, "chunk", clocked(_OnBlocks.chunk, working)),
    ):
        seconds, _ = timed(lambda: distsom.SOM((30, 30)).fit(distsom.open_dataset(path)))
    return seconds, sum(reading) / (sum(reading) + sum(working))


def run(folder):
    (seconds, share), peak = apart(fit, write_store(folder / "rows.zarr", N_ROWS, 8, compressors=None))
    yield Figure("1e9 × 8, 30 × 30: seconds", seconds)
    yield Figure("Peak MB", peak)
    yield Figure("Share of the tasks' time spent reading", share, is_check=True)
