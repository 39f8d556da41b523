"""Rows that wait in a hidden folder beside an output, on their way from their blocks to their place in it.

A task writes one file, in segments by ranges of a key. Another task can then read just the segments of its own range.
"""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..._numerics import Array
from ..faults import fetching
from ..location import Location
from ..workplace import writing_into

KEY = "\0key"  # The column of whole numbers by which rows are brought together.
# Segments are described in arrays, since a large job has millions. `bucket` is the place of a segment's range.
SEGMENT = np.dtype([("file", "u8"), ("start", "i8"), ("stop", "i8"), ("n_rows", "i4"), ("bucket", "i4")])


def _sorted_by_key(table: pa.Table) -> tuple[pa.Table, Array]:
    """With the keys in their new order. The rows of one key keep theirs."""
    keys = table[KEY].to_numpy()
    if (keys[1:] >= keys[:-1]).all():
        return table, keys
    order = np.argsort(keys, kind="stable")
    return table.take(order), keys[order]


@dataclass(frozen=True)
class Spills:
    folder: Location

    def _file(self, number: int) -> Location:
        return self.folder / f"{number:016x}"

    def write(self, table: pa.Table, edges: Array) -> Array:
        """The segments of the rows between each edge and the next. A task that runs twice writes two files."""
        if not len(table):
            return np.empty(0, SEGMENT)
        (table, keys), number, segments = _sorted_by_key(table), secrets.randbits(64), []
        cuts = np.searchsorted(keys, edges)
        with writing_into(self.folder), self._file(number).open("wb") as file:
            for bucket in np.flatnonzero(np.diff(cuts)):
                start, rows = file.tell(), table.slice(cuts[bucket], cuts[bucket + 1] - cuts[bucket])
                with pa.ipc.new_stream(file, rows.schema) as stream:
                    stream.write_table(rows)
                segments.append((number, start, file.tell(), len(rows), bucket))
        return np.array(segments, SEGMENT)

    def read(self, segments: Array) -> pa.Table:
        """At least one, in their order."""
        paths = [self._file(number).path for number in segments["file"].tolist()]
        starts, stops = segments["start"].tolist(), segments["stop"].tolist()
        with fetching(self.folder):
            found = self.folder.fs.cat_ranges(paths, starts, stops, on_error="raise")
            if failed := [own for own in found if isinstance(own, Exception)]:  # Object stores return them even so.
                raise failed[0]
        return pa.concat_tables([pa.ipc.open_stream(own).read_all() for own in found], promote_options="permissive")

    def each_key(self, segments: Array) -> Iterator[tuple[int, pa.Table]]:
        """Its rows, without the column of keys."""
        table, keys = _sorted_by_key(self.read(segments))
        table = table.drop_columns(KEY)
        for key, start, count in zip(*np.unique(keys, return_index=True, return_counts=True), strict=True):
            yield int(key), table.slice(start, count)

    def remove(self, files: Array) -> None:
        if len(files):
            with suppress(FileNotFoundError), fetching(self.folder):  # An earlier try may have removed them.
                self.folder.fs.rm([self._file(number).path for number in files.tolist()])
