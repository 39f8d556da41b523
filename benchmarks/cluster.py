"""Dask and Ray against threads on the same cores, and a store far larger than the workers' memory."""

import os

import distributed
import numpy as np
from dask.system import CPU_COUNT

import distsom
from benchmarks.measure import Figure, apart, peak_memory, take_turns, timed
from benchmarks.workloads import write_store


def fit(path, n_epochs):
    return distsom.SOM((50, 50), n_epochs=n_epochs, n_passes=None).fit(distsom.open_dataset(path))


def fit_on(engine, path):
    """With room on every engine to keep the blocks between passes, which threads do not take unasked."""
    with distsom.connect(engine, n_workers=CPU_COUNT, memory_limit="16GB" if engine == "threads" else None):
        fit(path, 1)
        return timed(lambda: fit(path, 12))


def on_small_dask(path):
    with distsom.connect("dask", n_workers=2, threads_per_worker=1, memory_limit="900MB"):
        before = set(distributed.default_client().run(os.getpid).values())
        with peak_memory(*before) as peaks:
            quality = fit(path, 3).evaluate(distsom.open_dataset(path))
        after = set(distributed.default_client().run(os.getpid).values())
    return quality.quantization_error, len(before - after), max(peaks)


def on_small_ray(path):
    with distsom.connect("ray", n_workers=2, memory_limit="200MB"):
        import ray.util.state

        quality = fit(path, 3).evaluate(distsom.open_dataset(path))
        workers = ray.util.state.list_workers(detail=True)
    return quality.quantization_error, sum(
        worker.exit_type in ("SYSTEM_ERROR", "NODE_OUT_OF_MEMORY") for worker in workers
    )


def against_threads(store):
    on_threads, *on_others = take_turns(lambda engine: apart(fit_on, engine, store)[0], ["threads", "dask", "ray"])
    threads = np.median([seconds for seconds, _ in on_threads])
    for engine, fits in zip(("Dask", "Ray"), on_others, strict=True):
        np.testing.assert_array_equal(fits[0][1].codebook_, on_threads[0][1].codebook_)
        seconds = np.median([seconds for seconds, _ in fits])
        detail = f"{seconds:.1f} s and {threads:.1f} s"
        yield Figure(f"A fit on {engine}: time over that on threads", seconds / threads, detail, most=1.1)


def run(folder):
    store = write_store(folder / "rows.zarr", 24_100_000)
    (error, restarted, worker), driver = apart(on_small_dask, store)
    yield Figure(
        "2.6 GB on two Dask workers of 900 MB: workers restarted", restarted, f"peak {worker:.0f} MB each", most=0
    )
    yield Figure("The driver's peak MB, scheduler included", driver, most=1000, is_check=True)
    (rays_error, lost), driver = apart(on_small_ray, store)
    assert rays_error == error
    yield Figure("2.6 GB on Ray with a 200 MB object store: workers lost", lost, most=0, is_check=True)
    yield Figure("The driver's peak MB", driver, most=1000, is_check=True)
    yield from against_threads(store)
