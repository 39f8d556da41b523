"""Medians by sample and group: against pandas, and the memory of a large table."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import distsom
from benchmarks.measure import Figure, apart, in_turns, timed
from benchmarks.workloads import noise

N_MARKERS = N_GROUPS = 40


def write_study(folder, n_samples, n_rows):
    """A file for each sample, and a model of the groups."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    centers, base = 3 * noise(N_GROUPS, N_MARKERS), noise(n_rows, N_MARKERS)
    for sample in range(n_samples):
        rows = np.arcsinh(np.exp(centers[rng.integers(N_GROUPS, size=n_rows)] + base))
        table = pa.table({f"m{i}": column for i, column in enumerate(rows.T)})
        pq.write_table(table, folder / f"{sample}.parquet", 2**17, use_dictionary=False, compression="none")
    return distsom.KMeans(N_GROUPS, n_passes=3, random_state=0).fit(folder / "0.parquet")


def medians(model, folder, memory_limit=None):
    with distsom.connect(memory_limit=memory_limit):
        return timed(lambda: model.summarize(folder, by="file", statistics="median"))[0]


def in_pandas(model, folder):
    rows = pd.concat({path.name: pd.read_parquet(path) for path in folder.iterdir()}, names=["file"])
    return rows.groupby(["file", model.predict(rows)]).median()


def run(folder):
    for n_rows in (20_000, 250_000):
        model = write_study(study := folder / str(n_rows), 20, n_rows)
        (ours, _), (peer, _) = in_turns(
            lambda m=model, s=study: medians(m, s), lambda m=model, s=study: in_pandas(m, s)
        )
        yield Figure(
            f"Medians, 20 samples of {n_rows:,}: time over pandas", ours / peer, f"{ours:.2f} s; {peer:.2f} s", most=3
        )
    seconds, peak = apart(medians, write_study(folder / "large", 200, 500_000), folder / "large", "2GB")
    yield Figure("Medians, 200 × 40 × 40 over 1e8 rows: peak MB", peak, f"{seconds:.0f} s", most=2000)
