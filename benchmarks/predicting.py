"""Networks and maps that predict, at their defaults, against LightGBM and nearest neighbours."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import zarr
from threadpoolctl import threadpool_limits

import distsom
from benchmarks import workloads
from benchmarks.answers import redshifts
from benchmarks.measure import Figure, apart, in_turns, timed
from benchmarks.tables import TABLES
from distsom._dataset.opening import dataset_of, request_of
from distsom._models.rbf.sums import GramSums
from distsom._passes.statistic import compute
from tests.support import before_each_pass


def error_of(predicted, truth, has_classes):
    return np.mean(predicted != truth) if has_classes else np.sqrt(np.mean((predicted - truth) ** 2))


def lightgbm(X, y, is_held, has_classes):
    """The error and the seconds of the better of two settings."""
    import lightgbm

    kind, found = lightgbm.LGBMClassifier if has_classes else lightgbm.LGBMRegressor, []
    for options in ({}, {"reg_lambda": 1}):
        seconds, model = timed(lambda options=options: kind(verbose=-1, **options).fit(X[~is_held], y[~is_held]))
        found.append((error_of(model.predict(X[is_held]), y[is_held], has_classes), seconds))
    return min(found)


def on_table(name, X, y, has_classes):
    """It returns our error over the peer's."""
    is_held, kind = (
        np.random.default_rng(0).random(len(X)) < 1 / 3,
        distsom.RBFClassifier if has_classes else distsom.RBFRegressor,
    )
    data = distsom.open_dataset(X[~is_held], categorical=list(X.select_dtypes("category")) or None)
    seconds, model = timed(lambda: kind(missing="ignore", random_state=0).fit(data, y[~is_held].to_numpy()))
    error = error_of(model.predict(X[is_held]), y[is_held], has_classes)
    peer, peer_seconds = lightgbm(X, y, is_held, has_classes)
    detail = f"{len(X):,} × {X.shape[1]}: {error:.4g} in {seconds:.1f} s; {peer:.4g} in {peer_seconds:.1f} s"
    yield Figure(f"{name}: error over LightGBM's", error / peer, detail, most=None if name == "Samusik" else 1.5)
    yield Figure(f"{name}: seconds", seconds, most=max(20, 10 * peer_seconds), is_check=True)
    if has_classes:
        gap = model.predict_proba(X[is_held]).max(axis=1).mean() - (1 - error)
        yield Figure(f"{name}: mean confidence less accuracy", gap, least=-0.02, most=0.02, is_check=True)
    return error / peer


def on_mnist(folder):
    train, (X, y) = (workloads.idx_images(folder / "mnist", part) for part in ("train", "t10k"))
    for n_centers, most in (("auto", 3.0), (10_000, 2.0)):
        seconds, model = timed(lambda k=n_centers: distsom.RBFClassifier(k, random_state=0).fit(*train))
        chances, name = model.predict_proba(X), f"MNIST, `n_centers={n_centers}`"
        accuracy = np.mean(chances.argmax(axis=1) == y)
        yield Figure(
            f"{name}: % error", 100 * (1 - accuracy), f"{len(model.centers_):,} centres, {seconds:.0f} s", most=most
        )
        gap = chances.max(axis=1).mean() - accuracy
        yield Figure(f"{name}: mean confidence less accuracy", gap, least=-0.02, most=0.02, is_check=True)


def in_threads(design):
    """The bare product, with each core on its own rows."""
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(lambda rows: rows.T @ rows, np.array_split(design, os.cpu_count())))


def gram_rate(k):
    X = workloads.pixels()[: 2**28 // k]
    fitted = distsom.RBFRegressor(k, random_state=0).fit(X[::8], X[::8, 13])._fitted()
    data, sums = dataset_of(X, request_of(X[:, 13])), GramSums(fitted._basis, None, np.zeros(1))
    blocks, design = data.blocks("refuse", targets=data.roles["label"]), np.ones((2**14, fitted._basis.width))
    (seconds, _), *products = in_turns(
        lambda: compute(blocks, sums, fitted.quantizer), lambda: design.T @ design, lambda: in_threads(design)
    )
    bare = min(own for own, _ in products)
    share = 100 * bare / len(design) / (seconds / len(X))
    return Figure(
        f"The Gram pass, {k:,} centres: % of the BLAS's rate", share, f"{len(X) / seconds:,.0f} rows/s", least=70
    )


def large_fit(path):
    passes = []
    with before_each_pass(passes.append):
        seconds, model = timed(lambda: distsom.RBFRegressor().fit(distsom.open_dataset(path, label="y")))
    return seconds, len(passes), len(model.centers_)


def from_disk(path, n_rows=10_000_000):
    """The label is rough enough to need all the centres that "auto" allows."""
    X, group = workloads.noise(n_rows, 8), zarr.open_group(path, mode="w")
    group.create_array("x", data=X, chunks=(100_000, 8))
    group.create_array("y", data=np.sin(X[:, :4] * X[:, 4:]).sum(axis=1), chunks=(100_000,))
    (seconds, n_passes, k), peak = apart(large_fit, path)
    yield Figure("1e7 × 8 from disk: peak MB", peak, f"{k:,} centres, {n_passes} passes, {seconds:.0f} s", most=2000)
    yield Figure("1e7 × 8 from disk: passes", n_passes, most=4, is_check=True)


def run(folder):
    data, ratios = workloads.public_data(), {}
    distsom.RBFClassifier().fit(workloads.noise(2000), np.arange(2000) % 3)
    for name, read in TABLES.items():
        ratios[name] = yield from on_table(name, *read(data))
    del ratios["Samusik"]
    yield Figure("The geometric mean of those but Samusik's", np.exp(np.log(list(ratios.values())).mean()), most=1)
    yield from redshifts(data / "sky")
    yield from map(gram_rate, (512, 2048))
    yield from on_mnist(data)
    yield from from_disk(folder / "large.zarr")
