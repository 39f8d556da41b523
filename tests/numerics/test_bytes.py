"""Rows in bytes, and the search that probes groups of nodes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding, ir
from scipy.spatial.distance import cdist

from distsom._numerics import quads
from distsom._numerics.compiler import FEATURES
from distsom._numerics.offsets import Offsets
from distsom._numerics.processors import LEVELS, Processor
from distsom._numerics.search import EuclideanSearch, Probes
from distsom._numerics.search.codes import encode
from distsom._numerics.search.groups import first_middles, regroup, unit_frame
from distsom._numerics.search.probing import ProbingSearch, framed
from distsom._numerics.sums import sum_by_node
from distsom._numerics.widening import widened
from tests.support import ROOT, blobs


@pytest.mark.parametrize("width", [1, 15, 16, 70])
def test_codes_know_their_error(rng, width):
    rows = rng.standard_cauchy((50, width)).astype("f4") * (rng.random((50, 1)) < 0.9)
    codes = encode(rows, unit_frame(width))
    cells = codes.cells[:, :width].astype(float)
    assert not codes.cells[:, width:].any() and set(np.abs(cells).max(axis=1)) == {0, 127}
    errors = np.linalg.norm(rows - cells * codes.units[:, None], axis=1)
    assert (np.abs(codes.errors - errors) <= 1e-6 * np.linalg.norm(rows, axis=1)).all()
    np.testing.assert_array_equal(codes.starts.view("i4"), -128 * cells.sum(axis=1))


@pytest.mark.parametrize(("n_nodes", "width", "count"), [(1, 3, 1), (50, 20, 3), (700, 100, 1), (2500, 33, 9)])
def test_probing_every_group_gives_the_lowest_integer_scores(rng, n_nodes, width, count):
    frame = unit_frame(width)
    points, rows = framed(rng.normal(size=(n_nodes, width)), frame), encode(rng.normal(size=(77, width)), frame)
    groups, _ = regroup(points, first_middles(points)[: 1 if n_nodes > 2000 else None])
    nodes = encode(points, unit_frame(points.shape[1]))
    scores = nodes.norms - 2 * rows.cells.astype(float) @ nodes.cells.T * rows.units[:, None] * nodes.units
    found = groups.nearest(rows, Probes(groups.n_groups), count)
    expected, blur = np.sort(scores, axis=1)[:, :count], 2.0**-12 * np.abs(scores).max()
    np.testing.assert_allclose(np.take_along_axis(scores, found.node, axis=1), expected, atol=blur)
    np.testing.assert_allclose(found.score, expected, atol=blur)


def test_more_probes_find_more_and_a_row_does_not_depend_on_its_company():
    points = blobs(4000, 48, 300)[0]
    rows, nodes = points[:3000], points[3000:]
    truth, shares = cdist(rows, nodes), []
    for n_probes in (1, 3, 12):
        search = EuclideanSearch(nodes).probing(Probes(n_probes))
        found = search.ranked(rows, 2)
        np.testing.assert_allclose(found.distance.T, np.take_along_axis(truth, found.node.T, axis=1), rtol=1e-14)
        assert type(search) is ProbingSearch and (found.distance[0] <= found.distance[1]).all()
        np.testing.assert_array_equal(search.ranked(rows[5::7], 2).node, found.node[:, 5::7])
        shares.append(np.mean(search.nearest(rows).node == truth.argmin(axis=1)))
    assert shares[0] < shares[1] and shares[2] > 0.95


def test_groups_with_too_few_nodes_are_made_up_for(rng):
    rows, nodes = rng.normal(size=(2, 60, 30))
    found = EuclideanSearch(nodes).probing(Probes(1)).ranked(rows, 50)
    np.testing.assert_array_equal(found.node.T, np.argsort(cdist(rows, nodes), axis=1)[:, :50])


def test_nodes_too_close_for_bytes_are_searched_exactly(rng):
    search = EuclideanSearch(rng.normal(size=(500, 20)) + 1e4 * rng.normal(size=(5, 20))[rng.integers(5, size=500)])
    assert search.probing(Probes(2)) is search


def test_one_far_node_does_not_blur_the_others():
    nodes = blobs(500, 48, 100)[0]
    nodes[0] = 1e9
    assert np.mean(EuclideanSearch(nodes).probing(Probes(4)).nearest(nodes + 0.01).node == np.arange(500)) > 0.99


@pytest.mark.parametrize(
    ("triple", "features", "side", "instruction"),
    [
        ("x86_64-linux-gnu", "+avx2", 8, "vpmaddubsw"),
        ("x86_64-linux-gnu", "+avx2,+avxvnni", 8, "vpdpbusd"),
        ("x86_64-linux-gnu", "+avx512f,+avx512bw", 16, "vpmaddubsw"),
        ("x86_64-linux-gnu", "+avx512f,+avx512bw,+avx512vnni", 16, "vpdpbusd"),
        ("aarch64-linux-gnu", "+neon,+dotprod", 8, "sdot"),
    ],
)
def test_each_kind_of_cpu_gets_its_instruction(triple, features, side, instruction):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    words, module = ir.VectorType(ir.IntType(32), 2 * side), ir.Module()
    function = ir.Function(module, ir.FunctionType(words, [words] * 3), "products")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(quads.add_products(builder, quads.multiplier_for(features, side), *function.args))
    machine = binding.Target.from_triple(triple).create_target_machine(features=features)
    assert instruction in machine.emit_assembly(binding.parse_assembly(str(module)))


@pytest.mark.parametrize("level", ["x86-64-v3", "x86-64-v4"])
def test_cpus_without_vnni_get_the_same_scores(level):
    """A CPU that lacks a level takes the code for no vector extensions."""
    has_level = set(LEVELS[level].features.split(",")) <= set(FEATURES.split(","))
    settings = (LEVELS[level] if has_level else Processor("generic", "")).environment
    test = f"{__file__}::test_probing_every_group_gives_the_lowest_integer_scores"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    subprocess.run(command, env=os.environ | settings, cwd=ROOT, check=True)


def test_offsets_give_the_sums_and_take_no_more_room_than_their_rows(rng):
    rows, nodes = (rng.normal(size=(count, 5)).astype("f4") + 1000 for count in (90, 400))
    node, weights = rng.integers(-1, 60, 90), rng.integers(0, 3, 90) * 1e60
    parts = [
        Offsets.of(rows[run], node[run], weights[run], nodes.astype(float)) for run in np.split(np.arange(90), [0, 30])
    ]
    assert [len(part.offsets) <= most for part, most in zip(parts, (0, 30, 60), strict=True)] == [True] * 3
    found = parts[0].merged_with(parts[1]).merged_with(parts[2]).as_sums(nodes.astype(float))
    np.testing.assert_allclose(np.hstack(found), np.hstack(sum_by_node(rows, node, weights, 400)), rtol=1e-9)


def test_every_float16_is_widened_as_by_numpy():
    halves = np.arange(2**16, dtype="u2").view("f2").reshape(-1, 8)[:, ::-1]
    np.testing.assert_array_equal(widened(halves, np.float32), halves.astype("f4"))
