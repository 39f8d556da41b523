"""Which columns are features unless the user chooses, and the form in which the others pass through."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from .._errors import InputError
from .cells import Cells
from .columns import ARRAY, PLACE, twin_of
from .table import Table

_ROW_NUMBERS = re.compile(r"id|index|Unnamed: 0(\.\d+)?", re.IGNORECASE)
NOT_NUMERIC = "not numeric"
# How an output holds a vector: as a list in its source's own type, as a row of a matrix, or in a column for each cell.
Vectors: TypeAlias = Literal["nested", "matrix", "split"]


class Reason(NamedTuple):
    """Why a column is no feature."""

    text: str
    guessed: bool


def why_no_feature(table: Table, name: str) -> Reason | None:
    """Why a column is no feature by default, whatever the roles are."""
    column = table.columns[name]
    if column.excluded:
        return Reason(column.excluded, column.guessed)
    is_measured = name.lower() == "index" and column.number_type is not None and column.number_type.kind == "f"
    if table.files and _ROW_NUMBERS.fullmatch(name) and not is_measured:  # A refractive index counts no rows.
        return Reason("row index", True)
    return Reason(NOT_NUMERIC, True) if column.number_type is None and name != ARRAY else None


def twin_cells(table: Table, cells: Cells, kind: Literal["carried", "classes", "untouched"]) -> Cells | None:
    """The same cells of one column in another form, if the table has that."""
    span, *others = cells.spans
    if others or (name := twin_of(span.column, kind)) not in table.columns:
        return None
    if kind == "untouched":
        return Cells.at(table, [(name, span.elements)], cells.argument)
    return Cells.at(table, [(name, None)], cells.argument) if span.is_whole_column_of(table) else None


def carried_cells(table: Table, names: Sequence[str], vectors: Vectors = "nested") -> dict[str, Cells]:
    """Columns that the request has named as carried, with their source's type and spelling."""
    found: dict[str, Cells] = {}
    for name in names:
        cells = Cells.named(table, [name])
        if not cells and (stored := twin_of(name, "carried")) in table.columns:  # Its first lists are empty.
            found[name] = Cells.whole(table, [stored])
        elif cells:
            is_vector = cells.spans[0].elements is not None
            own = None if is_vector and vectors != "nested" else twin_cells(table, cells, "carried")
            own = own or twin_cells(table, cells, "untouched") or cells
            own.kind.refuse_bad_cell()
            found |= own.one_by_one() if len(own) > 1 and vectors == "split" else {name: own}
    return found


def joining_cells(table: Table, ids: Cells | None) -> dict[str, Cells]:
    """What per-row results carry, so that they join back to their rows."""
    found = {}
    if ids:
        if ids.spans[0].elements is not None:
            raise InputError(f"The id must be a column of its own, but {ids.names[0]!r} is part of an array.")
        [found["id"]] = carried_cells(table, ids.columns).values()
    found |= {name: Cells.whole(table, [name]) for name in table.coordinates}
    if table.filters_rows and not found and table.innermost.n_rows is not None:
        found["source_row"] = Cells.whole(table, [PLACE])
    return found
