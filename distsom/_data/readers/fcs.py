"""FCS files, the format of flow and mass cytometers."""

import functools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ..._errors import InputError, listing
from ..columns import Column, Columns, check_names
from ..location import Location, reading
from ..spillover import Spillover
from ..table import Table
from .fcs_file import Events, channel_names, read_data_sets
from .format import Format, Request, choose_table
from .ranges import RangeTable, stack

RESULTS_KEYWORD = "distsom_results"  # In our copies, the numbers of the channels that we added.


def _read(
    events: Events, places: Mapping[str, int], file: Location, start: int, stop: int, names: Sequence[str]
) -> Columns:
    stored = events.read(file, start, stop) if any(name in places for name in names) else np.empty(0)
    return {
        name: events.channels[places[name]].values(stored) if name in places else np.arange(start, stop)
        for name in names
    }


class FcsTable(RangeTable):
    def __init__(self, file: Location, request: Request) -> None:
        super().__init__(file, "FCS")
        with reading(file, "FCS"):
            found = dict(enumerate(read_data_sets(file, self.file_sizes[0])))
        described = {str(n): f"FCS {data.version}, {data.events.count:,} events" for n, data in found.items()}
        self.data = data = found[int(choose_table(file, request.table, described))]
        self.channels, self.aliases = channel_names(data, request.features or request.model_features or ())
        check_names(self.channels, file)
        added = data.keywords.get(RESULTS_KEYWORD, "").split(",")
        for number, (name, channel) in enumerate(zip(self.channels, data.events.channels, strict=True), 1):
            is_time = "time" in (name.lower(), data.keywords[f"p{number}n"].strip().lower())
            self.columns[name] = Column(
                channel.dtype, aside="time" if is_time else "result" if str(number) in added else None
            )
        self.columns.setdefault("event", Column(np.dtype(np.int64), aside="row index"))
        self.reader = functools.partial(_read, data.events, {name: at for at, name in enumerate(self.channels)})
        self.length, self.details = data.events.count, {"format": f"FCS {data.version}"}

    def spillover(self, number: int) -> Spillover:
        return self._own_spillover

    @functools.cached_property
    def _own_spillover(self) -> Spillover:
        keywords = self.data.keywords
        if not (text := (keywords.get("spillover") or keywords.get("spill") or "").strip()):
            raise InputError(f"{self.file} has no spillover matrix. Give one in spillover, or leave compensate out.")
        own = Spillover.from_keyword(text, f"The spillover matrix of {self.file}")
        known = {str(at): name for at, name in enumerate(self.channels, 1)}  # Some instruments number the channels.
        known |= self.aliases | {name: name for name in self.channels}
        if absent := [name for name in own.channels if name not in known]:
            raise InputError(
                f"The spillover matrix of {self.file} names {listing(absent)}, which it has no channel for."
            )
        return own._replace(channels=tuple(known[name] for name in own.channels))


class Fcs(Format):
    name, suffixes, magic = "FCS", (".fcs", ".lmd"), re.compile(rb"FCS\d\.\d    ")
    options, has_company = ("table",), True

    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        return stack(at, [FcsTable(file, request) for file in files], request)
