"""Searches for nodes that move a little at a time, on a sample in the driver's memory."""

from collections.abc import Callable

from .._numerics import Array
from .._numerics.search import Search
from .training import Job

_PROBED_ROWS = 2048  # One thread's share of a step may be too few rows for a search to weigh its plans.


def search_series(job: Job, rows: Array, period: int) -> Callable[[Array], Search]:
    """A function from the next nodes to their search. One in each `period` chooses a plan, and the others copy it."""
    previous: Search | None = None
    count = 0

    def search_for(nodes: Array) -> Search:
        nonlocal previous, count
        search = job.quantizer(nodes).search
        if previous and count % period:
            search.imitate(previous)
        else:
            search.nearest(rows[:_PROBED_ROWS])
        previous, count = search, count + 1
        return search

    return search_for
