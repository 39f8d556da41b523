"""Rescaled rows for a model that has no recipe. Its own rows were either raw, or rescaled by hand."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.block import Block
from .._dataset.dataset import Dataset
from .._errors import InputError
from .._execution.progress import Pass
from .._quantizer.fitted import Fitted
from .._quantizer.quantizer import Quantizer
from .row_check import TOO_FAR, match_some

_MOST_BLOCKS, _ROWS_PER_BLOCK = 4, 512
_ENOUGH_ROWS = 50  # To tell from them how many nodes are in use.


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
        match = match_some(self.quantizer, block, len(block.rows) // _ROWS_PER_BLOCK + 1)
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
        if usual and rescaled.distance > TOO_FAR * usual:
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
    """`data` has the model's features. A converted file no longer has the raw rows to compare with."""
    recipe, raw = data.table.recipe, None
    if fitted.setup.recipe or not recipe.changes_units or data.request.prepared_alike:
        return
    if not data.source.recipe:
        plain = replace(recipe, rescale_all=None, rescale={}, compensate=False, spillover=None)
        without = data.under(replace(data.request, recipe=plain))
        raw = _fit_of(fitted, without.with_features(without.named_features(data.features.names)))
    if reason := _why_unlike(fitted, _fit_of(fitted, data), raw):
        raise InputError(
            f"This {fitted.setup.model} was fitted without a recipe, but these rows are rescaled ({recipe}), and "
            f"{reason}. Give it the raw rows. If its own were so prepared by hand, open the data again and "
            "pass prepared_alike=True."
        )
