"""The outputs that put results onto the raw rows, and the choice among them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..._errors import InputError, check_choice
from ..._numerics import Array
from ..block import Block
from ..columns import PLACE, Columns
from ..location import Location
from ..notes import Notes
from ..replacing import GEOTIFF_FILE, NETCDF_FILE, check_may_replace
from ..table import Table
from .base import Writer
from .earlier import check_holds_only_copies
from .fcs import copies_of, write_fcs
from .geotiff import scene_of, write_geotiff
from .netcdf import grid_of, write_netcdf
from .output import Output
from .raw_rows import AsNumbers, NumberParts, Results, chosen_bands

# For each format, what refuses data that it cannot take, and what writes it.
_FORMATS = {"fcs": (copies_of, write_fcs), "tif": (scene_of, write_geotiff), "nc": (grid_of, write_netcdf)}
_SUFFIXES = {".tif": "tif", ".tiff": "tif", ".nc": "nc"}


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

    def finish(self, writer: Writer) -> None:
        assert isinstance(writer, NumberParts)
        _FORMATS[self.format][1](self.raw, Results(writer, self.codes, self.inputs), self.target)
