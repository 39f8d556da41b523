"""FCS files, the format of flow and mass cytometers."""

import functools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ..._errors import InputError, listing
from ..columns import Column, Columns, check_names
from ..location import Location, reading
from ..request import Request
from ..spillover import Spillover
from .choice import choose_table
from .fcs_file import Events, channel_names, read_data_sets
from .fcs_keywords import Keywords
from .ranges import RangeTable

RESULTS_KEYWORD = "distsom_results"  # In our copies, the numbers of the channels that we added.
# What only grows during a run: the clock or either half of it, and a MACSQuant's time, events and volume so far.
_CLOCK = re.compile(r"time([ _]?[lm]sw)?|t[lm]sw|hdr-(t|ce|se|v)")
_COUNTER = re.compile(r"event[ _]?(#|count|num(ber)?)")


def _why_no_measurement(keywords: Keywords, number: int) -> str | None:
    """By the channel's detector, its stain, or the type that FCS 3.2 gives it."""
    detector, stain, kind = (keywords.get(f"p{number}{key}").lower() for key in ("n", "s", "type"))
    if kind == "time" or _CLOCK.fullmatch(detector) or _CLOCK.fullmatch(stain):
        return "time"
    return "row index" if kind == "index" or _COUNTER.fullmatch(detector) else None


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
            found = dict(enumerate(read_data_sets(file, self.file_sizes[0], request.encoding)))
        described = {str(n): f"FCS {data.version}, {data.events.count:,} events" for n, data in found.items()}
        self.data = data = found[int(choose_table(file, request.table, described))]
        if data.n_undeclared and request.table is None:
            raise InputError(
                f"{file} declares {data.events.count:,} events, but holds {data.n_undeclared:,} more. "
                "Export it again, or pass table=0 to read only those that it declares."
            )
        self.channels, self.aliases = channel_names(data, request.features or request.model_features or ())
        check_names(self.channels, file)
        added = data.keywords.get(RESULTS_KEYWORD).split(",")
        for number, (name, channel) in enumerate(zip(self.channels, data.events.channels, strict=True), 1):
            excluded = "result" if str(number) in added else _why_no_measurement(data.keywords, number)
            self.columns[name] = Column(channel.dtype, excluded=excluded)
        self.columns.setdefault("event", Column(np.dtype(np.int64), excluded="row index"))
        self.reader = functools.partial(_read, data.events, {name: at for at, name in enumerate(self.channels)})
        self.length, self.details = data.events.count, {"format": f"FCS {data.version}"}

    def spillover(self, number: int) -> Spillover:
        return self._own_spillover

    @functools.cached_property
    def _own_spillover(self) -> Spillover:
        keywords = self.data.keywords
        if not (text := keywords.get("spillover") or keywords.get("spill")):
            raise InputError(f"{self.file} has no spillover matrix. Give one in spillover, or leave compensate out.")
        own = Spillover.from_keyword(text, f"The spillover matrix of {self.file}")
        known = {str(at): name for at, name in enumerate(self.channels, 1)}  # Some instruments number the channels.
        known |= self.aliases | {name: name for name in self.channels}
        if absent := [name for name in own.channels if name not in known]:
            raise InputError(
                f"The spillover matrix of {self.file} names {listing(absent)}, which it has no channel for."
            )
        return own._replace(channels=tuple(known[name] for name in own.channels))
