"""What a first use costs, and what a small job costs later."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_wine

from benchmarks.measure import Figure, in_turns, take_turns, timed
from distsom._numerics.cache import OWN_LEVEL

DISTSOM = Path(sys.executable).with_name("distsom")
LIBRARIES = "import pandas, sklearn.cluster, matplotlib.pyplot"
FITS = """
import time, distsom
from benchmarks.workloads import noise, pixels
jobs, times = (pixels(), noise()), []
for _ in range(5):
    began = time.perf_counter()
    [distsom.SOM((30, 30), n_epochs=10, n_passes=None).fit(X) for X in jobs]
    times.append(time.perf_counter() - began)
print(min(times))
"""


def output(cache, *command):
    """Python may keep the bytecode of our source, as it has that of every installed library."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.run(command, env=environment, check=True, capture_output=True).stdout


def against(name, ours, theirs, most):
    return Figure(name, ours / theirs, f"{ours:.1f} s; {theirs:.1f} s", most=most)


def run(folder):
    full, empty = folder / "full", (folder / f"empty-{number}" for number in itertools.count())
    yield Figure("`distsom compile`: seconds", timed(lambda: output(full, DISTSOM, "compile"))[0])
    [(seconds, _)] = in_turns(lambda: output(full, DISTSOM, "--help"), rounds=5)
    yield Figure("`distsom --help`: seconds", seconds, most=0.5, is_check=True)

    output(full, *(demo := (DISTSOM, "demo", "-o", folder / "demo")))
    (first, _), (later, _) = in_turns(lambda: output(next(empty), *demo), lambda: output(full, *demo))
    yield against("`distsom demo`: time with an empty cache over a full one", first, later, 2)

    load_wine(as_frame=True).frame.iloc[:, :4].sample(344, replace=True, random_state=0).to_csv(folder / "table.csv")
    output(full, *(explore := (DISTSOM, "explore", folder / "table.csv", "-o", folder / "found")))
    times = in_turns(lambda: output(full, *explore), lambda: output(full, sys.executable, "-c", LIBRARIES), rounds=5)
    yield against(
        "`explore` on 344 × 4: time over importing pandas, sklearn.cluster, pyplot", *(t for t, _ in times), 2
    )

    if OWN_LEVEL:
        output(folder / "level", DISTSOM, "compile", "--cpu", OWN_LEVEL)
        runs = take_turns(lambda cache: float(output(cache, sys.executable, "-c", FITS)), [folder / "level", full], 2)
        yield against(f"Maps with the kernels of {OWN_LEVEL}: time over this CPU's own", *map(min, runs), 1.1)._replace(
            is_check=True
        )
