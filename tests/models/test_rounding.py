"""Repeated rows, coinciding centres, labels that are no classes and rows of no weight give sound models."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import distsom
from distsom import SOM, KMeans, RBFClassifier, RBFNetwork, RBFRegressor
from tests.support import PLAIN, blobs, column


@pytest.mark.parametrize("options", [{}, {"tol": 0}, {"init": "random"}])
@pytest.mark.parametrize("n_rows", [500, 50_000])
def test_more_clusters_than_distinct_rows(rng, options, n_rows):
    with pytest.warns(ConvergenceWarning, match="only 9 distinct"):
        model = KMeans(12, random_state=0, **options).fit(rng.choice([0.1, 0.2, 0.3], (n_rows, 2)))
    assert model.n_iter_ <= 5 and model.inertia_ < 1e-20


@pytest.mark.parametrize("centers", ["kmeans", "random"])
@pytest.mark.parametrize(("scale", "normalization"), [(1, "zscore"), (1000, "none")])
def test_a_design_with_repeats_gets_real_widths(centers, scale, normalization):
    a, b = np.array(np.meshgrid(*[np.linspace(0.1, 0.9, 5)] * 2)).reshape(2, -1).repeat(20, axis=1)
    X, y = np.column_stack([a, b]) * scale, np.sin(3 * a) + b**2
    model = RBFRegressor(normalization=normalization, centers=centers, random_state=0, **PLAIN).fit(X, y)
    assert model.score(X, y) > 0.99 and model.sigmas_.min() > 0.3 * scale


def test_centres_that_differ_by_rounding_coincide():
    centers, X, y = column(0.3, 0.1 + 0.2, 5.3), column(0, 1, 2), [0, 1, 2]
    assert RBFNetwork(centers=centers).fit(X, y).sigmas_.tolist() == [1, 1, 5]
    assert RBFRegressor(centers=centers, ridge=1, **PLAIN).fit(X, y).sigmas_.tolist() == [10, 10, 10]


@pytest.mark.parametrize("model", [SOM((2, 2), n_epochs=1), KMeans(2)], ids=type)
@pytest.mark.parametrize("label", ["0", ["0", "1"]])
def test_labels_that_are_no_classes_give_no_purity(rng, model, label, tmp_path):
    data = distsom.open_dataset(rng.random((20_000, 4)), label=label)
    quality = model.fit(data).evaluate(data)
    assert quality.purity is None and quality.nmi is None and model.score(data) < 0
    assert isinstance(model, KMeans) or model.node_statistics(data).classes is None
    distsom.write_report(model, data, tmp_path / "report.html")


def test_a_class_of_weight_zero_is_as_if_its_rows_were_absent():
    X, y = blobs()
    labels, kept = np.array(["a", "b", None])[y], y < 2
    for y in (labels, np.where(kept, labels, "ab")):
        model, without = (RBFClassifier(centers=X[:6], ridge=0.1, **PLAIN) for _ in range(2))
        model.fit(X, y, kept * 1.0), without.fit(X[kept], y[kept])
        assert model.classes_.tolist() == model.evaluate(X, y, kept * 1.0).classes.tolist() == ["a", "b"]
        np.testing.assert_allclose(model.predict_proba(X), without.predict_proba(X), atol=1e-8)
        assert SOM((1, 1)).fit(X).node_statistics(X, y, kept * 1.0).classes.tolist() == ["a", "b"]
