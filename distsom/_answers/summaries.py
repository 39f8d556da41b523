"""Tables of the rows at each node, group or cluster."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data import Cells, Table
from .._data.cells import absent_names
from .._data.roles import carried_cells
from .._data.steps.prepared import require_columns
from .._dataset import Data, Names, as_names, request_of
from .._errors import InputError, check_choice, listing, warn
from .._execution import Blocks
from .._execution.refusals import driver_memory
from .._numerics import Array
from .._numerics.sums import divide
from .._passes import Passes, checked_pass, matching_rows, run
from .._passes.quantiles import Quantiles
from .._passes.results import as_counts, group_name
from .._passes.tabulation import TIME_PARTS, By, CellTotals, Key, Tabulation, spread_out
from .._quantizer import Fitted

_PLAIN = ("mean", "std", "min", "max")


def columns_of_by(names: Names | None) -> list[str]:
    """What a request must carry for them. `time.season` may be a column, or a part of the column `time`."""
    return [column for name in as_names(names) for column in (name, name.rpartition(".")[0]) if column]


def resolve_by(table: Table, names: Names | None) -> tuple[list[By], dict[str, Cells]]:
    by, columns = [], {}
    for name in dict.fromkeys(as_names(names)):
        column, _, part = name.rpartition(".")
        if not absent_names(table, [name]) or absent_names(table, [column]) or not column:
            column, part = name, ""
        require_columns(table, [column], "by")
        if part and part not in TIME_PARTS:
            raise InputError(f"by names {name!r}, but the parts of a time are {listing(TIME_PARTS, 20)}.")
        cells, *others = carried_cells(table, [column], "split").values()
        if others or (part and cells.kind.number_type is not None):
            raise InputError(f"by needs one {'time' if part else 'value'} in each row of {column!r}.")
        cells.kind.refuse_doubt()
        columns[name] = cells
        by.append(By(name, part or None))
    return by, columns


def levels_of(fitted: Fitted, level: str | None, argument: str = "level") -> tuple[str, Array, Array]:
    """The level's name, its values, and each node's place among those."""
    choices, every = fitted.levels, np.arange(len(fitted.quantizer.nodes))
    check_choice(argument, level := level or choices[0], choices)
    if level != "group":
        return level, every, every
    if fitted.groups is None:
        raise InputError(f'{argument}="group" needs groups. Call cluster_nodes, or run `distsom group`.')
    places, groups = pd.factorize(fitted.groups.ravel(), sort=True, use_na_sentinel=False)
    return level, np.asarray(groups), places


def _quantile_of(statistic: str) -> float | None:
    if statistic == "median":
        return 0.5
    if (found := re.fullmatch(r"q([0-9]+(\.[0-9]+)?)", statistic)) and float(found[1]) <= 100:
        return float(found[1]) / 100
    if statistic not in _PLAIN:
        raise InputError(
            f"A statistic must be {listing([*_PLAIN, 'median'])}, or a percentile such as 'q90', not {statistic!r}."
        )
    return None


def _resolve_values(blocks: Blocks, given: Names | None) -> tuple[list[str], Cells | None, int | None]:
    """Their names; their cells, unless they are the features; and the place of the distance among them."""
    if given is None:
        return list(blocks.layout.features.names), None, None
    names, table = list(dict.fromkeys(as_names(given))), blocks.table
    place = None
    if "distance" in names and absent_names(table, ["distance"]):
        place = len(Cells.named(table, names[: names.index("distance")]))
        names.remove("distance")
    require_columns(table, names, "values")
    cells = Cells.named(table, names)
    names = list(cells.names)
    return names if place is None else [*names[:place], "distance", *names[place:]], cells, place


def cell_totals(tabulation: Tabulation, n_columns: int, n_results: int = 1) -> CellTotals:
    """`n_columns` values are summed, and each will give `n_results` numbers in the end."""
    row_bytes = 8 * (n_columns * (20 + 6 * n_results) + 16)  # Sums, their copies in a merge, brackets, and the frame.
    totals = CellTotals(tabulation, n_columns, driver_memory() // 2 // row_bytes)
    totals.check_size(1)
    return totals


def sorted_keys(keys: list[Key], by: Sequence[By]) -> pd.DataFrame:
    """A frame of the keys in order, whose index gives their former places."""
    frame = pd.DataFrame(keys, columns=[one.name for one in by], index=range(len(keys)))
    for place, name in enumerate(frame.columns):
        cells = [key[place] for key in keys]
        if frame[name].dtype.kind == "f" and pd.api.types.infer_dtype(cells) == "integer":
            frame[name] = pd.array(cells)  # Beside a missing key, pandas has made floats of whole numbers.
    try:
        return frame.sort_values(list(frame.columns), kind="stable")
    except TypeError:  # A column has values of several types.
        return frame.sort_values(list(frame.columns), kind="stable", key=lambda column: column.astype(str))


class TableColumns(NamedTuple):
    """The columns that a table is made from."""

    by: list[By]
    names: list[str]  # Those of the values.
    distance_at: int | None
    blocks: Blocks  # They read these columns.
    source: str

    @classmethod
    def of(cls, blocks: Blocks, by: Names | None, values: Names | None) -> "TableColumns":
        keyed_by, columns = resolve_by(blocks.table, by)
        names, cells, distance_at = _resolve_values(blocks, values)
        blocks = blocks.with_parts(values=cells or None, columns={**blocks.layout.columns, **columns})
        return cls(keyed_by, names, distance_at, blocks, "features" if cells is None else "values")


def summarize(
    fitted: Fitted, X: Data, by: Names | None, level: str | None, values: Names | None, statistics: Names, verbose: bool
) -> pd.DataFrame:
    data = matching_rows(fitted, X, request_of(carried=columns_of_by(by)))
    wanted = list(map(_quantile_of, as_names(statistics)))
    levels_of(fitted, level)
    columns = TableColumns.of(data.blocks(fitted.missing), by, values if wanted else ())
    blocks = columns.blocks
    blocks = blocks.keep() if set(wanted) - {None} and blocks.n_rows is not None else blocks
    table = run(summarizing(fitted, blocks, columns, level, statistics), blocks, verbose)
    blocks.check_unchanged()
    return table


def summarizing(
    fitted: Fitted, blocks: Blocks, columns: TableColumns, level: str | None, statistics: Names
) -> Passes[pd.DataFrame]:
    wanted = {name: _quantile_of(name) for name in as_names(statistics)}
    quantiles = [name for name, quantile in wanted.items() if quantile is not None]
    (level, level_values, level_of_node), keyed_by, names = levels_of(fitted, level), columns.by, columns.names
    tabulation = Tabulation(keyed_by, level_of_node, columns.source, columns.distance_at)
    [totals] = yield from checked_pass(fitted, cell_totals(tabulation, len(names), len(wanted)))
    levels = np.array([wanted[name] for name in quantiles], np.float64)
    found = yield from Quantiles(blocks, fitted.quantizer, tabulation, totals, levels).passes()
    plain = (totals.moments.mean, np.sqrt(totals.moments.variance), *totals.range)
    results = {
        name: np.where(totals.moments.weight > 0, numbers, np.nan) for name, numbers in zip(_PLAIN, plain, strict=True)
    }
    results |= {name: found[..., place] for place, name in enumerate(quantiles)}

    keys, n_levels = sorted_keys(list(totals.keys), keyed_by), len(level_values)
    rows = np.argsort(keys.index)[totals.cells // n_levels] * n_levels + totals.cells % n_levels
    counts = spread_out(totals.counts[:, 1], rows, len(keys) * n_levels, 0.0).reshape(-1, n_levels)
    if level == "group":
        warn_of_empty_groups(level_values, counts.sum(axis=0))
    table = {level: np.tile(level_values, len(keys)), "count": as_counts(counts, bool(blocks.layout.weight)).ravel()}
    table["share"] = divide(counts, counts.sum(axis=1, keepdims=True), np.nan).ravel()
    for place, name in enumerate(names):
        table |= {f"{name}_{each}": spread_out(results[each][:, place], rows, counts.size, np.nan) for each in wanted}
    keys = keys.rename(columns=lambda name: f"{name}_input" if name in table else name)
    return pd.concat(
        [keys.iloc[np.repeat(np.arange(len(keys)), n_levels)].reset_index(drop=True), pd.DataFrame(table)], axis=1
    )


def warn_of_empty_groups(groups: Array, hits: Array) -> None:
    """Both have an entry for each node."""
    totals = pd.Series(hits.ravel()).groupby(groups.ravel()).sum()
    if names := list(map(group_name, totals.index[totals == 0])):
        warn(f"These groups have no rows: {listing(names)}. `distsom group` with this data leaves its empty nodes out.")
