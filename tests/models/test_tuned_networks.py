"""Networks at their defaults: what they choose, and that they compute what the manual says."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import distsom
from distsom import RBFClassifier, RBFRegressor
from distsom._models.rbf import choosing
from distsom._numerics.basis import Basis
from tests.support import before_each_pass, bits, blobs, counting, interrupted, ragged, refused, run


@pytest.fixture(autouse=True)
def small_trials(monkeypatch):
    monkeypatch.setattr(choosing, "TRIAL_CENTERS", 160)


def score(X, y, model=None):
    """On the last third, after a fit to the rest."""
    model, cut = model or RBFRegressor(random_state=0), 2 * len(y) // 3
    return model.fit(X[:cut], y[:cut]).score(X[cut:], y[cut:])


@pytest.mark.parametrize("basis", ["laplace", "gaussian"])
def test_predictions_are_the_manuals_formula(basis, rng):
    X, weights = rng.normal(size=(300, 3)), rng.random(300)
    y = np.column_stack([np.sin(X[:, 0] + X[:, 1]), X[:, 2] ** 2])
    X[::7, 1] = np.nan
    model = RBFRegressor(20, basis=basis, metric="learnt", normalization="none", missing="ignore", random_state=0)
    model.fit(ragged(X), y, weights)

    def points(cells, marks):
        inputs, projection = np.column_stack([np.nan_to_num(cells - model.feature_means_), marks]), model.projection_
        return inputs @ (projection if projection.ndim == 2 else np.diag(projection))

    rows, centers = points(X, np.isnan(X[:, model.marked_features_])), points(model.centers_, model.center_marks_)
    apart = cdist(rows, centers) / model.sigmas_
    bases = np.exp(-apart if basis == "laplace" else -(apart**2) / 2)
    linear = (rows - centers.mean(axis=0)) / model.sigmas_[0]
    expected = bases @ model.weights_[:-1] + linear @ model.linear_weights_ + model.weights_[-1]
    np.testing.assert_allclose(model.transform(X), bases, atol=1e-7)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-5)
    # At the least of the penalised error, the residuals balance the penalty.
    between = cdist(centers, centers) / model.sigmas_
    roughness = np.exp(-between if basis == "laplace" else -(between**2) / 2) @ model.weights_[:-1]
    np.testing.assert_allclose(bases.T @ (weights[:, None] * (y - expected)), model.ridge_ * roughness, atol=1e-4)


@pytest.mark.parametrize("is_laplace", [False, True])
def test_gradients_are_those_of_the_outputs(is_laplace, rng):
    basis = Basis(rng.normal(size=(6, 3)), np.full(6, 1.7), is_laplace=is_laplace, has_linear_term=True)
    points, weights, mixes = rng.normal(size=(5, 3)), rng.normal(size=(10, 2)), rng.normal(size=(5, 2))
    slopes = [
        (basis.outputs(points + s, weights) - basis.outputs(points - s, weights)) / 2e-5 for s in 1e-5 * np.eye(3)
    ]
    found = basis.gradients(points, basis.design(points), weights, mixes)
    np.testing.assert_allclose(found, np.einsum("fro,ro->rf", slopes, mixes), atol=1e-6)


def test_the_metric_finds_two_features_among_twenty_and_info_says_so(rng, in_tmp):
    frame = pd.DataFrame(rng.normal(size=(900, 20)) * np.geomspace(1e-3, 1e3, 20)).add_prefix("x")
    y = np.sin(2 * frame.x3 / frame.x3.std()) + frame.x7 / frame.x7.std() + 0.05 * rng.normal(size=900)
    model = RBFRegressor(random_state=0)
    assert score(frame, y, model) > 0.98 > 0.9 > score(frame, y, RBFRegressor(metric="euclidean", random_state=0))
    assert model.feature_importances_[[3, 7]].sum() > 0.95
    assert model.feature_importances_.sum() == pytest.approx(1)
    model.save("net.npz")
    facts = run("info", "net.npz")
    assert "importances:      x3 (" in facts
    assert "metric (learnt)" in facts


@pytest.mark.filterwarnings("ignore:These rows lie")
def test_a_trend_goes_on_beyond_the_data(rng):
    X = rng.uniform(-3, 3, (400, 2))
    model = RBFRegressor(random_state=0).fit(X, 3 * X[:, 0] + np.sin(2 * X[:, 1]) + 0.05 * rng.normal(size=400))
    np.testing.assert_allclose(model.predict([[15, 0], [-15, 0]]), [45, -45], rtol=0.25)


@pytest.mark.parametrize(("function", "is_straightened"), [(np.log, True), (np.positive, False)])
def test_a_skewed_column_is_straightened_where_that_helps(function, is_straightened, rng):
    X, model = rng.lognormal(0, 1.5, (450, 3)), RBFRegressor(random_state=0)
    assert score(X, function(X + 0.5).sum(axis=1), model) > 0.99
    assert ("straightening" in model._fitted().chosen()["normalization"]) == is_straightened


def test_that_a_cell_is_missing_may_be_all_that_tells(rng):
    X, y = rng.normal(size=(450, 3)), rng.random(450) < 0.4
    X[y, 1] = np.nan
    model = RBFClassifier(missing="ignore", random_state=0)
    assert score(X, y, model) == 1
    assert model.feature_importances_.argmax() == 1
    assert np.isnan(model.predict_proba([[np.nan] * 3])).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_nothing_grows_with_the_square_of_many_features(form, rng):
    X = rng.normal(size=(360, 4)) @ (rng.normal(size=(4, 3000)) * (rng.random((4, 3000)) < 0.02))
    model = RBFRegressor(metric="learnt", random_state=0)
    assert score(form(X), np.tanh(X @ rng.normal(size=3000) / 10), model) > 0.9
    assert model.projection_.shape in [(3000,), (3000, 128)]


def test_what_is_given_is_kept():
    X, y = blobs()
    given = {"width_scaling": 3.0, "ridge": 0.25, "basis": "laplace", "metric": "euclidean", "normalization": "robust"}
    model = RBFClassifier(11, centers="random", random_state=0, **given).fit(X, y)
    assert (len(model.centers_), model.ridge_, model.basis_, model.metric_) == (11, 0.25, "laplace", "euclidean")
    assert cdist(model.prototypes(), X).min(axis=1).max() < 1e-12
    np.testing.assert_allclose(model.sigmas_, 3 * np.median(np.sort(cdist(model.centers_, model.centers_))[:, 1]))
    assert not model._fitted().chosen()
    np.testing.assert_array_equal(RBFClassifier(centers=X[:5]).fit(X, y).centers_, X[:5])
    for name in ("basis", "metric", "n_centers"):
        with refused(name):
            RBFClassifier(**{name: "best"}).fit(X, y)


def test_large_data_is_read_twice_and_a_simple_label_gets_few_centres(rng):
    X = rng.normal(size=(40_000, 3))
    lazy, reads = counting(X)
    with distsom.connect(memory_limit="900MB"), before_each_pass((passes := []).append):
        model = RBFRegressor(random_state=0).fit(lazy, X.sum(axis=1) + rng.normal(size=len(X)))
    assert len(passes) == 2 >= max(reads.values())
    assert len(model.centers_) <= choosing.TRIAL_CENTERS


def test_a_fit_resumes_to_the_same_bits_without_its_pass(tmp_path):
    (X, y), model = blobs(), RBFClassifier(random_state=0)
    with interrupted(after=1):
        model.fit(X, y, checkpoint=tmp_path / "net.ckpt")
    expected = bits(RBFClassifier(random_state=0).fit(X, y))
    assert bits(model.fit(X, y, checkpoint=tmp_path / "net.ckpt")) == expected
    with before_each_pass(lambda number: number == 1 or pytest.fail("The sums were made again.")):
        assert bits(model.fit(X, y, checkpoint=tmp_path / "net.ckpt")) == expected


@pytest.mark.filterwarnings("error")
def test_new_rows_are_not_called_far_when_every_row_is_a_centre():
    X, y = blobs(200)
    model = RBFClassifier(150, random_state=0).fit(X[:151], y[:151])
    assert model.score(X[151:], y[151:]) > 0.9


def test_weak_features_leave_the_classes_their_shares(rng):
    X, y = rng.normal(size=(4000, 4)), rng.choice(3, 4000, p=[0.6, 0.39, 0.01])
    found = distsom.RBFClassifier(100, random_state=0).fit(X, y).predict_proba(X).mean(axis=0)
    np.testing.assert_allclose(found, np.bincount(y) / len(y), atol=0.012)


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_is_among_the_rows_that_are_left_out(seed):
    X = np.random.default_rng(0).normal(size=(800, 4))
    y = X[:, 0] + X[:, 1] >= np.sort(X[:, 0] + X[:, 1])[-4]
    assert distsom.RBFClassifier(100, random_state=seed).fit(X, y).predict_proba(X)[y, 1].mean() > 0.3


def test_the_holes_of_a_feature_without_weight_tell_nothing(rng):
    X, is_high = rng.normal(size=(800, 4)), rng.random(800) < 0.5
    X[is_high, 2] = np.nan
    model = distsom.RBFRegressor(60, missing="ignore", feature_weights=[1, 1, 0, 1], random_state=0)
    assert model.fit(X, X[:, 0] + 5 * is_high).feature_importances_[2] < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_map_fits_lines_to_rows_that_lie_on_its_nodes(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (1000, 3)) * 1.0
    y = X @ [1, 2, 3] + rng.normal(size=1000) * 0.1
    assert distsom.SOMRegressor((20, 20)).fit(X, y).score(X, y) > 0.99
