"""Any input, written again as well-chunked Zarr or Parquet."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._data import Block, Cells, Columns, Location
from .._data.columns import ARRAY, Numbered
from .._data.notes import Notes
from .._data.roles import Vectors, carried_cells, twin_cells
from .._data.table import rows_per_block
from .._data.writers.output import Output
from .._data.writers.zarr import ZarrGroup
from .._execution.per_row import map_to_file
from .._numerics.sparse import dense

if TYPE_CHECKING:
    from .dataset import Dataset

_MOST_FEATURE_COLUMNS = 10_000  # In Parquet. More features than that become one column of vectors.


def _as_matrix(name: str, dtype: np.dtype, block: Block) -> Columns:
    return {name: np.asarray(dense(block.rows), dtype)} | block.columns


def _as_columns(places: Mapping[str, int | None], block: Block) -> Columns:
    """`places` has the order of the features, and for each that is not among the block's columns its place in a row."""
    return {name: None if place is None else block.rows[:, place] for name, place in places.items()} | block.columns


def _other_columns(data: "Dataset", vectors: Vectors) -> dict[str, Cells]:
    """Each column that is no feature, and each cell that has a role. Those with a role have been through the recipe."""
    others = carried_cells(data.table, _without_role(data), vectors)
    others |= Cells.named(data.table, data.table.recipe.categorical).one_by_one()
    for cells in filter(None, [*data.roles.values(), data.classes()]):
        is_bad = any(span.kind.problem for span in cells.spans)
        others |= carried_cells(data.table, cells.names) if is_bad else cells.one_by_one()
    return others


def _without_role(data: "Dataset") -> list[str]:
    taken = [data.features, *data.roles.values()]
    used = {ARRAY, *data.table.recipe.categorical, *(name for cells in taken for name in cells.columns)}
    return [name for name in data.table.visible if name not in used]


def _in_parquet(data: "Dataset") -> tuple[dict[str, int | None], dict[str, Cells]]:
    """The features that keep a column and a type of their own: plain ones, and whole vectors that have a name."""
    features, table, first = data.features, data.table, 0
    places: dict[str, int | None] = {}
    own: dict[str, Cells] = {}
    for span in features.spans:
        is_whole = span.is_whole_column_of(table) and span.column != ARRAY and span.kind.density is None
        if span.elements is None or (is_whole and isinstance(span.names, Numbered)):
            name, cells = span.column or span.names[0], replace(features, spans=(span,))
            places[name], own[name] = None, (not table.recipe and twin_cells(table, cells, "carried")) or cells
        else:
            places |= {name: place for place, name in enumerate(span.names, first)}
        first += span.width
    return places, own


def convert(data: "Dataset", target: Location, verbose: bool) -> None:
    """In Zarr the features are one array. In Parquet each is a column, unless there are very many."""
    output = Output.of(target, ("zarr", "parquet"), data.inputs)
    with_bad_cell = [name for name, column in data.table.columns.items() if column.problem]
    carried = [*_without_role(data), *(name for name in with_bad_cell if name not in data.features.columns)]
    data = data.with_request(replace(data.request, classes="own").carrying(carried))
    is_zarr, features = output.writer is ZarrGroup, data.features
    others, (places, own) = _other_columns(data, "matrix" if is_zarr else "nested"), _in_parquet(data)
    if not is_zarr:
        taken = {*places, *features.names}
        others = {name: cells for name, cells in others.items() if name not in taken}
    as_matrix, left_out = is_zarr or len(places) > _MOST_FEATURE_COLUMNS, data.left_out
    notes = Notes(
        kind="converted data",
        complete=True,
        named=data.table.named,
        roles={role: list(cells.names) for role, cells in data.roles.items()},
        excluded={name: left_out.get(name, "not chosen") for name in others},
        feature_names=list(features.names) if as_matrix else None,
        recipe=data.table.recipe,
        has_blanks=data.table.has_blanks,
    )
    blocks = data.blocks("allow", weight=None, columns=others if as_matrix else own | others).counted()
    if as_matrix:
        are_halves = all(span.kind.number_type == np.float16 for span in features.spans)
        name = "features" + "_" * sum(name.startswith("features") for name in others)
        make = functools.partial(_as_matrix, name, np.dtype(np.float16) if are_halves else blocks.layout.dtype)
    else:
        make = functools.partial(_as_columns, places)
    step = rows_per_block(blocks.n_rows or 0, 2 * (blocks.layout.row_bytes + 8 * len(others)))
    map_to_file(blocks.cut_evenly(step), make, output, notes, verbose, job=data.key("convert"))
