"""The units of a column, which must be the same in every file that is joined."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

from .._errors import InputError

# Other spellings of the commonest units. A symbol keeps its case, since that tells mJy from MJy.
_SPELLINGS = {
    "K": r"(deg(rees?)?[ _]?)?(k|kelvins?)\b",
    "degC": r"(deg(rees?)?[ _]?|°)(c|celsius)\b|celsius",
    "degree": r"deg(rees?)?\b",
    "degN": r"degrees?[ _]?n(orth)?\b",
    "degE": r"degrees?[ _]?e(ast)?\b",
    "m": r"met(er|re)s?\b",
    "s": r"sec(ond)?s?\b",
    "day": r"d(ays?)?\b",
    "hPa": r"m(illi)?b(ars?)?\b",
    "%": r"percent\b",
}
_FACTOR = re.compile(r"(/)?\s*([^\W\d]+|%|\d+(?:\.\d+)?(?:e[+-]?\d+)?)(?:\*\*|\^)?([+-]?\d+)?")


def _meaning(units: str) -> object:
    """The same for `m/s`, `m s-1` and `metres s**-1`."""
    if " since " in units:
        step, _, origin = units.partition(" since ")
        numbers = [int(number) for number in re.findall(r"\d+", origin)]
        return step.strip().lower().removesuffix("s"), (numbers + [0] * 8)[:8]
    for symbol, spellings in _SPELLINGS.items():
        units = re.sub(rf"(?<![^\W\d])(?:{spellings})", symbol, units, flags=re.IGNORECASE)
    powers: Counter[str] = Counter()
    for divides, symbol, power in _FACTOR.findall(units):
        powers[symbol] += int(power or 1) * (-1 if divides else 1)
    return {symbol: power for symbol, power in powers.items() if power and symbol != "1"}


def check_same_units(name: str, files: Iterable[tuple[object, str | None]]) -> None:
    """`files` has each file with its units for this column. One that gives none agrees with all."""
    examples: dict[str, object] = {}
    for file, units in files:
        if units:
            examples.setdefault(units, file)
    for (first_units, first), (units, file) in itertools.pairwise(examples.items()):
        if _meaning(units) != _meaning(first_units):
            raise InputError(
                f"{name!r} is in {units!r} in {file}, but in {first_units!r} in {first}. "
                "Convert one of them or, if they are the same units, spell them alike."
            )
