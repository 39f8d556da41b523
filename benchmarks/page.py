"""The tables of docs/benchmarks.md. Each follows a comment that names its benchmarks."""

import re

from benchmarks.measure import HEADING

_TABLE = re.compile(r"<!-- benchmarks: (.*) -->\n(?:\|.*\n)*")
_MACHINE = re.compile(r"(?<=<!-- machine -->\n).*")


def rewritten(page, figures, machine):
    """The page with a new table wherever all its benchmarks have `figures`. One page never mixes two machines."""

    def has_run(names):
        return set(names.split()) <= figures.keys()

    def table(old):
        if not has_run(old[1]):
            return old[0]
        shown = [one for name in old[1].split() for one in figures[name] if one.missed or not one.is_check]
        return "\n".join([f"<!-- benchmarks: {old[1]} -->", HEADING, *map(str, shown), ""])

    if _MACHINE.search(page)[0] != machine and not all(map(has_run, _TABLE.findall(page))):
        return page
    return _MACHINE.sub(lambda _: machine, _TABLE.sub(table, page))
