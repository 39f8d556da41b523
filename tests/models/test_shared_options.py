"""`normalization`, `feature_weights`, `missing` and the cosine, against the same fit on rows prepared in NumPy."""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone

from distsom import SOM, KMeans, RBFClassifier, RBFRegressor, open_dataset
from tests import reference
from tests.support import DISTANCES, NORMALIZATIONS, PLAIN, blobs, ragged, refused

X, Y = blobs(1500, 4, 5)
X = X * [1, 2, 3, 0.5] + 7
GAPPY = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
WHOLE = ~np.isnan(GAPPY).any(axis=1)
MODELS = [
    SOM((3, 4), n_epochs=4),
    KMeans(6, random_state=0),
    RBFRegressor(8, normalization="none", random_state=0),
    RBFClassifier(8, normalization="none", random_state=0),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@pytest.mark.parametrize("n_passes", [None, 4])
@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_k_means_normalises_as_a_map_does(name, n_passes):
    som = SOM((1, 1), normalization=name).fit(X)
    prepared = som._fitted().setup.normalization(X)
    found = KMeans(6, normalization=name, n_passes=n_passes, random_state=0).fit(ragged(X))
    expected = KMeans(6, n_passes=n_passes, random_state=0).fit(prepared)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, atol=1e-9)
    assert found.n_iter_ == expected.n_iter_ and found.evaluate(X).inertia == pytest.approx(expected.inertia_)


@each_model
def test_weights_multiply_squared_differences_after_normalisation(model):
    weights, frame = np.array([4, 1, 0.25, 9]), pd.DataFrame(X, columns=list("abcd"))
    prepared = (X - X.mean(axis=0)) / X.std(axis=0) * np.sqrt(weights)
    expected = clone(model).fit(prepared, Y)
    for given in (weights, {"d": 9, "a": 4, "c": 0.25}, pd.Series(weights, list("abcd"))[::-1]):
        found = clone(model).set_params(normalization="zscore", feature_weights=given).fit(frame, Y)
        np.testing.assert_allclose(found.transform(frame), expected.transform(prepared), atol=1e-8)
        np.testing.assert_allclose(found.prototypes(), expected.prototypes() / np.sqrt(weights) * X.std(0) + X.mean(0))


def test_a_feature_of_no_weight_moves_no_row_and_keeps_its_prototypes():
    model = KMeans(5, feature_weights=[1, 1, 1, 0], tol=0, random_state=0).fit(X.astype("f4"))
    np.testing.assert_array_equal(model.predict(X * [1, 1, 1, 1000]), model.labels_)
    np.testing.assert_allclose(model.prototypes()[:, 3], pd.Series(X[:, 3]).groupby(model.labels_).mean(), rtol=1e-5)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 2], "2 weights, but there are 4"), ([1, 1, -1, 1], "at least 0"), ([0] * 4, "all 0"), ("areas", "must be"),
     ({"9": 1}, "'9', which is no feature"), ("area", "needs a gridded field")],
)  # fmt: skip
def test_bad_weights(weights, message):
    with refused(message):
        KMeans(feature_weights=weights).fit(X)


def test_area_weights_and_one_scale_for_each_variable(rng, tmp_path):
    coordinates = {"time": np.arange(40), "lon": [1, 2], "lat": [0.0, 60, 90]}
    cells = {"t": rng.normal(size=(40, 2, 3)) * [1, 2, 3] + 280, "p": 500 * rng.normal(size=(40, 2, 3))}
    cells["t"][:, 0, 1] = np.nan
    field = xr.Dataset({name: (list(coordinates), values) for name, values in cells.items()}, coordinates)
    anomalies = field - field.mean("time")
    scaled = anomalies / np.sqrt((anomalies**2).mean()) * np.sqrt(np.cos(np.radians(field.lat)))
    expected = SOM((2, 2)).fit(open_dataset(scaled, sample_dims="time")).codebook_
    open_dataset(field, sample_dims="time").write(tmp_path / "field.zarr")
    renamed = field.rename(lat="y").assign_coords(y=("y", field.lat.data, {"units": "degrees_north"}))
    for data in (
        open_dataset(field, sample_dims="time"),
        tmp_path / "field.zarr",
        open_dataset(renamed, sample_dims="time"),
    ):
        som = SOM((2, 2), normalization="zscore_variable", feature_weights="area").fit(data)
        np.testing.assert_allclose(som.codebook_, expected, atol=1e-8)
    assert abs(float(data.unstack_features(som).t.mean()) - 280) < 1


@pytest.mark.parametrize(
    "model",
    [
        *(SOM((2, 2), n_epochs=2, init=X[:4], distance=distance, normalization="none") for distance in DISTANCES),
        SOM((2, 2), n_epochs=2, normalization="robust"),
        KMeans(4, init=X[:4] / 9, normalization="01scale"),
        RBFRegressor(centers=X[:9], **PLAIN),
        RBFClassifier(centers=X[:9], **PLAIN),
    ],
)
def test_skipping_is_dropping_but_each_row_keeps_its_place(model, tmp_path):
    expected, message = clone(model).fit(X[WHOLE], Y[WHOLE]), f"Skipped {np.sum(~WHOLE)} of 1,500 rows"
    model = clone(model).set_params(missing="skip")
    calls = [lambda: model.fit(ragged(GAPPY), Y), lambda: model.evaluate(GAPPY, Y), lambda: model.predict(GAPPY)]
    for call in [*calls, lambda: model.predict_to(GAPPY, tmp_path / "out.zarr")]:
        with pytest.warns(UserWarning, match=message) as caught:
            call()
        assert len(caught) == 1
    with warnings.catch_warnings(action="ignore"):
        found, score = model.predict(GAPPY), model.score(GAPPY, Y)
    np.testing.assert_allclose(found[WHOLE], expected.predict(X[WHOLE]), rtol=1e-6)
    np.testing.assert_array_equal(found[~WHOLE], np.nan if isinstance(model, RBFRegressor) else -1)
    assert score == pytest.approx(expected.score(X[WHOLE], Y[WHOLE]))


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("labels", [Y * 1.0, np.array(list("abcde"), object)[Y]])
def test_a_network_skips_rows_without_a_label(labels):
    kind = functools.partial(RBFRegressor if labels.dtype == float else RBFClassifier, **PLAIN)
    some = pd.Series(labels).where(WHOLE)
    with refused(r'is empty \(NaN\)\. Fill it, or .* missing="skip"'):
        kind(centers=X[:9], missing="ignore").fit(X, some)
    found, expected = kind(centers=X[:9], missing="skip").fit(X, some), kind(centers=X[:9]).fit(X[WHOLE], labels[WHOLE])
    np.testing.assert_allclose(found.weights_, expected.weights_, atol=1e-6)
    assert found.score(X, some) == pytest.approx(expected.score(X[WHOLE], labels[WHOLE]))
    assert found.assign(GAPPY).isna().all(axis=1).tolist() == (~WHOLE).tolist()


def test_k_means_uses_the_cells_that_a_row_has():
    centers = X[:5]
    for _ in range(3):
        node = reference.distances("euclidean", GAPPY[:200], centers).argmin(axis=1)
        centers = pd.DataFrame(GAPPY[:200]).groupby(node).mean().to_numpy()
    found = KMeans(5, init=X[:5], max_iter=3, tol=0, missing="ignore").fit(ragged(GAPPY[:200]))
    np.testing.assert_allclose(found.cluster_centers_, centers)
    for options in ({}, {"init": "random", "n_init": 9}, {"n_passes": 3}, {"init": np.vstack([X[:4], X[:1] + 999])}):
        model = KMeans(5, missing="ignore", random_state=0, **options).fit(GAPPY)
        assert model.evaluate(GAPPY, Y).purity > 0.75 and len(set(model.labels_) - {-1}) == 5


def test_a_network_measures_a_row_on_the_cells_that_it_has():
    model = RBFRegressor(10, normalization="none", missing="ignore", random_state=0, **PLAIN).fit(
        ragged(GAPPY), X[:, 0]
    )
    gaps = reference.distances("euclidean", GAPPY[:50], model.centers_)
    np.testing.assert_allclose(model.transform(GAPPY[:50]), np.exp(-0.5 * (gaps / model.sigmas_) ** 2), atol=1e-12)
    assert model.score(GAPPY, X[:, 0]) > 0.7
    assert np.isnan(model.predict([[np.nan] * 4])).all()


@pytest.mark.parametrize("n_passes", [None, 4])
def test_the_cosine_clusters_directions(n_passes, rng):
    rows = (X - 7) * rng.lognormal(0, 2, (len(X), 1))
    model = KMeans(5, distance="cosine", tol=0, n_passes=n_passes, random_state=0).fit(ragged(rows))
    distances, units = (
        reference.distances("cosine", rows[:99], model.cluster_centers_),
        rows / np.linalg.norm(rows, axis=1)[:, None],
    )
    np.testing.assert_allclose(model.transform(rows[:99]), distances, atol=1e-12)
    np.testing.assert_allclose(pd.DataFrame(units).groupby(model.predict(rows)).mean(), model.prototypes(), atol=0.01)
    assert model.evaluate(rows, Y).purity > 0.75 and model.inertia_ == pytest.approx(-model.score(rows))
    with refused("distance must be one of 'euclidean', 'cosine'"):
        KMeans(distance="dtw").fit(X)


@each_model
def test_one_column_with_nearly_all_the_variance_draws_a_warning(model):
    frame = pd.DataFrame(X * [1, 1000, 1, 1], columns=list("abcd"))
    with pytest.warns(UserWarning, match="Column 'b' holds 99.9% of the variance.*zscore"):
        clone(model).fit(frame, Y)
    with warnings.catch_warnings(action="error"):
        clone(model).set_params(normalization="zscore").fit(frame, Y)
        clone(model).set_params(feature_weights={"b": 1e-6}).fit(frame, Y)
