"""The kernels against the CPU's search, bit for bit, on data that is hard on low precision."""

import numpy as np
import pytest

from distsom._numerics.cuda.seat import Seat
from distsom._numerics.search import EuclideanSearch
from distsom._numerics.search.angular import CosineSearch
from distsom._numerics.search.missing import SkippingSearch
from distsom._numerics.sums import distance_totals


def plain(rng, n_rows, n_nodes, width):
    return rng.normal(size=(n_rows, width)), rng.normal(size=(n_nodes, width))


def far_from_zero(rng, *sizes):
    return [points + 1e5 for points in plain(rng, *sizes)]


def tiny(rng, *sizes):
    scale = rng.choice([1e-25, 1e-40])
    return [points * scale for points in plain(rng, *sizes)]


def mixed_units(rng, n_rows, n_nodes, width):
    scales = 10 ** rng.uniform(-6, 6, width)
    return [points * scales for points in plain(rng, n_rows, n_nodes, width)]


def ties(rng, n_rows, n_nodes, width):
    return rng.integers(-1, 2, (n_rows, width)) / 10, rng.integers(-1, 2, (n_nodes, width)) / 10


def tight_clumps(rng, n_rows, n_nodes, width):
    """Nodes differ by about as little as the scores can tell."""
    clumps, spread = rng.normal(size=(3, width)), 10 ** rng.uniform(-5, -2)
    return [clumps[rng.integers(3, size=len(p))] + p * spread for p in plain(rng, n_rows, n_nodes, width)]


def far_rows(rng, n_rows, *sizes):
    rows, nodes = plain(rng, n_rows, *sizes)
    return rows * 10 ** rng.uniform(-3, 8, (n_rows, 1)), nodes


def one_far_node(rng, *sizes):
    rows, nodes = plain(rng, *sizes)
    nodes[0] *= 1e7
    return rows, nodes


def equal_nodes(rng, *sizes):
    rows, nodes = plain(rng, *sizes)
    return rows, nodes * 0 + nodes[0]


def zeros_and_gaps(rng, *sizes):
    rows, nodes = plain(rng, *sizes)
    rows[1::7], rows[2::5, -1], nodes[1::9] = 0, np.nan, 0
    return rows, nodes


KINDS = [
    plain,
    far_from_zero,
    tiny,
    mixed_units,
    ties,
    tight_clumps,
    far_rows,
    one_far_node,
    equal_nodes,
    zeros_and_gaps,
]
SIZES = [
    (1, 1, 1),
    (33, 2, 3),
    (700, 64, 16),
    (3000, 65, 17),
    (60_000, 300, 2),
    (5000, 1024, 50),
    (515, 130, 61),
    (300, 90, 784),
]


def on_gpu(search, rows, weights):
    return Seat(stays=False).filled(lambda: (search.gpu_cells(rows), weights))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("distance", [EuclideanSearch, CosineSearch])
@pytest.mark.parametrize("kind", KINDS)
def test_nodes_distances_and_sums_are_the_cpus(kind, distance, dtype, rng):
    for sizes in SIZES:
        rows, nodes = kind(rng, *sizes)
        rows, search = rows.astype(dtype), SkippingSearch(distance(nodes))
        weights = rng.exponential(size=len(rows)) * (rng.random(len(rows)) > 0.1)
        there, expected = on_gpu(search, rows, weights), search.nearest(rows, second=True)
        np.testing.assert_array_equal(search.on_gpu().nearest(there, second=True), expected, str(sizes))
        np.testing.assert_array_equal(search.on_gpu().nearest(there)[:2], expected[:2], str(sizes))

        beyond = np.nanmedian(expected.distance)
        subsets = [np.arange(len(rows)), np.flatnonzero(expected.distance > beyond)]
        for totals, chosen in zip(search.on_gpu().tally(there, beyond), subsets, strict=True):
            node, own = expected.node[chosen], weights[chosen]
            counts, sums = search.sums(rows[chosen], node, own)
            np.testing.assert_array_equal(totals.sums, sums, str(sizes))
            np.testing.assert_array_equal(totals.weight, counts[:, 0])
            assert totals.n_rows.sum() == (node >= 0).sum()
            errors = totals.distance.sum(), totals.squared.sum()
            np.testing.assert_allclose(errors, distance_totals(node, expected.distance[chosen], own)[1:], rtol=1e-12)


def test_against_a_direct_search(rng):
    rows, nodes = plain(rng, 2000, 200, 30)
    search, distances = EuclideanSearch(nodes), np.linalg.norm(rows[:, None] - nodes, axis=2)
    match = search.on_gpu().nearest(on_gpu(search, rows, np.ones(2000)), second=True)
    np.testing.assert_array_equal([match.node, match.second], distances.argsort(axis=1)[:, :2].T)
    np.testing.assert_allclose(match.distance, distances.min(axis=1), rtol=1e-14)


@pytest.mark.parametrize("sizes", [(1_500_000, 5, 3), (2000, 70_000, 8), (5, 3, 700_000)])
def test_many_rows_many_nodes_and_many_features(sizes, rng):
    rows, nodes = plain(rng, *sizes)
    search = EuclideanSearch(nodes)
    there, expected = on_gpu(search, rows, np.ones(len(rows))), search.nearest(rows)
    np.testing.assert_array_equal(search.on_gpu().nearest(there)[:2], expected[:2])
    sums = search.sums(rows, expected.node, np.ones(len(rows)))[1]
    np.testing.assert_array_equal(search.on_gpu().tally(there)[0].sums, sums)
