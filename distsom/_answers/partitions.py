"""`partition_by`: the results of rows in a folder for each cluster, node or group."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._data import Block, Columns, Location, Request
from .._data.table import Read
from .._data.workplace import Parts, writing_into
from .._data.writers.base import as_arrow_table
from .._data.writers.hive import HiveWriter, check_hive_output, folder_values, written_as_hive
from .._data.writers.spills import KEY, Spills
from .._dataset import Data
from .._dataset.dataset import with_places
from .._errors import InputError
from .._execution.per_row import row_bytes
from .._execution.shuffle import Bucket, Limit, Shuffle, buckets_of, edges_of
from .._execution.steps import is_written, steps_toward
from .._numerics import Array
from .._passes import matching_rows
from .._passes.row_check import RowCheck
from .._quantizer import Fitted
from .carrying import joining, kept_cells, notes_for, numbered
from .nearest import Nearest
from .per_row import job_key, with_results
from .summaries import levels_of

_TASKS_PER_FILE = 8  # A file holds up to as many bytes as so many tasks do.


def _spill_block(
    results: Callable[[Block], Columns],
    names: tuple[str, str],
    key_of_node: Array,
    spill: Callable[..., Array],
    check: RowCheck,
    _: int,
    block: Block,
) -> tuple[Array, Array]:
    """`names` are those of the column of nodes, and of the one that the folders stand for."""
    columns = results(block)
    columns[KEY] = key_of_node[columns[names[0]]]
    del columns[names[1]]
    return spill(as_arrow_table(columns)), check.of_block(block)


def _write_several(writer: HiveWriter, spills: Spills, bucket: Bucket, values: list[str]) -> Parts:
    with writing_into(writer.stage):
        found = ((values[key - bucket.keys.start], rows) for key, rows in spills.each_key(bucket.segments))
        return Parts.of(writer.stage, writer.write_each(found))


def _write_part(writer: HiveWriter, spills: Spills, pieces: list[Array], value: str, number: int, count: int) -> Parts:
    with writing_into(writer.stage):
        tables = (spills.read(piece).drop_columns(KEY) for piece in pieces)
        return Parts.of(writer.stage, [writer.write_part(value, number, count, tables)])


def _writes(writer: HiveWriter, spills: Spills, bucket: Bucket, values: list[str], limit: Limit) -> list[Read[Parts]]:
    """A bucket of a single key may have any size. It goes into files piece by piece."""
    if len(bucket.keys) > 1:
        return [Read(_write_several, writer, spills, bucket, values[bucket.keys.start : bucket.keys.stop])]
    files, value = Limit(_TASKS_PER_FILE * limit.n_bytes).pieces(bucket.segments), values[bucket.keys.start]
    return [Read(_write_part, writer, spills, limit.pieces(own), value, i, len(files)) for i, own in enumerate(files)]


def write_partitions(
    fitted: Fitted, nearest: Nearest, X: Data, target: Location, call: Request, level: str, verbose: bool
) -> None:
    if not fitted.has_nearest:
        raise InputError("partition_by applies to maps and k-means. A network's rows have no cluster.")
    level, named, place_of_node = levels_of(fitted, level, "partition_by")
    place_of_name, values = folder_values([*named.tolist(), None])  # The last is for rows without a node.
    data = matching_rows(fitted, with_places(X), replace(call, carries_id=True))
    check_hive_output(target, data.inputs)
    kept = kept_cells(data, call.carried)
    blocks, results, check = with_results(fitted, nearest, data, kept, joining(data))
    if not joining(data):
        blocks, results = blocks.counted(), functools.partial(numbered, results)
    blocks = blocks.for_results_of(row_bytes(empty := results(blocks.empty())))
    edges, limit = edges_of(range(len(values)), blocks.n_blocks), Limit.usual()

    if is_written(target, job := job_key(fitted, data, nearest, level, blocks.starts), blocks, verbose):
        return
    notes = replace(notes_for(call.carried, empty, kept), job=job)
    with steps_toward(target, job, verbose) as steps, written_as_hive(target, level, notes, steps.place) as writer:
        shuffle = Shuffle(steps)
        keys = (fitted.levels[0], level), place_of_name[np.append(place_of_node, -1)]
        spill = functools.partial(shuffle.spills.write, edges=edges)
        spilled = shuffle.of_blocks(blocks, functools.partial(_spill_block, results, *keys, spill, check), check)
        buckets = shuffle.narrowed(buckets_of(spilled, edges), limit)
        shuffle.perform_each("write-parts", [_writes(writer, shuffle.spills, own, values, limit) for own in buckets])
        blocks.check_unchanged()
