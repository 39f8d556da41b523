"""A block's place on the GPU."""

from collections.abc import Callable
from typing import NamedTuple

from .. import Array
from . import runtime
from .runtime import GpuArray


class GpuRows(NamedTuple):
    cells: GpuArray  # As they are searched: normalised, and for the cosine distance made into directions.
    weights: GpuArray | None  # None if all are 1.


class Seat:
    """A block that has a seat is searched on the GPU. If it `stays`, its rows remain there while the seat lives."""

    def __init__(self, stays: bool) -> None:
        self.stays = stays
        self.rows: GpuRows | None = None

    def __reduce__(self) -> tuple[type, tuple[bool]]:
        """In another process it is empty."""
        return Seat, (self.stays,)

    def filled(self, load: Callable[[], tuple[Array, Array]]) -> GpuRows:
        """The rows on the GPU. `load` gives their cells and weights, and is called only if they are not there yet."""
        if self.rows is not None:
            return self.rows
        cells, weights = load()
        with runtime.stream() as stream:
            rows = GpuRows(stream.upload(cells), None if (weights == 1).all() else stream.upload(weights))
            if self.stays and runtime.has_room():
                self.rows = rows
        return rows
