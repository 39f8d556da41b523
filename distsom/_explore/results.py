"""The passes that follow the grouping: both tables and each row's node, from the same readings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from .._answers.carrying import joining, kept_cells
from .._answers.nearest import Nearest
from .._answers.per_row import identified_results
from .._answers.summaries import TableColumns, summarizing
from .._data import Block, Columns
from .._data.notes import RESULTS
from .._data.writers.output import Output
from .._dataset import Dataset
from .._execution import Progress
from .._execution.per_row import written_in_passing
from .._models.base import fitted_value, is_verbose
from .._models.som.estimator import SOM
from .._passes import Rows, Statistic, once, run_together
from .._quantizer import Fitted


class _WriteRows(Statistic):
    takes_sparse = True

    def __init__(self, write: Callable[[Block], None]) -> None:
        self.write = write

    def chunk(self, rows: Rows) -> None:
        self.write(rows.block)


def _with_only(names: list[str], fitted: Fitted, block: Block) -> Columns:
    return identified_results(fitted, Nearest(), replace(block, columns={name: block.columns[name] for name in names}))


def naming_rows(data: Dataset) -> list[str]:
    """The columns that say which row of which file a result is for, where there are several and nothing else does."""
    is_named = data.roles.get("id") or data.table.coordinates or data.table.is_field
    return ["file", "file_row"] if len(data.table.files) > 1 and not is_named else []


def tables_and_rows(
    som: SOM, data: Dataset, by: list[str], values: list[str] | None, kept: list[str], rows_file: Output
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The table of the groups and, with `by`, that of each sample and group."""
    fitted, carried = fitted_value(som), joining(data) | kept_cells(data, kept)
    columns = TableColumns.of(data.blocks(fitted.missing, columns=carried), by, values)
    blocks = columns.blocks.counted()
    blocks = blocks.keep() if by else blocks
    features = columns._replace(by=[], names=list(data.features.names), distance_at=None, source="features")
    jobs = [summarizing(fitted, blocks, features, "group", ("mean", "std"))]
    if values:
        jobs.append(summarizing(fitted, blocks, columns._replace(by=[]), "group", ("mean", "std")))
    if by:
        jobs.append(summarizing(fitted, blocks, columns, "group", "median"))
    results = partial(_with_only, list(carried), fitted)
    with written_in_passing(blocks, results, rows_file, RESULTS) as write, Progress(is_verbose(som)) as progress:
        *tables, _ = run_together(blocks, [*jobs, once(_WriteRows(write))], progress)
    summary = tables.pop() if by else None
    groups = pd.concat(tables, axis=1)
    return groups.loc[:, ~groups.columns.duplicated()], summary
