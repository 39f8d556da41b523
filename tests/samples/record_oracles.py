"""Record what amber-som 2.2.0 and scratchkit 0.2.0 compute, running both as black boxes.

Run it with the benchmark environment: `.venv-bench/bin/python tests/samples/record_oracles.py`.
"""

from pathlib import Path

import AMBER
import numpy as np
from mlscratch.neural import RBFNetwork

HERE = Path(__file__).parent
DISTANCES = ["euclidean", "manhattan", "chebyshev", "cosine", "correlation", "dtw", "cross_correlation"]
NORMALIZATIONS = [
    "none", "zscore", "robust", "01scale", "zscore_sample", "robust_sample", "minmax_sample", "l2",
]  # fmt: skip
ATTRIBUTES = [
    "activations_map", "num_activations", "distances_map", "mean_distance_map", "quantization_error",
    "quantization_error_map", "quantization_error_euclidean", "topological_map", "topological_error",
    "topological_error_map", "distortion", "umatriz",
]  # fmt: skip


def record_amber():
    rng = np.random.default_rng(0)
    train, rows = (rng.normal(size=(n, 7)) * np.arange(1, 8) + 2 for n in (41, 53))
    record = {"train": train, "rows": rows}
    for distance in DISTANCES:
        for normalization in NORMALIZATIONS:
            som = AMBER.Map(
                train,
                size=4,
                period=60,
                initial_neighbourhood=2,
                distance=distance,
                dtw_band=2 if distance == "dtw" else None,
                normalization="euclidean" if normalization == "l2" else normalization,
                random_seed=0,
            )
            som.weights = som.weights + rng.normal(scale=0.1, size=som.weights.shape)
            result = AMBER.Classification(som, rows)
            key = f"{distance}.{normalization}"
            record[f"{key}.weights"] = som.weights
            record[f"{key}.transformed"] = som.transform(rows)
            record |= {f"{key}.{name}": getattr(result, name) for name in ATTRIBUTES}
            for name in ("x", "y", "dist"):
                record[f"{key}.{name}"] = result.classification_map[name].to_numpy()
            if distance == "manhattan" and normalization in ("none", "zscore", "robust", "01scale", "l2"):
                som.save_classifier(str(HERE / f"amber-{normalization}"))
    np.savez_compressed(HERE / "amber.npz", **record)


def record_scratchkit():
    rng = np.random.default_rng(1)
    rows, new = rng.normal(size=(120, 4)), rng.normal(size=(15, 4))
    targets = {"regression": np.sin(rows).sum(axis=1), "classification": rows[:, :3].argmax(axis=1)}
    record = {"rows": rows, "new": new}
    for task, y in targets.items():
        net = RBFNetwork(12, 1.5, task, 3, 1e-4, 0)
        net.fit(rows, y)
        record |= {f"{task}.{name}": getattr(net, name) for name in ("centers_", "sigmas_", "weights_")}
        record |= {
            f"{task}.y": y,
            f"{task}.transform": net.transform(new),
            f"{task}.predict": net.predict(new),
        }
    record["classification.predict_proba"] = net.predict_proba(new)
    np.savez_compressed(HERE / "scratchkit.npz", **record)


if __name__ == "__main__":
    record_amber()
    record_scratchkit()
