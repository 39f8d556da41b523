import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from distsom._numerics.basis import Basis, widths
from distsom._numerics.histogram import Histogram
from distsom._numerics.linkage import ward_groups
from distsom._numerics.normalize import column_quartiles
from distsom._numerics.ridge import FreeBiasRidge, Gram
from tests import reference


@pytest.mark.parametrize("n_groups", [1, 2, 7, 60])
@pytest.mark.parametrize(("count", "width"), [(60, 3), (200, 150)])
def test_ward_equals_scipy_with_weights_as_copies(rng, n_groups, count, width):
    points, copies = rng.normal(size=(count, width)) / np.arange(1, width + 1), rng.integers(1, 4, count)
    expected = hierarchy.fcluster(hierarchy.ward(points.repeat(copies, 0)), n_groups, "maxclust")
    assert adjusted_rand_score(ward_groups(points, copies, n_groups).repeat(copies), expected) == 1


@pytest.mark.parametrize("apart", [0, 1e7])
def test_features_are_exact_even_for_tight_clusters_far_apart(rng, apart):
    rows, centers = (rng.normal(size=(n, 3)) + apart * rng.choice([-1, 1], (n, 1)) for n in (2100, 9))
    found = Basis(centers, widths(centers, 0.7)).features(rows)
    np.testing.assert_allclose(found, reference.rbf_features(rows, centers, 0.7), rtol=1e-11, atol=1e-100)


def test_quartiles_take_weights_as_copies(rng):
    rows, copies = rng.normal(size=(23, 2)), rng.integers(1, 5, 23)
    np.testing.assert_allclose(
        column_quartiles(rows, copies), np.percentile(rows.repeat(copies, 0), [25, 50, 75], axis=0)
    )


def regression(features, targets, ridge):
    design = np.column_stack([features, np.ones(len(features))])
    return FreeBiasRidge(Gram(design.T @ design, design.T @ targets, (targets**2).sum()), ridge, len(design))


def test_the_automatic_ridge_minimises_generalised_cross_validation(rng):
    features = rng.normal(size=(40, 15))
    targets, centred = features[:, :2] + rng.normal(size=(40, 2)), features - features.mean(axis=0)

    def score(ridge):
        hat = centred @ np.linalg.solve(centred.T @ centred + ridge * np.eye(15), centred.T) + 1 / 40
        return ((targets - hat @ targets) ** 2).sum() / (40 - np.trace(hat)) ** 2

    assert score(regression(features, targets, None).ridge) <= min(map(score, np.logspace(-4, 4, 200))) * 1.002


def test_left_out_scores_equal_fits_without_each_row(rng):
    features, targets = rng.normal(size=(12, 3)), rng.normal(size=(12, 2))
    others = [regression(np.delete(features, i, 0), np.delete(targets, i, 0), 0.5).weights for i in range(12)]
    expected = [np.append(row, 1) @ weights for row, weights in zip(features, others, strict=True)]
    np.testing.assert_allclose(regression(features, targets, 0.5).left_out(features, targets, np.ones(12)), expected)


def test_merged_histograms_equal_numpy(rng):
    x, y = np.sort(rng.normal(size=500)) * 1e3, rng.normal(size=500) + 1e6
    parts = [Histogram.of(x[run], y[run], np.ones(500)[run]) for run in (slice(0), slice(7), slice(7, None))]
    *edges, weights = parts[0].merged_with(parts[1]).merged_with(parts[2]).dense()
    np.testing.assert_array_equal(weights, np.histogram2d(x, y, edges)[0])
    assert weights.sum() == 500 and min(weights.shape) > 40
