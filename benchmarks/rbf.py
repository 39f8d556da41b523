"""The RBF solve from given centres, against `rbf_kernel` and `Ridge`."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.measure import Figure, in_turns
from benchmarks.workloads import pixels
from distsom import RBFRegressor


def run(folder):
    rows = pixels()[::2].astype(np.float64)
    X, y = np.delete(rows, [12, 13, 14], axis=1), rows[:, 13].copy()
    centers = np.random.default_rng(0).permutation(np.unique(X, axis=0))[:512]

    def ours():
        return RBFRegressor(centers=centers, width_scaling=2, ridge=1e-6, basis="gaussian", metric="euclidean").fit(
            X, y
        )

    def peer():
        return Ridge(alpha=1e-6).fit(rbf_kernel(X, centers, gamma=1), y)

    ours(), peer()
    (seconds, model), (peer_seconds, other) = in_turns(ours, peer, rounds=5)
    scores = model.score(X, y), other.score(rbf_kernel(X, centers, gamma=1), y)
    detail = f"{seconds:.2f} s; {peer_seconds:.2f} s; R² {scores[0]:.4f} and {scores[1]:.4f}"
    yield Figure("271,150 × 24, 512 centres: speed over scikit-learn", peer_seconds / seconds, detail, least=1.6)
