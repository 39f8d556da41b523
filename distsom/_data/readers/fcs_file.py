"""What the keywords of an FCS file say of its events, and the reading of any run of them."""

import itertools
import math
from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np

from ..._numerics import Array
from ..columns import MAX_COLUMNS
from ..location import Location
from .fcs_keywords import HEADER_BYTES, Head, Keywords, Span, read_head
from .ranges import fill

_BITS = {"I": range(8, 65, 8), "F": (32,), "D": (64,)}  # Of each $DATATYPE.
_PIECE_BYTES = 2**20
_ORDERS = {"1,2,3,4": "<", "1,2": "<", "1,2,3,4,5,6,7,8": "<", "4,3,2,1": ">", "2,1": ">", "8,7,6,5,4,3,2,1": ">"}


class Channel(NamedTuple):
    offset: int  # Within an event.
    n_bytes: int
    kind: str  # The byte order and "u" or "f".
    mask: int  # The bits of an integer that count.
    log: tuple[float, float, float] | None  # The decades, the range that they span, and the value of 0.
    gain: float
    step: float  # What one tick of a clock stands for.

    @property
    def is_scaled(self) -> bool:
        return self.log is not None or self.gain != 1 or self.step != 1

    @property
    def raw_fits_float32(self) -> bool:
        return self.n_bytes == 4 if self.kind[1] == "f" else self.mask < 2**24

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.raw_fits_float32 and not self.is_scaled else np.float64)

    def raw(self, events: Array) -> Array:
        """From the bytes of some events, as (events, bytes)."""
        cells, size = events[:, self.offset : self.offset + self.n_bytes], 1 << (self.n_bytes - 1).bit_length()
        if spare := size - self.n_bytes:  # NumPy has no integers of 24 bits.
            cells = np.pad(cells, [(0, 0), (spare, 0) if self.kind[0] == ">" else (0, spare)])
        values = cells.view(f"{self.kind}{size}")[:, 0]
        return values if self.kind[1] == "f" else values & values.dtype.type(self.mask)

    def values(self, events: Array) -> Array:
        values = self.raw(events).astype(self.dtype, copy=False)
        if not self.is_scaled:
            return values
        with np.errstate(over="ignore", invalid="ignore"):
            values = values * self.step
            return (10 ** (self.log[0] * values / self.log[1]) * self.log[2] if self.log else values) / self.gain


class Events(NamedTuple):
    """Where the events of one data set lie. This goes to the workers."""

    start: int
    count: int  # type: ignore[assignment]
    event_bytes: int
    channels: tuple[Channel, ...]

    def read(self, file: Location, start: int, stop: int) -> Array:
        events = np.empty((stop - start, self.event_bytes), np.uint8)
        with file.open() as stream:
            return fill(events, stream, self.start + start * self.event_bytes)


class DataSet(NamedTuple):
    version: str
    keywords: Keywords
    events: Events
    n_undeclared: int  # The events that its segment holds beyond those that it declares.


def time_step(keywords: Keywords) -> float | None:
    """Some instruments fill the keyword with letters. Their clock is then read in ticks."""
    try:
        step = float(keywords["timestep"])
    except ValueError:
        return None
    return step if 0 < step < math.inf else None


def _channel(keywords: Keywords, number: int, offset: int, order: str) -> Channel:
    name, bits = keywords.get(f"p{number}n"), int(keywords[f"p{number}b"])
    kind = keywords.get(f"p{number}datatype", keywords["datatype"]).upper()
    if bits not in _BITS.get(kind, ()):
        raise ValueError(f"its channel {name!r} has {bits} bits, with $DATATYPE={kind}")
    decades, _, lowest = keywords.get(f"p{number}e", "0").partition(",")
    is_time = name.lower() == "time"  # A gain means nothing for a clock, though instruments state one.
    gain = 1.0 if is_time else float(keywords.get(f"p{number}g", "1")) or 1.0
    is_log = float(decades) > 0
    size = float(keywords[f"p{number}r"]) if kind == "I" or is_log else 1.0
    log = (float(decades), size, float(lowest or 0) or 1.0)
    if not all(map(math.isfinite, (*log, gain))) or size <= 0:
        raise ValueError(f"its channel {name!r} has an impossible range, gain or amplifier")
    return Channel(
        offset=offset,
        n_bytes=bits // 8,
        kind=order + ("u" if kind == "I" else "f"),
        mask=2 ** min((math.ceil(size) - 1).bit_length(), bits) - 1 if kind == "I" else 0,
        log=log if is_log else None,
        gain=gain,
        step=(is_time and time_step(keywords)) or 1.0,
    )


def _channels(keywords: Keywords) -> tuple[Channel, ...]:
    order = _ORDERS.get(keywords["byteord"].replace(" ", ""))
    if keywords["datatype"].upper() not in _BITS or order is None or keywords.get("mode", "L").upper() != "L":
        found = ", ".join(f"${name.upper()}={keywords.get(name)}" for name in ("mode", "datatype", "byteord"))
        raise ValueError(f"only lists of binary numbers are read, and it has {found}")
    declared = int(keywords["par"])
    described = next(number for number in itertools.count() if not keywords.get(f"p{number + 1}b"))
    if not 0 < declared <= MAX_COLUMNS or described != declared:
        raise ValueError(f"it declares {declared} channels, and names {described}")
    channels, offset = [], 0
    for number in range(1, declared + 1):
        channels.append(_channel(keywords, number, offset, order))
        offset += channels[-1].n_bytes
    return tuple(channels)


def _span_of_events(head: Head, n_bytes: int | None) -> Span:
    """The header and the keywords may each give it. If they differ, one that has just the right length holds."""
    spans = [span for span in (head.keywords.span("data"), head.events) if span.first]
    if head.version == "2.0":  # Its keywords are not bound to be right.
        spans = spans[-1:]
    fitting = [span for span in spans if n_bytes is not None and span.last - span.first in (n_bytes - 1, n_bytes)]
    spans = fitting or spans or [Span(0, 0)]
    if spans[0].first != spans[-1].first:
        raise ValueError(f"its header has the events start at {spans[-1].first:,}, its keywords at {spans[0].first:,}")
    return spans[0]


def _is_padding(stream: IO[bytes], start: int, n_bytes: int) -> bool:
    stream.seek(start)
    pieces = (stream.read(min(n_bytes - done, _PIECE_BYTES)) for done in range(0, n_bytes, _PIECE_BYTES))
    return not any(piece.strip(b"\0 0") for piece in pieces)


def _data_set(stream: IO[bytes], size: int, offset: int, head: Head) -> DataSet:
    channels = _channels(head.keywords)
    event_bytes = sum(channel.n_bytes for channel in channels)
    declared = int(total) if (total := head.keywords.get("tot")) else None  # FCS 2.0 need not say.
    first, last = _span_of_events(head, None if declared is None else declared * event_bytes)
    if offset + last > size:
        raise EOFError("its events end past the end of the file, which may be cut short")
    room = max(min(last + 2, size - offset) - first, 0) if first >= HEADER_BYTES else 0  # Many ends are off by one.
    count = min(room, last + 1 - first) // event_bytes if declared is None else declared
    if not 0 <= count * event_bytes <= room:
        raise EOFError(f"it declares {count:,} events, but has room for {room // event_bytes:,}")
    n_more = max(min(room, last - first + (event_bytes > 1)) // event_bytes - count, 0)
    if n_more and _is_padding(stream, offset + first + count * event_bytes, n_more * event_bytes):
        n_more = 0
    return DataSet(head.version, head.keywords, Events(offset + first, count, event_bytes, channels), n_more)


def read_data_sets(file: Location, size: int, encoding: str | None) -> list[DataSet]:
    found, offset = [], 0
    with file.open() as stream:
        while True:
            head = read_head(stream, size, offset, encoding, file)
            found.append(_data_set(stream, size, offset, head))
            if (further := int(head.keywords.get("nextdata", "0"))) <= 0:
                return found
            offset += further


def channel_names(data: DataSet, wanted: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Each channel's name, and the other names by which some are known.

    A channel goes by its stain, $PnS, where that is its own alone, unless it is `wanted` by its detector, $PnN.
    """
    numbers = range(1, len(data.events.channels) + 1)
    detectors, stains = ([data.keywords.get(f"p{n}{key}") for n in numbers] for key in "ns")
    names, aliases = [], {}
    for place, (detector, stain) in enumerate(zip(detectors, stains, strict=True)):
        if not detector or detector in detectors[:place]:
            detector = f"{detector} (P{place + 1})".strip()
        if not stain or stains.count(stain) > 1 or stain in detectors:
            names.append(detector)
            continue
        name, other = (detector, stain) if detector in wanted and stain not in wanted else (stain, detector)
        names.append(name)
        aliases[other] = name
    return names, aliases
