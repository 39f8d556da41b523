"""Every distance's speed, DTW against dtaidistance, and `Classification` against AMBER."""

import functools
import io
from contextlib import redirect_stderr

import AMBER
import numpy as np
from dtaidistance import dtw

import distsom
from benchmarks.measure import Figure, in_turns
from benchmarks.workloads import pixels, warped_series
from distsom import SOM


def against_dtaidistance():
    series, n_nodes = warped_series(4096 + 256)[0].astype(np.float64), 256
    som = SOM.from_codebook(series[:n_nodes].reshape(16, 16, -1), distance="dtw", dtw_band=12)
    rows, few = series[n_nodes:], 256

    def peer():
        block = ((0, n_nodes), (n_nodes, n_nodes + few))
        # Its window counts the diagonal.
        found = dtw.distance_matrix_fast(series[: n_nodes + few], window=13, block=block, compact=True, parallel=False)
        return np.reshape(found, (n_nodes, few)).T

    with distsom.connect(n_workers=1):
        np.testing.assert_allclose(som.transform(rows[:few]), peer(), rtol=1e-5)
        (search, _), (every, _), (other, _) = in_turns(lambda: som.predict(rows), lambda: som.transform(rows), peer)
    peers = few * n_nodes / other
    for name, seconds, target in (("search", search, 20), ("all distances", every, None)):
        rate = len(rows) * n_nodes / seconds
        detail = f"{rate:,.0f} and {peers:,.0f} pairs/s"
        yield Figure(
            f"DTW {name}, length 128, band 12, one core: speed over dtaidistance",
            rate / peers,
            detail,
            target,
            is_check=not target,
        )


def against_amber(X):
    trained, few = AMBER.Map(X[::500].astype(np.float64), size=30, period=100, random_seed=0), X[::250]
    trained.weights = SOM((30, 30), n_epochs=10).fit(X).codebook_
    distsom.Classification(trained, X)
    (ours, _), (peer, _) = in_turns(
        lambda: distsom.Classification(trained, X), lambda: AMBER.Classification(trained, few)
    )
    rate, peers = len(X) / ours, len(few) / peer
    return Figure(
        "`Classification`, pixels, 30 × 30: speed over AMBER", rate / peers, f"{rate:,.0f} and {peers:,.0f} rows/s", 500
    )


def search_rate(X, distance):
    som = SOM((30, 30), n_epochs=5, distance=distance).fit(X[::50])
    [(seconds, _)] = in_turns(lambda: som.predict(X))
    return Figure(f"`predict`, pixels, 30 × 30, {distance}: rows/s", len(X) / seconds)


def against_euclidean(X):
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.float32(np.nan), X)
    jobs = {
        "euclidean": (X, {}, None),
        "5% of cells missing": (gappy, {"missing": "ignore"}, 3),
        'missing="ignore", none missing': (X, {"missing": "ignore"}, None),
        "manhattan": (X, {"distance": "manhattan"}, 5),
        "chebyshev": (X, {"distance": "chebyshev"}, None),
        "cosine": (X, {"distance": "cosine"}, 1.5),
        "correlation": (X, {"distance": "correlation"}, None),
    }
    fits = [
        functools.partial(SOM((30, 30), n_epochs=10, n_passes=None, **options).fit, rows)
        for rows, options, _ in jobs.values()
    ]
    plain, *others = (seconds for seconds, _ in in_turns(*fits, rounds=5))
    for (name, (*_, most)), seconds in zip(list(jobs.items())[1:], others, strict=True):
        detail = f"{seconds:.2f} s; {plain:.2f} s"
        yield Figure(
            f"`fit`, pixels, 30 × 30, {name}: time over Euclidean",
            seconds / plain,
            detail,
            most=most,
            is_check=not most,
        )


def run(folder):
    yield from against_euclidean(pixels())
    yield from against_dtaidistance()
    X, y = warped_series(2000)
    plain, warped = (SOM((4, 4), distance=name).fit(X).evaluate(X, y).purity for name in ("euclidean", "dtw"))
    yield Figure(
        "Warped series, 4 × 4: purity gained by DTW",
        warped - plain,
        f"{warped:.3f} and {plain:.3f}",
        least=0.1,
        is_check=True,
    )
    with redirect_stderr(io.StringIO()):  # AMBER's progress bars
        figure = against_amber(pixels())
    yield figure
    for distance in ("cross_correlation", "dtw"):
        yield search_rate(pixels()[::10], distance)
