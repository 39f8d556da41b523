"""Published results, on the public data that docs/benchmarks.md lists."""

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.answers import PLAIN, automatic_widths, gates, label_layers
from benchmarks.measure import Figure
from benchmarks.preparing import raw_files
from benchmarks.workloads import FASHION, idx_images
from distsom import SOM, KMeans, RBFClassifier


def rbf_on_mnist(folder):
    train, (X, y) = idx_images(folder, "train"), idx_images(folder, "t10k")
    for seed in range(3):
        chances = RBFClassifier(1000, width_scaling=2, random_state=seed, **PLAIN).fit(*train).predict_proba(X)
        accuracy, confidence = np.mean(chances.argmax(axis=1) == y), chances.max(axis=1).mean()
        yield Figure(
            f"MNIST, 1000 RBF centres, seed {seed}: % error", 100 * (1 - accuracy), most=3.6, is_check=seed > 0
        )
        yield Figure("Its mean confidence, off its accuracy by", abs(confidence - accuracy), most=0.03, is_check=True)


def purity(name, folder, published):
    X, y = map(np.concatenate, zip(idx_images(folder, "train"), idx_images(folder, "t10k"), strict=True))
    quality = SOM((8, 8), n_epochs=50, sigma_end=0.1).fit(X).evaluate(X, y)
    return Figure(f"{name}, 8 × 8 map: purity", quality.purity, f"published {published}", least=published - 0.01)


def missed_clusters(folder, name):
    """Fränti's centroid index: the centres on one side that are nearest to none on the other."""
    X, truth = (np.loadtxt(folder / f"{name}{suffix}.txt") for suffix in ("", "-gt"))
    models = [KMeans(len(truth), random_state=seed).fit(X) for seed in range(5)]
    gaps = [cdist(truth, model.cluster_centers_) for model in models]
    missed = max(len(truth) - len(set(gap.argmin(axis))) for gap in gaps for axis in (0, 1))
    detail = f"worst inertia {max(model.inertia_ for model in models):.4g}"
    return Figure(f"{name.title()}: most clusters missed on five seeds", missed, detail, most=0, is_check=True)


def run(folder):
    for name in ("a3", "s3", "unbalance", "birch1"):
        yield missed_clusters(folder / "sipu", name)
    X = np.loadtxt(folder / "spambase.csv", delimiter=",")
    for k, published in ((20, 234), (50, 66), (100, 24)):
        cost = np.median([KMeans(k, random_state=seed).fit(X).inertia_ for seed in range(11)])
        yield Figure(f"Spambase, k = {k}: median cost of 11 seeds / 1e5", cost / 1e5, most=published, is_check=k != 50)
    yield purity("MNIST", folder / "mnist", 0.826)
    yield purity("Fashion-MNIST", FASHION, 0.717)
    yield from rbf_on_mnist(folder / "mnist")
    yield from gates(folder / "cytometry")
    yield from raw_files(folder)
    yield from automatic_widths(folder)
    yield from label_layers()
