"""What a block remembers from one search to the next."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .. import Array


class Known(NamedTuple):
    """What a search found of each row, in 24 bytes."""

    nodes: Array  # (2, rows) its own and the runner-up
    distance: Array  # u
    lower: Array  # (2, rows) bounds for the runner-up and for the rest

    @classmethod
    def empty(cls, n_rows: int) -> "Known":
        return cls(np.empty((2, n_rows), np.int32), np.empty(n_rows), np.empty((2, n_rows), np.float32))


class Drift(NamedTuple):
    """The name of the last search, a typical distance in it, and what it found if nodes moved little."""

    search: str
    typical: float
    known: Known | None = None


@dataclass
class Hints:
    """What one search of some rows leaves to spare the next one work. Any of it may be lost at any time."""

    order: Array | None = None  # The rows, with similar ones together.
    order_nodes: int = 0  # The number of nodes for which they were sorted.
    order_uses: int = 0
    winners: Array | None = None  # Each row's last node.
    drift: Drift | None = None
    parts: "tuple[Hints, Hints] | None" = None  # Those of the whole rows, and of the rows with missing cells.
    jobs: "dict[int, Hints]" = field(default_factory=dict)  # Those of each of several jobs that share the passes.

    def __bool__(self) -> bool:
        """Whether any search has left something here."""
        return bool(self.order_uses or self.drift or self.parts or self.jobs or self.winners is not None)
