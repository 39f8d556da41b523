import functools

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import LinAlgWarning
from sklearn import metrics
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge

from distsom import RBFClassifier, RBFNetwork, RBFRegressor
from tests import reference
from tests.support import PLAIN, SAMPLES, blobs, column, ragged, refused


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_network_gives_scratchkits_numbers(task):
    record = np.load(SAMPLES / "scratchkit.npz")
    net = RBFNetwork(12, 1.5, task, 3, 1e-4, 0, centers=record[f"{task}.centers_"])
    net.fit(ragged(record["rows"]), ragged(record[f"{task}.y"], 1))
    for name in ["sigmas_", "weights_", "transform", "predict", *["predict_proba"] * (task == "classification")]:
        found = getattr(net, name) if name.endswith("_") else getattr(net, name)(ragged(record["new"])).compute()
        assert found.shape == record[f"{task}.{name}"].shape
        np.testing.assert_allclose(found, record[f"{task}.{name}"], atol=1e-6, rtol=0)


def test_the_network_refuses_what_scratchkit_gets_wrong():
    X, y = blobs()
    assert set(RBFNetwork(task="classification").fit(X, np.where(y, 1, -1)).predict(X)) == {-1, 1}
    assert RBFNetwork(task="classification", n_classes=5).fit(X, y).weights_.shape == (11, 5)
    with refused("n_classes=2, but y has 3"):
        RBFNetwork(task="classification").fit(X, y)
    with refused("task"):
        RBFNetwork(task="ranking").fit(X, y)
    with refused("classification"):
        RBFNetwork().fit(X, y).predict_proba(X)


@pytest.mark.parametrize("seed", range(4))
def test_regression_equals_ridge_on_the_features(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(size=(90, 3)), rng.normal(size=(90, 2)) + 1e4, rng.random(90)
    model = RBFRegressor(centers=X[:8], ridge=0.3, **PLAIN).fit(ragged(X, seed), ragged(y), ragged(weights, 9))
    features = reference.rbf_features(X, X[:8], 2)
    predicted = Ridge(0.3).fit(features, y, weights).predict(features)
    np.testing.assert_allclose(model.predict(X), predicted, rtol=1e-12)
    quality = model.evaluate(ragged(X), y, weights)
    for name, metric in {
        "mse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }.items():
        assert getattr(quality, name) == pytest.approx(metric(y, predicted, sample_weight=weights))


@pytest.mark.parametrize("weighted", [False, True])
def test_class_metrics_equal_scikit_learns(rng, weighted):
    X, y = blobs(n_features=2, n_classes=6)
    y, options = np.array(list("abcdef"))[y], {"sample_weight": rng.random(300) if weighted else None}
    model = RBFClassifier(4, random_state=0).fit(X, y)
    quality, predicted = model.evaluate(ragged(X), ragged(y, 1), **options), model.predict(X)
    np.testing.assert_allclose(quality.confusion_matrix, metrics.confusion_matrix(y, predicted, **options))
    assert quality.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, **options))
    assert quality.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, predicted, **options))
    assert quality.log_loss == pytest.approx(metrics.log_loss(y, model.predict_proba(X), **options))
    for average in (None, "macro", "weighted"):
        expected = metrics.precision_recall_fscore_support(y, predicted, average=average, zero_division=0, **options)
        for name, value in zip(("precision", "recall", "f1"), expected, strict=False):
            np.testing.assert_allclose(getattr(quality, f"{name}_{average}" if average else name), value)
    unseen = model.evaluate(X[:2], ["0", predicted[1]])
    assert unseen.accuracy == 0.5 and unseen.classes[0] == "0" and unseen.confusion_matrix[0].sum() == 1


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize(
    "labels",
    [
        np.array([-1, 1]),
        np.array([1, 2]),
        np.array(["no", "yes"]),
        np.array([[3], [4]]),
        np.array([False, True]),
        pd.Categorical(["b", "a"]),
    ],
)
def test_labels_come_back_as_given(labels):
    y = np.arange(40) % 2
    X = blobs(40)[0] + 50 * y[:, None]
    assert RBFClassifier(6, random_state=0).fit(X, labels[y]).predict(X).tolist() == np.ravel(labels[y]).tolist()


def test_bad_labels_are_refused():
    for y, message in [
        ([0.2, 0.9], "continuous"),
        (["a", None], "row 2: the label is empty"),
        (np.array([1, "a"], object), "mixed"),
    ]:
        with refused(message):
            RBFClassifier(2).fit(column(0, 1), y)
    with refused("row 2: y is empty"):
        RBFRegressor(2).fit(column(0, 1), [1, np.nan])
    with refused("10,000 classes"):
        RBFClassifier(2).fit(np.zeros((10_001, 1)), np.arange(10_001))


def test_a_class_in_the_last_block_is_learnt():
    X, y = column(0, 0.1, 5, 5.1, 10, 10.1), np.array([0, 0, 1, 1, 2, 2])
    assert RBFClassifier(3).fit(da.from_array(X, 2), y).predict(X).tolist() == y.tolist()


def test_a_weight_is_that_many_copies(rng):
    (X, y), copies = blobs(n_features=2), rng.integers(0, 4, 300)
    model = RBFClassifier(centers=X[:9], normalization="robust", **PLAIN)
    weighted = model.fit(X, y, copies).predict_proba(X)
    np.testing.assert_allclose(model.fit(X.repeat(copies, 0), y.repeat(copies)).predict_proba(X), weighted, atol=1e-6)


def test_targets_share_the_centres():
    X = blobs()[0]
    predicted = RBFRegressor(10).fit(X, np.sin(X[:, :1]) * [1, 2]).predict(X)
    np.testing.assert_allclose(predicted[:, 1], 2 * predicted[:, 0])


def test_the_bias_is_not_penalised():
    X = blobs()[0]
    np.testing.assert_allclose(RBFRegressor(10, ridge=1).fit(X, np.full(300, 1000)).predict(X * 5), 1000, rtol=1e-12)


@pytest.mark.parametrize(("centers", "sigmas"), [((0, 1, 10), [1, 1, 9]), ((3,), [1]), ((0, 0, 5), [1, 1, 5])])
def test_widths(centers, sigmas):
    assert RBFNetwork(centers=column(*centers)).fit(column(0, 1), [0, 1]).sigmas_.tolist() == sigmas


def test_bad_arguments_are_refused():
    X, y = blobs(n_features=3)
    with refused("1 features.*expecting 3"):
        RBFRegressor(3).fit(X, y).predict(X[:, :1])
    for name, value in [
        ("width_scaling", 0),
        ("ridge", -1),
        ("ridge", "best"),
        ("centers", X[:2, :1]),
        ("n_centers", 0),
    ]:
        with refused(name):
            RBFRegressor(**{name: value}).fit(X, y)
    with pytest.warns(UserWarning, match="5 centres are used"):
        assert len(RBFRegressor(9).fit(X[:5], y[:5]).centers_) == 5


@pytest.mark.parametrize("kind", [functools.partial(RBFRegressor, **PLAIN), RBFNetwork])
def test_a_singular_system_warns_and_gives_least_squares(kind):
    X = np.linspace(0, 1, 200)[:, None]
    with pytest.warns(LinAlgWarning, match="least-squares"):
        assert kind(20, width_scaling=100, ridge=0, random_state=0).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.99


@pytest.mark.parametrize("centers", ["kmeans", "random"])
def test_a_seed_repeats_the_fit(centers):
    X, y = blobs(2000)
    model = RBFClassifier(20, centers=centers, normalization="zscore", random_state=3)
    np.testing.assert_array_equal(model.fit(X, y).weights_.copy(), model.fit(X, y).weights_)


def test_probabilities_are_calibrated():
    X, y = load_digits(return_X_y=True)
    model = RBFClassifier(30, random_state=0).fit(X[::2], y[::2])
    assert model.predict_proba(X[1::2]).max(axis=1).mean() == pytest.approx(model.score(X[1::2], y[1::2]), abs=0.03)
