"""A result for each row: as an array, as a frame beside the columns that are carried along, or in a file."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._data import Block, Cells, Columns, Location, Request
from .._data.block import plain_block
from .._data.columns import concatenate
from .._data.notes import RESULTS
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
from .._store.model_file import encode_model
from .carrying import also_keeping, beside_results, joining, kept_cells, notes_for, places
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
    """The block's further columns, and then its results."""
    found = in_pieces(functools.partial(nearest.results, fitted), fitted, fitted.takes_sparse, block)
    return beside_results(block.columns, found)


def with_results(
    fitted: Fitted, nearest: Nearest, data: Dataset, kept: dict[str, Cells], joining: dict[str, Cells]
) -> tuple[Blocks, Callable[[Block], Columns], RowCheck]:
    """The blocks, what gives their results, and their check."""
    blocks = data.blocks(fitted.missing, weight=None, columns=joining, index=True)
    fitted = nearest.searching(fitted, blocks.layout)
    results = functools.partial(identified_results, fitted, nearest)
    return also_keeping(blocks, kept, results), results, RowCheck(fitted)


def frame_of(fitted: Fitted, nearest: Nearest, X: Data, keep: list[str]) -> FrameResult:
    data = matching_rows(fitted, X, request_of(carried=keep, carries_id=True))
    blocks, results, check = with_results(fitted, nearest, data, kept_cells(data, keep), joining(data))
    return map_to_frame(blocks, results, f"{fitted.task_prefix}-assign", check)


def job_key(fitted: Fitted, data: Dataset, *options: object) -> str | None:
    """That of all on which a model's output depends. How the model came about is no part of that."""
    setup = replace(fitted.setup, provenance={}, arguments={**fitted.setup.arguments, "verbose": None})
    return data.key(encode_model(replace(fitted, setup=setup)), *options)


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
    job = job_key(fitted, data, nearest, own_format, bands)
    if own_format is None:
        output = Output.of(target, ("parquet", "zarr", "csv", "nc", "tif"), data.inputs)
        kept = kept_cells(data, call.carried, output.writer.vectors)
        blocks, results, check = with_results(fitted, nearest, data, kept, joining(data))
        notes = notes_for(call.carried, results(blocks.empty()), kept)
        map_to_file(blocks, results, output, notes, verbose, check, job)
        return
    data.inputs.check_output(target)
    output = OutputOntoRows.onto(target, own_format, data.table, needing_codes(fitted.labels()))
    blocks, results, check = with_results(fitted, nearest, data, kept_cells(data, call.carried, "split"), places(data))
    map_to_file(blocks, output.as_numbers(results, blocks.empty(), bands), output, RESULTS, verbose, check, job)
