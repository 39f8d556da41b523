"""A fitted model is a value, and its files do not depend on the classes of the day."""

import json
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import distsom
from distsom import SOM, KMeans, RBFClassifier, RBFNetwork, RBFRegressor
from distsom._data.readers.text import pieces
from distsom._execution.engines.threads import ThreadEngine
from distsom._passes import Rows
from distsom._store import archive, upgrade
from tests.samples import first_release
from tests.samples.first_release import FOLDER, Subclass
from tests.support import before_each_pass, bits, blobs, interrupted, ragged, refused

pytestmark = pytest.mark.usefixtures("in_tmp")
X, Y = blobs()


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        (SOM((3, 4)), {"distance": "cosine", "normalization": "l2", "topology": "hexagonal", "sigma_start": 9}),
        (SOM((3, 4), distance="dtw", normalization="zscore"), {"dtw_band": 0, "normalization": "none", "shape": -1}),
        (KMeans(3), {"n_clusters": 5}),
        (RBFRegressor(5), {"normalization": "zscore"}),
        (RBFNetwork(5, task="classification", n_classes=3), {"task": "regression"}),
    ],
)
def test_set_params_leaves_a_fitted_model_as_it_is(model, changes):
    before, arguments = model.fit(X, Y).evaluate(X, Y).to_dict(), model.get_params()
    model.set_params(**changes).save("m.npz")
    for found in (model, distsom.load_model("m.npz"), pickle.loads(pickle.dumps(model))):
        assert found.evaluate(X, Y).to_dict() == before
    assert distsom.load_model("m.npz").get_params() == arguments and model.get_params() == arguments | changes


def test_missing_cells_may_be_allowed_after_the_fit():
    som = SOM((1, 1)).fit([[1, 2], [3, 4]])
    assert som.set_params(missing="ignore").impute([[0, np.nan]]).tolist() == [[0, 3]]


def test_fitted_arrays_may_be_edited_and_a_lazy_result_does_not_follow():
    som, rows = SOM.from_codebook([[[0.0], [10]]]), da.from_array(np.array([[1.0]]))
    earlier = som.predict(rows)
    som.codebook_[0, 0] = 100
    assert (earlier.compute().item(), som.predict(rows).compute().item()) == (0, 1)
    by_hand = KMeans(2)
    by_hand.cluster_centers_, by_hand.n_features_in_ = np.array([[5.0], [0]]), 1
    by_hand.save("m.npz")
    assert distsom.load_model("m.npz").predict([[1]]).item() == 1


def test_a_subclass_loads_as_its_base():
    model = Subclass().fit(first_release.X)
    model.save("m.npz")
    for path in ("m.npz", FOLDER / "subclass.npz"):
        found = distsom.load_model(path)
        assert type(found) is SOM
        np.testing.assert_allclose(found.transform(first_release.X), model.transform(first_release.X), atol=1e-9)
    assert bits(pickle.loads(pickle.dumps(model))) == bits(model)


def header_of(path):
    return json.loads(np.load(path)["header"].tobytes())


def without_argument(path, section, name):
    entries, header = dict(np.load(path)), header_of(path)
    del header[section][name]
    with open(path, "wb") as file:
        np.savez(file, **entries | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


def test_an_argument_that_a_file_lacks_has_its_default():
    model, passes = SOM((2, 2), n_epochs=3), []
    model.fit(X).save("m.npz")
    with interrupted(after=3):
        model.fit(X, checkpoint="c")
    without_argument("m.npz", "arguments", "toroidal"), without_argument("c", "settings", "toroidal")
    assert bits(distsom.load_model("m.npz")) == bits(model)
    with refused("toroidal was False and is now True"):
        clone(model).set_params(toroidal=True).fit(X, checkpoint="c")
    with before_each_pass(passes.append):
        assert bits(clone(model).fit(X, checkpoint="c")) == bits(model) and passes == [1, 2]


def test_a_checkpoint_resumes_on_the_same_rows_in_other_blocks():
    model, passes = RBFClassifier(4, centers="random", random_state=0), []
    model.fit(ragged(X, 1), Y, checkpoint="c")
    with before_each_pass(passes.append):
        assert bits(clone(model).fit(ragged(X, 2, n_blocks=9), Y, checkpoint="c")) == bits(model) and passes == [1]
    with interrupted(after=1):
        model.fit(X, Y, checkpoint="d")
    for rows, labels, weights in [(X[::-1], Y[::-1], None), (X, Y[::-1], None), (X[:, ::-1], Y, None)]:
        with refused("differs in its values"):
            model.fit(rows, labels, weights, checkpoint="d")


def test_a_first_release_checkpoint_resumes_on_files_that_are_now_cut_otherwise(monkeypatch):
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 300_000)
    (model, arguments), passes = first_release.resumable()["text"], []
    with pytest.warns(UserWarning, match="cut these files into other blocks"), before_each_pass(passes.append):
        model.fit(*arguments("."), checkpoint=shutil.copy(FOLDER / "text-2.ckpt", "."))
    assert passes == [1, 2]


def test_rows_of_a_lazy_array_of_unknown_length_are_numbered_through():
    rows = da.from_array(np.arange(9.0)[:, None], (3, 1))
    assert SOM((1, 1)).fit([[0]]).assign(rows[rows[:, 0] % 3 > 0]).compute().index.tolist() == list(range(6))


def test_the_models_have_their_siblings_names():
    som = SOM((2, 2))
    np.testing.assert_array_equal(som.fit_predict(ragged(X)).compute(), clone(som).fit_predict(X))
    network = RBFClassifier(centers=np.eye(4), normalization="zscore").fit(X, Y)
    assert list(network.assign(X)) == ["prediction", "probability_0", "probability_1", "probability_2"]
    np.testing.assert_array_equal(network.assign(X).prediction, network.predict(X))
    np.testing.assert_allclose(network.prototypes(), np.eye(4) * X.std(axis=0) + X.mean(axis=0))
    assert list(RBFRegressor(3).fit(X, pd.DataFrame({"p": Y, "q": Y})).assign(X)) == ["prediction_p", "prediction_q"]
    kmeans = KMeans(3).fit(X)
    np.testing.assert_array_equal(kmeans.prototypes(), kmeans.cluster_centers_)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"init": "k-means++", "n_init": "auto"}, {"init": "k-means||", "n_init": 1}),
        ({"init": "random", "n_init": "auto"}, {"init": "random", "n_init": 10}),
    ],
)
def test_scikit_learns_spellings(given, meant):
    with interrupted(2):
        KMeans(9, random_state=0, **meant).fit(X, checkpoint="c")
    model = KMeans(9, random_state=0, **given).fit(X, checkpoint="c")
    np.testing.assert_array_equal(model.cluster_centers_, KMeans(9, random_state=0, **meant).fit(X).cluster_centers_)
    model.save("m.npz")
    assert distsom.load_model("m.npz").get_params() == model.get_params()


@pytest.mark.parametrize("name", upgrade.FROZEN_DEFAULTS)
def test_each_argument_has_a_frozen_default_that_a_new_default_does_not_move(name, monkeypatch):
    kind, frozen = getattr(distsom, name), upgrade.FROZEN_DEFAULTS[name]
    assert frozen.keys() == kind().get_params().keys()
    monkeypatch.setitem(kind.__init__.__kwdefaults__, argument := min(kind.__init__.__kwdefaults__), "changed")
    model = kind.__new__(kind)
    model.__setstate__({})
    assert model.get_params() == frozen and getattr(kind(), argument) == "changed"


def test_only_the_newest_format_is_written():
    SOM((2, 2)).fit(X, checkpoint="c").save("m.npz")
    assert header_of("m.npz")["version"] == header_of("c")["version"] == archive.VERSION


def test_a_model_keeps_its_search_until_an_attribute_changes():
    som = SOM((1, 3)).fit(X)
    edits = [
        lambda: som.cluster_nodes(2),
        lambda: som.node_groups_.fill(7),
        lambda: setattr(som, "node_groups_", [["a", "b", "c"]]),
        lambda: som.node_groups_[0].reverse(),
        lambda: som.set_params(missing="ignore"),
        lambda: som.fit_outliers(X),
        lambda: delattr(som, "outlier_limits_"),
        lambda: np.negative(som.codebook_, out=som.codebook_),
        lambda: som.fit(X + 1),
    ]
    for edit in edits:
        before = som._fitted()
        assert som._fitted() is before or isinstance(getattr(som, "node_groups_", None), list)
        edit()
        assert som._fitted() is not before
        pd.testing.assert_frame_equal(som.assign(X), pickle.loads(pickle.dumps(som)).assign(X))


@pytest.mark.parametrize("model", [SOM((9, 9)), KMeans(70, max_iter=2), RBFClassifier(5)], ids=["som", "kmeans", "rbf"])
def test_small_batches_are_answered_in_the_calling_threads(model, monkeypatch):
    rows, labels = blobs(6000, 40)
    expected = model.fit(rows, labels).predict(rows)
    fresh, runs = (
        pickle.loads(pickle.dumps(model)),
        [slice(start, start + 1 + start % 2500) for start in range(0, 6000, 97)],
    )
    monkeypatch.setattr(ThreadEngine, "run", lambda *_: pytest.fail("An engine was used."))
    with ThreadPoolExecutor(8) as pool:
        for run, found in zip(runs, pool.map(lambda run: fresh.predict(rows[run]), runs), strict=True):
            np.testing.assert_array_equal(found, expected[run])


@pytest.mark.parametrize("kind", ["SOM", "KMeans", "SOMRegressor", "RBFRegressor", "RBFNetwork"])
def test_dask_tells_two_fits_with_equal_arguments_apart(kind):
    X = blobs()[0]
    models = [getattr(distsom, kind)(random_state=0).fit(rows, rows[:, 0]) for rows in (X, 2 * X[:200])]
    lazy = [da.from_array(X, (100, -1)).map_blocks(model.predict, drop_axis=1, dtype=float) for model in models]
    *found, same = dask.compute(*lazy, models[0])
    np.testing.assert_allclose(found, [model.predict(X) for model in models])
    assert same is models[0]


def test_two_threads_match_their_rows_at_the_same_time(monkeypatch):
    X, both = blobs()[0], threading.Barrier(2, timeout=10)
    model = distsom.KMeans(3, random_state=0).fit(X)
    searching = Rows.searching
    monkeypatch.setattr(Rows, "searching", lambda rows: (both.wait(), searching(rows))[1])
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(model.predict, [X, X])), [model.labels_] * 2)
