"""Write a sample of every model file and checkpoint in the current format, to a folder named after it.

Run it once when the format's version goes up: `.venv/bin/python -m tests.samples.record_formats`.
It adds only what the folder lacks. To add a case later, run it with the release that wrote the others.
"""

import pickle
import tempfile
from contextlib import chdir
from pathlib import Path

import dask
import numpy as np
import pandas as pd

import distsom
from distsom._store.archive import VERSION
from tests.samples.stopped_fits import STOPPED, write_rows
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
    """For each name: a model and its data. Those of each version use what the earlier ones cannot hold."""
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
    maps = {"shape": (1, 3), "n_epochs": 3, "normalization": "zscore"}
    found["map-classifier"] = distsom.SOMClassifier(**maps, label_weight=1), plain
    found["map-regressor"] = distsom.SOMRegressor(**maps), distsom.open_dataset(TABLE, label="mass", **recipe)
    found["outliers"] = distsom.KMeans(2, random_state=0), distsom.open_dataset(TABLE, label="name")
    if version >= 3:
        steps = {"missing_values": {"tilt": 99}, "derive": {"steep": "1 / (mass * mass + 1e-6)"}}
        skewed = pd.DataFrame({"tilt": [99, *range(39)], "mass": np.arange(40) - 2.25})
        model = distsom.SOM((1, 2), n_epochs=3, normalization="auto", missing="ignore")
        found["straightened"] = model, distsom.open_dataset(skewed, **steps)
        curve = distsom.open_dataset(skewed.assign(y=np.sin(np.arange(40) / 4)), label="y", missing_values={"tilt": 99})
        found["tuned-network"] = (
            distsom.RBFRegressor(6, ridge=0.1, metric="learnt", missing="ignore", random_state=0),
            curve,
        )
        found["map-lines"] = distsom.SOMRegressor((1, 2), n_epochs=3, node_model="linear", missing="ignore"), curve
    return found


def answers(model, data):
    """What a stored model must go on giving."""
    found = {"transform": np.asarray(model.transform(data)), "score": model.score(data)}
    if hasattr(model, "node_support_") or hasattr(model, "outlier_limits_"):
        [results] = dask.compute(model.assign(data))
        found |= {name: np.array(results[name].tolist()) for name in results}
    return found


def finish(name, model, data):
    """What is done to a model between its fit and its file."""
    if name == "som":
        model.cluster_nodes(2)
    return model.fit_outliers(data, 0.5) if name == "outliers" else model


if __name__ == "__main__":
    TABLE = TABLE.relative_to(Path.cwd())  # A model file names its source.
    folder = SAMPLES / f"format-{VERSION}"
    (folder / "stopped").mkdir(parents=True, exist_ok=True)
    outputs = dict(np.load(folder / "outputs.npz")) if (folder / "outputs.npz").exists() else {}
    for name, (model, data) in cases_of(VERSION).items():
        if (folder / f"{name}.npz").exists():
            continue
        with interrupted(after=1 if getattr(model, "basis", None) == "auto" else 2):
            model.fit(data, checkpoint=folder / f"{name}.ckpt")
        finish(name, model.fit(data), data).save(folder / f"{name}.npz")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        outputs |= {f"{name}.{key}": value for key, value in answers(model, data).items()}
        if name == "map-classifier":
            (folder / "class-quality.pickle").write_bytes(pickle.dumps(model.evaluate(data)))
    for path in (folder / "converted.parquet", folder / "converted.zarr"):
        if not path.exists():
            cases_of(VERSION)["network"][1].write(path)
    np.savez(folder / "outputs.npz", **outputs)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_rows()
        for name, (fit, stopping) in STOPPED.items():
            if not (path := folder / "stopped" / f"{name}.ckpt").exists():
                with stopping():
                    fit(path)
