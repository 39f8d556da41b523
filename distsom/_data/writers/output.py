"""The choice of an output, and writing it block by block into a hidden folder that is moved into place."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from ..._errors import InputError, check_choice
from ..._numerics import Array
from ..block import Block
from ..columns import PLACE, Columns
from ..inputs import Inputs
from ..location import Location, writing
from ..notes import Notes
from ..replacing import GEOTIFF_FILE, NETCDF_FILE, check_may_replace
from ..table import Perform, Table
from ..workplace import Parts, Workplace, workplace, writing_into
from .base import Writer
from .csv import CsvFile
from .earlier import check_holds_only_copies, check_replaceable
from .fcs import copies_of, write_fcs
from .geotiff import scene_of, write_geotiff
from .netcdf import grid_of, write_netcdf
from .parquet import ParquetFile, ParquetFolder
from .raw_rows import AsNumbers, NumberParts, Results, chosen_bands
from .zarr import ZarrGroup

WRITERS: dict[str, type[Writer]] = {"parquet": ParquetFile, "zarr": ZarrGroup, "csv": CsvFile, "/": ParquetFolder}

# For each format, what refuses data that it cannot take, and what writes it.
_FORMATS = {"fcs": (copies_of, write_fcs), "tif": (scene_of, write_geotiff), "nc": (grid_of, write_netcdf)}
_SUFFIXES = {".tif": "tif", ".tiff": "tif", ".nc": "nc"}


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
    def written(
        self, notes: Notes, empty: Columns, starts: Sequence[int], place: Workplace | None = None
    ) -> Iterator[Callable[[int, Columns], Parts]]:
        """Gives a function that writes the block of some number, on any worker. All must be written by the end.

        `empty` is a block of no rows. `starts` has the first row of each block, and then the number of rows.
        """
        self.check_free(notes)
        with nullcontext(place) if place else workplace(self.target) as place:
            with writing(self.target):
                writer = self.writer(place.folder("output"), notes, empty, starts)
            yield functools.partial(_write_block, writer)
            place.close()
            self.check_free(notes)  # Hours may have passed.
            self.finish(writer, place.perform)

    def finish(self, writer: Writer, perform: Perform | None) -> None:
        writer.finish(self.target, perform)


def _write_block(writer: Writer, number: int, columns: Columns) -> Parts:
    with writing_into(writer.stage):
        return Parts.of(writer.stage, writer.write(number, columns))


def raw_format(target: Location, given: str | None, bands: Sequence[str] | None) -> str | None:
    """None stands for a table with a row for each result."""
    check_choice("format", given, (None, "fcs"))
    found = given or _SUFFIXES.get(target.suffix)
    if bands is not None and found != "tif":
        raise InputError("bands applies to a .tif output only.")
    if target.suffix == ".fcs" and not target.shown.endswith("/"):
        raise InputError(f'Copies of FCS files go into a folder, not to {target}. Name one, and pass format="fcs".')
    return found


@dataclass(frozen=True)
class OutputOntoRows(Output):
    format: str
    raw: Table
    codes: Mapping[str, Array]
    inputs: frozenset[str]  # The names of the columns that could be kept.

    @classmethod
    def onto(cls, target: Location, format: str, table: Table, codes: Mapping[str, Array]) -> "OutputOntoRows":
        _FORMATS[format][0](table.innermost)
        return cls(target, NumberParts, format, table.innermost, codes, frozenset([*table.columns, *table.aliases]))

    def as_numbers(
        self, results: Callable[[Block], Columns], empty: Block, bands: Sequence[str] | None
    ) -> Callable[[Block], Columns]:
        names = [name for name in results(empty) if name != PLACE]
        kept = [name for name in names if name in empty.columns]
        if self.format == "tif":
            names = list(dict.fromkeys([*chosen_bands(names, bands), *kept]))
        return AsNumbers(results, names, self.codes, kept)

    def check_free(self, notes: Notes) -> None:
        if self.format == "fcs":
            check_holds_only_copies(self.target)
        else:
            check_may_replace(self.target, GEOTIFF_FILE if self.format == "tif" else NETCDF_FILE)

    def finish(self, writer: Writer, perform: Perform | None) -> None:
        assert isinstance(writer, NumberParts)
        _FORMATS[self.format][1](self.raw, Results(writer, self.codes, self.inputs), self.target)
