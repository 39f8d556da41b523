"""A table after `categorical`: one feature of 0 or 1 for each level of a column."""

import functools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._errors import InputError, listing, warn
from ..._numerics import Array
from ..cells import Cells, Span
from ..columns import Column, Columns, Values, twin_of
from ..recipe import Level, Recipe
from ..table import Derived, Read, Scan, Table
from ..values import as_text
from .prepared import require_columns

MAX_LEVELS = 1000
_LARGEST_BLOCK = 2**26  # Bytes of the new features.
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_TRUTHS = {"false": "0", "true": "1"}


def _spelt(cells: Values) -> tuple[Array, list[str]]:
    """Each row's place among the distinct texts of the cells, or -1 for a missing one, and those texts."""
    encoded = as_text(cells).dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()


def _as_numbers(texts: Sequence[str]) -> Array:
    return pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").to_numpy(np.float64)


def _levels_of(texts: set[str]) -> tuple[Level, ...]:
    """Numbers, if each text is another number. Then 1 and 1.0 are one level in any later file."""
    numbers = np.unique(_as_numbers(list(texts)))
    if len(numbers) < len(texts) or not (np.abs(numbers) < 2**53).all():
        return tuple(sorted(texts))
    return tuple(int(number) if number.is_integer() else number for number in numbers.tolist())


def _meaning(text: str) -> Decimal | str:
    """Formats spell one number or truth value in many ways, such as `1`, `1.0`, `True` and `true`."""
    text = _TRUTHS.get(text.lower(), text)
    return Decimal(text) if _NUMBER.fullmatch(text) else text


def _places(texts: Sequence[str], levels: Sequence[Level]) -> Array:
    """Each text's place among the levels, or else that of the only level which means the same, or -1."""
    if isinstance(levels[0], str):
        places = pd.Index(levels, object).get_indexer(pd.Index(texts, object))
    else:
        places = pd.Index(levels, np.float64).get_indexer(_as_numbers(texts))
    if unmatched := np.flatnonzero(places < 0).tolist():
        meanings = [_meaning(str(level)) for level in levels]
        counts = Counter(meanings)
        only = {meaning: place for place, meaning in enumerate(meanings) if counts[meaning] == 1}
        places[unmatched] = [only.get(_meaning(texts[at]), -1) for at in unmatched]
    return places


def _warn_of_unseen(name: str, texts: Sequence[str], levels: Sequence[Level]) -> None:
    if unseen := sorted(text for text, place in zip(texts, _places(texts, levels), strict=True) if place < 0):
        warn(f"Column {name!r} has levels that the fit never saw, which count as missing cells: {listing(unseen)}.")


def _distinct(spans: Sequence[Span], columns: Columns) -> list[set[str]]:
    return [set(_spelt(span.values(columns))[1][: MAX_LEVELS + 1]) for span in spans]


class _Encoding(NamedTuple):
    name: str
    span: Span
    levels: Sequence[Level]
    warns: bool

    def __call__(self, columns: Columns) -> Array:
        codes, texts = _spelt(self.span.values(columns))
        if self.warns:
            _warn_of_unseen(self.name, texts, self.levels)
        places = np.append(_places(texts, self.levels), -1)[codes][:, None]
        return np.where(places < 0, np.float32(np.nan), places == np.arange(len(self.levels)))


def _encode(names: Sequence[str], encodings: Mapping[str, _Encoding], columns: Columns) -> Columns:
    return {name: encodings[name](columns) if name in encodings else columns[name] for name in names}


class CategoricalTable(Derived):
    """The column `site` stays, as no feature, and the vector `site=` has the elements `site=north` and so on."""

    def __init__(self, base: Table, levels: Mapping[str, Sequence[Level]], warns: bool = False) -> None:
        """If it `warns`, each read does so of the levels that it does not know."""
        super().__init__(base)
        self.view_type = None
        self._encodings: dict[str, _Encoding] = {}
        for name, known in levels.items():
            self._add(_Encoding(name, _span_of(base, name), known, warns), is_prepared=name in base.recipe.categorical)
        self.recipe = replace(base.recipe, categorical=tuple(levels), levels=levels)
        self._cut(4 * sum(map(len, levels.values())))

    def _add(self, encoding: _Encoding, is_prepared: bool) -> None:
        name, elements = encoding.name, [f"{encoding.name}={level}" for level in encoding.levels]
        for taken in {f"{name}=", *elements} & self.columns.keys():
            if not is_prepared:
                raise InputError(f"categorical would make the column {taken!r}, which {self.name} has already.")
            del self.columns[taken]  # `convert` wrote it, for the levels of that file.
        if name in self.columns:
            self.columns[name] = self.columns[name]._replace(excluded="categorical", guessed=False)
        why = f"{name!r} has no value there, or a level that the fit never saw"
        self.columns[f"{name}="] = Column(np.dtype(np.float32), elements, why_empty=why)
        self._encodings[f"{name}="] = encoding

    def _cut(self, row_bytes: int) -> None:
        """Many levels make a block many times as large as its raw columns, so long partitions are cut."""
        step = _LARGEST_BLOCK // row_bytes
        self._is_cut = not self.is_callers_chunks and any((part.n_rows or 0) > step for part in self.partitions)
        if self._is_cut:
            self.partitions = [
                whole._replace(n_rows=min(step, (whole.n_rows or 0) - start), first_row=whole.first_row + start)
                for whole in self.partitions
                for start in range(0, whole.n_rows or 0, step)
            ]

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        encodings = {name: self._encodings[name] for name in names if name in self._encodings}
        raw = list(dict.fromkeys(encodings[name].span.column if name in encodings else name for name in names))
        if self._is_cut:
            start, stop = self.starts[number : number + 2]
            return Read(_encode, names, encodings, self.base.read_rows(start, stop, raw))
        return Read(_encode, names, encodings, self.base.read(number, raw))


def _span_of(table: Table, name: str) -> Span:
    require_columns(table, [name], "categorical")
    if len(cells := Cells.named(table, [name])) != 1:
        raise InputError(f"categorical needs one value in each row, but {name!r} has {len(cells):,}.")
    if cells.kind.excluded == "sample sheet" and not cells.kind.why_empty and twin_of(name, "spelt") in table.columns:
        return Cells.whole(table, [twin_of(name, "spelt")]).spans[0]
    cells.kind.refuse_bad_cell()
    return cells.spans[0]


def with_categories(table: Table, recipe: Recipe, scan: Scan) -> Table:
    """The levels are found in one pass over their columns. If the recipe has some already, others draw a warning."""
    spans = [_span_of(table, name) for name in recipe.categorical]
    for name, span in zip(recipe.categorical, spans, strict=True):
        if name not in recipe.levels:  # A model's levels say what its fit took for words.
            span.kind.refuse_doubt()
    if recipe.levels and table.is_callers_chunks:  # Nothing lazy is computed unasked.
        return CategoricalTable(table, recipe.levels, warns=True)
    sources = list(dict.fromkeys(span.column for span in spans))
    found, levels = scan(table, "find-levels", sources, functools.partial(_distinct, spans)), dict(recipe.levels)
    for name, parts in zip(recipe.categorical, zip(*found, strict=True), strict=True):
        texts = set().union(*parts)
        if name not in levels and not 0 < len(texts) <= MAX_LEVELS:
            count = f"more than {MAX_LEVELS:,} levels, which is the limit" if texts else "no value in any row"
            raise InputError(f"The categorical column {name!r} of {table.name} has {count}.")
        levels[name] = levels.get(name) or _levels_of(texts)
        _warn_of_unseen(name, list(texts), levels[name])
    return CategoricalTable(table, levels)
