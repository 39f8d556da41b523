import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from distsom._numerics.jit import frozen
from distsom._numerics.processors import tile_shape
from distsom._numerics.quads import MULTIPLIER
from distsom._numerics.search import DriftingSearch, EuclideanSearch, Hints, boxes
from distsom._numerics.search.base import Ranks
from distsom._numerics.search.boxes import BoxSearch
from distsom._numerics.search.byte_plan import BytePlan
from distsom._numerics.search.plans import FullPlan, ProjectedPlan, first_rows
from distsom._numerics.search.sweep import CellSearch
from distsom._numerics.search.table import standardize
from distsom._numerics.search.tree import TreePlan
from distsom._numerics.simd import GROUP
from tests.support import ROOT

KINDS = ["plain", "flat", "ties", "duplicates", "offset", "constant", "far clusters", "tiny", "huge", "outliers"]


def make(kind, rng, n_rows, n_nodes, width, dtype):
    points = rng.normal(size=(n_rows + n_nodes, width))
    if kind != "plain":
        points = rng.normal(size=(len(points), 2)) @ rng.normal(size=(2, width)) + 0.02 * points
    if kind == "ties":
        points = np.round(points)
    elif kind == "duplicates":
        points = points[rng.integers(7, size=len(points))]
    elif kind == "offset":
        points += 1e5 if dtype == np.float32 else 1e13
    elif kind == "constant":
        points[:, rng.random(width) < 0.6] = 1234.5
    elif kind == "far clusters":
        points = points * 1e-2 + rng.choice([-1e4, 0, 1e4], size=(len(points), 1))
    elif kind == "outliers":
        points[rng.random(len(points)) < 0.02] *= 1e6
        points[:3] *= 1e20
    elif kind in ("tiny", "huge"):
        points *= 1e-30 if kind == "tiny" else 1e30
    points = points.astype(dtype)
    return frozen(points[:n_rows]), frozen(points[n_rows:], np.float64)


def matched(plan, rows, nodes, wanted, integers=False):
    points, out = standardize(nodes), Ranks.empty(len(rows), wanted)
    plan = plan(points, EuclideanSearch(nodes)._axes())
    plan = plan.in_integers(points) if integers else plan
    plan.run(rows, plan.order(rows, first_rows(len(rows))), out)
    return np.stack(out)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_every_plan_gives_the_direct_float64_result(kind, dtype):
    rng = np.random.default_rng(KINDS.index(kind))
    for width, n_nodes in [(1, 150), (2, 1), (3, 2), (7, 9), (27, 400), (32, 65), (64, 130), (200, 300)]:
        rows, nodes = make(kind, rng, int(rng.integers(1, 700)), n_nodes, width, dtype)
        truth = cdist(rows, nodes)
        ranked = np.argsort(truth, axis=1, kind="stable")
        full = matched(FullPlan, rows, nodes, 3)
        for rank, found in enumerate(full[0, :n_nodes].astype(int)):
            every = np.arange(len(rows))
            np.testing.assert_allclose(truth[every, found], truth[every, ranked[:, rank]], rtol=1e-14)
            if kind in ("ties", "duplicates", "plain"):  # elsewhere cdist's own rounding may break a near tie
                np.testing.assert_array_equal(found, ranked[:, rank])
        np.testing.assert_allclose(full[1, 0], truth.min(axis=1), rtol=1e-14)
        for plan in (FullPlan, TreePlan, ProjectedPlan, BytePlan):
            for wanted in (1, 2, 3):
                np.testing.assert_array_equal(matched(plan, rows, nodes, wanted), full[:, :wanted])
                if plan is FullPlan or (plan is TreePlan and width <= 64):
                    np.testing.assert_array_equal(matched(plan, rows, nodes, wanted, True), full[:, :wanted])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_boxes_give_the_result_of_a_sweep_over_all_nodes(kind, dtype):
    rng = np.random.default_rng(KINDS.index(kind))
    for width, n_nodes in [(1, 150), (3, 17), (27, 400), (32, 65), (100, 90)]:
        rows, nodes = make(kind, rng, 600, n_nodes, width, dtype)
        for cells in (rows, np.where(rng.random(rows.shape) < 0.2, dtype(np.nan), rows)):
            for name in ("euclidean", "manhattan", "chebyshev"):
                search, sweep = BoxSearch(nodes, name), CellSearch(nodes, name)
                found, expected = search.nearest(cells, second=True), sweep.nearest(cells, second=True)
                np.testing.assert_allclose(found.distance, expected.distance, rtol=1e-14)
                np.testing.assert_array_equal(search.recall(cells, Hints())[:2], found[:2])
                if name != "euclidean" or kind != "outliers":  # There rounding alone parts the nodes.
                    np.testing.assert_array_equal([found.node, found.second], [expected.node, expected.second])


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "chebyshev"])
def test_boxes_skip_most_nodes(rng, name):
    rows, nodes = make("flat", rng, 20_000, 1000, 20, np.float32)
    with mock.patch.object(boxes, "_search", wraps=boxes._search) as search:
        BoxSearch(nodes, name).nearest(rows)
    slots_ever_used = np.count_nonzero(search.call_args.args[4].groups)
    assert 0 < slots_ever_used < 1000 / GROUP / 2


@pytest.mark.parametrize(
    ("kind", "width", "expected"),
    [
        ("flat", 30, TreePlan),
        ("flat", 300, TreePlan),
        ("flat", 5000, ProjectedPlan),
        ("plain", 20, FullPlan),
        ("plain", 300, BytePlan if MULTIPLIER.cost < 2 else FullPlan),
    ],
)
def test_the_probe_prunes_only_where_that_pays(rng, kind, width, expected):
    rows, nodes = make(kind, rng, 5000, 1000, width, np.float32)
    assert type(EuclideanSearch(nodes)._plan(rows, 1)) is expected


@pytest.mark.parametrize("kind", KINDS)
def test_hints_spare_searches_and_change_no_result(rng, kind, monkeypatch):
    rows, nodes = make(kind, rng, 500, 40, 5, np.float32)
    searched, match, search, hints = [], DriftingSearch._match, None, Hints()
    monkeypatch.setattr(DriftingSearch, "_match", lambda *args: searched.append(len(args[2])) or match(*args))
    step, weights = np.median(cdist(rows, nodes).min(axis=1)) / 100, rng.random(len(rows))
    for number in range(12):
        nodes = nodes + step * rng.normal(size=nodes.shape) * (rng.random((40, 1)) < 0.3)
        search = DriftingSearch(nodes, search)
        expected, *expected_sums = EuclideanSearch(nodes).tally(rows, weights, Hints())
        for _ in range({3: 0, 6: 2}.get(number, 1)):  # a pass may miss a block, or run on it twice
            found, *sums = search.tally(rows, weights, hints)
            np.testing.assert_array_equal(found[:2], expected[:2])
            np.testing.assert_array_equal(np.hstack(sums), np.hstack(expected_sums))
    assert searched[-1] < 250 or kind in ("ties", "duplicates", "constant")


def test_a_kept_order_spares_sorting_and_changes_no_result(rng, monkeypatch):
    rows, hints, sortings, order = make("flat", rng, 3000, 0, 30, np.float32)[0], Hints(), [], TreePlan.order
    monkeypatch.setattr(TreePlan, "order", lambda *args: sortings.append(len(args[2])) or order(*args))
    for _ in range(5):
        nodes = frozen(rng.permutation(rows)[:1000], np.float64)
        search = EuclideanSearch(nodes)
        assert type(search._plan(rows, 1)) is TreePlan
        sortings.clear()
        first = hints.order is None
        np.testing.assert_array_equal(search.recall(rows, hints)[:2], matched(FullPlan, rows, nodes, 1)[:, 0])
        assert sortings == [3000] * first


def test_wide_rows_go_in_the_order_of_their_last_winners(rng, monkeypatch):
    rows, nodes = make("flat", rng, 3000, 500, 300, np.float32)
    hints, orders, run = Hints(), [], ProjectedPlan.run
    monkeypatch.setattr("distsom._numerics.search.euclidean.WIDEST", 0)
    monkeypatch.setattr(ProjectedPlan, "run", lambda *args: orders.append(args[2]) or run(*args))
    last = EuclideanSearch(nodes).recall(rows, hints).node
    moved = frozen(rng.permutation(nodes))
    np.testing.assert_array_equal(
        EuclideanSearch(moved).recall(rows, hints)[:2], matched(FullPlan, rows, moved, 1)[:, 0]
    )
    np.testing.assert_array_equal(last[orders[-1]], np.sort(last))


def test_a_single_node_has_no_second():
    assert EuclideanSearch(np.zeros((1, 2))).nearest(np.ones((3, 2)), second=True).second.tolist() == [-1] * 3


def test_threads_share_one_plan(rng):
    search, rows = EuclideanSearch(rng.random((400, 200))), rng.random((4096, 200))
    with ThreadPoolExecutor(8) as pool:
        plans = list(pool.map(lambda _: search._plan(rows, 1), range(8)))
    assert all(plan is plans[0] for plan in plans)


def test_tiles_fit_the_registers():
    assert tile_shape("x86_64-linux", "+avx,+avx512f") == (32, 8)
    assert tile_shape("x86_64-linux", "+avx,-avx512f") == tile_shape("arm64-apple", "+neon") == (16, 6)


def test_the_search_is_right_on_a_cpu_with_no_vector_extensions():
    test = f"{__file__}::test_every_plan_gives_the_direct_float64_result[ties-float32]"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test], env=environment, cwd=ROOT, check=True
    )
