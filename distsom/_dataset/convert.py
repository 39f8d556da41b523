"""Any input, written again as well-chunked Zarr or Parquet."""

import functools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._data.block import Block
from .._data.cells import Cells, whole_column
from .._data.columns import ARRAY, Columns, Numbered
from .._data.layout import Layout
from .._data.location import PathLike, StorageOptions
from .._data.notes import Notes
from .._data.selection import Selection, Vectors
from .._data.table import rows_per_block
from .._data.writers.output import Output
from .._data.writers.zarr import ZarrGroup
from .._execution.blocks import Blocks
from .._execution.per_row import map_to_file
from .opening import Opened

_MOST_FEATURE_COLUMNS = 10_000  # In Parquet. More features than that become one column of vectors.


def _as_matrix(name: str, dtype: np.dtype, block: Block) -> Columns:
    return {name: np.asarray(block.rows, dtype)} | block.columns


def _as_columns(places: Mapping[str, int | None], block: Block) -> Columns:
    """`places` has the order of the features, and for each that is not among the block's columns its place in a row."""
    return {name: None if place is None else block.rows[:, place] for name, place in places.items()} | block.columns


def _other_columns(selection: Selection, vectors: Vectors) -> dict[str, Cells]:
    """Each column that is no feature, and each cell that has a role. Those with a role have been through the recipe."""
    others = selection.carried(_without_role(selection), vectors)
    others |= Cells.named(selection.table, selection.table.recipe.categorical).one_by_one()
    for cells in filter(None, [*selection.roles.values(), Layout(selection).with_any_labels().classes]):
        is_bad = any(selection.table.columns[name].problem for name in cells.columns)
        others |= selection.carried(cells.names) if is_bad else cells.one_by_one()
    return others


def _without_role(selection: Selection) -> list[str]:
    taken = [selection.features, *selection.roles.values()]
    used = {ARRAY, *selection.table.recipe.categorical, *(name for cells in taken for name in cells.columns)}
    return [name for name in selection.table.visible if name not in used]


def _in_parquet(selection: Selection) -> tuple[dict[str, int | None], dict[str, Cells]]:
    """The features that keep a column and a type of their own: plain ones, and whole vectors that have a name."""
    features, table, first = selection.features, selection.table, 0
    places: dict[str, int | None] = {}
    own: dict[str, Cells] = {}
    for run in features.runs:
        column, cells = table.columns[run.column], Cells(table, (run,))
        is_whole = run == whole_column(table, run.column) and run.column != ARRAY
        if run.elements is None or (is_whole and isinstance(column.elements, Numbered) and column.density is None):
            name = run.column or features.names_in(run)[0]
            places[name], own[name] = None, (not table.recipe and selection.twin(cells, "carried")) or cells
        else:
            places |= {name: place for place, name in enumerate(features.names_in(run), first)}
        first += run.width
    return places, own


def convert(opened: Opened, path: PathLike, storage_options: StorageOptions, verbose: bool) -> None:
    """In Zarr the features are one array. In Parquet each is a column, unless there are very many."""
    selection = opened.selection()
    output = Output.of(path, storage_options, ("zarr", "parquet"), selection.inputs)
    with_bad_cell = [name for name, column in selection.table.columns.items() if column.problem]
    carried = [*_without_role(selection), *(name for name in with_bad_cell if name not in selection.features.columns)]
    selection = replace(opened, request=replace(opened.request, classes="own").carrying(carried)).selection()
    is_zarr, features = output.writer is ZarrGroup, selection.features
    others, (places, own) = _other_columns(selection, "matrix" if is_zarr else "nested"), _in_parquet(selection)
    if not is_zarr:
        taken = {*places, *features.names}
        others = {name: cells for name, cells in others.items() if name not in taken}
    as_matrix = is_zarr or len(places) > _MOST_FEATURE_COLUMNS
    notes = Notes(
        kind="converted data",
        complete=True,
        named=selection.table.named,
        roles={role: list(cells.names) for role, cells in selection.roles.items()},
        aside={name: selection.left_out.get(name, "not chosen") for name in others},
        feature_names=list(features.names) if as_matrix else None,
        recipe=selection.table.recipe,
    )
    layout = Layout(selection, "allow", columns=others if as_matrix else own | others)
    if as_matrix:
        are_halves = all(selection.table.columns[name].number_type == np.float16 for name in features.columns)
        name = "features" + "_" * sum(name.startswith("features") for name in others)
        make = functools.partial(_as_matrix, name, np.dtype(np.float16) if are_halves else layout.assembler.dtype)
    else:
        make = functools.partial(_as_columns, places)
    blocks = Blocks.of(layout).counted()
    step = rows_per_block(blocks.n_rows or 0, 2 * (layout.row_bytes + 8 * len(others)))
    map_to_file(blocks.cut_evenly(step), make, output, notes, verbose)
