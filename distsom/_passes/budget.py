"""`n_passes`: how often a fit may read its data, and the sample that stands in for the passes that it saves."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from .._errors import InputError, check_count
from .._execution import Blocks
from .._numerics import Array
from .._numerics.search import Search
from .._quantizer import Arguments
from .training import Job

_SAMPLE_BYTES, _SMALL_SAMPLE_BYTES = 2**28, 2**25
_FEWEST_PER_NODE = 16
_PROBED_ROWS = 2048  # One thread's share of a step may be too few rows for a search to weigh its plans.

PassLimit: TypeAlias = int | Literal["auto"] | None


def parse_passes(arguments: Arguments, n_reserved: int = 0) -> PassLimit:
    if (given := arguments.get("n_passes")) is None:
        return None
    if isinstance(given, str) and given == "auto":
        return "auto"
    n_passes = check_count('n_passes, if not "auto" or None,', given, 0)
    _left(n_passes, [], n_reserved)
    return n_passes


def _left(n_passes: int, uncounted: Sequence[str], n_reserved: int) -> int:
    needs = [f"one to count the rows of {name}" for name in uncounted[:1]] + ["one to survey the rows", "one to learn"]
    if n_passes < (least := len(needs) + n_reserved):
        needs += [f"{n_reserved} to give the nodes their labels"] * bool(n_reserved)
        raise InputError(f"n_passes={n_passes} is too few. This fit needs at least {least}: {', '.join(needs)}.")
    return n_passes - least + 1


def passes_after_survey(
    limit: PassLimit, blocks: Blocks, n_reserved: int = 0, *, usual: int, n_sampled: int | None
) -> int | None:
    """The passes that are left to learn in, or None if every step is to be a full pass.

    "auto" stands for the `usual` number in all, where the rows are more than a sample would hold. `n_sampled` is None
    for a start that the user gave. A number also pays for counting the rows, if that took a pass.
    """
    if limit == "auto":
        return usual - 1 if n_sampled is not None and (blocks.n_rows or 0) > n_sampled else None
    return None if limit is None else _left(limit, blocks.uncounted, n_reserved)


def sample_rows(blocks: Blocks, n_nodes: int, per_node: int, fewest: int) -> int:
    """`per_node` rows for each node and no fewer than `fewest` in all, as far as those take little memory."""
    row_bytes = blocks.layout.row_bytes + 24
    wanted = min(per_node * n_nodes, _SAMPLE_BYTES // row_bytes), min(fewest, _SMALL_SAMPLE_BYTES // row_bytes)
    return max(*wanted, _FEWEST_PER_NODE * n_nodes, 256)


def search_series(job: Job, rows: Array, period: int) -> Callable[[Array], Search]:
    """For nodes that move a little at a time on a sample: a function from the next nodes to their search.

    One search in each `period` chooses a plan, and the others copy it.
    """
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
