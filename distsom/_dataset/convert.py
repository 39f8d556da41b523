"""Any input, written again as well-chunked Zarr or Parquet."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._data.block import Block
from .._data.cells import Cells
from .._data.columns import ARRAY, Columns
from .._data.layout import Layout
from .._data.location import PathLike, StorageOptions
from .._data.notes import Notes
from .._data.selection import Selection
from .._data.table import rows_per_block
from .._data.writers.output import Output
from .._data.writers.zarr import ZarrGroup
from .._execution.blocks import Blocks
from .._execution.per_row import map_to_file

_MOST_FEATURE_COLUMNS = 10_000  # In Parquet. More features than that become one column of vectors.


def _as_matrix(name: str, block: Block) -> Columns:
    return {name: np.asarray(block.rows)} | block.columns


def _as_columns(names: Sequence[str], block: Block) -> Columns:
    return dict(zip(names, block.rows.T, strict=True)) | block.columns


def _other_columns(selection: Selection) -> dict[str, Cells]:
    """Each column that is no feature, and each cell that has a role."""
    table, used = selection.table, {*selection.features.columns, ARRAY}
    others = {name: Cells.whole(table, [name]) for name in table.visible if name not in used}
    others |= Cells.named(table, table.recipe.categorical).one_by_one()
    label = Layout(selection).with_any_labels().classes
    for cells in filter(None, [*selection.roles.values(), label]):
        others |= cells.one_by_one()
    return {name: _as_spelt(cells) for name, cells in others.items() if cells}


def _as_spelt(cells: Cells) -> Cells:
    """A column of numbers that has a bad cell is written as text, so that nothing is lost."""
    name = cells.columns[0]
    if cells.table.columns[name].problem and cells.table.columns[name].number_type is not None:
        cells = replace(cells, table=cells.table.with_classes(name, as_text=True))
        cells.table.columns[name].refuse_bad_cell()
    return cells


def convert(selection: Selection, path: PathLike, storage_options: StorageOptions, verbose: bool) -> None:
    """In Zarr the features are one array. In Parquet each is a column, unless there are very many."""
    output = Output.of(path, storage_options, ("zarr", "parquet"), selection.inputs)
    features, others = selection.features, _other_columns(selection)
    if output.writer is not ZarrGroup:
        taken = set(features.names)
        others = {name: cells for name, cells in others.items() if name not in taken}
    as_matrix = output.writer is ZarrGroup or len(features) > _MOST_FEATURE_COLUMNS
    notes = Notes(
        kind="converted data",
        complete=True,
        named=selection.table.named,
        roles={role: list(cells.names) for role, cells in selection.roles.items()},
        aside={name: selection.left_out.get(name, "not chosen") for name in others},
        feature_names=list(features.names) if as_matrix else None,
        recipe=selection.table.recipe,
    )
    if as_matrix:
        make = functools.partial(_as_matrix, "features" + "_" * sum(name.startswith("features") for name in others))
        layout = Layout(selection, "allow", columns=others)
    else:  # Parquet has a type for each column, so a plain column keeps its own.
        plain = Cells(features.table, tuple(run for run in features.runs if run.elements is None))
        make = functools.partial(_as_columns, features.names)
        layout = Layout(selection, "allow", columns=plain.one_by_one() | others)
    blocks = Blocks.of(layout).counted()
    step = rows_per_block(blocks.n_rows or 0, 2 * (layout.row_bytes + 8 * len(others)))
    map_to_file(blocks.cut_evenly(step), make, output, notes, verbose)
