"""Clocks, memory gauges and the figures that they give."""

import multiprocessing
import os
import statistics
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil

_BLAS_NAMES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
LONG_ROUND = 60  # The seconds of a round that is not repeated.
HEADING = "| figure | measured | target | detail |\n| --- | --- | --- | --- |"


class Figure(NamedTuple):
    name: str
    value: float
    detail: str = ""
    least: float | None = None
    most: float | None = None
    is_check: bool = False  # It only guards a claim, so the manual has it only if it is missed.

    @property
    def missed(self):
        too_low = self.least is not None and not self.value >= self.least
        return too_low or (self.most is not None and not self.value <= self.most)

    def __str__(self):
        bounds = {"≥": self.least, "≤": self.most}
        target = " ".join(f"{sign} {number(bound)}" for sign, bound in bounds.items() if bound is not None)
        return f"| {self.name} | {number(self.value)} | {target}{' **missed**' * self.missed} | {self.detail} |"


def number(value):
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def timed(work):
    """The seconds that one call takes, and its result."""
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def take_turns(call, subjects, rounds=3):
    """For each subject, what `call` gives in each round. They take turns, so that a busy spell hits them alike."""
    results = []
    for _ in range(rounds):
        seconds, found = timed(lambda: [call(subject) for subject in subjects])
        results.append(found)
        if seconds > LONG_ROUND:
            break
    return zip(*results, strict=True)


def in_turns(*works, rounds=3):
    """Each one's median seconds and last result."""
    runs = take_turns(timed, works, rounds)
    return [(statistics.median(seconds for seconds, _ in own), own[-1][1]) for own in runs]


def _sgemm_rate():
    matrix = np.ones((4096, 4096), np.float32)
    out = np.empty_like(matrix)
    return 2 * 4096**3 / min(timed(lambda: np.matmul(matrix, matrix, out=out))[0] for _ in range(5))


def blas_settings():
    """Those to try a peer under. Some bring an OpenBLAS that does not know a new CPU, and is then 5 times as slow."""
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    cores = [core for core, needs in (("Haswell", "avx2"), ("SkylakeX", "avx512vl")) if features.get(needs)]
    return [{}, *(dict(zip(_BLAS_NAMES, (core, "1048576"), strict=True)) for core in cores)]


def under_blas_settings(settings, function, *arguments):
    """The result of a call in a fresh process, whose OpenBLAS has these settings and otherwise finds its own."""
    others = {name: value for name, value in os.environ.items() if name not in _BLAS_NAMES}
    with mock.patch.dict(os.environ, others | settings, clear=True):
        return apart(function, *arguments)[0]


def sgemm_rate():
    """Operations per second in the best of five large float32 products, on all cores, in the CPU's widest vectors."""
    return under_blas_settings({}, _sgemm_rate)


@contextmanager
def peak_memory(*pids):
    """A list that ends as each process's highest resident MB, read every 20 ms. By default, this process's."""
    processes = [psutil.Process(pid) for pid in pids or [None]]
    peaks, done = [0.0] * len(processes), threading.Event()

    def watch():
        while not done.wait(0.02):
            for i, process in enumerate(processes):
                with suppress(psutil.NoSuchProcess):
                    peaks[i] = max(peaks[i], process.memory_info().rss / 1e6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def _with_peak(function, *arguments):
    with peak_memory() as peaks:
        result = function(*arguments)
    return result, peaks[0]


def apart(function, *arguments):
    """The result of a call in a fresh process, and that process's peak MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def machine():
    """Virtual machines give many generations of a CPU one name, so its family and widest vectors are added."""
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    vectors = next((name for name in ("avx512f", "avx2", "neon") if features.get(name)), "no wide vectors")
    memory = psutil.virtual_memory().total / 2**30
    return f"CPU: {binding.get_host_cpu_name()} with {vectors}, {os.cpu_count()} cores. Memory: {memory:.0f} GiB."
