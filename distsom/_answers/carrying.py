"""The columns that go along with the results of rows: what joins them back to their rows, and those to `keep`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from .._data import Block, Cells, Columns
from .._data.columns import ARRAY, PLACE
from .._data.notes import RESULTS, Notes
from .._data.request import EVERY_COLUMN
from .._data.roles import Vectors, carried_cells, joining_cells
from .._dataset import Dataset
from .._execution import Blocks


def kept_cells(data: Dataset, keep: Sequence[str], vectors: Vectors = "nested") -> dict[str, Cells]:
    """`"*"` stands for every column of the source. A bare array is then called `features`."""
    has_own_id = data.role_names.get("id") == ["id"]  # The results have it anyway.
    every = [name for name in data.source.visible if name != "id" or not has_own_id]
    names = dict.fromkeys(name for given in keep for name in (every if given == EVERY_COLUMN else [given]))
    found = carried_cells(data.table, list(names), vectors)
    return {"features" if name == ARRAY else name: cells for name, cells in found.items()}


def joining(data: Dataset) -> dict[str, Cells]:
    return joining_cells(data.table, data.roles.get("id"))


def places(data: Dataset) -> dict[str, Cells]:
    """The column from which a block knows its `row_numbers`, where some rows are left out."""
    return {PLACE: Cells.named(data.table, [PLACE])} if data.table.filters_rows else {}


def numbered(results: Callable[[Block], Columns], block: Block) -> Columns:
    """For rows that leave their order, and have nothing else by which to join them back to their source."""
    return {"source_row": block.row_numbers} | results(block)


def notes_for(keep: Sequence[str], columns: Iterable[str], kept: Collection[str]) -> Notes:
    """A copy of all columns has the features of its source, and so none of the results is one."""
    added = [name for name in columns if name not in kept] if EVERY_COLUMN in keep else []
    return replace(RESULTS, excluded=dict.fromkeys(added, "a result"))


def beside_results(columns: Columns, results: Columns) -> Columns:
    """A coordinate may be called "row" or "node" too."""
    return {f"{name}_" if name in results else name: cells for name, cells in columns.items()} | results


def also_keeping(blocks: Blocks, kept: dict[str, Cells], results: Callable[[Block], Columns]) -> Blocks:
    """With these columns beside the ones that they have. One that has a result's name gets another."""
    if not kept:
        return blocks
    taken, own = set(results(blocks.empty())), dict(blocks.layout.columns)
    for name, cells in kept.items():
        if name not in blocks.layout.columns or name == "id":
            renamed = name
            while renamed in taken or (renamed != name and renamed in kept):
                renamed += "_input"
            own[renamed] = cells
    return blocks.with_parts(columns=own)
