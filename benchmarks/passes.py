"""The default of few passes against `n_passes=None`, and k-means against faiss's e-means."""

from collections import Counter
from unittest import mock

import dask.array as da
import numpy as np
from scipy.spatial.distance import cdist

import distsom
from benchmarks import workloads
from benchmarks.measure import Figure, blas_settings, in_turns, timed, under_blas_settings
from distsom import SOM, KMeans
from distsom._execution import Blocks


def inertia(X, centers):
    return SOM.from_codebook(centers[None]).assign(X).distance.pow(2).sum()


def by_cluster(X):
    return X[np.argsort(KMeans(20, n_passes=3, random_state=0).fit(X).labels_, kind="stable")]


def against_full_epochs(name, X, side, target, rounds=3, is_check=False):
    SOM((side, side)).fit(X)
    fits = [lambda n=n: SOM((side, side), n_passes=n).fit(X) for n in ("auto", None)]
    (seconds, few), (full_seconds, full) = in_turns(*fits, rounds=rounds)
    name, ours, usual = f"{name}, {side} × {side}", few.evaluate(X), full.evaluate(X)
    detail = f"{seconds:.2f} s; {full_seconds:.2f} s"
    yield Figure(f"{name}: speed over 20 full epochs", full_seconds / seconds, detail, least=target, is_check=is_check)
    excess = 100 * (ours.quantization_error / usual.quantization_error - 1)
    yield Figure(
        f"{name}: % more quantization error", excess, f"{ours.quantization_error:.5g}", most=0.5, is_check=True
    )
    excess = ours.topographic_error - usual.topographic_error
    yield Figure(f"{name}: more topographic error", excess, f"{ours.topographic_error:.3f}", most=0.01, is_check=True)
    if isinstance(X, np.ndarray):
        excess = 100 * (-SOM((side, side)).fit(by_cluster(X)).score(X) / usual.quantization_error - 1)
        yield Figure(f"{name}: % more quantization error on sorted rows", excess, most=0.5, is_check=True)


def against_full_iterations(name, X, k):
    """The mean of three seeds, since a full fit's own inertia moves by some tenths of a percent with its seed."""

    def fits(rows, n_passes):
        seconds, models = timed(
            lambda: [KMeans(k, n_passes=n_passes, random_state=seed).fit(rows) for seed in range(3)]
        )
        return seconds / 3, np.mean([model.inertia_ for model in models])

    (full_seconds, full), (seconds, few), (_, on_sorted) = fits(X, None), fits(X, "auto"), fits(by_cluster(X), "auto")
    detail = f"{seconds:.2f} s; {full_seconds:.2f} s"
    yield Figure(
        f"{name}, k = {k}: % more inertia than with full passes",
        100 * (few / full - 1),
        detail,
        most=0.3,
        is_check=True,
    )
    yield Figure(f"{name}, k = {k}: the same on sorted rows", 100 * (on_sorted / full - 1), most=0.3, is_check=True)


def times_read(model, most):
    """Of rows that are too many to be kept."""
    reads = Counter()

    def read(block, block_id):
        reads[block_id] += 1
        return block

    X = workloads.pixels()
    with mock.patch.object(Blocks, "keep", lambda blocks: blocks):
        model.fit(da.from_array(X, (50_000, -1)).map_blocks(read, meta=X[:0]))
    return Figure(f"{type(model).__name__}: times that a block is read", max(reads.values()), most=most, is_check=True)


def e_means(X, k, n_epochs):
    from faiss.contrib.e_means import NumpyEmeans

    NumpyEmeans(X.shape[1], k, nepochs=1).train(X[: 20 * k])
    return in_turns(lambda: NumpyEmeans(X.shape[1], k, nepochs=n_epochs).train(X)[0])[0]


def against_e_means(name, X, k, target):
    for n_passes in (6, 11):
        model, title = KMeans(k, n_passes=n_passes, random_state=0), f"{name}, k = {k}, n_passes={n_passes}"
        runs = [under_blas_settings(settings, e_means, X, k, n_passes - 1) for settings in blas_settings()]
        peer_seconds, centers = min(runs, key=lambda run: run[0])
        on_sorted = model.fit(by_cluster(X)).inertia_
        [(seconds, _)] = in_turns(lambda model=model: model.fit(X))
        detail = f"{seconds:.2f} s; {peer_seconds:.2f} s"
        yield Figure(
            f"{title}: speed over e-means", peer_seconds / seconds, detail, least=target, is_check=n_passes > 6
        )
        yield Figure(
            f"{title}: inertia",
            model.inertia_,
            "the target is that of e-means",
            most=inertia(X, centers),
            is_check=True,
        )
        yield Figure(
            f"{title}: % change on sorted rows", 100 * abs(on_sorted / model.inertia_ - 1), most=0.5, is_check=True
        )


def far_population():
    """500 rows among 5 million, at several distances from 20 clusters of unit spread."""
    rng, missed, found = np.random.default_rng(0), 0, 0
    X = (4 * rng.standard_normal((20, 8), np.float32))[rng.integers(20, size=5_000_000)] + workloads.noise(5_000_000, 8)
    for distance in (30, 100, 1000):
        X[:500] = distance / np.sqrt(8) + rng.standard_normal((500, 8))
        for model in (KMeans(30, random_state=0), SOM((10, 10), sigma_end=0.2)):
            full, few = (
                model.set_params(n_passes=n).fit(X).assign(X[:500]).distance.median() < 10 for n in (None, "auto")
            )
            missed, found = missed + (full and not few), found + full
    return Figure(
        "Far populations that only the full fit finds", missed, f"it finds {found} of 6", most=0, is_check=True
    )


def missed_clusters(name):
    X, truth = (np.loadtxt(workloads.public_data() / "sipu" / f"{name}{suffix}.txt") for suffix in ("", "-gt"))
    fits = (KMeans(len(truth), n_passes=n, random_state=seed).fit(X) for seed in range(10) for n in ("auto", 6))
    missed = sum(len(truth) - len(set(cdist(fit.cluster_centers_, truth).argmin(axis=1))) for fit in fits)
    return Figure(f"{name}: clusters missed on ten seeds", missed, most=0, is_check=True)


def many_centres():
    X = workloads.noise(1_000_000, 32)
    seconds, _ = timed(lambda: KMeans(65_536, n_passes=6, random_state=0).fit(X))
    return Figure("noise, 1,000,000 × 32, k = 65,536, n_passes=6: seconds", seconds, most=120)


def run(folder):
    yield times_read(SOM((30, 30)), 3)
    yield times_read(KMeans(256), 6)
    yield from against_full_epochs("pixels", workloads.pixels(), 30, 3.5)
    if workloads.public_data():
        for side in (10, 32):
            yield from against_full_epochs("cells", workloads.cells(), side, 3.5, is_check=side == 10)
        yield from against_full_iterations("cells", workloads.cells(), 100)
        yield from map(missed_clusters, ("a3", "birch1"))
    yield from against_full_epochs("spectra", workloads.spectra(), 20, 2.5, is_check=True)
    yield from against_full_epochs("fashion", workloads.fashion(), 20, None, is_check=True)
    for name, k in (("pixels", 256), ("fashion", 50), ("spectra", 20)):
        yield from against_full_iterations(name, getattr(workloads, name)(), k)
    yield from against_e_means("pixels", workloads.pixels(), 1024, 3)
    yield from against_e_means("fashion", workloads.fashion(), 256, 2)
    yield from against_e_means("spectra", workloads.spectra(), 256, 2)
    yield far_population()
    yield many_centres()
    store = workloads.write_store(folder / "rows.zarr", 10**8, compressors=None)
    yield from against_full_epochs("1e8 rows from disk", distsom.open_dataset(store), 30, 6, rounds=1)
