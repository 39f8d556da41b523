"""A user's own statistics, against plain NumPy and pandas."""

from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import distsom
from distsom._numerics.search import EuclideanSearch
from tests.support import blobs, ragged, refused

X, Y = blobs()


class MeanSquare(distsom.Statistic):
    def chunk(self, rows):
        return rows.weights @ rows.distance**2, rows.weights.sum()

    def finalize(self, total):
        return total[0] / total[1]


class Of(distsom.Statistic):
    def __init__(self, function, columns=None):
        self.function, self.columns = function, columns

    def chunk(self, rows):
        return self.function(rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", [distsom.SOM((2, 3), normalization="zscore"), distsom.KMeans(3)], ids=type)
def test_a_statistic_equals_numpy_on_ragged_blocks(seed, model, rng):
    weights, sums = rng.random(len(X)), Of(lambda rows: {"all": (rows.features.sum(axis=0), len(rows.node))})
    mean_square, total = distsom.aggregate(
        ragged(X, seed), [MeanSquare(), sums], model=model.fit(X), sample_weight=weights
    )
    assert mean_square == pytest.approx(np.average(model.transform(X).min(axis=1) ** 2, weights=weights))
    np.testing.assert_allclose(np.append(*total["all"]), [*X.sum(axis=0), len(X)])


def test_a_block_is_matched_once_however_many_statistics_read_it(monkeypatch):
    model, searches, recall = distsom.KMeans(3).fit(X), [], EuclideanSearch.recall
    monkeypatch.setattr(EuclideanSearch, "recall", lambda *arguments: searches.append(1) or recall(*arguments))
    distsom.aggregate(X, [MeanSquare(), MeanSquare()], model=model)
    assert len(searches) == 1


def test_labels_and_any_column_can_be_read():
    frame = pd.DataFrame({"x": X[:, 0], "site": np.array(list("abc"))[Y], "kind": Y, "n": pd.array([None, *Y[1:]])})
    data = distsom.open_dataset(dd.from_pandas(frame, 7), features="x", label="kind")
    sites = Of(lambda rows: dict(Counter(rows.columns["site"])))
    numbers = Of(lambda rows: (rows.columns["x"].sum(), np.nansum(rows.columns["n"]), rows.labels.sum()), ["n"])
    counts, sums = distsom.aggregate(data, [sites, numbers])
    assert counts == frame.site.value_counts().to_dict()
    assert sums == pytest.approx((frame.x.sum(), frame.n.sum(), Y.sum()))
    with refused("no column 'site'. It has 'x', 'n'"):
        distsom.aggregate(data, Of(sites.function, ["n"]))


@pytest.mark.parametrize(
    ("statistic", "message"),
    [
        (Of(lambda rows: [1]), "hold list and list.*Write a method combine"),
        (Of(lambda rows: pd.DataFrame(rows.features)), "DataFrame.*combine"),
        (Of(lambda rows: rows.features[:, 0] > 0), "combine"),
        (Of(lambda rows: rows.features.fill(0)), "read-only"),
        (Of(len, ["nope"]), "no column 'nope'"),
        (MeanSquare(), "Pass model="),
        (MeanSquare, "Expected an instance"),
        ([], "Expected an instance"),
    ],
)
def test_mistakes_are_refused_even_on_one_block(statistic, message):
    with refused(message):
        distsom.aggregate(X, statistic)


def test_arrays_of_different_shapes_are_not_broadcast():
    with refused(r"shape \(1,\) and ndarray of shape \(3,\)"):
        distsom.aggregate(
            dd.from_pandas(pd.DataFrame({"x": [0, 2]}), 2), Of(lambda rows: np.bincount(rows.columns["x"].astype(int)))
        )
