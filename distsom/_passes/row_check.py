"""Whether new rows are like a model's own: how many are skipped, how far they lie, and whether they are rescaled."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data import Block
from .._dataset import Dataset
from .._errors import InputError, warn, warn_of_skipped
from .._execution.progress import Pass
from .._numerics import Array
from .._numerics.search import Match
from .._quantizer import Fitted, Quantizer
from .rows import Rows
from .series import Ask, Passes
from .statistic import Statistic, Together

_TOO_FAR = 10  # Times the mean distance of the training rows.
_MOST_TRIED, _LEAST_STEP = 64, 8  # Of the rows of each block, so that the check costs little beside the work.
_MOST_BLOCKS, _ROWS_PER_BLOCK = 4, 512
_ENOUGH_ROWS = 50  # To tell from them how many nodes are in use.


def _match_some(quantizer: Quantizer, block: Block, step: int, known: Match | None = None) -> Match:
    """The nodes and distances of rows at even steps through a block, less those that have no node or no weight."""
    if known is None:
        match = next(Rows(block.part(slice(None, None, step)), quantizer).runs(takes_sparse=True)).match
    else:
        match = Match(*(field[::step] for field in known))
    counts = (match.node >= 0) & (block.weights[::step][: len(match.node)] > 0)
    return match._replace(node=match.node[counts], distance=match.distance[counts])


class RowCheck(Statistic):
    columns, takes_sparse = (), True

    def __init__(self, fitted: Fitted | None = None) -> None:
        self.usual = fitted.usual_distance if fitted else 0.0
        self.quantizer = fitted.quantizer if fitted and self.usual else None

    def of_block(self, block: Block, known: Match | None = None) -> Array:
        """The rows, those that were skipped, those that were tried, and the sum of their distances."""
        n_rows, distances = len(block.rows), np.empty(0)
        if self.quantizer and n_rows:
            distances = _match_some(self.quantizer, block, max(n_rows // _MOST_TRIED, _LEAST_STEP), known).distance
        return np.array([n_rows, block.n_skipped, len(distances), distances.sum(dtype=np.float64)])

    def chunk(self, rows: Rows) -> Array:
        return self.of_block(rows.block, rows.known_match)

    def far_rows(self, total: Array) -> str | None:
        """What to say if they are far."""
        *_, n_tried, distances = total
        if not distances > _TOO_FAR * self.usual * n_tried:
            return None
        mean = distances / n_tried
        times = f"{mean / self.usual:{',.0f' if mean < 1e6 * self.usual else '.2g'}}"
        return (
            f"These rows lie {times} times as far from their nodes as the training rows did "
            f"({mean:.3g} against {self.usual:.3g}). Are they in other units, or not prepared in the same way?"
        )

    def finalize(self, total: Array) -> None:
        warn_of_skipped(int(total[1]), int(total[0]))
        if message := self.far_rows(total):
            warn(message)


def checked_pass(fitted: Fitted, *statistics: Statistic) -> Passes[list[Any]]:
    """The first pass of a fitted model over some rows, which also checks them."""
    return (yield Ask(Together(*statistics, RowCheck(fitted)), fitted.quantizer))[:-1]


class _Fit(NamedTuple):
    """How a few rows from all over the data lie among the nodes."""

    n_rows: int
    total_distance: float
    nodes: frozenset[int]

    @property
    def distance(self) -> float:
        return self.total_distance / max(self.n_rows, 1)


class _TryRows:
    task_name, partial_bytes = "check-rows", 0

    def __init__(self, quantizer: Quantizer) -> None:
        self.quantizer = quantizer

    def chunk(self, block: Block) -> _Fit:
        match = _match_some(self.quantizer, block, len(block.rows) // _ROWS_PER_BLOCK + 1)
        return _Fit(len(match.node), float(match.distance.sum()), frozenset(match.node.tolist()))

    def combine(self, a: _Fit, b: _Fit) -> _Fit:
        return _Fit(a.n_rows + b.n_rows, a.total_distance + b.total_distance, a.nodes | b.nodes)


def _fit_of(fitted: Fitted, data: Dataset) -> _Fit:
    blocks = data.blocks(fitted.missing, weight=None)
    numbers = np.unique(np.linspace(0, blocks.n_blocks - 1, _MOST_BLOCKS).round().astype(int)).tolist()
    return blocks.reduce(_TryRows(fitted.quantizer), Pass(lambda _: lambda: None), numbers)


def _why_unlike(fitted: Fitted, rescaled: _Fit, raw: _Fit | None) -> str | None:
    """Rescaling may also draw all rows close to one node, so a short distance alone does not clear them."""
    usual, is_enough = fitted.usual_distance, rescaled.n_rows >= _ENOUGH_ROWS
    if raw is None:
        if usual and rescaled.distance > _TOO_FAR * usual:
            return f"they lie {rescaled.distance / usual:,.0f} times as far from its nodes as its own rows did"
        is_odd = usual and not usual / 2 < rescaled.distance < 2 * usual
        is_crowded = is_enough and len(rescaled.nodes) == 1 < len(fitted.quantizer.nodes)
        return "they all fall on one node" if is_odd and is_crowded else None
    if raw.n_rows and rescaled.distance > 1.1 * max(raw.distance, usual):
        return "they lie nearer to its nodes without that"
    if is_enough and usual / 1.5 < raw.distance < 1.5 * usual and 2 * len(rescaled.nodes) <= len(raw.nodes):
        return "they spread over its nodes only without that"
    return None


def check_rescaling(fitted: Fitted, data: Dataset) -> None:
    """Refuse rescaled rows for a model without a recipe, unless its own rows seem to have been rescaled by hand.

    `data` has the model's features. A converted file no longer has the raw rows to compare with.
    """
    recipe, raw = data.table.recipe, None
    if fitted.setup.recipe or not recipe.changes_units or data.request.prepared_alike:
        return
    if not data.source.recipe:
        plain = replace(recipe, rescale_all=None, rescale={}, compensate=False, spillover=None)
        without = data.with_request(replace(data.request, recipe=plain))
        raw = _fit_of(fitted, without.with_features(without.named_features(data.features.names)))
    if reason := _why_unlike(fitted, _fit_of(fitted, data), raw):
        raise InputError(
            f"This {fitted.setup.model} was fitted without a recipe, but these rows are rescaled ({recipe}), and "
            f"{reason}. Give it the raw rows. If its own were so prepared by hand, open the data again and "
            "pass prepared_alike=True."
        )
