import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

import distsom
from distsom import SOM
from distsom._numerics.search.plans import ProjectedPlan
from distsom._numerics.search.tree import TreePlan
from tests import reference
from tests.support import DISTANCES, NORMALIZATIONS, blobs, column, ragged, refused

NAN = np.nan


def random_case(seed):
    rng = np.random.default_rng(seed)
    shape, hexagonal, toroidal = (2 * int(rng.integers(1, 3)), int(rng.integers(1, 5))), *(rng.random(2) < 0.5).tolist()
    rows, nodes = rng.normal(size=(40, 3)), rng.normal(size=(shape[0] * shape[1], 3))
    if seed % 2:
        rows[:, 1:][rng.random((40, 2)) < 0.2] = NAN
    options = {
        "topology": "hexagonal" if hexagonal else "rectangular",
        "toroidal": toroidal,
        "distance": str(rng.choice(DISTANCES[:3])),
        "missing": "ignore" if seed % 2 else "error",
    }
    return shape, rows, rng.random(40) * 3, nodes, reference.grid_distances(shape, hexagonal, toroidal), options


@pytest.mark.parametrize("seed", range(12))
def test_training_equals_the_definition(seed):
    shape, rows, weights, nodes, on_grid, options = random_case(seed)
    bubble = seed % 3 == 0
    som = SOM(shape, n_epochs=3, sigma_start=0.9 if bubble else 2, sigma_end=0.5, init=nodes, **options)
    som.set_params(neighborhood="bubble" if bubble else "gaussian").fit(ragged(rows, seed), None, ragged(weights))
    for sigma in np.geomspace(som.sigma_start, 0.5, 3):
        nodes = reference.som_epoch(rows, weights, nodes, reference.neighborhood(on_grid, sigma, bubble), som.distance)
    np.testing.assert_allclose(som.codebook_.reshape(nodes.shape), nodes, atol=1e-12)
    assert [entry["epoch"] for entry in som.history_] == [1, 2, 3] and som.history_[-1]["sigma"] == 0.5


@pytest.mark.parametrize("distance", ["cosine", "correlation", "dtw"])
def test_training_on_aligned_rows_equals_the_definition(rng, distance):
    rows, weights, nodes = rng.normal(size=(30, 4)), rng.random(30), rng.normal(size=(6, 4))
    som = SOM((2, 3), n_epochs=3, sigma_start=1.5, sigma_end=0.5, init=nodes, distance=distance)
    som.fit(ragged(rows), None, weights)
    for sigma in np.geomspace(1.5, 0.5, 3):
        reach = reference.neighborhood(reference.grid_distances((2, 3)), sigma)
        nodes = reference.aligned_epoch(rows, weights, nodes, reach, distance)
    np.testing.assert_allclose(som.codebook_.reshape(nodes.shape), nodes, atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_evaluation_equals_the_definition(seed):
    shape, rows, weights, nodes, on_grid, options = random_case(seed)
    quality = SOM.from_codebook(nodes.reshape(*shape, 3), **options).evaluate(
        ragged(rows, seed), None, weights, sigma=1.3
    )
    distances, euclidean = (reference.distances(name, rows, nodes) for name in (options["distance"], "euclidean"))
    best, second = np.argsort(distances, axis=1)[:, :2].T
    torn = on_grid[best, second] > (1.01 if options["topology"] == "hexagonal" else 1.42)
    per_row = {
        "quantization_error": distances.min(axis=1),
        "quantization_error_euclidean": euclidean[np.arange(40), best],
        "topographic_error": torn,
        "distortion": (reference.neighborhood(on_grid, 1.3)[best] * euclidean**2).sum(axis=1),
    }
    for name, values in per_row.items():
        assert getattr(quality, name) == pytest.approx(np.average(values, weights=weights))
        if hasattr(quality, f"{name}_map"):
            means = [
                np.average(values[best == b], weights=weights[best == b]) if b in best else NAN
                for b in range(len(nodes))
            ]
            np.testing.assert_allclose(getattr(quality, f"{name}_map").ravel(), means)
    np.testing.assert_allclose(quality.hits.ravel(), np.bincount(best, weights, len(nodes)))


def test_the_worked_case():
    quality = SOM.from_codebook([[[0], [1]], [[2], [3]]]).evaluate(column(0.25, 2.75))
    assert quality.hits.tolist() == [[1, 0], [0, 1]] and quality.n_samples == 2
    assert (quality.quantization_error, quality.topographic_error) == (0.25, 0)
    assert quality.distortion == pytest.approx(5.043261915317329, rel=1e-14)
    assert quality.u_matrix.tolist() == [[1.5, 1, 1.5], [2, 2, 2], [1.5, 1, 1.5]]
    with pytest.raises(AttributeError):
        quality.distortion = 0


def test_purity_and_nmi():
    X, y = blobs(n_classes=6)
    som = SOM((2, 2)).fit(X)
    quality = som.evaluate(ragged(X), np.array(list("abcdef"))[y])
    assert quality.nmi == pytest.approx(normalized_mutual_info_score(y, som.labels_))
    assert quality.purity == pytest.approx(pd.crosstab(som.labels_, y).max(axis=1).sum() / len(y))
    assert som.evaluate(X).purity is None


def test_bad_shapes_and_names():
    frame = pd.DataFrame(blobs()[0], columns=list("abcd"))
    som = SOM((3, 3)).fit(frame)
    np.testing.assert_array_equal(som.predict(frame[list("dcba")].assign(e=1)), som.labels_)
    with refused(r"shape \(rows, features\)"):
        som.predict(np.zeros(4))
    with refused("lacks 'c'"):
        som.predict(frame.rename(columns={"c": "z"}))
    with refused("3 features.*expecting 4"):
        som.predict(np.zeros((2, 3)))
    with refused("no rows"):
        SOM().fit(frame[:0])
    with refused("not fitted"):
        SOM().predict(frame)


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (4, 1), (2, 3), None])
@pytest.mark.parametrize("init", ["pca", "sample", "random"])
def test_small_maps_train_on_one_integer_feature(shape, init):
    X = np.arange(100)[:, None]
    som = SOM(shape, init=init, random_state=0).fit(X)
    assert som.codebook_.shape == (*(shape or (8, 8)), 1)
    assert som.evaluate(X).quantization_error <= (25 if shape == (1, 1) else 11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": (5, 4), "topology": "hexagonal", "toroidal": True}, "even number of rows"),
        ({"shape": (0, 3)}, "shape"),
        ({"shape": 5}, "shape"),
        ({"n_epochs": 0}, "n_epochs"),
        ({"sigma_start": 1, "sigma_end": 2}, "sigma_end"),
        ({"sigma_end": 0}, "sigma_end"),
        ({"distance": "dtw", "missing": "ignore"}, "dtw.*missing"),
        ({"distance": "cross_correlation", "missing": "ignore"}, "cross_correlation.*missing"),
        ({"dtw_band": 2}, "dtw_band"),
        ({"distance": "taxi"}, "'taxi'"),
        ({"shape": (2, 2), "init": np.zeros((3, 3, 4))}, "init"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_impossible_arguments_are_refused_by_name(arguments, message):
    with refused(message):
        SOM(**arguments).fit(blobs()[0])


def test_u_matrix_of_a_line():
    assert SOM.from_codebook([[[0], [1], [4]]]).evaluate(column(0)).u_matrix.tolist() == [[1, 1, 2, 3, 3]]


def test_prototypes_are_in_the_original_units():
    som = SOM((1, 1), normalization="zscore").fit(column(10, 30))
    som.codebook_ = [[[1]]]
    assert som.prototypes().item() == 30 and not hasattr(som, "labels_")
    with refused("learnt from data"):
        SOM.from_codebook([[[1]]], normalization="zscore")


@pytest.mark.parametrize("normalization", ["zscore", "robust", "01scale"])
def test_a_constant_column_is_not_blown_up(normalization):
    som = SOM((1, 1), normalization=normalization).fit(ragged(np.full((1000, 1), 0.1)))
    assert som.transform(column(0.2)).item() == pytest.approx(0.1)


def test_quartiles_of_many_rows_are_close(rng, monkeypatch):
    monkeypatch.setattr("distsom._quantizer.normalizations.Robust.n_sampled", lambda *_: 20_000)
    X = np.sort(rng.random((200_000, 1)), axis=0)
    learnt = SOM((1, 1), n_epochs=1, normalization="robust").fit(X)._setup.normalization
    median, spread = learnt.center, learnt.scale
    assert median == pytest.approx(0.5, abs=0.014) and spread == pytest.approx(0.5, abs=0.028)


def test_missing_cells():
    som, row = SOM.from_codebook([[[0, 0], [10, 20]]], missing="ignore"), np.array([[9, NAN]])
    assert som.assign(row).iloc[0].tolist() == [1, 0, 1, np.sqrt(2)]
    assert som.impute(row).tolist() == [[9, 20]]
    assert som.evaluate(row, sigma=1).distortion == pytest.approx(2 + 162 * np.exp(-0.5))
    both = np.array([[NAN, NAN], [9, NAN]])
    assert som.assign(both)[["node", "row", "column"]].iloc[0].tolist() == [-1, -1, -1]
    quality = som.evaluate(both)
    assert (quality.n_samples, quality.n_unassigned, quality.quantization_error) == (2, 1, np.sqrt(2))
    assert SOM((1, 1), missing="ignore").fit([[1, NAN], [3, 4], [NAN, NAN]]).codebook_.tolist() == [[[2, 4]]]


@pytest.mark.parametrize(
    ("distance", "row", "filled"), [("cosine", [10, 20, NAN], 40), ("correlation", [7, 5, NAN], 1)]
)
def test_impute_scales_a_shape_to_the_row(distance, row, filled):
    som = SOM.from_codebook([[[1, 2, 4]]], distance=distance, missing="ignore")
    assert som.impute([row])[0, 2] == pytest.approx(filled)


@pytest.mark.parametrize("normalization", NORMALIZATIONS)
def test_every_normalization_learns_from_and_fills_rows_with_gaps(rng, normalization):
    truth = blobs(n_features=12)[0] * 10 + 100
    X = np.where(rng.random(truth.shape) < 0.05, NAN, truth)
    filled = SOM((4, 4), normalization=normalization, missing="ignore").fit(ragged(X)).impute(X)
    np.testing.assert_array_equal(filled[~np.isnan(X)], X[~np.isnan(X)])
    assert np.abs(filled - truth)[np.isnan(X)].mean() < 14


def test_a_bad_cell_is_named():
    X = np.ones((20, 3))
    X[12, 1] = NAN
    with refused("row 13: column 'b' is empty.*missing=\"ignore\""):
        SOM().fit(pd.DataFrame(X, columns=list("abc")))
    with refused("row 13: column '1' is empty"):
        SOM().fit(ragged(np.ma.masked_equal(np.nan_to_num(X), 0)))
    with refused("row 13: column '1' holds inf"):
        SOM(missing="ignore").fit(np.nan_to_num(X, nan=np.inf))
    with refused("row 2: the weight -1"):
        SOM().fit(X[:2], sample_weight=[1, -1])
    with refused("row 3: column 'a' holds 'oops'"):
        SOM().fit(pd.DataFrame({"a": ["1", "2", "oops"], "b": [1, 2, 3]}))


def test_dtw_forgives_a_shift():
    assert SOM.from_codebook([[[0, 0, 1, 0]]], distance="dtw").transform([[0, 1, 0, 0]]).item() == 0


def test_node_statistics():
    som = SOM.from_codebook([[[0], [10]]])
    frame = pd.DataFrame({"x": [0, 1], "v": [0.2, 0.6], "w": [3, 1], "kind": ["a", "b"]})
    data = distsom.open_dataset(frame, features="x", label="kind", weight="w")
    for values in ("v", ragged(frame.v.to_numpy())):
        found = som.node_statistics(data, values=values)
        np.testing.assert_allclose([found.mean.ravel(), found.std.ravel()], [[0.3, NAN], [np.sqrt(0.03), NAN]])
        assert found.count.ravel().tolist() == [4, 0] and found.label_counts.tolist() == [[[3, 1], [0, 0]]]
        assert found.majority_label.tolist() == [["a", None]]
    assert som.node_statistics(data).names == ("x",)


def test_groups_reach_the_rows():
    som = SOM.from_codebook([[[0], [1], [10]]])
    for method in ("ward", "kmeans"):
        assert som.cluster_nodes(2, method=method).tolist() == [[0, 0, 1]]
    assert SOM.from_codebook([[[0], [4], [10]]]).cluster_nodes(2, weights=[9, 9, 0.1]).tolist() == [[0, 1, 1]]
    som.node_groups_ = np.array([["A", "A", "B"]])
    assert som.assign(column(10, 0, 1)).group.tolist() == ["B", "A", "A"]
    som.codebook_ = som.codebook_[:, ::-1]
    assert "group" not in som.assign(column(1)) and som.predict(column(10)) == 0


@pytest.mark.parametrize("distance", DISTANCES)
def test_every_distance_trains_and_is_saved(tmp_path, distance):
    X, y = blobs(n_features=10)
    som = SOM((4, 4), n_epochs=8, distance=distance, normalization="fwn", topology="hexagonal").fit(ragged(X))
    som.save(tmp_path / "som.npz")
    assert distsom.load_model(tmp_path / "som.npz").evaluate(X, y).to_dict() == som.evaluate(X, y).to_dict()
    assert som.evaluate(X, y).purity > 0.9


def test_a_huge_map_needs_no_nodes_by_nodes_array(rng):
    X = rng.random((3000, 2))
    SOM((2, 2), n_epochs=1).fit(X).evaluate(X)
    tracemalloc.start()
    quality = SOM((300, 300), n_epochs=2, topology="hexagonal").fit(X).evaluate(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert quality.hits.sum() == 3000 and peak < 200e6


@pytest.mark.parametrize(("width", "plan"), [(20, TreePlan), (120, TreePlan), (120, ProjectedPlan)])
def test_pruning_changes_no_bit_of_a_model(rng, monkeypatch, width, plan):
    X = (rng.normal(size=(9000, 3)) @ rng.normal(size=(3, width)) + rng.normal(size=(9000, width)) / 10).astype("f4")
    searched, recall = [], plan.recall
    if plan is ProjectedPlan:
        monkeypatch.setattr("distsom._numerics.search.euclidean.WIDEST", 0)
    monkeypatch.setattr(plan, "recall", lambda *arguments: searched.append(len(arguments[1])) or recall(*arguments))
    pruned = SOM((25, 25), n_epochs=4, n_passes=None).fit(X).codebook_
    assert sum(searched) >= 4 * len(X)
    searched.clear()
    monkeypatch.setattr("distsom._numerics.search.euclidean._LEAST_ROWS", 10**9)
    np.testing.assert_array_equal(SOM((25, 25), n_epochs=4, n_passes=None).fit(X).codebook_, pruned)
    assert not searched
