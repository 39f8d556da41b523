import io

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import distsom
from distsom import SOM, KMeans, RBFClassifier
from tests.support import bits, blobs, counting, refused, run

X, Y = blobs(6000, 4, 5)


@pytest.mark.parametrize(
    ("model", "choices"),
    [
        (SOM(n_epochs=4), {"shape": [(2, 2), (9, 9)], "normalization": ["none", "zscore"], "n_epochs": [2, 4]}),
        (SOM((3, 3), n_passes=3), {"distance": ["cosine", "manhattan"]}),
        (KMeans(random_state=0, max_iter=9), {"n_clusters": np.array([2, 5, 20])}),
        (RBFClassifier(random_state=0, n_passes=3), {"n_centers": [5, 9]}),
    ],
)
def test_each_setting_is_its_own_fit_and_all_cost_the_reading_of_one(model, choices):
    lazy, reads = counting(X)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("distsom._execution.engines.threads._MOST_CACHED", 0)
        table = distsom.sweep(model, lazy, y=Y, **choices)
        shared, most = max(reads.values()), 0
        for _, row in table.iterrows():
            reads.clear()
            alone = clone(model).set_params(**{name: row.model.get_params()[name] for name in choices}).fit(lazy, Y)
            quality = alone.evaluate(lazy, Y).to_dict()
            assert bits(alone) == bits(row.model)
            assert all(value == quality[name] for name, value in row.iloc[len(choices) : -1].dropna().items())
            most = max(most, *reads.values())
    assert shared == most and len(table) == np.prod([len(values) for values in choices.values()])
    assert not hasattr(model, "n_features_in_")
    assert len(distsom.plot.sweep(table).lines) == len(table) // len(next(iter(choices.values())))


def test_bad_choices():
    for choices, message in [
        ({}, "takes 1 to"),
        ({"k": [1]}, "no argument 'k'"),
        ({"init": "random"}, "must be a list"),
        ({"tol": [0, -1]}, "tol must"),
    ]:
        with refused(message):
            distsom.sweep(KMeans(), X, **choices)


@pytest.mark.parametrize("model", [SOM((3, 3), normalization="zscore"), KMeans(4, normalization="zscore")])
def test_explained_variance(model, rng):
    weights, rows = rng.random(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)
    total = weights @ ((rows - np.average(rows, 0, weights)) ** 2).sum(axis=1)
    expected = 1 - weights @ model.fit(X).assign(X).distance ** 2 / total
    assert model.evaluate(counting(X)[0], None, weights).explained_variance == pytest.approx(expected)


def test_the_command(in_tmp):
    np.save("x.npy", X)
    printed = run(
        "sweep",
        "som",
        "x.npy",
        "--shape",
        "2x2,3x4",
        "--sigma-end",
        "0.2",
        "--sigma-end",
        "0.7",
        "--toroidal",
        "--models",
        "m",
    )
    table = pd.read_csv(io.StringIO(printed))
    assert table["shape"].tolist() == ["2x2", "2x2", "3x4", "3x4"] and table.sigma_end.tolist() == [0.2, 0.7] * 2
    last = distsom.load_model(table.model[3])
    assert last.toroidal and last.evaluate(X).quantization_error == pytest.approx(table.quantization_error[3])
    run("sweep", "kmeans", "x.npy", "--n-clusters", "2,4", "-o", "t.parquet")
    assert pd.read_parquet("t.parquet").inertia.is_monotonic_decreasing
