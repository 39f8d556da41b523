"""What distsom adds to the libraries that read, and the memory that converting text takes."""

import itertools
import statistics

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import zarr

import distsom
from benchmarks.measure import Figure, apart, in_turns, take_turns, timed
from benchmarks.workloads import pixels, write_store
from distsom._passes.node_sums import NodeSums


def epoch(som, data):
    sums = NodeSums("som-epoch", som.codebook_)
    sums.columns = ()
    return distsom.aggregate(data, sums, model=som)


def overhead(name, som, path, X, read):
    data = distsom.open_dataset(path)
    times = in_turns(lambda: epoch(som, data), lambda: read() is None, lambda: epoch(som, X), rounds=5)
    whole, reading, kernel = (seconds for seconds, _ in times)
    detail = f"{whole:.2f} s; {reading:.2f} s + {kernel:.2f} s"
    return Figure(
        f"A pass over {name}: time over reading plus kernel",
        whole / (reading + kernel),
        detail,
        most=1.3,
        is_check=True,
    )


def write_csv(path, n_bytes):
    table = pa.table({f"x{i}": column for i, column in enumerate(pixels()[::10].T)})
    with pyarrow.csv.CSVWriter(path, table.schema) as writer:
        while path.stat().st_size < n_bytes:
            writer.write(table)
    return path


def convert(path):
    return timed(lambda: distsom.open_dataset(path, scratch=path.parent).write(path.with_suffix(".zarr")))[0]


def against_kept_blocks(path):
    data = distsom.open_dataset(path)

    def seconds_per_epoch(memory_limit):
        with distsom.connect(memory_limit=memory_limit):
            short, long = (
                timed(lambda n=n: distsom.SOM((30, 30), n_epochs=n, n_passes=None).fit(data))[0] for n in (2, 12)
            )
        return (long - short) / 10

    read, kept = map(statistics.median, take_turns(seconds_per_epoch, ["1.2GB", "8GB"]))
    detail = f"{read:.2f} s; {kept:.2f} s"
    return Figure("A pass over uncompressed Zarr: time over one on kept blocks", read / kept, detail, most=1.25)


def against_pyarrow(path):
    (ours, _), (peer, _) = in_turns(
        lambda: distsom.SOM((30, 30), n_epochs=1).fit(path), lambda: pyarrow.csv.read_csv(path) is None
    )
    detail = f"{ours:.2f} s; {peer:.2f} s"
    return Figure("Opening 435 MB of CSV and one epoch: time over PyArrow's reading", ours / peer, detail, most=2)


def with_rescaling(som, path, expression, most=None):
    plain, rescaled = distsom.open_dataset(path), distsom.open_dataset(path, rescale=expression)
    twin = distsom.SOM.from_codebook(eval(expression, {"x": som.codebook_, "arcsinh": np.arcsinh}))
    (seconds, _), (before, _) = in_turns(lambda: epoch(twin, rescaled), lambda: epoch(som, plain), rounds=5)
    detail = f"{seconds:.2f} s; {before:.2f} s"
    return Figure(
        f"A pass over {path.name} with {expression}: time over one without",
        seconds / before,
        detail,
        most=most,
        is_check=True,
    )


def run(folder):
    yield against_kept_blocks(write_store(folder / "plain.zarr", 8_000_000, compressors=None))
    yield against_pyarrow(write_csv(folder / "rows.csv", 435e6))
    store, table = write_store(folder / "rows.zarr", 8_000_000), folder / "rows.parquet"
    X, som = zarr.open(store)[:], distsom.SOM((30, 30), n_epochs=10).fit(pixels())
    pyarrow.parquet.write_table(pa.table({f"x{i}": column for i, column in enumerate(X.T)}), table, 2**18)
    yield overhead("Zarr", som, store, X, lambda: zarr.open(store)[:])
    yield overhead("Parquet", som, table, X, lambda: pyarrow.parquet.read_table(table))
    for path, expression in itertools.product((store, table), ("x / 5", "arcsinh(x / 5)")):
        yield with_rescaling(som, path, expression, 1.5)
    (_, small), (seconds, large) = (apart(convert, write_csv(folder / f"{n:.0f}.csv", n)) for n in (2e8, 2e9))
    detail = f"{large:.0f} MB and {small:.0f} MB; 2 GB take {seconds:.0f} s"
    yield Figure(
        "Converting CSV: peak memory for 2 GB over that for 200 MB", large / small, detail, most=1.25, is_check=True
    )
