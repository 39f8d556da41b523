"""What the keywords of an FCS file say of its events, and the reading of any run of them."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np

from ..._errors import import_extra, warn
from ..._numerics import Array
from ..columns import MAX_COLUMNS
from ..location import Location
from .ranges import fill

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
    keywords: Mapping[str, str]  # As FlowIO gives them: in lower case, and without $.
    offset: int
    text: tuple[int, int]  # The first and the last byte of its keywords, counted from the offset.
    events: Events


class _Bounded(io.RawIOBase):
    """Keeps FlowIO from asking for more bytes than the file has, and from closing it."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self.stream, self.size = stream, size

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.stream.seek(offset, whence)

    def tell(self) -> int:
        return self.stream.tell()

    def read(self, size: int = -1) -> bytes:
        if not 0 <= size <= self.size - self.tell():
            raise EOFError("its header points past the end of the file, which may be cut short")
        return self.stream.read(size)


def _channels(keywords: Mapping[str, str], parsed: Mapping[int, Mapping], time_index: int | None) -> list[Channel]:
    kind, order = keywords["datatype"].strip().upper(), _ORDERS.get(keywords["byteord"].replace(" ", ""))
    if kind not in ("I", "F", "D") or order is None or keywords.get("mode", "L").strip().upper() != "L":
        found = ", ".join(f"${name.upper()}={keywords.get(name)}" for name in ("mode", "datatype", "byteord"))
        raise ValueError(f"only lists of binary numbers are read, and it has {found}")
    if not 0 < int(keywords["par"]) <= MAX_COLUMNS or sorted(parsed) != list(range(1, int(keywords["par"]) + 1)):
        raise ValueError(f"it declares {keywords['par']} channels, and names {len(parsed)}")
    channels, offset = [], 0
    for number, own in sorted(parsed.items()):
        bits, (decades, lowest), gain = int(keywords[f"p{number}b"]), own["pne"], own["png"] or 1.0
        step = float(keywords.get("timestep", "").strip() or 1) if number - 1 == time_index else 1.0
        if bits not in {"I": range(8, 65, 8), "F": (32,), "D": (64,)}[kind]:
            raise ValueError(f"its channel {own['pnn']!r} has {bits} bits, with $DATATYPE={kind}")
        needs_range = kind == "I" or decades > 0
        if not all(map(math.isfinite, (decades, lowest, gain, step))) or (
            needs_range and not 0 < own["pnr"] < math.inf
        ):
            raise ValueError(f"its channel {own['pnn']!r} has an impossible range, gain or amplifier")
        mask = 2 ** min((math.ceil(own["pnr"]) - 1).bit_length(), bits) - 1 if kind == "I" else 0
        log = (decades, own["pnr"], lowest) if decades > 0 else None
        channels.append(Channel(offset, bits // 8, order + ("u" if kind == "I" else "f"), mask, log, gain, step))
        offset += bits // 8
    return channels


def _data_set(stream: IO[bytes], size: int, offset: int, file: Location) -> DataSet:
    flowio = import_extra("flowio", "Reading FCS", "fcs")
    with warnings.catch_warnings(action="ignore"):
        parsed = flowio.FlowData(
            _Bounded(stream, size), ignore_offset_discrepancy=True, only_text=True, nextdata_offset=offset
        )
    keywords, header = parsed.text, parsed.header
    if parsed.version not in ("2.0", "3.0", "3.1"):
        raise ValueError(f"its version is {parsed.version!r}, and 2.0 to 3.1 are read")
    first, last = header["data_start"], header["data_stop"]
    if parsed.version != "2.0":
        first, last = int(keywords["begindata"]), int(keywords["enddata"])
        if header["data_start"] not in (0, first):
            raise ValueError(f"its header has the events start at {header['data_start']:,}, its keywords at {first:,}")
    channels = _channels(keywords, parsed.channels, parsed.time_index)
    count, event_bytes = int(keywords["tot"]), sum(channel.n_bytes for channel in channels)
    room = min(last + 2, size - offset) - first  # Many instruments give an end that is off by one.
    if count < 0 or (count and (first < 58 or count * event_bytes > room)):
        raise EOFError(f"it declares {count:,} events, but has room for {max(room, 0) // event_bytes:,}")
    if first and (held := (last - first) // event_bytes) > count:
        warn(f"{file} declares {count:,} events, and only those are read, though it has room for {held:,}.")
    events = Events(offset + first, count, event_bytes, tuple(channels))
    return DataSet(parsed.version, keywords, offset, (header["text_start"], header["text_stop"]), events)


def read_data_sets(file: Location, size: int) -> list[DataSet]:
    with file.open() as stream:
        try:
            found = [_data_set(stream, size, 0, file)]
            while (further := int(found[-1].keywords.get("nextdata", "0").strip() or 0)) > 0:
                found.append(_data_set(stream, size, found[-1].offset + further, file))
        except KeyError as error:
            raise ValueError(f"it lacks the keyword ${str(error.args[0]).upper()}") from None
    return found


def channel_names(data: DataSet, wanted: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Each channel's name, and the other names by which some are known.

    A channel goes by its stain, $PnS, where that is its own alone, unless it is `wanted` by its detector, $PnN.
    """
    numbers = range(1, len(data.events.channels) + 1)
    detectors, stains = ([data.keywords.get(f"p{n}{key}", "").strip() for n in numbers] for key in "ns")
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
