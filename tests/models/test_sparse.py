"""Sparse rows give the results of the same rows when dense, up to rounding, and stay sparse."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import distsom
from distsom._numerics import sparse as own
from distsom._numerics.sparse import SparseRows
from tests.support import NORMALIZATIONS, blobs, refused

X, Y = blobs(600, 30, 4)
X = X * (np.random.default_rng(1).random(X.shape) < 0.4)
X[7], X[:, 3] = 0, 0
WEIGHTS = np.random.default_rng(2).exponential(size=len(X))


@pytest.fixture(autouse=True)
def several_pieces(monkeypatch):
    monkeypatch.setattr(own, "_DENSE_CELLS", 250 * 30)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("normalization", NORMALIZATIONS)
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
def test_a_map_and_all_that_it_gives(distance, normalization):
    def job(rows):
        options = {"distance": distance, "normalization": normalization, "feature_weights": np.arange(30.0)}
        som = distsom.SOM((3, 4), n_epochs=3, **options).fit(rows, sample_weight=WEIGHTS)
        quality, table = som.evaluate(rows), som.summarize(rows, statistics=["mean", "median"])
        errors = [quality.quantization_error, quality.topographic_error, quality.distortion]
        return som.codebook_, som.labels_, errors, som.transform(rows), som.assign(rows), table

    for found, expected in zip(job(sparse.csr_array(X)), job(X), strict=True):
        close(found, expected)


@pytest.mark.parametrize(
    "form", [sparse.csc_matrix, sparse.coo_array, lambda X: da.from_array(X, (170, 20)).map_blocks(sparse.csr_array)]
)
@pytest.mark.parametrize("options", [{}, {"normalization": "zscore", "n_passes": 4}])
def test_clusters_and_networks(form, options, tmp_path):
    def job(rows, **checkpoint):
        kmeans = distsom.KMeans(5, random_state=0, **options).fit(rows, **checkpoint)
        network = distsom.RBFClassifier(6, random_state=0, ridge=1e-3, **options).fit(rows, Y)
        return kmeans.cluster_centers_, kmeans.evaluate(rows).davies_bouldin, network.predict_proba(rows)

    for found, expected in zip(job(form(X), checkpoint=tmp_path / "fit"), job(X), strict=True):
        close(found, expected)


@pytest.mark.filterwarnings("ignore:Skipped")
def test_missing_cells():
    gappy = X.copy()
    gappy[400, 5] = np.nan
    with refused("row 401: column '5' is empty"):
        distsom.SOM().fit(sparse.csr_array(gappy))
    for missing in ("ignore", "skip"):
        som = distsom.SOM((2, 2), n_epochs=2, missing=missing, normalization="zscore")
        close(som.fit(sparse.csr_array(gappy)).codebook_.copy(), som.fit(gappy).codebook_)


def test_repeated_entries_add_up_and_the_callers_matrix_stays_as_it_is():
    matrix = sparse.csr_array(([1.0, 2.0, 5.0], [1, 1, 0], [0, 2, 3]), (2, 2))
    assert sorted(distsom.KMeans(2).fit(matrix).cluster_centers_.tolist()) == [[0, 3], [5, 0]] and matrix.nnz == 3


def test_a_statistic_of_ones_own_sees_dense_rows():
    class Total(distsom.Statistic):
        def chunk(self, rows):
            return rows.features.sum(axis=0), rows.columns["2"].sum()

    found = distsom.aggregate(sparse.csr_array(X), Total())
    close([*found[0], found[1]], [*X.sum(axis=0), X[:, 2].sum()])


@pytest.mark.parametrize("options", [{}, {"normalization": "zscore"}, {"normalization": "l2", "distance": "cosine"}])
def test_a_fit_never_makes_the_rows_dense(options, monkeypatch):
    rng, n_rows = np.random.default_rng(0), 100_000
    entries = rng.random(5 * n_rows), (np.arange(5 * n_rows) // 5, rng.integers(3000, size=5 * n_rows))
    matrix = sparse.csr_array(entries, (n_rows, 3000))
    monkeypatch.setattr("distsom._data.block.Block.run", pytest.fail)
    tracemalloc.start()
    for model in (distsom.SOM((2, 2), n_epochs=2, **options), distsom.KMeans(3, max_iter=2, **options)):
        assert len(model.fit(matrix).assign(matrix)) == n_rows
    assert tracemalloc.get_traced_memory()[1] < 8 * n_rows * 3000 / 8
    tracemalloc.stop()


def test_a_statistic_sees_each_sparse_row_once_and_dense_only_if_it_asks(monkeypatch):
    matrix, seen = sparse.random_array((3000, 3000), density=0.002, random_state=0, format="csr"), []
    model = distsom.KMeans(3, max_iter=2, random_state=0).fit(matrix)

    class Sums(distsom.Statistic):
        def chunk(self, rows):
            seen.append(len(rows))
            return rows.features.sum(axis=0)

    class Hits(distsom.Statistic):
        def chunk(self, rows):
            return np.bincount(rows.node, minlength=3)

    np.testing.assert_allclose(distsom.aggregate(matrix, Sums()), matrix.sum(axis=0))
    assert sum(seen) == 3000 and len(seen) > 1
    made_dense, dense = [], SparseRows.dense
    monkeypatch.setattr(SparseRows, "dense", lambda rows: made_dense.append(len(rows)) or dense(rows))
    np.testing.assert_array_equal(distsom.aggregate(matrix, Hits(), model=model), np.bincount(model.labels_))
    assert sum(made_dense) < 100  # The few on which the rows' distance is checked.
