"""The choice among the tables of a file that holds several."""

from collections.abc import Mapping, Sequence

from ..._errors import InputError


def choose_table(
    file: object, asked: str | int | None, tables: Mapping[str, str], fitting: Sequence[str] | None = None
) -> str:
    """The one that was `asked` for, or else the only one that fits. `tables` says in a few words what each is."""
    fitting = list(tables) if fitting is None else fitting
    if asked is None and len(fitting) == 1:
        return fitting[0]
    if asked is not None and str(asked) in tables:
        return str(asked)
    if not tables:
        raise InputError(f"{file} holds no table.")
    shown = list(fitting if asked is None and fitting else tables)
    choices = "; ".join(f"{name!r} ({tables[name]})" for name in shown[:20]) + "; …" * (len(shown) > 20)
    found = "holds several tables" if fitting else "holds no plain table"
    found = found if asked is None else f"has no table {asked!r}"
    raise InputError(f"{file} {found}. Name one of these in the option table: {choices}.")
