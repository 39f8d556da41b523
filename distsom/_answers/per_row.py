"""A result for each row: as an array, as a frame beside the columns that are carried along, or in a file."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._data import Block, Cells, Columns, Location, Request
from .._data.block import plain_block
from .._data.columns import PLACE, concatenate
from .._data.notes import RESULTS
from .._data.roles import carried_cells, joining_cells
from .._data.writers.output import Output, OutputOntoRows, raw_format
from .._data.writers.raw_rows import needing_codes
from .._dataset import Data, Dataset, request_of
from .._dataset.dataset import with_places
from .._execution import ArrayResult, Blocks, FrameResult
from .._execution.per_row import map_to_array, map_to_file, map_to_frame
from .._numerics import Array
from .._numerics.threads import serial_blas
from .._passes import Rows, matching_rows
from .._passes.row_check import RowCheck
from .._quantizer import Fitted
from .nearest import Nearest


def in_pieces(function: Callable[[Rows], Any], fitted: Fitted, takes_sparse: bool, block: Block) -> Any:
    """The array or the columns that a function gives for a block. Only a sparse block may be cut for it."""
    results = list(map(function, Rows(block, fitted.quantizer).runs(takes_sparse)))
    if isinstance(results[0], dict):
        return {name: concatenate([own[name] for own in results]) for name in results[0]}
    return concatenate(results)


def array_of(
    fitted: Fitted, X: Data, function: Callable[[Rows], Array], task: str, needs_dense: bool = False
) -> ArrayResult:
    """`function` is a method of the model. A small array is answered here and now."""
    check = RowCheck(fitted)
    if not fitted.setup.recipe and (block := plain_block(X, fitted.n_features)):
        with serial_blas():
            found = function(rows := Rows(block, fitted.quantizer))
            check.finalize(check.chunk(rows))
        return found
    blocks = matching_rows(fitted, X, request_of()).blocks(fitted.missing, weight=None)
    of_block = functools.partial(in_pieces, function, fitted, fitted.takes_sparse and not needs_dense)
    return map_to_array(blocks, of_block, f"{fitted.task_prefix}-{task}", check)


def identified_results(fitted: Fitted, nearest: Nearest, block: Block) -> Columns:
    """The block's further columns, and then its results. A coordinate may be called "row" or "node" too."""
    found = in_pieces(functools.partial(nearest.results, fitted), fitted, fitted.takes_sparse, block)
    return {f"{name}_" if name in found else name: cells for name, cells in block.columns.items()} | found


def _carrying(
    fitted: Fitted, nearest: Nearest, data: Dataset, kept: dict[str, Cells], joining: dict[str, Cells]
) -> tuple[Blocks, Callable[[Block], Columns], RowCheck]:
    """The blocks, what gives their results, and their check. A kept column that has a result's name gets another."""
    blocks = data.blocks(fitted.missing, weight=None, columns=joining, index=True)
    fitted = nearest.searching(fitted, blocks.layout)
    results = functools.partial(identified_results, fitted, nearest)
    if kept:
        taken = results(blocks.empty())
        kept = {name: cells for name, cells in kept.items() if name not in joining or name == "id"}
        renamed = {f"{name}_input" if name in taken else name: kept[name] for name in kept}
        blocks = blocks.with_parts(columns=joining | renamed)
    return blocks, results, RowCheck(fitted)


def frame_of(fitted: Fitted, nearest: Nearest, X: Data, keep: list[str]) -> FrameResult:
    data = matching_rows(fitted, X, request_of(carried=keep, carries_id=True))
    kept, joining = carried_cells(data.table, keep), joining_cells(data.table, data.roles.get("id"))
    blocks, results, check = _carrying(fitted, nearest, data, kept, joining)
    return map_to_frame(blocks, results, f"{fitted.task_prefix}-assign", check)


def write_results(
    fitted: Fitted,
    nearest: Nearest,
    X: Data,
    target: Location,
    call: Request,
    format: str | None,
    bands: list[str] | None,
    verbose: bool,
) -> None:
    """`call` carries the columns that are to be kept."""
    own_format = raw_format(target, format, bands)
    data = matching_rows(fitted, with_places(X), replace(call, carries_id=own_format is None))
    table = data.table
    if own_format is None:
        output = Output.of(target, ("parquet", "zarr", "csv", "nc", "tif"), data.inputs)
        kept = carried_cells(table, call.carried, output.writer.vectors)
        blocks, results, check = _carrying(fitted, nearest, data, kept, joining_cells(table, data.roles.get("id")))
        map_to_file(blocks, results, output, RESULTS, verbose, check)
        return
    data.inputs.check_output(target)
    output = OutputOntoRows.onto(target, own_format, table, needing_codes(fitted.labels()))
    places = {PLACE: Cells.named(table, [PLACE])} if table.filters_rows else {}
    blocks, results, check = _carrying(fitted, nearest, data, carried_cells(table, call.carried, "split"), places)
    map_to_file(blocks, output.as_numbers(results, blocks.empty(), bands), output, RESULTS, verbose, check)
