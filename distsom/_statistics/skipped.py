"""The one warning that counts the rows which a call has skipped."""

from .._errors import warn_of_skipped
from .base import Statistic
from .rows import Rows


class Skipped(Statistic):
    columns = ()

    def chunk(self, rows: Rows) -> tuple[int, int]:
        return rows.block.n_skipped, len(rows)

    def finalize(self, total: tuple[int, int]) -> None:
        warn_of_skipped(*total)
