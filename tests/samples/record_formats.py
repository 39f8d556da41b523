"""Write a sample of every model file and checkpoint in the current format, to a folder named after it.

Run it once when the format's version goes up: `.venv/bin/python -m tests.samples.record_formats`.
Earlier folders stay as they are.
"""

import pickle

import numpy as np

import distsom
from distsom._persistence.archive import VERSION
from tests.support import SAMPLES, interrupted

TABLE = SAMPLES / "tables" / "r-quoted.csv"


def cases():
    """For each name: a model, and the label that it learns."""
    return {
        "som": (distsom.SOM((2, 3), n_epochs=4, normalization="zscore", topology="hexagonal"), None),
        "kmeans": (distsom.KMeans(2, init=np.array([[1.0, 20, 0], [2, 20, 0]])), None),
        "regressor": (distsom.RBFRegressor(3, ridge=0.1, random_state=0), "tilt"),
        "classifier": (distsom.RBFClassifier(3, ridge=0.1, normalization="robust", random_state=0), "name"),
        "network": (distsom.RBFNetwork(3, random_state=0), "tilt"),
    }


def cases_of(version):
    """For each name: a model and its data. Those of version 2 use what version 1 cannot hold."""
    if version == 1:
        return {name: (model, distsom.open_dataset(TABLE, label=label)) for name, (model, label) in cases().items()}
    # Every CPU rounds a root alike, which a checkpoint's checksum needs. That does not hold for `arcsinh` or `log`.
    recipe = {"missing_values": [99, "n.d."], "derive": {"lean": "abs(tilt) + 1"}, "rescale": "sqrt(abs(x))"}
    plain, found = distsom.open_dataset(TABLE, label="name", **recipe), {}
    start = distsom.SOM((1, 2), n_epochs=2, normalization="zscore_variable", feature_weights={"lean": 2}).fit(plain)
    changes = {
        "som": {"shape": None, "init": start, "normalization": "none", "missing": "skip", "n_passes": 3},
        "kmeans": {"init": "k-means||", "distance": "cosine", "normalization": "zscore", "random_state": 0},
        "regressor": {"missing": "ignore", "feature_weights": {"name": 0.5}},
        "classifier": {"n_passes": 4},
        "network": {},
    }
    for name, (model, label) in cases().items():
        options = {"label": "mass", "categorical": "name"} if label == "tilt" else {"label": "name"}
        found[name] = model.set_params(**changes[name]), distsom.open_dataset(TABLE, **options, **recipe)
    return found


if __name__ == "__main__":
    folder = SAMPLES / f"format-{VERSION}"
    folder.mkdir()
    outputs = {}
    for name, (model, data) in cases_of(VERSION).items():
        with interrupted(after=2):
            model.fit(data, checkpoint=folder / f"{name}.ckpt")
        model.fit(data)
        if name == "som":
            model.cluster_nodes(2)
        model.save(folder / f"{name}.npz")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        outputs |= {f"{name}.transform": np.asarray(model.transform(data)), f"{name}.score": model.score(data)}
    data.write(folder / "converted.parquet")
    np.savez(folder / "outputs.npz", **outputs)
