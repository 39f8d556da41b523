"""`n_passes`: how often a fit may read its data, and how large a sample stands in for the passes that it saves."""

from .._errors import InputError, check_count
from .._execution.blocks import Blocks
from .._quantizer.quantizer import Arguments

_SAMPLE_BYTES, _SMALL_SAMPLE_BYTES = 2**28, 2**25
_FEWEST_PER_NODE = 16


def parse_passes(arguments: Arguments) -> int | None:
    n_passes = arguments.get("n_passes")
    if n_passes is not None and check_count("n_passes", n_passes, 0) < 2:
        raise InputError(
            f"n_passes={n_passes} is too few. A fit needs at least 2: one to survey the rows, and one to learn."
        )
    return None if n_passes is None else int(n_passes)


def passes_after_survey(n_passes: int | None, blocks: Blocks) -> int | None:
    """Rows whose number was not known have been read once already, to count them."""
    if n_passes is None:
        return None
    counted = [table.name for table in blocks.layout.sources if table.n_rows is None]
    if counted and n_passes < 3:
        raise InputError(
            f"n_passes={n_passes} is too few. The length of {counted[0]} is not known, so a fit needs at least 3: "
            "one to count the rows, one to survey them, and one to learn."
        )
    return n_passes - 1 - bool(counted)


def sample_rows(blocks: Blocks, n_nodes: int, per_node: int, fewest: int) -> int:
    """`per_node` rows for each node and no fewer than `fewest` in all, as far as those take little memory."""
    row_bytes = blocks.layout.row_bytes + 24
    wanted = min(per_node * n_nodes, _SAMPLE_BYTES // row_bytes), min(fewest, _SMALL_SAMPLE_BYTES // row_bytes)
    return max(*wanted, _FEWEST_PER_NODE * n_nodes, 256)
