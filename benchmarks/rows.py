"""From clusters back to rows: partitions against PyArrow, and near-duplicates against faiss and brute force."""

import hashlib
import os
import shutil
import signal
import threading

import distributed
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import distsom
from benchmarks import workloads
from benchmarks.measure import Figure, apart, blas_settings, take_turns, timed, under_blas_settings

WITHIN, ROW_GROUP, QUERIES = 0.05, 25_000, 5000


def write_lines(path, X, texts, n_copies=1):
    """Each further copy has fresh noise."""
    path.mkdir()
    for copy in range(n_copies):
        rows = X + 0.03 * np.random.default_rng(copy).standard_normal(X.shape, np.float32) if copy else X
        vectors = pa.FixedSizeListArray.from_arrays(rows.ravel(), X.shape[1])
        table = pa.table({"id": copy * len(X) + np.arange(len(X)), "text": texts, "vector": vectors})
        pq.write_table(table, path / f"{copy}.parquet", ROW_GROUP, use_dictionary=False)
    return path


def shuffled(texts):
    """As their vectors are."""
    return [texts[place] for place in np.random.default_rng(0).permutation(len(texts))]


def fitted(path, k):
    data = distsom.open_dataset(path, features="vector", id="id")
    return distsom.KMeans(k, distance="cosine", random_state=0).fit(data)


def with_pyarrow(model, path, out):
    def with_cluster(batch):
        vectors = batch["vector"].flatten().to_numpy().reshape(len(batch), -1)
        return batch.append_column("cluster", pa.array(model.predict(vectors)))

    source, k = ds.dataset(path), model.n_clusters
    options = {"partitioning": ["cluster"], "partitioning_flavor": "hive", "max_partitions": k, "max_open_files": k}
    options["file_options"] = ds.ParquetFileFormat().make_write_options(use_dictionary=False)
    schema = source.schema.append(pa.field("cluster", pa.int64()))
    ds.write_dataset(map(with_cluster, source.to_batches()), out, schema=schema, format="parquet", **options)


def partitioning(model, path, out):
    def seconds_of(work):
        shutil.rmtree(out, ignore_errors=True)
        os.sync()
        return timed(work)[0]

    works = (
        lambda: model.predict_to(path, f"{out}/", keep="*", partition_by="cluster"),
        lambda: model.predict_to(path, f"{out}/", keep="*"),
        lambda: with_pyarrow(model, path, out),
    )
    own, plain, peer = map(np.median, take_turns(seconds_of, works, rounds=5))
    name = f"{model.n_clusters:,} partitions: time over"
    yield Figure(f"{name} plain `predict_to`", own / plain, f"{own:.2f} s; {plain:.2f} s", most=1.5)
    yield Figure(f"{name} PyArrow's `write_dataset`", own / peer, f"{own:.2f} s; {peer:.2f} s", most=1)


def by_brute_force(X):
    """Whether each row has an earlier one within the distance."""
    units = X / np.linalg.norm(X.astype(np.float64), axis=1, keepdims=True)
    runs = ((start, units[start : start + 1000] @ units[: start + 1000].T) for start in range(0, len(X), 1000))
    return np.concatenate([np.tril(1 - cosines <= WITHIN, start - 1).any(axis=1) for start, cosines in runs])


def recall(X, path, out):
    fitted(path, 256).duplicates_to(path, out, within=WITHIN)
    found, true = pq.read_table(out)["duplicate_of"].is_valid().to_numpy(), by_brute_force(X)
    detail = f"{np.sum(found & true):,} of {true.sum():,}"
    yield Figure(
        "duplicates among 100,000: % of those that brute force finds", 100 * found[true].mean(), detail, least=99
    )
    yield Figure("duplicates among 100,000: others", np.sum(found & ~true), most=0, is_check=True)


def range_search(path):
    """The seconds for all rows, scaled up from a part."""
    import faiss

    X = pq.read_table(path)["vector"].combine_chunks().flatten().to_numpy().reshape(-1, 256)
    index = faiss.IndexFlatIP(X.shape[1])
    index.add(X)
    return timed(lambda: index.range_search(X[:: len(X) // QUERIES], 1 - WITHIN))[0] * len(X) / QUERIES


def against_faiss(model, path, out):
    peer = min(under_blas_settings(blas, range_search, path) for blas in blas_settings())
    seconds = np.median([run_job("duplicates", model, path, out) for _ in range(3)])
    return Figure(
        "duplicates: speed over faiss's range search", peer / seconds, f"{seconds:.1f} s; {peer:.0f} s", least=50
    )


JOBS = {
    "partitions": lambda model, path, out: model.predict_to(path, out, keep="*", partition_by="cluster"),
    "duplicates": lambda model, path, out: model.duplicates_to(path, f"{out}/", within=WITHIN),
    "sample": lambda model, path, out: model.sample_to(path, f"{out}/", 20, random_state=0),
}


def run_job(name, model, path, out):
    shutil.rmtree(out, ignore_errors=True)  # Or the job would find its output there, and only check it.
    return timed(lambda: JOBS[name](model, path, out))[0]


def memory(name, small, large, out):
    """Each is a model and its data."""
    (_, before), (seconds, after) = (apart(run_job, name, *job, out) for job in (small, large))
    detail = f"{before:,.0f} MB; {after:,.0f} MB in {seconds:.0f} s"
    return Figure(f"{name}: memory at 10 times the rows and clusters", after / before, detail, most=1.5)


def contents(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*.parquet")}


def with_a_killed_worker(name, model, path, out):
    with distsom.connect("dask", n_workers=2):
        seconds = min(run_job(name, model, path, out) for _ in range(2))
        expected, processes = contents(out), distributed.default_client().run(os.getpid)
        (killer := threading.Timer(seconds / 3, os.kill, (min(processes.values()), signal.SIGKILL))).start()
        run_job(name, model, path, out)
        assert not killer.is_alive()
    n_changed = len(contents(out).items() ^ expected.items())
    return Figure(f"{name}: files that a killed worker changes", n_changed, most=0, is_check=True)


def run(folder):
    os.environ["DASK_LOGGING__DISTRIBUTED"] = "critical"
    X, texts, out = workloads.lines(), shuffled(workloads.dictionary_lines()), folder / "out"
    lines = write_lines(folder / "lines", X, texts)
    model = fitted(lines, 256)
    yield from partitioning(model, lines, out)
    yield from partitioning(fitted(lines, 4096), lines, out)
    shutil.rmtree(out)
    yield from recall(X[:100_000], write_lines(folder / "few", X[:100_000], texts[:100_000]), folder / "out.parquet")
    yield against_faiss(model, lines, out)
    large = fitted(lines, 2560), write_lines(folder / "large", X, texts, 10)
    for name in JOBS:
        yield memory(name, (model, lines), large, out)
        yield with_a_killed_worker(name, model, lines, out)
