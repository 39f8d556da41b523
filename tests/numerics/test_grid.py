import itertools

import numpy as np
import pytest

from distsom._numerics.grid import Grid
from tests import reference

GRIDS = [
    Grid(shape, hexagonal, toroidal)
    for shape, hexagonal, toroidal in itertools.product(
        [(1, 1), (1, 5), (4, 1), (2, 2), (4, 5), (5, 3)], *[(False, True)] * 2
    )
    if not (hexagonal and toroidal and shape == (5, 3))
]


def on_grid(grid):
    return reference.grid_distances(grid.shape, grid.hexagonal, grid.toroidal)


@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_smoothing_and_adjacency_follow_the_grid(rng, grid):
    values, (a, b) = rng.normal(size=(grid.size, 3)), np.indices((grid.size, grid.size))
    for sigma, bubble in itertools.product([0.3, 1, 2, 2.7], [False, True]):
        expected = reference.neighborhood(on_grid(grid), sigma, bubble) @ values
        np.testing.assert_allclose(grid.smooth(values, sigma, bubble), expected, atol=1e-12)
    np.testing.assert_array_equal(grid.adjacent(a, b), on_grid(grid) < (1.01 if grid.hexagonal else 1.42))


@pytest.mark.parametrize(
    "grid", [Grid((4, 5), *options) for options in itertools.product((False, True), repeat=2)], ids=str
)
def test_a_node_of_the_u_matrix_is_the_mean_of_its_edges(rng, grid):
    nodes = rng.normal(size=(grid.size, 2))
    edges, lengths = np.isclose(on_grid(grid), 1), reference.distances("euclidean", nodes, nodes)
    u = grid.u_matrix(nodes)
    assert u.shape == (7 + grid.toroidal, 9 + grid.toroidal)
    np.testing.assert_allclose(u[::2, ::2].ravel(), (lengths * edges).sum(axis=1) / edges.sum(axis=1))


def test_hexagonal_edges_lie_from_left_to_right():
    u = Grid((3, 2), hexagonal=True).u_matrix(np.array([0, 1, 10, 30, 100, 300.0]))
    assert u[1].tolist() == [10, 9, 29] and u[3].tolist() == [90, 290, 270]


def test_inner_hexagonal_nodes_have_six_neighbours_at_distance_one():
    points = Grid((11, 7), hexagonal=True).positions()
    neighbours = np.isclose(reference.distances("euclidean", points, points), 1).sum(axis=1)
    assert (neighbours.reshape(11, 7)[1:-1, 1:-1] == 6).all()
