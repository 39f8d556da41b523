"""How rows are split must not matter, and lazy input stays lazy."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import distsom
from distsom._execution import tree as trees
from distsom._models.som.quality import MapMetrics, MapSums
from distsom._numerics.grid import Grid
from tests.support import Bracketing, blobs, column, ragged, refused, tree


def test_the_mean_is_over_rows_and_not_over_blocks():
    som = distsom.SOM.from_codebook([[[0], [10]]])
    assert som.evaluate(da.from_array(column(1, 2, 7, 10), ((3, 1), 1))).quantization_error == 1.5


@pytest.mark.parametrize(("shape", "chunks"), [((10, 3), ((0, 5, 5), (3,))), ((7, 4), (4, 2))])
def test_chunks_give_the_result_of_one_block(rng, shape, chunks):
    rows = rng.normal(size=shape)
    lazy, whole = (distsom.SOM((2, 2)).fit(X) for X in (da.from_array(rows, chunks), rows))
    np.testing.assert_allclose(lazy.codebook_, whole.codebook_)


def test_partitions_of_unknown_length():
    frame = dd.from_pandas(pd.DataFrame({"x": [0, 1, -5, 10, 11]}), 2)
    model = distsom.KMeans(2).fit(frame[frame.x >= 0])
    assert sorted(model.cluster_centers_.ravel()) == [0.5, 10.5]
    assert model.assign(frame[frame.x >= 0]).compute().index.tolist() == [0, 1, 3, 4]


def test_x_and_y_are_aligned_however_each_is_split():
    X, y = blobs()
    expected = distsom.RBFClassifier(5, random_state=0).fit(X, y).weights_
    frame = dd.from_pandas(pd.DataFrame(X).assign(y=y), 4)
    for rows, labels in [(ragged(X, 1), ragged(y, 2)), (frame.drop(columns="y"), y), (X, frame.y), (frame, "y")]:
        np.testing.assert_allclose(distsom.RBFClassifier(5, random_state=0).fit(rows, labels).weights_, expected)
    with refused("300 rows.*299"):
        distsom.RBFClassifier(5).fit(ragged(X), ragged(y[1:]))


def test_hits_do_not_overflow():
    metrics, zero = MapMetrics(np.zeros((1, 1)), Grid((1, 1)), 1, False), np.zeros(1)
    half = MapSums(2**31, 0, np.array([2.0**31]), zero, zero, 0.0, (zero[None], zero[None], zero))
    assert metrics.finalize(metrics.combine(half, half)).hits.item() == 4_294_967_296


@pytest.mark.parametrize(
    "model",
    [
        distsom.SOM((3, 3), n_epochs=2),
        distsom.KMeans(4, max_iter=1),
        # What a network chooses for itself would change its size.
        distsom.RBFRegressor(4, centers="random", normalization="zscore", metric="euclidean", basis="laplace"),
    ],
)
def test_a_model_does_not_grow_with_the_rows(model):
    arrays = [da.random.default_rng(0).normal(size=(n, 2), chunks=(n // 4, 2)) for n in (1000, 1_000_000)]
    small, large = (len(pickle.dumps(model.fit(X, X[:, 0]))) for X in arrays)
    assert large - small < 64 and not hasattr(model, "labels_")


def untouchable(n_rows):
    def fail(block):
        raise AssertionError("computed")

    return da.zeros((n_rows, 3), chunks=(10**6, 3)).map_blocks(fail, meta=np.empty((0, 3)))


@pytest.mark.parametrize("model", [distsom.SOM((10**6, 10**6)), distsom.RBFRegressor(10**7), distsom.KMeans(10**11)])
def test_what_cannot_fit_is_refused_before_any_pass(model):
    X = untouchable(10**8)
    with refused(r"takes [\d.]+ [TP]iB.* has [\d.]+ [MGT]iB"):
        model.fit(X, X[:, 0])


def test_lazy_input_gives_lazy_results_and_is_not_computed_unasked():
    X, y = blobs(n_features=3)
    som, kmeans, rbf = (
        distsom.SOM((2, 2), missing="ignore").fit(X),
        distsom.KMeans(2).fit(X),
        distsom.RBFClassifier(3).fit(X, y),
    )
    methods = [som.predict, som.transform, som.assign, som.impute, kmeans.predict, kmeans.transform, kmeans.assign]
    for method in [*methods, rbf.predict, rbf.transform, rbf.predict_proba, rbf.decision_function]:
        for lazy in (untouchable(10), dd.from_dask_array(untouchable(10))):
            assert dask.is_dask_collection(method(lazy))
        np.testing.assert_allclose(method(ragged(X)).compute(), method(X))


def test_lazy_input_is_never_collected(monkeypatch):
    X, y = blobs()
    X, y = ragged(X), ragged(y, 1)
    monkeypatch.setattr(da.Array, "__dask_postcompute__", lambda self: pytest.fail("collected"))
    for model in (distsom.SOM((2, 2)), distsom.KMeans(2), distsom.RBFClassifier(3), distsom.RBFRegressor(3)):
        assert np.isfinite(model.fit(X, y).score(X, y))


@pytest.mark.parametrize("n_blocks", [1, 2, 7, 8, 21, 77])
@pytest.mark.parametrize("partial_bytes", [0, 2**23, 2**30])
def test_the_tree_depends_on_the_number_of_blocks_alone(n_blocks, partial_bytes):
    brackets = Bracketing()
    brackets.partial_bytes = partial_bytes
    assert distsom.aggregate(da.zeros((n_blocks, 1), chunks=1), brackets) == tree(0, n_blocks)


def test_large_partial_sums_are_submitted_a_few_at_a_time(monkeypatch):
    waves, wave, brackets = [], trees._Wave, Bracketing()
    monkeypatch.setattr(trees, "_Wave", lambda *args: waves.append(len(args[1])) or wave(*args))
    brackets.partial_bytes = 2**28
    with distsom.connect(n_workers=2):
        distsom.aggregate(da.zeros((18, 1), chunks=1), brackets)
    assert waves == [4, 4, 4, 4, 2]


@pytest.mark.parametrize(("memory", "reads"), [("1GB", 1), ("200kB", 4)])
def test_blocks_are_kept_if_they_fit_and_read_again_if_not(rng, memory, reads):
    seen = []
    X = da.from_array(rng.normal(size=(8000, 2)), (4000, 2))
    X = X.map_blocks(lambda block: seen.append(1) or block, meta=X._meta)
    with distsom.connect(memory_limit=memory):
        distsom.SOM((2, 2), n_epochs=3, n_passes=None).fit(X)
    assert len(seen) == 2 * reads
