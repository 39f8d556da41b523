"""What a plain call does: its passes, its normalisation, its task, its groups, and pixels without data."""

import pickle

import numpy as np
import pandas as pd
import pytest
import rasterio
from sklearn.base import clone
from sklearn.datasets import load_digits

import distsom
from distsom import SOM, KMeans, RBFClassifier, RBFRegressor, SOMClassifier
from tests.support import DISTANCES, SAMPLES, bits, blobs, counting, interrupted, ragged, refused, run

pytestmark = pytest.mark.usefixtures("in_tmp")
LARGE, CLASSES = blobs(70_000, 2, 5)


@pytest.mark.parametrize(
    ("model", "most"), [(SOM((4, 4)), 3), (KMeans(5, tol=0, random_state=0), 6), (RBFClassifier(8, random_state=0), 3)]
)
def test_large_data_is_read_a_few_times_and_small_data_in_every_step(model, most, monkeypatch):
    monkeypatch.setattr("distsom._execution.blocks.Blocks.keep", lambda blocks: blocks)
    lazy, reads = counting(LARGE)
    nodes = clone(model).fit(lazy, CLASSES).prototypes()
    assert max(reads.values()) <= most
    assert bits(nodes) == bits(clone(model).set_params(n_passes=most).fit(lazy, CLASSES).prototypes())
    few, full = (clone(model).set_params(n_passes=n).fit(LARGE[:900], CLASSES[:900]) for n in ("auto", None))
    assert bits(few.prototypes()) == bits(full.prototypes())


@pytest.mark.parametrize("model", [SOM((2, 2), init=LARGE[:4]), KMeans(4, init=LARGE[:4])])
def test_from_given_nodes_every_step_is_a_full_pass(model):
    assert bits(clone(model).fit(LARGE).history_) == bits(clone(model).set_params(n_passes=None).fit(LARGE).history_)


def test_a_map_that_ends_as_k_means_has_a_sample_as_large():
    few, full = (SOM((4, 4), sigma_end=0.2, n_passes=n).fit(LARGE[:20_000]) for n in ("auto", None))
    assert bits(few.codebook_) == bits(full.codebook_)


def test_the_commands_take_none_and_auto():
    np.save("x.npy", LARGE[:300])
    run("fit", "som", "x.npy", "-o", "m.npz", "--n-passes", "none")
    assert distsom.load_model("m.npz").n_passes is None
    table = run("sweep", "kmeans", "x.npy", "--n-passes", "none,auto,3")
    assert [line.split(",")[0].strip('"') for line in table.splitlines()] == ["n_passes", "none", "auto", "3"]


def test_a_checkpoint_keeps_the_defaults_of_its_release_however_often_it_is_cut_off(in_tmp):
    data = distsom.open_dataset(SAMPLES / "tables" / "r-quoted.csv", label="tilt")
    (in_tmp / "c").write_bytes((SAMPLES / "format-1" / "regressor.ckpt").read_bytes())
    for _ in range(2):
        RBFRegressor(3, ridge=0.1, random_state=0).fit(data, checkpoint="c").save("m.npz")
    model = distsom.load_model("m.npz")
    assert (model.n_passes, model.normalization) == (None, "none")
    with interrupted(1):
        RBFRegressor(3, normalization="none").fit(data, checkpoint="new")
    with refused("normalization was 'none' and is now 'auto'"):
        RBFRegressor(3).fit(data, checkpoint="new")


def test_auto_straightens_what_is_very_skewed_and_z_scores_every_column(rng):
    frame = pd.DataFrame({"even": rng.normal(5e3, 100, 3000), "skewed": rng.lognormal(3, 2, 3000)})
    model = KMeans(4, normalization="auto", feature_weights=[1, 4], random_state=0).fit(frame)
    knee = frame.skewed.median()
    by_hand = np.column_stack([frame.even, np.arcsinh(frame.skewed / knee)])
    center, scale = by_hand.mean(axis=0), by_hand.std(axis=0) / [1, 2]
    distances = np.linalg.norm(((by_hand - center) / scale)[:, None] - model.cluster_centers_, axis=2)
    model.save("m.npz")
    for found in (model, distsom.load_model("m.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(found.transform(frame), distances, atol=1e-9)
    np.testing.assert_allclose(
        model.transform(pd.DataFrame(model.prototypes(), columns=frame.columns)).diagonal(), 0, atol=1e-9
    )
    np.testing.assert_allclose(clone(model).fit(ragged(frame.to_numpy())).prototypes(), model.prototypes())


def test_auto_leaves_features_on_one_scale_as_they_are(rng):
    markers = pd.DataFrame(rng.normal(size=(300, 30)) * np.linspace(0.3, 2, 30)).add_prefix("CD")
    for rows in (load_digits(as_frame=True).data, rng.normal(size=(300, 5)), markers):
        model = KMeans(3, normalization="auto").fit(rows)
        np.testing.assert_array_equal(model.prototypes(), model.cluster_centers_)


def test_auto_takes_no_table_of_mixed_units_for_pixels(rng):
    X = np.column_stack([rng.uniform(0, 1e5, (300, 12)), rng.normal(size=(300, 7))])
    model = KMeans(2, normalization="auto").fit(pd.DataFrame(X, columns=list("abcdefghijklmnopqrs")))
    assert model._setup.normalization.name == "zscore"


def test_auto_does_not_press_a_rare_signal_into_the_noise_about_zero(rng):
    frame = pd.DataFrame({"marker": rng.normal(0, 0.2, 2000) + 5 * (np.arange(2000) < 40), "other": rng.random(2000)})
    assert KMeans(2, normalization="auto").fit(frame)._setup.normalization.name == "zscore"


def test_a_network_copes_with_mixed_units_unless_it_is_given_its_centres(rng):
    X = rng.normal(size=(500, 2)) * [1e4, 1e-2]
    y = np.sin(100 * X[:, 1])
    assert RBFRegressor(30, random_state=0).fit(X, y).score(X, y) > 0.95
    np.testing.assert_array_equal(RBFRegressor(centers=X[:5]).fit(X, y).prototypes(), X[:5])


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (["a", "b"] * 150, "classes"),
        ([True, False] * 150, "classes"),
        (np.arange(300) / 2, "values"),
        (np.arange(300) % 3, "classes, and says so"),
        (np.arange(300.0) % 30, "classes, and says so"),
        (np.arange(300) % 31, "asks"),
    ],
)
def test_python_and_the_commands_take_a_label_alike(label, expected, recwarn):
    pd.DataFrame(LARGE[:300], columns=["u", "v"]).assign(y=label).to_parquet("t.parquet")
    (som := SOM((2, 2)).fit(LARGE[:300])).save("som.npz")
    for command in (["calibrate", "som.npz"], ["fit", "rbf", "--n-centers", 3]):
        said = run(*command, "t.parquet", "--label", "y", "-o", "m.npz", fails=expected == "asks")
        if expected == "asks":
            assert "pass --task regression" in said
        else:
            assert hasattr(distsom.load_model("m.npz"), "classes_") == (expected != "values")
    for given in (("t.parquet", "y"), (LARGE[:300], np.array(label))):
        if expected == "asks":
            with refused('31 whole numbers, some of them rare.*task="regression"'):
                som.calibrate(*given)
        else:
            assert hasattr(som.calibrate(*given), "classes_") == (expected != "values")
    assert any("taken for classes" in str(warning.message) for warning in recwarn) == expected.endswith("says so")


def test_categories_are_classes_though_they_are_rare_numbers():
    frame = pd.DataFrame(LARGE[:300], columns=["u", "v"]).assign(y=pd.Categorical(np.arange(300)))
    assert len(SOM((2, 2)).fit(LARGE[:300]).calibrate(frame, "y").classes_) == 300


@pytest.mark.parametrize("method", ["ward", "average", "kmeans"])
def test_python_and_the_commands_leave_out_empty_nodes_alike(method, rng):
    X = rng.normal(size=(400, 2)) + np.repeat([[0, 0], [100, 0]], 200, axis=0)
    np.save("x.npy", X)
    (som := SOM((6, 6)).fit(X)).save("som.npz")
    groups = som.cluster_nodes(4, method=method)
    assert (som.node_hits_ == 0).any() and set(groups[som.node_hits_ > 0]) == set(range(4))
    for command in (["fit", "som", "x.npy", "--shape", "6x6"], ["group", "som.npz"], ["group", "som.npz", "x.npy"]):
        run(*command, "--n-groups", 4, "--method", method, "-o", "m.npz")
        weights = som.evaluate(X).hits > 0 if command[-1] == "x.npy" else None
        expected = som.cluster_nodes(4, method=method, weights=weights)
        np.testing.assert_array_equal(distsom.load_model("m.npz").node_groups_, expected)


def write_scene(bands):
    place = {"crs": "EPSG:32618", "transform": rasterio.Affine.scale(10, -10)}
    with rasterio.open("scene.tif", "w", "GTiff", 20, 15, 3, dtype="float32", nodata=-1, **place) as scene:
        scene.write(bands.T.reshape(3, 15, 20))
    return "scene.tif"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "model",
    [
        *(SOM((2, 2), n_epochs=3, distance=distance) for distance in DISTANCES),
        KMeans(3, n_passes=3, normalization="robust", random_state=0),
        KMeans(3, missing="skip", random_state=0),
        SOMClassifier((2, 2), label_weight=1),
        RBFClassifier(4, normalization="zscore", random_state=0),
        RBFRegressor(4, normalization="none", random_state=0),
    ],
    ids=str,
)
def test_a_pixel_without_data_has_no_node_on_every_model(model):
    bands, y = blobs(300, 3)
    bands, y = (bands + 20).astype("f4"), y.astype(float)
    bands[260:], y[260:] = -1, np.nan
    path, alone = write_scene(bands), clone(model).fit(bands[:260], y[:260])
    found = np.asarray(model.fit(path, y).predict(path))
    assert ((found[260:] == -1) | np.isnan(found[260:])).all()
    np.testing.assert_allclose(found[:260], model.predict(bands[:260]), rtol=1e-5, atol=1e-6)
    assert model.score(path, y) == pytest.approx(model.score(bands[:260], y[:260]), rel=1e-5)
    assert model.score(path, y) == pytest.approx(alone.score(bands[:260], y[:260]), rel=0.02)
    assert model.evaluate(path, y).n_samples >= 260
    model.predict_to(path, "out.tif")
    with rasterio.open("out.tif") as raster:
        assert raster.read(1, masked=True).mask.sum() == 40


@pytest.mark.parametrize("name", ["scene.parquet", "scene.zarr"])
def test_a_converted_scene_keeps_its_empty_pixels(name):
    bands = np.ones((300, 3), "f4")
    bands[:5] = -1
    distsom.open_dataset(write_scene(bands)).write(name)
    assert np.asarray(KMeans(1).fit_predict(name)).tolist() == [-1] * 5 + [0] * 295


def test_a_pixel_that_lacks_only_some_bands_is_still_refused():
    bands = np.ones((300, 3), "f4")
    bands[:5], bands[7, 1] = -1, -1
    with refused("row 8: column 'band_2' is empty"):
        KMeans(1).fit(write_scene(bands))
