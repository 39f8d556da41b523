"""Maps with a linear model at each node, and the figures that judge predictions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score

import distsom
from distsom import SOM, KMeans, SOMClassifier, SOMRegressor
from distsom._numerics.agreement import adjusted_rand_index
from distsom._numerics.grid import Grid
from distsom._numerics.node_lines import LineFitting
from tests.support import before_each_pass, blobs, ragged, refused, run

X = np.random.default_rng(0).uniform(-1, 1, (3000, 3))
SMOOTH = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]


def test_each_line_is_a_ridge_regression_weighted_by_the_grid(rng):
    grid, nodes, node, weights = Grid((2, 3), hexagonal=True), X[:6], rng.integers(6, size=200), rng.random(200)
    fitting = LineFitting(grid, nodes, np.full(3, 0.2), np.eye(3))
    sums = fitting.sums(X[:200], node, SMOOTH[:200, None], weights[:, None])
    lines = fitting.lines(sums, 0.8, 0.5, np.zeros((6, 1)), np.tile([-9.0, 9], (6, 1, 1)))
    for own, place in enumerate(grid.positions()):
        nearness = np.exp(-((grid.positions()[node] - place) ** 2).sum(axis=1) / (2 * 0.8**2))
        expected = Ridge(0.5).fit(X[:200], SMOOTH[:200], weights * nearness).predict(X[-9:])
        np.testing.assert_allclose(lines.values(X[-9:], nodes, np.full(9, own))[:, 0], expected, atol=1e-7)


def test_lines_are_chosen_for_a_smooth_target_despite_wild_ones_in_no_more_passes(rng):
    y = np.where(rng.random(len(X)) < 0.05, 50, SMOOTH)
    y[::11] = np.nan
    errors, counts = {}, {}
    for kind in ("auto", "median"):
        with before_each_pass((passes := []).append):
            model = SOMRegressor((6, 6), node_model=kind, n_passes=5).fit(ragged(X), y)
        errors[kind], counts[kind] = np.abs(model.predict(X) - SMOOTH).mean(), len(passes)
    assert errors["auto"] < 0.4 * errors["median"]
    assert counts["auto"] == counts["median"]


def test_medians_are_chosen_for_noise(rng):
    model = SOMRegressor((2, 2)).fit(X, rng.normal(size=len(X)))
    assert not hasattr(model, "node_slopes_")
    assert model._fitted().chosen() == {"node_model": "median"}


@pytest.mark.filterwarnings("ignore:These rows lie")
def test_far_and_incomplete_rows_stay_within_the_targets_and_the_file_keeps_it_all(tmp_path):
    y = np.column_stack([SMOOTH, 100 * X[:, 0]])
    y[::3, 1] = np.nan
    SOMRegressor((5, 5), missing="ignore").fit(X, y).save(tmp_path / "map.npz")
    model = distsom.load_model(tmp_path / "map.npz")
    found = model.predict(np.concatenate([1e6 * X[:50], [[0.5, np.nan, 0.1], [np.nan] * 3]]))
    assert ((found[:-1] >= np.nanmin(y, axis=0)) & (found[:-1] <= np.nanmax(y, axis=0))).all()
    assert found[-2, 1] == pytest.approx(50, abs=5)
    assert np.isnan(found[-1]).all()
    node = model.assign(X[:1]).node[0]
    row, column = divmod(node, 5)
    by_hand = model.node_intercepts_[row, column] + model.node_slopes_[row, column] @ (
        X[0] - model.codebook_[row, column]
    )
    np.testing.assert_allclose(model.assign(X[:1]).filter(like="prediction").iloc[0], by_hand)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_wide_rows_get_lines_along_their_principal_axes(form, rng):
    wide = X[:900] @ rng.normal(size=(3, 60))
    model = SOM((3, 3)).fit(wide).calibrate(form(wide), X[:900, 0] + 0.5, node_model="linear")
    assert model.score(form(wide), X[:900, 0] + 0.5) > 0.99


def test_the_commands_take_the_node_model(in_tmp):
    np.savetxt("rows.csv", np.column_stack([X, SMOOTH])[:100], delimiter=",", header="a,b,c,y", comments="")
    run("fit", "som", "rows.csv", "--label", "y", "--shape", "2x2", "--node-model", "linear", "-o", "lines.npz")
    run("calibrate", "lines.npz", "rows.csv", "--node-model", "median", "-o", "medians.npz")
    assert "node_slopes" in run("info", "lines.npz")
    assert "node_slopes" not in run("info", "medians.npz")
    with refused("applies to values"):
        SOM((2, 2)).fit(X).calibrate(X, X[:, 0] > 0, node_model="linear")


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("kind", [SOMRegressor, SOMClassifier])
def test_a_map_that_predicts_has_the_maps_own_figures_of_all_rows(kind):
    y = np.where(X[:, 0] < 0, np.nan, SMOOTH if kind is SOMRegressor else SMOOTH > 0.5)
    model = kind((3, 3)).fit(X, y)
    quality, plain = model.evaluate(ragged(X), y), SOM.from_codebook(model.codebook_).evaluate(X)
    assert quality.quantization_error == pytest.approx(plain.quantization_error)
    np.testing.assert_array_equal(quality.hits, plain.hits)
    assert model.score(X, y) == pytest.approx(model.score(X[X[:, 0] >= 0], y[X[:, 0] >= 0]))


def test_bias_and_nmad(rng):
    model, copies = SOMRegressor((3, 3)).fit(X, SMOOTH), rng.integers(3, size=len(X))
    errors = np.repeat(model.predict(X) - (SMOOTH + 0.3), copies)
    quality = model.evaluate(ragged(X), SMOOTH + 0.3, copies)
    assert quality.bias == pytest.approx(np.median(errors))
    assert quality.nmad == pytest.approx(1.4826 * np.median(np.abs(errors - np.median(errors))))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_the_adjusted_rand_index_is_scikit_learns(pairs):
    left, right = np.transpose(pairs)
    table = sparse.coo_array((np.ones(len(left)), (left, right))).tocsr()
    assert adjusted_rand_index(table) == pytest.approx(adjusted_rand_score(left, right), abs=1e-12)


def test_ari_is_that_of_the_clusters_nodes_or_groups():
    rows, y = blobs(n_classes=5)
    som, kmeans = SOM((3, 3)).fit(rows), KMeans(4, random_state=0).fit(rows)
    for model in (som, kmeans):
        assert model.evaluate(rows, y).ari == pytest.approx(adjusted_rand_score(y, model.labels_))
    som.cluster_nodes(3)
    assert som.evaluate(rows, y).ari == pytest.approx(adjusted_rand_score(y, som.assign(rows).group))
    assert som.evaluate(rows).ari is None
