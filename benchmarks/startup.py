"""What a first use costs."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import Figure, in_turns, timed

FIT = "import distsom, numpy; distsom.SOM((30, 30), n_epochs=1).fit(numpy.random.default_rng(0).random((20000, 27)))"


def run(folder):
    def call(*command):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
        return lambda: subprocess.run(command, env=environment, check=True, capture_output=True)

    [(seconds, _)] = in_turns(call(Path(sys.executable).with_name("distsom"), "--help"), rounds=5)
    yield Figure("`distsom --help`: seconds", seconds, most=0.5, is_check=True)
    first, later = (timed(call(sys.executable, "-c", FIT))[0] for _ in range(2))
    yield Figure(
        "Compiling for a first map: seconds", first - later, f"the process takes {first:.1f} s, then {later:.1f} s"
    )
