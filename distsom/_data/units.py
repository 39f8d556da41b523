"""The units of a column, which must be the same in every file that is joined."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable

from .._errors import InputError

# Other spellings of the commonest units. A symbol keeps its case, since that tells mJy from MJy.
_SPELLINGS = {
    "K": r"(deg(rees?)?[ _]?|°)?(k|kelvins?)\b",
    "degC": r"(deg(rees?)?[ _]?|°)(c|celsius)\b|celsius",
    "degree": r"deg(rees?)?\b|°(?!\w)",
    "degN": r"(degrees?[ _]?|°)n(orth)?\b",
    "degE": r"(degrees?[ _]?|°)e(ast)?\b",
    "m": r"met(er|re)s?\b",
    "s": r"sec(ond)?s?\b",
    "day": r"d(ays?)?\b",
    "hPa": r"m(illi)?b(ars?)?\b",
    "%": r"percent\b",
    "‰": r"per[ _]?mill?e?\b",
}
_NUMBER = r"\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
_SIGN = r"[^\w\s*·×.,/^+\-()\[\]{}]"  # Such as % or $: whatever is neither an operator nor a bracket.
_POWER = r"(?:\*\*|\^)?([+-]?\d{1,9})?"
_FACTOR = re.compile(rf"(/)?\s*([^\W\d]+|{_SIGN}|{_NUMBER}){_POWER}")
_GROUP = re.compile(rf"(/)?\s*\(([^()]*)\){_POWER}")


def _power(divides: str | None, power: str | None) -> int:
    return int(power or 1) * (-1 if divides else 1)


def _multiplied_out(group: re.Match[str]) -> str:
    outer = _power(group[1], group[3])
    return "".join(
        f" {symbol}^{outer * _power(divides, power)} " for divides, symbol, power in _FACTOR.findall(group[2])
    )


def _meaning(units: str) -> object:
    """The same for `m/s`, `m s-1` and `metres s**-1`."""
    if " since " in units:
        step, _, origin = units.partition(" since ")
        numbers = [int(number) for number in re.findall(r"\d+", origin)]
        return step.strip().lower().removesuffix("s"), (numbers + [0] * 8)[:8]
    for symbol, spellings in _SPELLINGS.items():
        units = re.sub(rf"(?<![^\W\d])(?:{spellings})", symbol, units, flags=re.IGNORECASE)
    units = re.sub(r"(\*\*|\^)[({]([+-]?\d+)[)}]", r"^\2", units)
    while _GROUP.search(units):
        units = _GROUP.sub(_multiplied_out, units)
    powers: Counter[str] = Counter()
    decades = 0.0
    for divides, symbol, power in _FACTOR.findall(units):
        if symbol[0].isdecimal() and 0 < float(symbol) < math.inf:
            decades += math.log10(float(symbol)) * _power(divides, power)
        else:
            powers[symbol] += _power(divides, power)
    return round(decades, 9), {symbol: power for symbol, power in powers.items() if power}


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
