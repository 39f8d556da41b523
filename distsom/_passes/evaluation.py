"""Passes under a fitted model. Further statistics may share the first pass of an evaluation."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from .._data.layout import Layout
from .._data.selection import Selection
from .._execution.blocks import Blocks
from .._quantizer.fitted import Fitted
from .labels import LabelCounts
from .row_check import RowCheck
from .series import Ask, Series, run
from .statistic import Statistic, Together

_Quality = TypeVar("_Quality")


class Evaluation(NamedTuple, Generic[_Quality]):
    quality: _Quality
    labels: LabelCounts | None
    others: list[Any]  # The results of the further statistics.


def weighted_rows(fitted: Fitted, selection: Selection) -> Layout:
    return Layout.weighted(selection, fitted.quantizer.matching.missing)


def first_pass(fitted: Fitted, statistics: Sequence[Statistic]) -> Series[list[Any]]:
    return (yield Ask(Together(*statistics, RowCheck(fitted)), fitted.quantizer))[:-1]


def one_pass(fitted: Fitted, layout: Layout, statistics: Sequence[Statistic], verbose: bool) -> list[Any]:
    return run(first_pass(fitted, statistics), Blocks.of(layout), verbose)


class Judging(NamedTuple, Generic[_Quality]):
    """The passes that evaluate a model, and the rows that they read."""

    layout: Layout
    passes: Series[Evaluation[_Quality]]

    def run(self, verbose: bool) -> Evaluation[_Quality]:
        return run(self.passes, Blocks.of(self.layout), verbose)
