"""What `plan` foretells, against the fit itself, on data that is larger than the memory limit."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import distsom
from benchmarks.measure import Figure, apart, timed

LIMIT, N_FILES, ROWS_PER_FILE, WIDTH = "1GB", 80, 125_000, 40
MODELS = {
    "A 30 × 30 map": distsom.SOM((30, 30)),
    "k-means, 256 centres": distsom.KMeans(256, random_state=0),
    "A network of 256 centres": distsom.RBFRegressor(256, random_state=0),
}


def write_rows(folder):
    rng = np.random.default_rng(0)
    centers = 2 * rng.standard_normal((100, WIDTH), np.float32)
    for number in range(N_FILES):
        X = centers[rng.integers(100, size=ROWS_PER_FILE)] + rng.standard_normal((ROWS_PER_FILE, WIDTH), np.float32)
        columns = {f"x{i}": X[:, i] for i in range(WIDTH)} | {"y": np.sin(X[:, 0]) + X[:, 1]}
        pq.write_table(pa.table(columns), folder / f"{number:02}.parquet", use_dictionary=False)


class PassCounter(logging.Handler):
    count = 0

    def emit(self, record):
        self.count += record.facts["event"] == "pass"


def planned(model, folder):
    with distsom.connect(memory_limit=LIMIT):
        return timed(lambda: model.plan(folder, "y").to_dict())


def fitted(model, folder):
    logging.getLogger("distsom").addHandler(counter := PassCounter())
    logging.getLogger("distsom").setLevel(logging.INFO)
    with distsom.connect(memory_limit=LIMIT):
        return timed(lambda: model.fit(folder, "y"))[0], counter.count


def run(folder):
    write_rows(folder)
    for name, model in MODELS.items():
        (planning, plan), _ = apart(planned, model, folder)
        (seconds, n_passes), peak = apart(fitted, model, folder)
        megabytes, name = plan["driver_bytes"] / 1e6, f"{name}: planned over real"
        yield Figure(f"{name} passes", plan["passes"] / n_passes, f"{plan['passes']}; {n_passes}", least=1, most=1)
        details = f"{plan['seconds']:.0f} s; {seconds:.0f} s. Planning took {planning:.0f} s"
        yield Figure(f"{name} time", plan["seconds"] / seconds, details, least=0.5, most=2)
        yield Figure(f"{name} memory", megabytes / peak, f"{megabytes:.0f} MB; {peak:.0f} MB", least=0.5, most=2)
