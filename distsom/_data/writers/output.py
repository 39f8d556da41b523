"""Writing a table block by block, into a hidden folder that is moved into place."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ..._errors import InputError
from ..columns import Columns
from ..inputs import Inputs
from ..location import Location, writing
from ..notes import Notes
from ..replacing import check_may_replace, shield
from ..staging import beside
from .base import Writer
from .csv import CsvFile
from .earlier import check_replaceable
from .parquet import ParquetFile, ParquetFolder
from .zarr import ZarrGroup

WRITERS: dict[str, type[Writer]] = {"parquet": ParquetFile, "zarr": ZarrGroup, "csv": CsvFile, "/": ParquetFolder}

_MARKER = "_writing"


@dataclass(frozen=True)
class Output:
    """A place to write a table to, which has been found free for that."""

    target: Location
    writer: type[Writer]

    @classmethod
    def of(cls, target: Location, suffixes: Sequence[str], inputs: Inputs) -> "Output":
        text = target.shown.lower().replace(os.sep, "/")
        suffix = text.rstrip("/").rpartition(".")[2]
        if text.endswith("/") and suffix != "zarr":
            suffix = "/"
        elif suffix not in suffixes or suffix not in WRITERS:
            allowed = ", ".join(f".{suffix}" for suffix in suffixes)
            raise InputError(f"The output must end in {allowed}, or in / for a folder of Parquet files: {target}")
        inputs.check_output(target)
        return cls(target, WRITERS[suffix])

    def check_free(self, notes: Notes) -> None:
        if self.writer.kind:
            check_may_replace(self.target, self.writer.kind, "End the path with / to write a folder of Parquet files.")
        else:
            check_replaceable(self.target, notes.kind)

    @contextmanager
    def written(self, notes: Notes, empty: Columns, starts: Sequence[int]) -> Iterator[Callable[[int, Columns], None]]:
        """Gives a function that writes the block of some number, on any worker. All must be written by the end.

        `empty` is a block of no rows. `starts` has the first row of each block, and then the number of rows.
        """
        self.check_free(notes)
        with beside(self.target) as stage:
            with writing(self.target):
                if stage.local:
                    stage.fs.makedirs(stage.path)
                    shield(stage, self.target)
                stage.fs.pipe_file((stage / _MARKER).path, b"")
                writer = self.writer(stage, notes, empty, starts)
            yield functools.partial(_write_block, writer)
            (stage / _MARKER).remove()
            self.check_free(notes)  # Hours may have passed.
            self.finish(writer)

    def finish(self, writer: Writer) -> None:
        writer.finish(self.target)


def _write_block(writer: Writer, number: int, columns: Columns) -> None:
    stage = writer.stage
    if not (stage / _MARKER).exists():
        raise InputError(f"A worker cannot see the folder of {stage}. Write to storage that all workers share.")
    try:
        with writing(stage):
            writer.write(number, columns)
    finally:
        if not (stage / _MARKER).exists():  # The write was given up meanwhile, and this task has outlived it.
            stage.remove()
