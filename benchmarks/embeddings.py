"""k-means with many centres on real embeddings. distsom reads a file, and the peers have the rows in memory."""

import functools
import os
import time
from typing import NamedTuple
from unittest import mock

import distributed
import numpy as np

from benchmarks import scale, workloads
from benchmarks.measure import Figure, apart, blas_settings, in_turns, peak_memory, timed, under_blas_settings
from distsom import SOM, KMeans
from distsom._data.readers import npy


class Fit(NamedTuple):
    seconds: float
    megabytes: float
    inertia: float  # Exact, and for each row.

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB, inertia {self.inertia:.4f}"


def exact_inertia(path, centers):
    return SOM.from_codebook(centers[None]).assign(np.load(path, mmap_mode="r")).distance.pow(2).mean()


def ours(path, k, n_passes="auto"):
    KMeans(1024, n_passes=3).fit(np.load(path, mmap_mode="r")[:150_000].copy())
    return lambda: KMeans(k, n_passes=n_passes, random_state=0).fit(path).cluster_centers_


def e_means(path, k):
    from faiss.contrib.e_means import NumpyEmeans

    X = np.load(path)
    NumpyEmeans(X.shape[1], k, nepochs=1).train(X[: 4 * k])
    return lambda: NumpyEmeans(X.shape[1], k, nepochs=5).train(X)[0]


def two_levels(path, k, quantizer="f32"):
    from superkmeans import SuperKMeans

    X = np.load(path)
    SuperKMeans(256, X.shape[1], hierarchical=True, quantizer=quantizer).train(X[:20_000])
    return lambda: SuperKMeans(k, X.shape[1], hierarchical=True, quantizer=quantizer).train(X)


def measured(warmed_up, rounds, path, *arguments):
    work = warmed_up(path, *arguments)
    with peak_memory() as peaks:
        [(seconds, centers)] = in_turns(work, rounds=rounds)
    return Fit(seconds, peaks[0], exact_inertia(path, centers))


@functools.cache
def best_blas(program, path):
    """The settings under which a program is quickest on a small job."""
    np.save(few := path.with_name("few.npy"), np.load(path, mmap_mode="r")[:60_000])
    return min(blas_settings(), key=lambda blas: under_blas_settings(blas, seconds_of, program, few, 1024))


def seconds_of(warmed_up, *arguments):
    return in_turns(warmed_up(*arguments), rounds=2)[0][0]


def fit(program, path, k, *arguments, rounds=3):
    blas = {} if program is ours else best_blas(program, path)
    return under_blas_settings(blas, measured, program, rounds, path, k, *arguments)


def superkmeans(path, k):
    """Its quickest setting, and the lowest inertia of any."""
    fits = [fit(two_levels, path, k, kind, rounds=2) for kind in ("f32", "sq8", "rabitq")]
    return min(fits), min(each.inertia for each in fits)


def against_peers(name, path, k):
    """It returns the default fit."""
    name, own = f"{name}, k = {k:,}", fit(ours, path, k)
    peer = fit(e_means, path, k, rounds=1)
    yield Figure(f"{name}: speed over e-means", peer.seconds / own.seconds, f"{own}; {peer}", least=4)
    yield Figure(
        f"{name}: % more inertia than e-means", 100 * (own.inertia / peer.inertia - 1), most=0.5, is_check=True
    )
    quick, (peer, lowest) = fit(ours, path, k, 2), superkmeans(path, k)
    name = f"{name}, `n_passes=2`"
    yield Figure(f"{name}: speed over SuperKMeans", peer.seconds / quick.seconds, f"{quick}; {peer}", least=1)
    yield Figure(f"{name}: inertia over its lowest", quick.inertia / lowest, most=1, is_check=True)
    return own


def with_more_centres(path, usual):
    own, (peer, lowest) = fit(ours, path, 32_768), superkmeans(path, 32_768)
    detail = f"{own}; SuperKMeans {peer}"
    yield Figure("lines, k = 32,768: time over k = 4,096", own.seconds / usual.seconds, detail, most=3)
    yield Figure("lines, k = 32,768: inertia over SuperKMeans' lowest", own.inertia / lowest, most=1, is_check=True)


def flat_search(path, k):
    """Its time does not depend on where the centres lie."""
    import faiss

    X = np.load(path)
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X[:k])
    return lambda: index.search(X, 1)


def exact_search(name, path, k):
    X, model = np.load(path), KMeans(k, random_state=0).fit(path)
    peer = under_blas_settings(best_blas(flat_search, path), seconds_of, flat_search, path, k)
    [(seconds, _)] = in_turns(lambda: model.predict(X))
    return Figure(
        f"{name}: exact `predict`, speed over faiss", peer / seconds, f"{seconds:.2f} s; {peer:.2f} s", least=3
    )


def probing(path):
    """With the fewest probes that find the true centre for 95% of the rows."""
    X, model = np.load(path), KMeans(32_768, random_state=0).fit(path)
    some = X[:50_000]
    true = model.predict(some)
    n_probes = next(n for n in range(1, 400) if np.mean(model.assign(some, n_probes=n).cluster == true) >= 0.952)
    (seconds, found), (exact_seconds, exact) = in_turns(
        lambda: model.assign(X, n_probes=n_probes), lambda: model.assign(X)
    )
    name, detail = f"lines, k = 32,768, `n_probes={n_probes}`", f"{seconds:.2f} s; {exact_seconds:.2f} s"
    yield Figure(f"{name}: speed over exact", exact_seconds / seconds, detail, least=8)
    yield Figure(f"{name}: % of rows with their true centre", 100 * np.mean(found.cluster == exact.cluster), least=95)


def repeated(lines, path, n_rows):
    """Lines over and over, each time with fresh noise."""
    X, rng = np.load(lines), np.random.default_rng(0)
    out = np.lib.format.open_memmap(path, "w+", np.float32, (n_rows, X.shape[1]))
    for start in range(0, n_rows, len(X)):
        rows = X[: n_rows - start]
        out[start : start + len(X)] = rows + 0.03 * rng.standard_normal(rows.shape, np.float32)
    out.flush()
    return path


def large_fit(path):
    seconds, model = timed(lambda: KMeans(100_000, random_state=0).fit(path))
    return seconds, model.inertia_


def from_disk(path):
    (seconds, inertia), peak = apart(large_fit, path)
    detail = f"{seconds:.0f} s, inertia at most {inertia / 5e6:.4f}"
    return Figure("5e6 × 256 from disk, k = 100,000: peak MB", peak, detail, most=3000)


def make_reads_wait():
    """Once in each worker's process."""
    if (read := npy.fill).__module__ != __name__:
        npy.fill = lambda *arguments: (time.sleep(scale.BLOCK_SECONDS), read(*arguments))[1]


def on_32_workers(path):
    """Each has 64 blocks, which wait as long as 32 MiB would take. Their rows are few, but the sample is whole."""
    n_rows, width = np.load(path, mmap_mode="r").shape
    block_bytes = 4 * width * n_rows / (32 * scale.BLOCKS_PER_THREAD)
    with scale.dask_cluster(32, 1, n_processes=4), mock.patch("distsom._data.table._MOST_BYTES", block_bytes):
        distributed.default_client().run(make_reads_wait)
        before = time.process_time()
        KMeans(4096, random_state=0).fit(path)
        driver, passes = time.process_time() - before, 6 * scale.IDEAL
    detail = f"{driver:.1f} s beside {passes:.0f} s of passes"
    return Figure(
        "32 Dask workers, k = 4,096: the driver's % of the fit", 100 * driver / (driver + passes), detail, most=10
    )


def run(folder):
    os.environ["DASK_LOGGING__DISTRIBUTED"] = "error"
    lines, tokens = folder / "lines.npy", folder / "tokens.npy"
    np.save(lines, workloads.lines())
    np.save(tokens, workloads.tokens())
    usual = yield from against_peers("lines", lines, 4096)
    yield from against_peers("tokens", tokens, 2048)
    yield from with_more_centres(lines, usual)
    yield exact_search("lines", lines, 4096)
    yield exact_search("tokens", tokens, 2048)
    yield from probing(lines)
    yield from_disk(repeated(lines, folder / "large.npy", 5_000_000))
    yield apart(on_32_workers, repeated(lines, folder / "large.npy", 2**21))[0]
