"""The passes that follow the grouping: both tables and each row's node, from the same readings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from .._answers.summaries import TableColumns, summarizing
from .._data.block import Block
from .._data.columns import Columns
from .._data.notes import Notes
from .._data.selection import Selection
from .._data.writers.output import Output
from .._execution.blocks import Blocks
from .._execution.per_row import written_in_passing
from .._execution.progress import Progress
from .._models.base import fitted_value, identified_results, is_verbose
from .._models.som.estimator import SOM
from .._passes.evaluation import weighted_rows
from .._passes.rows import Rows
from .._passes.series import Ask, Series, run_together
from .._passes.statistic import Statistic

RESULTS = Notes(kind="results", complete=True)


class _WriteRows(Statistic):
    def __init__(self, write: Callable[[Block], None]) -> None:
        self.write = write

    def chunk(self, rows: Rows) -> None:
        self.write(rows.block)


def _writing(write: Callable[[Block], None]) -> Series[pd.DataFrame]:
    """It makes no table."""
    yield Ask(_WriteRows(write))
    return pd.DataFrame()


def _with_only(names: list[str], results: Callable[[Block], Columns], block: Block) -> Columns:
    return results(replace(block, columns={name: block.columns[name] for name in names}))


def tables_and_rows(
    som: SOM, data: Selection, by: list[str], values: list[str] | None, rows_file: Output
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The table of the groups and, with `by`, that of each sample and group."""
    fitted, carried = fitted_value(som), data.joining_columns()
    columns = TableColumns.of(replace(weighted_rows(fitted, data), columns=carried), by, values)
    blocks = Blocks.of(columns.layout).counted()
    blocks = blocks.keep() if by else blocks
    features = columns._replace(by=[], names=list(data.features.names), distance_at=None, source="features")
    jobs = [summarizing(fitted, blocks, features, "group", ("mean", "std"))]
    if values:
        jobs.append(summarizing(fitted, blocks, columns._replace(by=[]), "group", ("mean", "std")))
    if by:
        jobs.append(summarizing(fitted, blocks, columns, "group", "median"))
    results = partial(_with_only, list(carried), identified_results(som))
    with written_in_passing(blocks, results, rows_file, RESULTS) as write, Progress(is_verbose(som)) as progress:
        *tables, _ = run_together(blocks, [*jobs, _writing(write)], progress)
    summary = tables.pop() if by else None
    groups = pd.concat(tables, axis=1)
    return groups.loc[:, ~groups.columns.duplicated()], summary
