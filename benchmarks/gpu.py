"""One GPU, against fastersom, e-means and flash-kmeans. Every program starts from the same NumPy array."""

import fastersom
import flash_kmeans
import numpy as np
import torch
from faiss.contrib.e_means import Emeans

import distsom
from benchmarks.kmeans import inertia
from benchmarks.measure import Figure, in_turns, timed
from benchmarks.workloads import cells, noise, pixels, public_data
from distsom import SOM, KMeans
from distsom._statistics.base import compute
from distsom._statistics.training import NodeSums
from tests.support import blocks_of

SIDE, K, EPOCHS, ITERATIONS = 32, 1024, 10, 20


def epoch_rate(X):
    quantizer, blocks = SOM((SIDE, SIDE), n_passes=2).fit(X)._fitted().quantizer, blocks_of(X).keep()

    def epoch():
        return compute(blocks, NodeSums("som-epoch", quantizer.nodes), quantizer)

    first, [(seconds, _)] = timed(epoch)[0], in_turns(epoch, rounds=9)
    detail = f"{len(X) / first / 1e6:.0f} in the pass that sends them there"
    return Figure(
        "50 features, 32 × 32: million rows a second, from blocks on the GPU", len(X) / seconds / 1e6, detail, 100
    )


def after_warming(*works):
    for work in works:
        work()
    return in_turns(*works)


def against_fastersom(name, X):
    (peer_seconds, peer), *ours = after_warming(
        lambda: fastersom.SOM(n_rows=SIDE, n_cols=SIDE, n_epochs=EPOCHS, random_state=0).fit(X),
        lambda: SOM((SIDE, SIDE), n_epochs=EPOCHS).fit(X),
        lambda: SOM((SIDE, SIDE), n_epochs=EPOCHS, n_passes=3).fit(X),
    )
    theirs = SOM.from_codebook(peer.weights_.reshape(SIDE, SIDE, -1)).evaluate(X)
    for label, (seconds, som) in zip(("10 epochs", "n_passes=3"), ours, strict=True):
        own = som.evaluate(X)
        detail = (
            f"{seconds:.3f} s; {peer_seconds:.3f} s; errors {own.quantization_error:.4f} and "
            f"{own.topographic_error:.3f}; {theirs.quantization_error:.4f} and {theirs.topographic_error:.3f}"
        )
        yield Figure(f"{name}, {label}: speed over fastersom", peer_seconds / seconds, detail, least=2)


def lloyd(X, start, dtype):
    """flash-kmeans, with the features padded to a power of two, on which it is fastest."""
    padding = (0, 2 ** int(np.ceil(np.log2(X.shape[1]))) - X.shape[1])
    rows, centers = (torch.nn.functional.pad(torch.from_numpy(a).cuda().to(dtype), padding)[None] for a in (X, start))
    labels, centers, _ = flash_kmeans.batch_kmeans_Euclid(rows, K, max_iters=ITERATIONS, init_centroids=centers)
    return centers[0, :, : X.shape[1]].float().cpu().numpy(), labels.cpu()


def e_means(X, dtype):
    centers, labels = Emeans(X.shape[1], K, assignment_backend="triton").train(torch.from_numpy(X).cuda().to(dtype))
    return centers.float().cpu().numpy(), labels.cpu()


def against_k_means(name, X):
    """Each peer in each precision, against the fewest passes that reach its inertia."""
    start = X[np.random.default_rng(0).choice(len(X), K, replace=False)]
    peers = {
        "flash-kmeans, float32": lambda: lloyd(X, start, torch.float32),
        "flash-kmeans, float16": lambda: lloyd(X, start, torch.float16),
        "e-means, float32": lambda: e_means(X, torch.float32),
        "e-means, bfloat16": lambda: e_means(X, torch.bfloat16),
    }
    budgets = {n: KMeans(K, n_passes=n, random_state=0) for n in (3, 4, 6, 8, 12, 20)}
    reached = {n: model.fit(X).inertia_ for n, model in budgets.items()}
    for label, peer in peers.items():
        theirs = inertia(X, peer()[0])
        n_passes = next((n for n in reached if reached[n] <= theirs), max(reached))
        (seconds, _), (peer_seconds, _) = in_turns(lambda n=n_passes: budgets[n].fit(X), peer)
        detail = f"{n_passes} passes {seconds:.3f} s; {peer_seconds:.3f} s; inertia × {reached[n_passes] / theirs:.4f}"
        yield Figure(f"{name}, k = {K}: speed over {label}", peer_seconds / seconds, detail, least=2)


def gram_pass(X):
    model, y = distsom.RBFRegressor(2000, centers=X[:2000], ridge=1e-3), X[:, 0]
    [(seconds, _)] = after_warming(lambda: model.fit(X, y))
    with distsom.connect():
        cpu_seconds = timed(lambda: model.fit(X, y))[0]
    return Figure(
        "RBF, 2,000 given centres: speed over the CPU", cpu_seconds / seconds, f"{seconds:.2f} s; {cpu_seconds:.1f} s"
    )


def run(folder):
    with distsom.connect(device="cuda", memory_limit="auto"):
        yield epoch_rate(noise(10_000_000))
        workloads = {"pixels": pixels} | ({"cells × 20": lambda: cells(2000)} if public_data() else {})
        for name, make in workloads.items():
            X = make()
            yield from against_fastersom(name, X)
            yield from against_k_means(name, X)
        yield gram_pass(noise(1_000_000))
