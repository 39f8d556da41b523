import numpy as np
import pytest
from sklearn import cluster, metrics
from sklearn.exceptions import ConvergenceWarning

from distsom import KMeans
from distsom._dataset import opening
from tests.support import blobs, column, ragged, refused


@pytest.mark.parametrize("seed", range(8))
def test_equal_centres_give_scikit_learns_result(seed):
    X = blobs(n_classes=5, seed=seed)[0]
    weights = np.random.default_rng(seed).random(len(X)) if seed % 2 else None
    options = {"init": X[:7], "n_init": 1, "max_iter": 3 if seed < 2 else 300, "tol": 1e-2 if seed == 2 else 1e-4}
    ours = KMeans(7, **options).fit(ragged(X, seed), sample_weight=weights)
    theirs = cluster.KMeans(7, **options).fit(X, sample_weight=weights)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert (ours.inertia_, ours.n_iter_) == (pytest.approx(theirs.inertia_), theirs.n_iter_)
    assert ours.score(X, None, weights) == pytest.approx(theirs.score(X, None, weights))


def test_metrics_equal_scikit_learns():
    X, y = blobs(n_classes=5)
    model = KMeans(4, random_state=0).fit(X[:50])
    quality, found = model.evaluate(ragged(X), y), model.assign(X)
    assert quality.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(X, found.cluster))
    assert quality.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(X, found.cluster))
    assert quality.nmi == pytest.approx(metrics.normalized_mutual_info_score(y, found.cluster))
    assert quality.sizes.tolist() == np.bincount(found.cluster).tolist()
    np.testing.assert_allclose(quality.inertia_per_cluster, np.bincount(found.cluster, found.distance**2))


def test_inertia_belongs_to_the_final_centres():
    assert KMeans(2, init=column(5.001, 105)).fit(column(0, 10, 100, 110)).inertia_ == 100


def test_an_empty_cluster_moves_to_a_row():
    model = KMeans(3, init=column(100, 110, 500)).fit(column(100, 101, 110, 111))
    assert model.cluster_centers_[2, 0] in (101, 111) and model.inertia_ == 0.5


def test_float32_does_not_cancel():
    centers = np.float32([[100000], [100001]])
    assert KMeans(2, init=centers).fit(centers).assign(np.float32([[100000.75]])).iloc[0].tolist() == [1, 0.25]


def test_offset_and_scale_do_not_change_the_clusters():
    X = blobs(2000, n_classes=6)[0]
    plain, *others = (KMeans(6, random_state=0).fit_predict(rows) for rows in (X, X + 1e6, X * 1e-9))
    np.testing.assert_array_equal(others, [plain, plain])


def test_a_weight_is_that_many_copies(rng):
    X, copies = blobs()[0], rng.integers(0, 4, 300)
    weighted, repeated = KMeans(5, init=X[:5]).fit(X, None, copies), KMeans(5, init=X[:5]).fit(X.repeat(copies, 0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


@pytest.mark.parametrize("seed", range(3))
def test_the_start_finds_every_cluster_however_small(seed):
    rng = np.random.default_rng(seed)
    truth = np.indices((6, 6)).reshape(2, -1).T * 30.0
    X = truth.repeat([5000] * 3 + [20] * 33, axis=0)
    model = KMeans(36, random_state=seed).fit(ragged(X + rng.normal(size=X.shape)))
    assert len(set(model.predict(truth))) == 36


def test_the_start_does_not_depend_on_the_blocks():
    X = blobs(3000, n_classes=9)[0]
    first, second = (KMeans(12, random_state=1).fit(ragged(X, seed)).cluster_centers_ for seed in (0, 1))
    np.testing.assert_allclose(first, second)


def test_more_starts_keep_the_best():
    X = blobs(n_classes=12)[0]
    one, many = (KMeans(12, init="random", n_init=n, random_state=0).fit(X) for n in (1, 10))
    assert many.inertia_ < one.inertia_
    np.testing.assert_array_equal(many.labels_, many.predict(X))


def test_too_few_rows():
    with refused("n_samples=2 should be >= n_clusters=3"):
        KMeans(3).fit(column(1, 2))
    with pytest.warns(ConvergenceWarning, match="only 2 distinct"):
        assert KMeans(3).fit(column(1, 1, 2, 2)).inertia_ == 0


def test_fit_predict_opens_a_path_once_for_both(tmp_path, monkeypatch):
    X, opened, open_table = blobs()[0], [], opening.open_table
    np.save(tmp_path / "x.npy", X)
    monkeypatch.setattr(opening, "open_table", lambda *given: opened.append(given) or open_table(*given))
    first = KMeans(3, random_state=0)
    np.testing.assert_array_equal(first.fit_predict(tmp_path / "x.npy").compute(), first.predict(X))
    np.testing.assert_array_equal(KMeans(3, init=first).fit_predict(tmp_path / "x.npy").compute(), first.predict(X))
    assert len(opened) == 2
