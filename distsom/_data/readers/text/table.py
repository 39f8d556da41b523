"""Delimited text, which is parsed once and then read from a scratch folder, or else parsed again by each worker."""

import codecs
import copy
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import pandas as pd
import pyarrow as pa

from ...._errors import InputError, check_choice, warn
from ...columns import Columns, shown_name, twin_column, twin_of
from ...inputs import Inputs, is_glob
from ...location import Location, Need
from ...request import Request
from ...stamps import Stamp, check_stamps, unchanged
from ...table import Read, Table, shared_names
from .parsing import Parse
from .spelling import loses_spelling, marks_of_spelling
from .spill import carried_as_text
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
        self._request, self.words = request, request.words or ()
        self._parsed = [Stamp.of(file) for file in files]  # They may change later, for all who see the scratch folder.
        self.originals = self._parsed
        self._other_parses: dict[Hashable, TextTable] = {}
        self._lossy: dict[str, bool] = {}
        with unchanged(self._parsed):
            parse = Parse(self._parsed, request)
        self._spill = spill = parse.spill
        self.n_padding = parse.n_padding
        self.partitions, self._parts, self._scratch = parse.partitions, parse.parts, parse.scratch
        self._known = spill.twin()
        shape, shared = spill.shape, set(shared_names(parse.headers, request.wanted))
        columns = {name: found for name, found in spill.columns().items() if name in shared}
        self.columns = {name: column for name, (column, _) in columns.items()}
        self._stored = {name: stored for name, (_, stored) in columns.items()}
        for doubtful, spelling in self._settle_doubts(spill.doubts()).items():
            self.columns[doubtful] = self.columns[doubtful]._replace(doubt=doubt_about(name, doubtful, spelling))
        self.named, self.file_sizes = shape.named, [stamp.size or 0 for stamp in self._parsed]
        for role, name in shape.roles.items():
            if name in columns and self.columns[name].excluded != "empty":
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
        """Those that remain. A model's levels say what its fit took for words."""
        levels, remaining = self._request.recipe.levels, {}
        for name in doubts.keys() & self._stored.keys():
            if name not in levels:
                remaining[name] = doubts[name]
            elif doubts[name] not in (*levels[name], "None"):
                self._stored[name] = self._stored[name]._replace(missing=(*self._stored[name].missing, doubts[name]))
        return remaining

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        wanted = {name: self._stored[name] for name in names}
        return Read(read_part, self._scratch, self._parts[number], self._known, wanted)

    def need_of_workers(self) -> Need:
        return need_of(self._parts[0], self._scratch)

    def _numeric(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.columns and self.columns[name].number_type is not None]

    def _parsed_for(self, request: Request) -> "TextTable":
        """A parse that knew the request's words and categories, and kept the spellings that it needs."""
        own, recipe = self._request, request.recipe or self._request.recipe
        words = (recipe.missing_words, frozenset(recipe.categorical))
        has_other_words = words != (own.recipe.missing_words, frozenset(own.recipe.categorical))
        spelt = self._numeric([*carried_as_text(request), *request.matched_with_text])
        unspelt = [name for name in spelt if name not in self._spill.kept]
        label = self._numeric(request.all_roles.get("label", ())) if request.classes else []
        if not (has_other_words or unspelt or (len(label) == 1 and label != list(self._spill.labels))):
            return self
        key = (words, tuple(unspelt), tuple(label))
        if key not in self._other_parses:
            try:
                check_stamps(self._parsed)
            except InputError:
                if has_other_words or unspelt:
                    raise
                return self  # The text is gone, and the label's numbers are all that is left of it.
            later = ("roles", "recalled", "carried", "where", "model_features")
            asked = {name: getattr(request, name) for name in later}
            table = TextTable(self.name, [stamp.file for stamp in self._parsed], replace(own, recipe=recipe, **asked))
            table.inputs, table.files, table.details = self.inputs, self.files, self.details
            self._other_parses[key] = table
        return self._other_parses[key]

    def for_request(self, request: Request) -> Table:
        table = self._parsed_for(request)
        for name in table.columns.keys() & set(request.needed):
            table.columns[name].refuse_doubt()
        label = {**request.recalled, **table.roles, **request.roles}.get("label", ())
        label = table._numeric(label) if request.classes and len(label) == 1 else []
        carried = table._numeric(carried_as_text(request))
        twins = [twin_of(name, "spelt") for name in [*carried, *table._numeric(request.matched_with_text)]]
        twins += [twin_of(name, "carried") for name in table._lossy_among(carried)]
        twins += [
            twin_of(name, "classes")
            for name in label
            if name in table._spill.kept and (request.classes == "text" or table._spill.spellings_collide(name))
        ]
        return table._with_texts(twins)

    def _with_texts(self, twins: Sequence[str]) -> "TextTable":
        """The table with these hidden columns, each of which is the stored text of another."""
        table, text = copy.copy(self), pd.ArrowDtype(pa.large_string())
        table.columns = self.columns | dict.fromkeys(twins, twin_column(text))
        table._stored = self._stored | {twin: self._stored[shown_name(twin)]._replace(dtype=text) for twin in twins}
        return table

    def _lossy_among(self, names: Sequence[str]) -> list[str]:
        """Unless a column has plain whole numbers or a bad cell, that takes one look through its stored text."""
        self._lossy |= {name: True for name in names if self.columns[name].problem}
        self._lossy |= {name: False for name in names if self._spill.kept[name].whole}
        if twins := [twin_of(name, "spelt") for name in names if name not in self._lossy]:
            found = self._request.scan(self._with_texts(twins), "check-spelling", twins, _marks_by_column)
            self._lossy |= {
                shown_name(twin): loses_spelling(set().union(*(own[twin] for own in found))) for twin in twins
            }
        return [name for name in names if self._lossy[name]]


def _marks_by_column(columns: Columns) -> dict[str, set[str | int]]:
    return {name: marks_of_spelling(pa.array(cells)) for name, cells in columns.items()}


def open_text(at: Location, files: list[Location], request: Request) -> Table:
    if request.separator == r"\t":  # This is how a tab is typed in a shell.
        request = replace(request, separator="\t")
    _check_options(request)
    if request.scratch is not None:
        folders = tuple(source for source in request.sources if not is_glob(source) and source.is_folder())
        Inputs(folders).check_output(Location.of(request.scratch) / "distsom-scratch")
    table = TextTable(str(at), files, request)
    if table.n_padding:
        warn(
            f"Passed over {table.n_padding:,} empty row(s) at the end of {at}, as a spreadsheet's padding. "
            "If they are samples, write their missing cells as NaN."
        )
    return table
