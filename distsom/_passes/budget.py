"""`n_passes`: how often a fit may read its data, and how large a sample stands in for the passes that it saves."""

from .._errors import InputError, check_count
from .._execution.blocks import Blocks
from .._quantizer.quantizer import Arguments

_SAMPLE_BYTES, _SMALL_SAMPLE_BYTES = 2**28, 2**25
_FEWEST_PER_NODE = 16


def parse_passes(arguments: Arguments, n_reserved: int = 0) -> int | None:
    if arguments.get("n_passes") is None:
        return None
    n_passes = check_count("n_passes", arguments["n_passes"], 0)
    _left(n_passes, [], n_reserved)
    return n_passes


def _left(n_passes: int, uncounted: list[str], n_reserved: int) -> int:
    needs = [f"one to count the rows of {name}" for name in uncounted[:1]] + ["one to survey the rows", "one to learn"]
    if n_passes < (least := len(needs) + n_reserved):
        needs += [f"{n_reserved} to give the nodes their labels"] * bool(n_reserved)
        raise InputError(f"n_passes={n_passes} is too few. This fit needs at least {least}: {', '.join(needs)}.")
    return n_passes - least + 1


def passes_after_survey(n_passes: int | None, blocks: Blocks, n_reserved: int = 0) -> int | None:
    """Rows whose number was not known have been read once already, to count them."""
    uncounted = [table.name for table in blocks.layout.sources if table.n_rows is None]
    return None if n_passes is None else _left(n_passes, uncounted, n_reserved)


def sample_rows(blocks: Blocks, n_nodes: int, per_node: int, fewest: int) -> int:
    """`per_node` rows for each node and no fewer than `fewest` in all, as far as those take little memory."""
    row_bytes = blocks.layout.row_bytes + 24
    wanted = min(per_node * n_nodes, _SAMPLE_BYTES // row_bytes), min(fewest, _SMALL_SAMPLE_BYTES // row_bytes)
    return max(*wanted, _FEWEST_PER_NODE * n_nodes, 256)
