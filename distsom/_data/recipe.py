"""The recipe as a value: what a model or a converted file remembers of how its rows were prepared."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from .._errors import InputError, check_choice
from .expression import Expression, parse
from .spillover import Spillover

Level: TypeAlias = str | float
OPTIONS = ("missing_values", "derive", "rescale", "categorical", "compensate", "spillover")  # Those of `parse`.


def _listed(given: object) -> list[object]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _missing_values(given: object) -> tuple[tuple[float, ...], tuple[str, ...]]:
    """The numbers, in whichever way they were written, and the words."""
    found, words = set(), set()
    for value in _listed(given):
        if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
            raise InputError(f"missing_values must be numbers or words, not {value!r:.80}.")
        try:
            found.add(float(value))
        except ValueError:
            words.add(str(value).strip())
    return tuple(sorted(number for number in found if not math.isnan(number))), tuple(sorted(words))


def _codes_by_column(given: Mapping[object, object]) -> dict[str, tuple[float, ...]]:
    found = {str(name): _missing_values(values) for name, values in given.items()}
    if words := [word for _, own in found.values() for word in own]:
        raise InputError(f"missing_values by column takes numbers only, not {words[0]!r}.")
    return {name: codes for name, (codes, _) in found.items() if codes}


def _plain(codes: Sequence[float]) -> list[object]:
    return [int(n) if n.is_integer() and abs(n) < 1e15 else n if math.isfinite(n) else str(n) for n in codes]


def _by_name(given: object, argument: str, example: str) -> dict[str, Expression]:
    if not isinstance(given, Mapping):
        raise InputError(f"{argument} must be {example}, not {given!r:.80}.")
    return {str(name): parse(text, argument) for name, text in given.items()}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Two are equal if they have the same steps, whatever was learnt of the data under them."""

    missing_numbers: tuple[float, ...] = ()
    missing_words: tuple[str, ...] = ()
    missing_by_column: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    compensate: bool = False  # By each file's own matrix, unless `spillover` is given.
    spillover: Spillover | None = None
    derive: Mapping[str, Expression] = field(default_factory=dict)
    rescale_all: Expression | None = None
    rescale: Mapping[str, Expression] = field(default_factory=dict)
    categorical: Sequence[str] = field(default=(), compare=False)
    _categorical: frozenset[str] = field(init=False)  # Their order makes no difference to a model.

    # What was learnt.
    levels: Mapping[str, Sequence[Level]] = field(default_factory=dict, compare=False)
    spared: Sequence[str] = field(default=(), compare=False)  # The numeric columns that `rescale_all` left alone.

    def __post_init__(self) -> None:
        object.__setattr__(self, "_categorical", frozenset(self.categorical))

    @classmethod
    def parse(
        cls,
        missing_values: object = None,
        derive: object = None,
        rescale: object = None,
        categorical: object = None,
        compensate: object = None,
        spillover: object = None,
    ) -> "Recipe":
        by_column = missing_values if isinstance(missing_values, Mapping) else None
        found, words = _missing_values(missing_values if by_column is None else None)
        check_choice("compensate", compensate, (None, False, True))
        is_general = rescale is None or isinstance(rescale, str)
        recipe = cls(
            missing_numbers=found,
            missing_words=words,
            missing_by_column=_codes_by_column(by_column or {}),
            compensate=bool(compensate) or spillover is not None,
            spillover=None if spillover is None else Spillover.parse(spillover),
            derive=_by_name({} if derive is None else derive, "derive", 'a dict such as {"ug": "u - g"}'),
            rescale_all=parse(rescale, "rescale") if isinstance(rescale, str) else None,
            rescale={}
            if is_general
            else _by_name(rescale, "rescale", "an expression in x, or a dict of them by column"),
            categorical=tuple(dict.fromkeys(map(str, _listed(categorical)))),
        )
        if "" in recipe.derive:
            raise InputError("A column in derive has no name.")
        for expression in filter(None, [recipe.rescale_all, *recipe.rescale.values()]):
            for step in expression.steps:
                if step.operation == "column" and step.value != "x":
                    raise expression.mistake(step.position, f"the only name here is x, not {step.value!r}. Use derive.")
        return recipe

    def __bool__(self) -> bool:
        return bool(self.arguments())

    def arguments(self) -> dict[str, object]:
        """Those of `open_dataset` that give this recipe."""
        by_column = {name: _plain(codes) for name, codes in self.missing_by_column.items()}
        given = {
            "missing_values": by_column or [*_plain(self.missing_numbers), *self.missing_words],
            "compensate": self.compensate,
            "spillover": str(self.spillover) if self.spillover else None,
            "derive": {name: expression.text for name, expression in self.derive.items()},
            "rescale": self.rescale_all.text if self.rescale_all else {n: e.text for n, e in self.rescale.items()},
            "categorical": list(self.categorical),
        }
        return {name: value for name, value in given.items() if value}

    def __str__(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.arguments().items()) or "none"

    @property
    def changes_units(self) -> bool:
        """Whether a column has other values under its own name."""
        return bool(self.rescale_all or self.rescale or self.compensate)

    @property
    def needed(self) -> list[str]:
        """The raw columns that it names."""
        used = [name for expression in self.derive.values() for name in expression.columns]
        used += [*self.missing_by_column, *(self.spillover.channels if self.spillover else ())]
        return [name for name in dict.fromkeys([*used, *self.rescale, *self.categorical]) if name not in self.derive]

    def encode(self) -> dict[str, object]:
        """Names are in lists, since a dict with users' keys could be mistaken for one of the file's own."""
        stored = self.arguments()
        stored |= {
            name: [list(pair) for pair in value.items()] for name, value in stored.items() if isinstance(value, dict)
        }
        levels = [list(self.levels[name]) for name in self.categorical]
        return stored | {"levels": levels, "spared": list(self.spared)}

    @classmethod
    def decode(cls, stored: Mapping[str, Any] | None) -> "Recipe":
        if not stored:
            return cls()
        if unknown := stored.keys() - {*OPTIONS, "levels", "spared"}:
            raise InputError(f"its recipe has a step that this distsom does not know: {min(unknown)!r}")
        rescale, missing = stored.get("rescale"), stored.get("missing_values")
        recipe = cls.parse(
            dict(missing) if missing and isinstance(missing[0], list) else missing,
            dict(stored.get("derive", ())),
            dict(rescale) if isinstance(rescale, list) else rescale,
            *map(stored.get, OPTIONS[3:]),
        )
        levels = dict(zip(recipe.categorical, map(tuple, stored["levels"]), strict=True))
        return replace(recipe, levels=levels, spared=tuple(map(str, stored["spared"])))


def another_recipe(first: str, own: Recipe, second: str, other: Recipe) -> InputError:
    return InputError(
        f"{first} has the recipe ({own}), but {second} has another: ({other}). Use the raw data, with one recipe."
    )
