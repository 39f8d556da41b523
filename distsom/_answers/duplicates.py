"""Near-duplicates: bring the rows of each cluster together, compare them, and bring the pairs back into row order."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from .._data import Block, Cells, Columns, Location, Request
from .._data.columns import PLACE
from .._data.table import Read
from .._data.workplace import Parts
from .._data.writers.base import as_arrow, as_arrow_table
from .._data.writers.output import Output
from .._data.writers.spills import KEY, SEGMENT, Spills
from .._dataset import Data, Dataset
from .._dataset.dataset import with_places
from .._errors import InputError, check_number
from .._execution import Blocks
from .._execution.per_row import Write, row_bytes
from .._execution.shuffle import MOST_BUCKETS, Bucket, Limit, Shuffle, buckets_of, edges_of
from .._execution.steps import is_written, steps_toward
from .._numerics import Array
from .._passes import Rows, matching_rows
from .._passes.row_check import RowCheck
from .._quantizer import Fitted
from .carrying import also_keeping, beside_results, joining, kept_cells, notes_for, places
from .duplicate_cells import BLOCK, N_CELLS, NUMBER, VECTOR, CellSearch, Landmarks, Way
from .per_row import job_key

_MOST_COMPARED = 2**15  # Rows of a cell. The time for each row grows up to this size, and no further.
# The ways to split a cell, each with the largest share of it that a part should have. A larger part tries the next way.
_LARGEST_PARTS = {Way.AROUND_ROWS: 1 / 3, Way.BY_DIRECTION: 1 / 3, Way.WITHOUT_OVERLAP: 0.9}
_ROW = "\0number"  # Beside the columns that are carried along, which may have any other name.
_Result = TypeVar("_Result")


def _carried(block: Block) -> Columns:
    return {name: cells for name, cells in block.columns.items() if name != PLACE}


def _without_pairs(has_id: bool, block: Block) -> Columns:
    """The columns of the output, for a block of no rows."""
    ids = block.columns["id"] if has_id else np.empty(0, np.int64)
    return beside_results(_carried(block), {"duplicate_of": ids, "distance": np.empty(0)})


def _spill_block(
    fitted: Fitted, search: CellSearch, edges: Array, check: RowCheck, has_id: bool, number: int, block: Block
) -> tuple[tuple[Array, Array], Array]:
    """The segments of its rows in their cells, and the one of the columns that wait for the output."""
    rows, block_numbers = Rows(block, fitted.quantizer), np.full(len(block.rows), number)
    own = as_arrow_table({**_carried(block), _ROW: block.row_numbers, KEY: block_numbers})
    table = as_arrow_table({BLOCK: block_numbers, NUMBER: block.row_numbers, VECTOR: rows.normalized})
    if has_id:
        if (is_null := own["id"].is_null(nan_is_null=True).to_numpy()).any():
            where = block.partition.where(int(is_null.argmax()))
            raise InputError(f"{where}: the id is empty, so duplicate_of could not name this row. Fill it.")
        table = table.append_column("id", own["id"])
    cells = search.into_cells(table, rows.ranked(min(N_CELLS, edges[-1])), block.weights > 0, edges)
    return (cells, search.spills.write(own, np.array([number, number + 1]))), check.of_block(block, rows.known_match)


def _split(
    shuffle: Shuffle, search: CellSearch, cells: list[Bucket], ways: list[Way], limit: Limit
) -> tuple[list[Array], list[list[Bucket]]]:
    """The segments of the pairs that are found on the way, and each cell's smaller ones."""
    counts = [MOST_BUCKETS // (1 + (limit.shares(cell.segments).sum() < 2)) for cell in cells]
    drawn = shuffle.perform(
        "split-cells", [Read(search.landmarks, cell.segments, n) for cell, n in zip(cells, counts, strict=True)]
    )
    pieces = [limit.pieces(cell.segments) for cell in cells]

    def on_each_piece(method: Callable[..., _Result], given: Sequence[object]) -> list[list[_Result]]:
        reads = [[Read(method, own, piece) for piece in parts] for own, parts in zip(given, pieces, strict=True)]
        return shuffle.perform_each("split-cells", reads)

    landmarks = list(map(Landmarks.of, drawn, on_each_piece(search.earlier_than, drawn), ways))
    found = on_each_piece(search.split, landmarks)
    parts = [buckets_of([own for _, own in each], np.arange(MOST_BUCKETS + 1)) for each in found]
    return [pairs for each in found for pairs, _ in each], parts


def _next_way(way: Way, share: float) -> Way | None:
    """For a part that has this share of a cell which was split in this way."""
    if share <= _LARGEST_PARTS[way]:
        return Way.AROUND_ROWS
    return None if way is Way.WITHOUT_OVERLAP else Way(way + 1)


def _find_pairs(shuffle: Shuffle, search: CellSearch, buckets: list[Bucket]) -> list[Array]:
    """The segments of all pairs that are found."""
    limit, pairs = Limit.usual(search.most_rows), []
    cells: list[tuple[Bucket, Way | None]] = [(own, Way.AROUND_ROWS) for own in shuffle.narrowed(buckets, limit)]
    while cells:
        to_split, ways, to_compare = [], [], []
        for cell, way in cells:
            if way is not None and limit.shares(cell.segments).sum() > 1:
                to_split.append(cell)
                ways.append(way)
            else:
                to_compare += limit.pieces(cell.segments)
        pairs += shuffle.perform("find-pairs", [Read(search.compare, piece) for piece in to_compare])
        on_the_way, parts = _split(shuffle, search, to_split, ways, limit)
        shuffle.let_go([cell for cell, _ in cells], [])
        pairs += on_the_way
        cells = [
            (part, _next_way(way, part.n_rows / whole.n_rows))
            for whole, way, own in zip(to_split, ways, parts, strict=True)
            for part in own
        ]
    return pairs


def _write_block(write: Write, spills: Spills, empty: Columns, number: int, own: Array, pairs: Array) -> Parts:
    """Of a row's pairs from its several cells, the one with the earliest other row counts."""
    if not len(own):
        return write(number, empty)
    rows = spills.read(own)
    results = {name: pa.nulls(len(rows), as_arrow(empty[name]).type) for name in ("duplicate_of", "distance")}
    if len(pairs):
        found = spills.read(pairs)
        order = np.lexsort([found["earlier"].to_numpy(), found[NUMBER].to_numpy()])
        numbers, firsts = np.unique(found[NUMBER].to_numpy()[order], return_index=True)
        chosen = np.full(len(rows), -1)
        chosen[np.searchsorted(rows[_ROW].to_numpy(), numbers)] = order[firsts]
        results = {name: found[name].take(pa.array(chosen, mask=chosen < 0)) for name in results}
    carried = {name: rows[name] for name in rows.column_names if name not in (_ROW, KEY)}
    columns = beside_results(carried, results)
    return write(number, {name: pd.arrays.ArrowExtensionArray(cells) for name, cells in columns.items()})


def _blocks(fitted: Fitted, data: Dataset, kept: dict[str, Cells], results: Callable[[Block], Columns]) -> Blocks:
    """Two rows that lack different cells have no distance, so such rows are skipped."""
    missing = "skip" if fitted.missing == "allow" else fitted.missing
    blocks = data.blocks(missing, weight=None, columns=joining(data) | places(data))
    if blocks.layout.is_sparse:
        raise InputError(f"duplicates_to needs dense rows, and those of {data.table.name} are sparse.")
    blocks = also_keeping(blocks if places(data) else blocks.counted(), kept, results)
    return blocks.for_results_of(row_bytes(results(blocks.empty())))


def write_duplicates(fitted: Fitted, X: Data, target: Location, call: Request, within: float, verbose: bool) -> None:
    within, data = check_number("within", within), matching_rows(fitted, with_places(X), replace(call, carries_id=True))
    output = Output.of(target, ("parquet", "csv"), data.inputs)
    has_id = bool(data.roles.get("id"))
    results = functools.partial(_without_pairs, has_id)
    blocks = _blocks(fitted, data, kept := kept_cells(data, call.carried, output.writer.vectors), results)
    empty, check = results(blocks.empty()), RowCheck(fitted)
    edges = edges_of(range(len(fitted.quantizer.nodes)), N_CELLS * blocks.n_blocks)
    block_edges = edges_of(range(blocks.n_blocks), blocks.n_blocks)

    job = job_key(fitted, data, within, output.writer.task_name, blocks.starts)
    output.check_free(notes := replace(notes_for(call.carried, empty, kept), job=job))
    if is_written(target, job, blocks, verbose):
        return
    with steps_toward(target, job, verbose) as steps, output.written(notes, empty, blocks.starts, steps.place) as write:
        shuffle = Shuffle(steps)
        search = CellSearch(fitted.quantizer.matching.distance, within, shuffle.spills, block_edges, _MOST_COMPARED)
        spill = functools.partial(_spill_block, fitted, search, edges, check, has_id)
        cells, waiting = zip(*shuffle.of_blocks(blocks, spill, check), strict=True)
        pairs = buckets_of(_find_pairs(shuffle, search, buckets_of(cells, edges)), block_edges)
        of_block = {bucket.keys.start: bucket.segments for bucket in shuffle.narrowed(pairs, None)}
        joined, none = functools.partial(_write_block, write, shuffle.spills, empty), np.empty(0, SEGMENT)
        writes = [Read(joined, number, own, of_block.get(number, none)) for number, own in enumerate(waiting)]
        shuffle.perform(output.writer.task_name, writes)
        blocks.check_unchanged()
