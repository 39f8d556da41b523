"""Whether a column of numbers loses anything by being read as numbers, as `00501` or the version `1.10` does."""

import pyarrow as pa
import pyarrow.compute as pc

# A plus sign, a leading zero, a whole number that a float would round, or more digits than any float has.
_NO_FLOAT = r"^\+|^-?0[0-9]|^-?[0-9]{16,}$|^-?[0.,]*([0-9][.,]?){18,}$"

# A code such as the well 1E3. A program writes a float with a point, with a sign in its exponent, or like 1e20.
_LIKE_EXPONENT = r"^[0-9]+E[0-9]+$|^[0-9]{2,}e[0-9]+$"


def _kinds_among(cells: pa.Array, kinds: dict[str, str]) -> set[str | int]:
    return {kind for kind, sign in kinds.items() if pc.any(pc.match_substring_regex(cells, sign)).as_py()}


def marks_of_spelling(cells: pa.Array) -> set[str | int]:
    """What some cells show: the numbers of decimals that they have, and which kinds of spelling are among them."""
    found = _kinds_among(cells, {"code": _LIKE_EXPONENT, "measured": r"[.,]|[eE][+-]"})
    cells = cells.filter(pc.invert(pc.match_substring_regex(cells, "[eEnN]")))  # Exponents, and infinity.
    found |= _kinds_among(cells, {"no float": _NO_FLOAT, "padded": r"[.,][0-9]+0$", "point zero": r"[.,]0$"})
    decimals = pc.utf8_length(pc.replace_substring_regex(cells, r"^[^.,]*[.,]?", ""))
    return found.union(pc.unique(decimals).to_pylist())


def loses_spelling(marks: set[str | int]) -> bool:
    """Zeros at the end say nothing if all cells have as many decimals, as prices do. Nor does the `.0` of a float."""
    if "code" in marks and "measured" not in marks:
        return True
    n_lengths = sum(isinstance(mark, int) for mark in marks)
    return "no float" in marks or ("padded" in marks and n_lengths > 1) or {"point zero", 0} <= marks
