"""Write a sample of every model file and checkpoint in the current format, to a folder named after it.

Run it once when the format's version goes up: `.venv/bin/python -m tests.samples.record_formats`.
Earlier folders stay as they are.
"""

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


if __name__ == "__main__":
    folder = SAMPLES / f"format-{VERSION}"
    folder.mkdir()
    outputs = {}
    for name, (model, label) in cases().items():
        data = distsom.open_dataset(TABLE, label=label)
        with interrupted(after=2):
            model.fit(data, checkpoint=folder / f"{name}.ckpt")
        model.fit(data)
        if name == "som":
            model.cluster_nodes(2)
        model.save(folder / f"{name}.npz")
        outputs |= {f"{name}.transform": np.asarray(model.transform(data)), f"{name}.score": model.score(data)}
    np.savez(folder / "outputs.npz", **outputs)
