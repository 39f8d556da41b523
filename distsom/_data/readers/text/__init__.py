"""Delimited text, which is parsed once and then read from a scratch folder, or else parsed again by each worker."""

import codecs
import copy
from collections.abc import Hashable, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from ...._errors import InputError, check_choice
from ...columns import Columns
from ...inputs import Inputs, is_glob
from ...location import Location, Need
from ...recipe import Recipe
from ...stamps import Stamp, check_stamps, unchanged
from ...table import Read, Table, shared_names
from ..format import TEXT_OPTIONS, Format, Request
from .parsing import Parse
from .stored import need_of, read_part
from .words import doubt_about


def _check_options(request: Request) -> None:
    check_choice("decimal", request.decimal, (None, ".", ","))
    check_choice("header", request.header, (None, True, False))
    separator = request.separator
    if separator is not None and (not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, not {separator!r}.")
    if both := [word for word in request.words or () if word in request.recipe.missing_words]:
        raise InputError(f"{both[0]!r} is both in words and in missing_values. Leave it out of one.")
    try:
        codecs.lookup(request.encoding or "utf-8")
    except LookupError:
        raise InputError(f"encoding {request.encoding!r} is unknown.") from None


class TextTable(Table):
    def __init__(self, name: str, files: list[Location], request: Request) -> None:
        super().__init__(name)
        self.files, self._request = files, request
        self._parsed = [Stamp.of(file) for file in files]  # They may change later, for all who see the scratch folder.
        self._by_label: dict[str, TextTable] = {}
        self._by_recipe: dict[Hashable, TextTable] = {}
        with unchanged(self._parsed):
            parse = Parse(self._parsed, request)
        self._spill = spill = parse.spill
        self.partitions, self._parts, self._scratch, self._known = (
            parse.partitions,
            parse.parts,
            parse.scratch,
            spill.twin(),
        )
        shape, shared = spill.shape, set(shared_names(parse.headers, request.wanted))
        columns = {name: found for name, found in spill.columns().items() if name in shared}
        self.columns = {name: column for name, (column, _) in columns.items()}
        self._stored = {name: stored for name, (_, stored) in columns.items()}
        self._doubts = self._settle_doubts(spill.doubts())
        for needed in (*request.needed, *request.recipe.needed):
            self._refuse_doubt(needed)
        self.named, self.file_sizes = shape.named, [stamp.size or 0 for stamp in self._parsed]
        for role, name in shape.roles.items():
            if name in columns and self.columns[name].aside != "empty":
                self.roles[role] = [name]
        self.details = {
            "format": shape.format,
            "files": len(files),
            "separator": shape.separator,
            "decimal": spill.decimal or ".",
            "header": shape.named,
            "encoding": request.encoding or "utf-8",
            "first_data_line": shape.skip + 1,
        }

    def _settle_doubts(self, doubts: dict[str, str]) -> dict[str, str]:
        """Those that remain. A model's levels say what its fit took for words, and a sample sheet cannot be asked."""
        levels, remaining = self._request.recipe.levels, {}
        for name in doubts.keys() & self._stored.keys():
            if name not in levels and not self._request.names_a_file:
                remaining[name] = doubts[name]
            elif doubts[name] not in (*levels.get(name, ()), "None"):
                self._stored[name] = self._stored[name]._replace(missing=(*self._stored[name].missing, doubts[name]))
        return remaining

    def _refuse_doubt(self, name: str) -> None:
        """For a column on which a result depends. One that is only copied stays as it is spelt."""
        if name in self._doubts:
            raise InputError(doubt_about(self.name, name, self._doubts[name]))

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        wanted = {name: self._stored[name] for name in names}
        return Read(read_part, self._scratch, self._parts[number], self._known, wanted)

    def need_of_workers(self) -> Need:
        return need_of(self._parts[0], self._scratch)

    def _with_label(self, name: str) -> "TextTable":
        """The table in which this column has kept its spelling. If it was not named at first, that is a new parse."""
        if list(self._spill.labels) == [name]:
            return self
        if name not in self._by_label:
            try:
                check_stamps(self._parsed)
            except InputError:  # The text is gone, and the numbers are all that is left of it.
                return self
            request = replace(self._request, roles={**self._request.roles, "label": [name]})
            self._by_label[name] = self._parsed_again(request)
        return self._by_label[name]

    def _parsed_again(self, request: Request) -> "TextTable":
        table = TextTable(self.name, self.files, request)
        table.inputs = self.inputs
        return table

    def for_recipe(self, recipe: Recipe) -> Table:
        own = self._request.recipe
        if own.missing_words == recipe.missing_words and set(own.categorical) == set(recipe.categorical):
            return self
        key = (recipe.missing_words, tuple(recipe.categorical))
        if key not in self._by_recipe:
            check_stamps(self._parsed)
            self._by_recipe[key] = self._parsed_again(replace(self._request, recipe=recipe))
        return self._by_recipe[key]

    def with_classes(self, name: str, *, as_text: bool = False) -> Table:
        self._refuse_doubt(name)
        if self.columns[name].number_type is None:
            return self
        spelt = self._with_label(name)
        if name not in spelt._spill.kept:
            return self
        return spelt._as_text(name) if as_text or spelt._has_collisions(name) else self

    def _has_collisions(self, name: str) -> bool:
        return self.columns[name].number_type is None or self._spill.spellings_collide(name)

    def _as_text(self, name: str) -> "TextTable":
        twin, text = copy.copy(self), pd.ArrowDtype(pa.large_string())
        twin.columns = self.columns | {name: self.columns[name]._replace(dtype=text)}
        twin._stored = self._stored | {name: self._stored[name]._replace(dtype=text)}
        return twin


class Text(Format):
    name, suffixes, options = "text", (".csv", ".tsv", ".txt"), TEXT_OPTIONS

    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        if request.separator == r"\t":  # This is how a tab is typed in a shell.
            request = replace(request, separator="\t")
        _check_options(request)
        if request.scratch is not None:
            folders = tuple(source for source in request.sources if not is_glob(source) and source.is_folder())
            Inputs(folders).check_output(Location.of(request.scratch) / "distsom-scratch")
        return TextTable(str(at), files, request)
