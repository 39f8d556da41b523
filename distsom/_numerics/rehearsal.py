"""Filling the cache, by calling every kernel on a few rows. It runs as a program, in a process of its own."""

import pickle
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from . import Array, cache, sums
from .basis import Basis
from .checksum import row_checksum
from .grid import Grid
from .halves import Halves, absorb, by_cluster, exchange
from .jit import KERNELS, USUAL_ARE_DONE, frozen, rehearsing_process
from .linkage import ward_groups
from .logicle import logicle
from .near_pairs import first_within
from .node_lines import LineFitting
from .normalize import shift_and_scale
from .offsets import Offsets
from .processors import LEVELS
from .quantiles import Brackets, count_in_bins
from .sampling import uniform
from .search.angular import directions
from .search.base import Ranks
from .search.boxes import BoxSearch
from .search.byte_plan import BytePlan
from .search.codes import encode
from .search.drift import DriftingSearch
from .search.euclidean import EuclideanSearch
from .search.groups import Probes
from .search.hints import Hints
from .search.lagged import CrossCorrelationSearch
from .search.plans import first_rows
from .search.probing import framed
from .search.subspace import main_axes
from .search.table import standardize
from .search.tree import TreePlan
from .search.warping import WarpingSearch
from .widening import widened

_ROWS = np.random.default_rng(0).random((512, 4))
_SINGLE, _DOUBLE = frozen(_ROWS, np.float32), frozen(_ROWS)
_NODES, _NODE, _WEIGHTS = _ROWS[:32], np.arange(len(_ROWS)) % 32, np.ones(len(_ROWS))


def _searches(rows: Array) -> None:
    points = standardize(_NODES)
    plan = TreePlan(points, main_axes(points.scaled)).in_integers(points)
    EuclideanSearch(_NODES).nearest(rows)
    plan.run(rows, plan.order(rows, first_rows(len(rows))), Ranks.empty(len(rows), 1))


def _usual(rows: Array) -> None:
    """Those that a job needs last come first, since it compiles the others itself meanwhile."""
    sums.residuals(rows, _NODES, _NODE, _WEIGHTS)
    EuclideanSearch(_NODES).distances(rows)
    absorb(
        halves := Halves.at(_NODES), rows, _WEIGHTS, _NODE, by_cluster(_NODE, first_rows(len(rows)), len(_NODES), 1)[0]
    )
    exchange(halves, _NODE[1:33], 1.0, 1)
    Basis(_NODES, _WEIGHTS[:32]).features(rows)
    search, hints = None, Hints()
    for _ in range(3):
        (search := DriftingSearch(_NODES, search)).tally(rows, _WEIGHTS, hints)
    sums.moments(rows, _WEIGHTS)
    shift_and_scale(rows, _NODES[0], _NODES[1])
    sums.distance_totals(_NODE, _WEIGHTS, _WEIGHTS)
    ward_groups(_NODES, _WEIGHTS[:32], 2)
    uniform(0, 0, 1)
    row_checksum(rows, 0)


def _others(rows: Array) -> None:
    directions(rows)
    points = standardize(_NODES)
    BytePlan(points).run(rows, first_rows(len(rows)), Ranks.empty(len(rows), 1))
    EuclideanSearch(_NODES).probing(Probes(1)).nearest(rows)
    offsets = Offsets.of(rows, _NODE, _WEIGHTS, _NODES)
    offsets.merged_with(offsets).as_sums(_NODES)
    halves, codes = Halves.at(framed(_NODES, points.frame), np.float32), encode(rows, points.frame)
    absorb(halves, codes, _WEIGHTS, _NODE, by_cluster(_NODE, first_rows(len(rows)), len(_NODES), 1)[0])
    exchange(halves, _NODE[1:33], 1.0, 1)
    widened(rows.astype(np.float16), np.float32)
    sums.sum_present_by_node(rows, _NODE, _WEIGHTS, len(_NODES))
    sums.Range.by_node(rows, _NODE, len(_NODES))
    ends = np.zeros((len(_NODES), rows.shape[1], 1))
    count_in_bins(rows, _WEIGHTS, _NODE, Brackets(ends, ends + 1, ends, ends == 0), 4, False)
    logicle(rows)
    LineFitting.suiting(Grid((1, len(_NODES))), _NODES, rows, _NODE, 1).sums(rows, _NODE, rows[:, :1], rows[:, :1])
    first_within(rows, rows, _NODE, 0.1, on_sphere=True)
    for search in (BoxSearch(_NODES, "manhattan"), WarpingSearch(_NODES, None), CrossCorrelationSearch(_NODES)):
        search.tally(rows, _WEIGHTS, Hints())
        search.distances(rows)


def _rehearse_usual() -> None:
    _searches(_SINGLE)
    _usual(_SINGLE)
    _usual(_DOUBLE)
    _searches(_DOUBLE)
    cache.store(USUAL_ARE_DONE, b"")


def _output_of(task: str, level: str | None, given: bytes = b"") -> bytes:
    settings = LEVELS[level].environment if level else {}
    with rehearsing_process(task, settings, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        output = process.communicate(given)[0]
    if process.returncode:
        raise OSError(f"Compiling for {level or 'this CPU'} failed with the status {process.returncode}.")
    return output


def fill_cache(levels: Sequence[str]) -> None:
    """For these levels, or else for this CPU. Code for another level may not run here, so it only copies the types."""
    own = cache.OWN_LEVEL if cache.OWN_LEVEL in levels else None
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
        types, _ = pool.map(lambda task: _output_of(task, own), ["all", "usual"])
        list(pool.map(lambda level: _output_of("given", level, types), set(levels) - {own}))


def _main(task: str) -> None:
    if task == "usual":
        with cache.only_process_at(USUAL_ARE_DONE, patience=0) as is_first:
            if is_first:
                _rehearse_usual()
    elif task == "all":
        _others(_SINGLE)
        _others(_DOUBLE)
        _rehearse_usual()
        pickle.dump({name: kernel.signatures for name, kernel in KERNELS.items()}, sys.stdout.buffer)
    else:
        for name, signatures in pickle.load(sys.stdin.buffer).items():
            for types in signatures:
                KERNELS[name].compile(types)
        cache.store(USUAL_ARE_DONE, b"")


if __name__ == "__main__":
    _main(sys.argv[1])
