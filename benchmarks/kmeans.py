"""k-means against faiss and scikit-learn."""

import faiss
import numpy as np
from sklearn import cluster

from benchmarks.measure import Figure, in_turns
from benchmarks.workloads import fashion, pixels
from distsom import KMeans


def inertia(X, centers):
    """Measured here, in float64, so that every program is judged alike."""
    model = KMeans(len(centers))
    model.cluster_centers_, model.n_features_in_ = centers, X.shape[1]
    return -model.score(X)


def against_faiss(X, k):
    start = np.random.default_rng(0).permutation(np.unique(X, axis=0))[:k]

    def ours(rows=X):
        return KMeans(k, init=start, max_iter=10, tol=0).fit(rows).cluster_centers_

    def peer(rows=X):
        model = faiss.Kmeans(X.shape[1], k, niter=10, max_points_per_centroid=len(X))
        model.train(rows, init_centroids=start)
        return model.centroids

    ours(), peer()
    (seconds, centers), (peer_seconds, peer_centers) = in_turns(ours, peer)
    detail = (
        f"{seconds:.2f} s; {peer_seconds:.2f} s; inertia {inertia(X, centers):,.0f} and {inertia(X, peer_centers):,.0f}"
    )
    return Figure(f"pixels, k = {k}, 10 iterations: speed over faiss", peer_seconds / seconds, detail, least=1.3)


def against_scikit_learn(name, X, k):
    KMeans(k, max_iter=20, n_passes=None).fit(X)
    (seconds, ours), (peer_seconds, peer) = in_turns(
        lambda: KMeans(k, n_passes=None, random_state=0).fit(X), lambda: cluster.KMeans(k, random_state=0).fit(X)
    )
    name = f"{name}, k = {k}, to convergence"
    detail = f"{seconds:.1f} s, {ours.n_iter_} iterations; {peer_seconds:.1f} s, {peer.n_iter_}"
    yield Figure(f"{name}: speed over scikit-learn", peer_seconds / seconds, detail, least=10)
    yield Figure(
        f"{name}: inertia",
        ours.inertia_,
        "the target is scikit-learn's",
        most=inertia(X, peer.cluster_centers_),
        is_check=True,
    )


def run(folder):
    yield against_faiss(pixels(), 1024)
    yield from against_scikit_learn("pixels", pixels(), 1024)
    yield from against_scikit_learn("fashion", fashion(), 256)
