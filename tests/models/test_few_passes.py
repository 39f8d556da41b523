"""`n_passes`: how often the rows are read, and how good the model is."""

import _thread
import signal

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import distsom
from distsom import SOM, KMeans, RBFClassifier, RBFRegressor
from distsom._models.kmeans import starts
from distsom._numerics import linkage as ward
from tests.support import DISTANCES, PLAIN, before_each_pass, bits, blobs, counting, interrupted, ragged, refused, run

X, Y = blobs(12_000, 6, 12)
MODELS = {
    "map": lambda n: SOM((5, 6), n_passes=n),
    "k-means": lambda n: KMeans(12, n_init=3, n_passes=n, tol=0, random_state=0),
    "regressor": lambda n: RBFRegressor(20, n_passes=n, random_state=0),
    "classifier": lambda n: RBFClassifier(20, n_passes=n, random_state=0, **PLAIN),
}


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """So that these few rows are more than a sample holds."""
    monkeypatch.setattr(starts, "_FEWEST_SAMPLED", 3000)
    monkeypatch.setattr(starts, "_SAMPLED_PER_CENTER", 100)


@pytest.mark.parametrize("n_passes", [2, 3, 6])
@pytest.mark.parametrize("name", MODELS)
def test_the_rows_are_read_no_more_often_and_keeping_them_changes_no_bit(name, n_passes):
    lazy, reads = counting(X)
    with distsom.connect(memory_limit="1MB", n_workers=3), pytest.MonkeyPatch.context() as patch:
        for trainer in ("kmeans", "rbf"):
            patch.setattr(f"distsom._models.{trainer}.trainer.require_memory", lambda *_: None)
        model = MODELS[name](n_passes).fit(lazy, Y)
    assert len(reads) == 5 and 2 <= max(reads.values()) <= n_passes
    with distsom.connect(n_workers=1):
        assert bits(model) == bits(MODELS[name](n_passes).fit(lazy, Y))


@pytest.mark.parametrize("name", MODELS)
def test_too_few_passes_are_refused_with_the_least(name):
    with refused("n_passes=1 is too few.*at least 2"):
        MODELS[name](1).fit(X, Y)
    with refused("n_passes, if not .* must be a whole number"):
        MODELS[name](2.5).fit(X, Y)
    lazy = counting(X)[0]
    with refused("at least 3: one to count"):
        MODELS[name](2).fit(lazy[lazy[:, 0] < np.inf], Y)


def test_counting_the_rows_is_a_pass():
    lazy, reads = counting(X)
    with distsom.connect(memory_limit="1MB"):
        SOM((3, 3), n_passes=4).fit(lazy.map_blocks(np.copy, chunks=((np.nan,) * 5, (6,))))
    assert set(reads.values()) == {4}


@pytest.mark.parametrize("distance", DISTANCES)
def test_a_map_is_as_good_under_every_distance(distance):
    few, full = (SOM((4, 4), distance=distance, n_passes=n).fit(X) for n in (3, None))
    assert few.score(X) == pytest.approx(full.score(X), rel=0.04)
    assert [epoch["sigma"] for epoch in few.history_] == [epoch["sigma"] for epoch in full.history_]


def test_a_map_is_as_good_with_weights_missing_cells_and_sorted_rows(rng):
    order = np.argsort(Y)
    rows, weights = np.where(rng.random(X.shape) < 0.1, np.nan, X)[order], rng.exponential(size=len(X)) * Y[order] ** 2
    few, full = (SOM((5, 6), missing="ignore", n_passes=n).fit(ragged(rows), None, weights) for n in (3, None))
    assert few.score(rows, None, weights) == pytest.approx(full.score(rows, None, weights), rel=0.01)


def test_enough_passes_give_the_usual_map():
    usual = SOM((4, 4), n_epochs=5, n_passes=None).fit(X).codebook_
    np.testing.assert_array_equal(SOM((4, 4), n_epochs=5, n_passes=6).fit(X).codebook_, usual)


@pytest.mark.parametrize("model", [SOM((3, 3), n_passes=2), KMeans(5, n_passes=2, random_state=0)])
def test_every_row_counts_and_blocks_do_not(model):
    nodes, moved = model.fit(X).prototypes(), X.copy()
    np.testing.assert_allclose(model.fit(ragged(X)).prototypes(), nodes, rtol=1e-9)
    for row in range(0, len(X), 2000):
        moved[row] += 1e-3
        before, nodes = nodes, model.fit(moved).prototypes()
        assert not np.array_equal(before, nodes)


@pytest.mark.parametrize("init", ["k-means||", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_no_cluster_is_missed_even_in_sorted_rows(init, seed, rng):
    centers = 8.0 * np.mgrid[:8, :8].reshape(2, -1).T
    rows = np.repeat(centers, rng.integers(100, 600, 64), axis=0)
    model = KMeans(64, init=init, n_passes=6, random_state=seed).fit(rows + rng.normal(size=rows.shape))
    assert cdist(centers, model.cluster_centers_).min(axis=1).max() < 1


def test_the_inertia_is_that_of_the_final_centres(rng):
    weights = rng.random(len(X))
    model = KMeans(30, n_passes=4, random_state=0).fit(ragged(X), None, weights)
    assert model.inertia_ == pytest.approx(-model.score(X, None, weights), rel=1e-12)
    assert model.inertia_ < 1.02 * KMeans(30, n_passes=None, random_state=0).fit(X, None, weights).inertia_
    model.set_params(n_passes=2).fit(ragged(X))
    assert 1 <= model.inertia_ / -model.score(X) < 1.01


def test_max_iter_and_tol_end_a_fit_early_and_given_centres_keep_their_order():
    assert KMeans(12, n_passes=9, max_iter=2, tol=0).fit(X).n_iter_ == 2
    assert KMeans(12, n_passes=9, tol=1).fit(X).n_iter_ == 1
    means = np.array([X[label == Y].mean(axis=0) for label in range(12)])
    model = KMeans(12, init=means + 0.2, n_passes=3).fit(X)
    assert cdist(model.cluster_centers_, means).argmin(axis=1).tolist() == list(range(12))
    np.testing.assert_array_equal(model.labels_, model.predict(X))


@pytest.mark.parametrize(("rows", "k"), [(X[:1], 1), (X[:5], 5), (X, 1), (np.ones((50, 2)), 1)])
def test_the_smallest_jobs(rows, k):
    assert KMeans(k, n_passes=3).fit(rows).inertia_ == pytest.approx(KMeans(k).fit(rows).inertia_, abs=1e-12)
    assert np.isfinite(SOM((2, 2), n_passes=2).fit(rows).codebook_).all()


@pytest.mark.parametrize("model", [KMeans(5, n_passes=3, random_state=1), SOM((8, 8), sigma_end=0.2, n_passes=3)])
def test_a_far_population_that_the_sample_lacks_is_found(model, rng):
    rows = rng.normal(size=(300_000, 4))
    rows[-8:] += 300
    assert model.fit(rows).transform(rows[-8:]).min(axis=1).max() < 10


@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_resumes_with_one_more_pass(name, tmp_path):
    lazy, path, whole = ragged(X), tmp_path / "fit.ckpt", []
    with before_each_pass(whole.append):
        expected = MODELS[name](5).fit(lazy, Y)
    for after in range(1, len(whole)):
        with interrupted(after):
            MODELS[name](5).fit(lazy, Y, checkpoint=path)
        with refused("n_passes was 5 and is now None"):
            MODELS[name](None).fit(lazy, Y, checkpoint=path)
        with before_each_pass((resumed := []).append):
            assert bits(MODELS[name](5).fit(lazy, Y, checkpoint=path)) == bits(expected)
        assert after + len(resumed) == len(whole) + 1
        path.unlink()


def test_the_flag_is_kept_in_the_file(in_tmp):
    np.save("x.npy", X)
    run("fit", "kmeans", "x.npy", "-o", "m.npz", "--n-passes", 3)
    assert distsom.load_model("m.npz").n_passes == 3


def test_ctrl_c_is_heard_between_wards_merges(rng, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts out ignoring it.
    calls, merge = [], ward._merge

    def interrupt(*arguments):
        calls.append(arguments[2] - arguments[1])
        _thread.interrupt_main()
        return merge(*arguments)

    monkeypatch.setattr(ward, "_merge", interrupt)
    with pytest.raises(KeyboardInterrupt):
        KMeans(3000, n_passes=None).fit(rng.random((18_000, 32)))
    assert len(calls) == 1 and calls[0] < 100
