"""The whole of `SOM.fit`, against the SGEMM floor and fastersom."""

from unittest import mock

import fastersom

from benchmarks.measure import Figure, in_turns, sgemm_rate
from benchmarks.workloads import cells, fashion, fashion_crops, noise, patches, pixels, public_data, spectra
from distsom import SOM
from distsom._numerics.search import EuclideanSearch

EPOCHS = 10


def fit(X, side):
    return SOM((side, side), n_epochs=EPOCHS, n_passes=None).fit(X)


def fit_unpruned(X, side):
    with mock.patch.object(EuclideanSearch, "_plan", lambda search, *_: search._full()):
        return fit(X, side)


def against_floor(name, X, side, target):
    fit(X, side)
    before, [(seconds, _)] = sgemm_rate(), in_turns(lambda: fit(X, side), rounds=5)
    rate = max(before, sgemm_rate())  # a busy spell must not make the floor easier
    floor = 2 * X.size * side**2 * EPOCHS / rate
    detail = f"{seconds:.2f} s; floor {floor:.2f} s at {rate / 1e9:.0f} GFLOP/s"
    return Figure(
        f"{name}, {side} × {side}: speed over the floor", floor / seconds, detail, least=target, is_check=target is None
    )


def against_fastersom(name, X, side, target, *, gate_quality):
    def peer(rows=X):
        return fastersom.SOM(n_rows=side, n_cols=side, n_epochs=EPOCHS, random_state=0).fit(rows)

    peer(X[:5000])
    (seconds, som), (peer_seconds, other) = in_turns(lambda: fit(X, side), peer)
    name = f"{name}, {side} × {side}"
    yield Figure(
        f"{name}: speed over fastersom", peer_seconds / seconds, f"{seconds:.2f} s; {peer_seconds:.2f} s", target
    )
    ours, theirs = som.evaluate(X), SOM.from_codebook(other.weights_.reshape(side, side, -1)).evaluate(X)
    for error, allowance in (("quantization_error", 0), ("topographic_error", 0.01)):
        peers = getattr(theirs, error)
        most = peers + allowance if gate_quality else None
        yield Figure(
            f"{name}: {error.replace('_', ' ')}",
            getattr(ours, error),
            f"fastersom {peers:.3g}",
            most=most,
            is_check=True,
        )


def run(folder):
    yield against_floor("pixels", pixels(), 30, 3)
    yield against_floor("pixels", pixels(), 100, 10)
    yield against_floor("fashion", fashion(), 20, 2)
    yield against_floor("14 × 14 crops of fashion", fashion_crops(), 40, 3.5)
    yield against_floor("8 × 8 patches", patches(8, 2)[:100_000], 40, 4.3)
    yield against_floor("spectra", spectra(), 30, None)
    if public_data():
        yield against_floor("cells", cells(), 32, 2.5)
        yield against_floor("cells", cells(), 10, 0.8)
    X = noise()
    yield against_floor("noise", X, 32, 1.5)
    (seconds, _), (full, _) = in_turns(lambda: fit(X, 32), lambda: fit_unpruned(X, 32), rounds=7)
    yield Figure(
        "noise: time over the full search's", seconds / full, f"{seconds:.2f} s; {full:.2f} s", most=1.05, is_check=True
    )
    yield from against_fastersom("pixels", pixels(), 30, 7, gate_quality=True)
    yield from against_fastersom("fashion", fashion(), 20, 1, gate_quality=False)
