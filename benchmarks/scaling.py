"""Time and memory of a fit on threads, as the store grows."""

import os
import statistics

import distsom
from benchmarks.measure import Figure, apart, take_turns, timed
from benchmarks.workloads import pixels, write_store

BOUND = 2000  # MB: up to 1 GiB of kept blocks, the program, and two threads' blocks in hand


def fit(path):
    som = distsom.SOM((30, 30), n_epochs=5, n_passes=None)
    som.fit(pixels())
    return timed(lambda: som.fit(distsom.open_dataset(path)))[0]


def run(folder):
    sizes = (700_000, 7_000_000, 10_000_000, 100_000_000)  # the first two are kept between passes, the others not
    stores = [write_store(folder / f"{n_rows}.zarr", n_rows) for n_rows in sizes]
    os.sync()  # or the system would still be writing during the first fits
    seconds, peaks = {}, {}
    for n_rows, runs in zip(sizes, take_turns(lambda store: apart(fit, store), stores), strict=True):
        seconds[n_rows], peaks[n_rows] = statistics.median(run[0] for run in runs), max(run[1] for run in runs)
    for few, many in (sizes[:2], sizes[2:]):
        detail = f"{seconds[many]:.1f} s and {seconds[few]:.1f} s"
        yield Figure(
            f"Zarr, {many:,} × 27: time over a tenth's", seconds[many] / seconds[few], detail, most=11, is_check=True
        )
    kept, reread = (seconds[n_rows] / n_rows for n_rows in sizes[1:3])
    yield Figure("A row that is read in each pass: time over one that is kept", reread / kept, is_check=True)
    for n_rows, peak in peaks.items():
        yield Figure(f"Zarr, {n_rows:,} × 27: peak MB", peak, most=BOUND, is_check=n_rows < max(peaks))
