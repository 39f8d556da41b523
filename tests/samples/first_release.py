"""The jobs whose pickles, checkpoints and converted data the first release left in `first-release/`.

That folder was written by `python -m tests.samples.first_release` on commit 1733158, and never changes.
"""

import pickle
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone

import distsom
from distsom import SOM, KMeans, RBFClassifier, RBFNetwork, RBFRegressor
from tests.support import SAMPLES, before_each_pass, interrupted

FOLDER = SAMPLES / "first-release"


def scrambled(count, salt):
    """Numbers in [0, 1) from integer arithmetic alone, so that every NumPy gives the bits that were checksummed."""
    values = np.arange(salt * 10**7, salt * 10**7 + count, dtype=np.uint64)
    for _ in range(3):
        values = (values ^ (values >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return (values >> np.uint64(44)) / 2**20


def clusters(n_rows=1500, width=6):
    kind = (scrambled(n_rows, 1) * 4).astype(np.int64)
    middles, offsets = scrambled(4 * width, 2).reshape(4, width), scrambled(n_rows * width, 3).reshape(n_rows, width)
    return 6 * middles[kind] + 3 * offsets - 4, kind


X, KIND = clusters()
WEIGHT = scrambled(len(X), 4) + 0.5
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(kind=np.array(list("pqrs"), object)[KIND])


def in_blocks(rows):
    return da.from_array(rows, ((400, 0, 700, 400), -1))


def pickled_models():
    """For each name: a model that is to be fitted to FRAME, and its label."""
    return {
        "som": (SOM((2, 3), n_epochs=2, distance="cosine", normalization="zscore", topology="hexagonal"), "kind"),
        "som-per-row": (SOM((2, 3), n_epochs=2, distance="dtw", dtw_band=1, normalization="l2"), "kind"),
        "kmeans": (KMeans(3, random_state=0), "kind"),
        "classifier": (RBFClassifier(4, normalization="robust", random_state=0), "kind"),
        "regressor": (RBFRegressor(4, random_state=0), "f"),
        "network": (RBFNetwork(4, random_state=0), "f"),
    }


class Subclass(SOM):
    def __init__(self, side=2, distance="cosine", random_state=None):
        super().__init__((side, side), n_epochs=3, distance=distance, random_state=random_state)
        self.side = side


def write_text(folder):
    """A file of two blocks."""
    path = Path(folder, "rows.csv")
    path.write_bytes(b"a,b,c,d\n" + "".join(f"{i % 7},{i % 11}.5,{i % 13},{i % 5}\n" for i in range(140_000)).encode())
    return distsom.open_dataset(path)


def write_field(folder):
    """Two files that make two blocks."""
    for year, values in enumerate(scrambled(72_000, 6).reshape(2, 6000, 2, 3)):
        field = xr.DataArray(values, {"time": np.arange(6000.0) + 6000 * year}, ("time", "y", "x"), name="v")
        field.to_netcdf(Path(folder, f"{year}.nc"), engine="scipy")
    return distsom.open_dataset(Path(folder, "*.nc"), sample_dims="time")


def resumable():
    """For each name: a model, and a function that gives the arguments of its fit in a folder."""
    return {
        "som": (SOM((3, 3), n_epochs=3, init="sample", random_state=0), lambda _: (in_blocks(X), None, WEIGHT)),
        "kmeans": (KMeans(6, n_init=2, max_iter=2, random_state=0), lambda _: (X,)),
        "classifier": (RBFClassifier(2, ridge=0.1, random_state=0), lambda _: (FRAME, "kind")),
        "regressor": (RBFRegressor(3, centers="random", random_state=0), lambda _: (in_blocks(X), X[:, :2] ** 2)),
        "network": (RBFNetwork(2, 2.0, "classification", 4, random_state=0), lambda _: (X, KIND)),
        "subclass": (Subclass(), lambda _: (X,)),
        "text": (SOM((2, 2), n_epochs=2), lambda folder: (write_text(folder),)),
        "field": (SOM((2, 2), n_epochs=2), lambda folder: (write_field(folder),)),
    }


SMALL = pd.DataFrame({"x": [0.0, 1, 9], "y": [0.0, 0, 0], "kind": [0, 0, 0], "key": ["a", "b", "c"]})


def record_checkpoints(record):
    """One after each pass, the last of a finished fit, with the number of passes that resuming it took."""
    for name, (model, arguments) in resumable().items():
        with tempfile.TemporaryDirectory() as folder:
            given, passes = arguments(folder), []
            with before_each_pass(passes.append):
                record[f"resumed-{name}"] = np.asarray(clone(model).fit(*given).transform(given[0]))[:3]
            for after in passes:
                path, later = FOLDER / f"{name}-{after}.ckpt", []
                if after < len(passes):
                    with interrupted(after):
                        clone(model).fit(*given, checkpoint=path)
                else:
                    clone(model).fit(*given, checkpoint=path)
                stored = path.read_bytes()
                with before_each_pass(later.append):
                    clone(model).fit(*given, checkpoint=path)
                path.write_bytes(stored)
                record[f"passes-{name}-{after}"] = len(later)


def record_everything():
    FOLDER.mkdir()
    record = {}
    for name, (model, label) in pickled_models().items():
        data = distsom.open_dataset(FRAME[:200], label=label)
        model.fit(data)
        if name == "som":
            model.cluster_nodes(2)
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(model))
        record[f"pickled-{name}"] = np.append(model.transform(FRAME[:3]), model.score(data))
    (FOLDER / "unfitted.pickle").write_bytes(pickle.dumps(KMeans(5)))
    (FOLDER / "quality.pickle").write_bytes(pickle.dumps(model.evaluate(data)))
    Subclass().fit(X).save(FOLDER / "subclass.npz")
    record_checkpoints(record)
    data = distsom.open_dataset(SMALL, label="kind", id="key")
    for ending in (".zarr", "-parts/", ".parquet"):
        data.write(f"{FOLDER}/converted{ending}")
        KMeans(2, init=np.array([[0.0, 0], [9, 0]])).fit(data).predict_to(data, f"{FOLDER}/results{ending}")
    np.savez_compressed(FOLDER / "results.npz", **record)


if __name__ == "__main__":
    record_everything()
