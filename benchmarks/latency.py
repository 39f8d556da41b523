"""What a small batch costs, as in a service that answers one request at a time."""

import timeit
from contextlib import nullcontext

import numpy as np
import sklearn.cluster

import distsom
from benchmarks.measure import Figure, take_turns

N_CENTERS, N_FEATURES, N_CALLS = 1024, 256, 50


def seconds_per_call(model, rows):
    return timeit.timeit(lambda: model.predict(rows), number=N_CALLS) / N_CALLS


def run(folder):
    X = np.random.default_rng(0).normal(size=(4 * N_CENTERS, N_FEATURES)).astype(np.float32)
    ours, peer = (kind(N_CENTERS, init=X[:N_CENTERS], max_iter=1) for kind in (distsom.KMeans, sklearn.cluster.KMeans))
    models = ours.fit(X), peer.fit(X)
    for where, engine in (
        ("", nullcontext),
        (", with a Dask client open", lambda: distsom.connect("dask", n_workers=1)),
    ):
        with engine():
            for rows in (X[:1], X[:100]):
                own, theirs = map(
                    np.median, take_turns(lambda model, rows=rows: seconds_per_call(model, rows), models, 21)
                )
                name = f"`predict` of {len(rows)} row{'s' * (len(rows) > 1)}{where}: time over scikit-learn's"
                yield Figure(
                    name, own / theirs, f"{1000 * own:.2f} ms; {1000 * theirs:.2f} ms", most=1, is_check=bool(where)
                )
