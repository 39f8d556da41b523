"""Jobs at the edges of the limits in docs/data.md. Each takes a size, and runs in a folder of its own."""

import multiprocessing
import os
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr
import zarr

import distsom


def noise(n_rows, width):
    return np.random.default_rng(0).random((n_rows, width), np.float32)


def fit_and_use(model, X, y=None):
    assert np.isfinite(model.fit(X, y).score(X, y)) and len(np.asarray(model.predict(X)))


def wide_models(shape):
    X = noise(*shape)
    for model in (distsom.SOM((2, 3), n_epochs=2), distsom.KMeans(2), distsom.RBFRegressor(3)):
        fit_and_use(model, X, X[:, 0])


def vector(width):
    fit_and_use(distsom.SOM((1, 2), n_epochs=1), noise(3, width))


def field(width):
    cells = xr.DataArray(noise(3, width).reshape(3, 1000, -1), dims=["time", "y", "x"])
    data = distsom.open_dataset(cells, sample_dims="time")
    assert data.unstack_features(distsom.KMeans(2).fit(data)).size == 2 * width


def parquet_columns(count):
    pq.write_table(pa.table({f"c{i}": column for i, column in enumerate(noise(count, 5))}), "t.parquet")
    fit_and_use(distsom.KMeans(2), distsom.open_dataset("t.parquet"))


def text_columns(count, line_length=0):
    """With `line_length`, the names are so long that the header has that many characters, its line break included."""
    names = [f"c{i}".ljust(line_length // count - 1, "_") for i in range(count)]
    names[0] += "_" * max(line_length - len(",".join(names)) - 1, 0)
    np.savetxt("t.csv", noise(5, count), "%.3f", ",", header=",".join(names), comments="")
    fit_and_use(distsom.KMeans(2), distsom.open_dataset("t.csv"))


def text_line(length):
    text_columns(1024, length)


def text_cell(length):
    Path("t.csv").write_text(f"x,note\n1,a\n2,b\n3,{'c' * length}\n")
    assert distsom.open_dataset("t.csv").n_samples == 3


def classes(count):
    fit_and_use(distsom.RBFClassifier(10, centers="random"), noise(2 * count, 2), np.arange(2 * count) // 2)


def predicted_rows(n_rows):
    model = distsom.RBFClassifier(10, centers="random").fit(noise(2000, 2), np.arange(2000) // 2)
    with distsom.connect(n_workers=1):
        assert len(model.predict(noise(n_rows, 2))) == n_rows


def wide_results(n_rows):
    np.save("t.npy", noise(n_rows, 2))
    assert distsom.SOM.from_codebook(noise(1024, 2).reshape(32, 32, 2)).transform("t.npy").max().compute() < 2


def one_chunk(n_rows):
    zarr.create_array("t.zarr", data=noise(n_rows, 16), chunks=(n_rows, 16), overwrite=True)
    distsom.KMeans(2, max_iter=2).fit("t.zarr")


def _measure(job, size, folder):
    os.chdir(folder)
    with warnings.catch_warnings(action="ignore"), distsom.connect(n_workers=2):
        wide_models((20, 70))  # This loads the libraries and the kernels.
        before, began = _peak(), time.perf_counter()
        job(size)
        return time.perf_counter() - began, _peak(), _peak() - before


def _peak():
    status = Path("/proc/self/status")
    if status.exists():  # Linux's other figure counts the parent's peak too.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1000
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measured(job, size, folder):
    """The seconds that a job takes in a fresh process, that process's peak MB, and how much of it the job added."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, job, size, folder).result()
