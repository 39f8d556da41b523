"""How often a row at one node is followed by a row at another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._dataset import Data, Names, request_of
from .._dataset.dataset import with_places
from .._errors import InputError, listing
from .._execution import require_memory
from .._numerics import Array
from .._numerics.sums import count_by_node, divide
from .._passes import Rows, Statistic, checked_pass, matching_rows, run
from .._passes.results import Transitions, as_counts
from .._passes.tabulation import By, Key, keys_of
from .._quantizer import Fitted
from .summaries import columns_of_by, resolve_by
from .timeline import Duration, TimeColumn, Timeline

_TAKING_TURNS = "The values of by take turns from row to row. Sort the rows by those first, and then by time."
_MANY_ROWS = 1000  # If so many have no step at all, more series take turns than a block shows.
_SERIES = 5  # So many steps show how a series runs.


class _Visits(NamedTuple):
    """Some rows, in the order of their tracks and within each in their own."""

    track: Array
    time: Array
    place: Array  # The number among the raw rows.
    key: Array  # What `by` makes of the row.
    node: Array
    weight: Array

    def at(self, chosen: Array) -> "_Visits":
        return _Visits(*(field[chosen] for field in self))

    def by_track(self) -> "_Visits":
        return self.at(np.argsort(self.track, kind="stable"))

    def then(self, later: "_Visits") -> "_Visits":
        return _Visits(*map(np.concatenate, zip(self, later, strict=True))).by_track()

    def firsts(self) -> "_Visits":
        return self.at(np.flatnonzero(np.diff(self.track, prepend=-1)))

    def lasts(self) -> "_Visits":
        return self.at(np.flatnonzero(np.diff(self.track, append=-1)))


class _Steps(NamedTuple):
    counts: sparse.csr_array
    hits: Array
    n_rows: int
    first: _Visits  # Of each track in a run of blocks.
    last: _Visits


def _check_keys_do_not_take_turns(rows: _Visits) -> None:
    """Series that are sorted by time alone would give next to no steps. Many short ones, each whole, are fine."""
    n_runs = np.count_nonzero((np.diff(rows.key) != 0) & (np.diff(rows.track) == 0)) + 1
    if n_runs > 0.9 * len(rows.key) and n_runs >= _SERIES * len(np.unique(rows.key)) > 0:
        raise InputError(_TAKING_TURNS)


class StepCounts(Statistic):
    """A step weighs what the row that it leaves does. A row with no node or no weight ends a run."""

    task_name, takes_sparse = "transitions", True

    def __init__(self, by: Sequence[By], timeline: Timeline, n_nodes: int, weighted: bool) -> None:
        self.by, self.timeline, self.n_nodes, self.weighted = by, timeline, n_nodes, weighted

    def _count(self, rows: _Visits) -> sparse.csr_array:
        follows = (np.diff(rows.track) == 0) & (rows.key[:-1] == rows.key[1:])
        follows &= (rows.node[:-1] >= 0) & (rows.node[1:] >= 0) & self.timeline.allows(np.diff(rows.time))
        if not self.timeline.tracks:  # Tracks may take turns, and then the times tell of a row that was left out.
            follows &= np.diff(rows.place) == 1
        steps = np.flatnonzero(follows)
        pairs = rows.node[steps], rows.node[steps + 1]
        counts = sparse.csr_array((rows.weight[steps], pairs), (self.n_nodes, self.n_nodes))
        counts.sum_duplicates()
        return counts

    def _check_each_key_has_steps(self, rows: _Visits, keys: Sequence[Key]) -> None:
        """A series that is slower than the others would be nothing but gaps."""
        lengths = np.diff(rows.time)
        is_step = (np.diff(rows.track) == 0) & (np.diff(rows.key) == 0) & (lengths > 0)
        n_steps = np.bincount(rows.key[1:][is_step], minlength=len(keys))
        n_allowed = np.bincount(rows.key[1:][is_step & self.timeline.allows(lengths)], minlength=len(keys))
        if (slow := np.flatnonzero((n_steps >= _SERIES) & (n_allowed == 0))).size:
            raise InputError(
                f"The rows of {listing(keys[slow[0]])} lie further apart in time than the others, so each of their "
                "steps would be a gap. Set max_step, or count each rate on its own."
            )

    def chunk(self, rows: Rows) -> _Steps:
        block, node = rows.block, np.where(rows.weights > 0, rows.node, -1)
        codes, keys = keys_of(self.by, block.columns, len(rows))
        place = block.row_numbers
        own = _Visits(self.timeline.track_of(block), self.timeline.time_of(block), place, codes, node, rows.weights)
        own = own.by_track() if self.timeline.tracks else own
        if self.by:
            _check_keys_do_not_take_turns(own)
        if self.by and self.timeline.is_longest_guessed:
            self._check_each_key_has_steps(own, keys)
        # A code means a key only within its block.
        spelt = pd.Series(keys, dtype=object).to_numpy()
        first, last = (edge._replace(key=spelt[edge.key]) for edge in (own.firsts(), own.lasts()))
        return _Steps(self._count(own), count_by_node(node, rows.weights, self.n_nodes), len(rows), first, last)

    def combine(self, a: _Steps, b: _Steps) -> _Steps:
        across = a.last.then(b.first)
        if not self.timeline.has_places:  # No row was left out, and the blocks may not know where they start.
            across = across._replace(place=np.arange(len(across.place)))
        counts = a.counts + b.counts + self._count(across)
        return _Steps(
            counts, a.hits + b.hits, a.n_rows + b.n_rows, a.first.then(b.first).firsts(), a.last.then(b.last).lasts()
        )

    def finalize(self, total: _Steps) -> Transitions:
        if self.by and total.n_rows >= _MANY_ROWS and not total.counts.nnz:
            raise InputError(_TAKING_TURNS)
        counts = total.counts.toarray()
        return Transitions(
            counts=as_counts(counts, self.weighted),
            probabilities=divide(counts, counts.sum(axis=1, keepdims=True), np.nan),
            mean_dwell=divide(total.hits, total.hits - counts.diagonal(), np.nan),
        )


def transitions(
    fitted: Fitted, X: Data, by: Names | None, time: TimeColumn, max_step: Duration, verbose: bool
) -> Transitions:
    data = matching_rows(fitted, with_places(X), request_of(carried=columns_of_by(by)))
    n_nodes = len(fitted.quantizer.nodes)
    require_memory(f"A table of the steps between {n_nodes:,} nodes", 8 * n_nodes**2, "Use a smaller model.")
    keyed_by, columns = resolve_by(data.table, by)
    timeline = Timeline.of(data.table, time, max_step)
    blocks = timeline.added_to(data.blocks(fitted.missing, columns=columns))
    steps = StepCounts(keyed_by, timeline, n_nodes, bool(blocks.layout.weight))
    return run(checked_pass(fitted, steps), blocks, verbose)[0]
