"""A sample of the rows that count under a model. It is the same however they are cut into blocks."""

from abc import abstractmethod

from .._numerics import Array
from .._numerics.sampling import Drawing, Sample, priority_keys
from .rows import Rows
from .statistic import Statistic


class RowDraw(Statistic):
    """Each row that may be drawn has the same chance, whatever its weight."""

    takes_sparse = True

    def __init__(self, size: int, row_bytes: int) -> None:
        self.size, self.partial_bytes = size, size * row_bytes

    @abstractmethod
    def fields(self, rows: Rows) -> tuple[Array, ...]:
        """What the sample holds of each row."""

    def may_be_drawn(self, rows: Rows) -> Array:
        return (rows.node >= 0) & (rows.weights > 0)

    def chunk(self, rows: Rows) -> Drawing:
        keys = priority_keys(0, rows.block.start, self.may_be_drawn(rows).astype(float))
        return Drawing.of(self.size, keys, *self.fields(rows))

    def finalize(self, total: Drawing) -> Sample:
        return total.finished()
