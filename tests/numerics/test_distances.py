import numpy as np
import pytest

from distsom._quantizer.distances import parse_distance
from tests import reference
from tests.support import DISTANCES


def build_search(nodes, name, band=None, missing=False):
    distance = parse_distance(name, band)
    return distance.search_with_gaps(nodes) if missing else distance.search(nodes)


def check(search, rows, truth):
    match, ranked = search.nearest(rows, second=True), np.argsort(truth.round(12), axis=1, kind="stable")
    np.testing.assert_allclose(search.distances(rows), truth, atol=1e-12)
    np.testing.assert_array_equal([match.node, match.second], ranked[:, :2].T)
    np.testing.assert_array_equal(search.nearest(rows).node, match.node)
    np.testing.assert_allclose(match.distance, truth.min(axis=1), atol=1e-12)


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize("n_nodes", [5, 70])
def test_search_equals_the_definition(rng, name, n_nodes):
    rows, nodes = rng.normal(size=(20, 6)), rng.normal(size=(n_nodes, 6))
    rows[0] = nodes[1] = 0
    rows[1] = nodes[2] = 0.1
    nodes[4] = nodes[3]
    check(build_search(nodes, name), rows, reference.distances(name, rows, nodes))


@pytest.mark.parametrize("band", [0, 1, 3, 100])
def test_dtw_skips_no_winner_within_a_band(rng, band):
    rows, nodes = (rng.normal(size=(n, 10)).cumsum(axis=1) for n in (8, 100))
    check(build_search(nodes, "dtw", band=band), rows, reference.distances("dtw", rows, nodes, band))


@pytest.mark.parametrize("name", DISTANCES[:5])
def test_missing_cells_are_skipped(rng, name):
    rows, nodes = rng.normal(size=(30, 8)), rng.normal(size=(40, 8))
    rows[:, 3:][rng.random((30, 5)) < 0.3] = np.nan
    check(build_search(nodes, name, missing=True), rows, reference.distances(name, rows, nodes))


@pytest.mark.parametrize("name", DISTANCES)
def test_no_rows_give_no_matches(name):
    search, rows = build_search(np.eye(3), name), np.empty((0, 3))
    node = search.nearest(rows).node
    assert node.shape == (0,) and search.distances(rows).shape == (0, 3)
    assert not search.sums(rows, node, np.empty(0))[1].any()


@pytest.mark.parametrize(
    ("name", "rows", "mean"),
    [
        ("cosine", [[0, 3, 4, 0, 0], [0, 300, 400, 0, 0]], [0, 0.6, 0.8, 0, 0]),
        ("correlation", [[0, 1, 2, 0, 0], [0, -1, -2, 0, 0]], [0, 1, 2, 0, 0]),
        ("cross_correlation", [[1, 2, 0, 0, 0], [0, 0, 0, -1, -2]], [0, 1, 2, 0, 0]),
        ("dtw", [[0, 0, 1, 2, 0], [0, 1, 1, 2, 0]], [0, 1, 2, 0, 0]),
    ],
)
def test_rows_are_aligned_before_they_are_averaged(name, rows, mean):
    search = build_search(np.array([[0.0, 1, 2, 0, 0]]), name)
    counts, sums = search.sums(np.array(rows, float), np.zeros(2, np.int64), np.ones(2))
    np.testing.assert_allclose((sums / counts)[0], mean)
