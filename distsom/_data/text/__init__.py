"""Delimited text, which is parsed once and then read from a scratch folder."""

import codecs
from collections.abc import Sequence
from typing import Any

from dask.task_spec import Task

from ..._errors import InputError, check_choice
from ..location import Location
from ..source import Part, Source, check_names, check_same_names
from .batches import read_batches
from .spill import Spill, read_spilled


def _check_options(separator: Any, decimal: Any, header: Any, encoding: Any) -> None:
    check_choice("decimal", decimal, (None, ".", ","))
    check_choice("header", header, (None, True, False))
    if separator is not None and (not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, not {separator!r}.")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"encoding {encoding!r} is unknown.") from None


class TextSource(Source):
    def __init__(
        self,
        at: Location,
        files: list[Location],
        roles: dict[str, Any],
        separator: str | None = None,
        decimal: str | None = None,
        header: bool | None = None,
        encoding: str | None = None,
        scratch: Any = None,
    ) -> None:
        super().__init__()
        separator = "\t" if separator == r"\t" else separator  # as typed in a shell
        _check_options(separator, decimal, header, encoding)
        self.name, self.files, self.parts = str(at), files, []
        spill = None
        try:
            for file in files:
                for batch in read_batches(file, separator, decimal, header, encoding):
                    if batch.first_row == 0:
                        check_names(batch.shape.names, file)
                    if spill is None:
                        shape = batch.shape
                        roles = shape.roles | {role: name for role, name in roles.items() if name is not None}
                        spill = Spill(batch, roles, decimal, scratch)
                    if batch.first_row == 0:
                        check_same_names(files[0], dict.fromkeys(shape.names), file, dict.fromkeys(batch.shape.names))
                    spill.add(batch)
                    self.parts.append(Part(len(batch.lines), str(file), batch.first_row))
        except BaseException:
            if spill:
                spill.scratch.remove()
            raise
        assert spill is not None  # a file with no rows is an error
        self.spill, self.named = spill, shape.named
        self.places = {name: i for i, name in enumerate(spill.numeric)} | {n: str(i) for i, n in enumerate(spill.kept)}
        self.columns = {
            name: column._replace(aside=column.aside or shape.aside.get(name))
            for name, column in spill.columns(roles.get("label")).items()
        }
        self.roles = {role: name for role, name in shape.roles.items() if self.columns[name].aside != "empty"}
        self.sizes = [file.fs.size(file.path) for file in files]
        self.details = {
            "format": shape.format,
            "files": len(files),
            "separator": shape.separator,
            "decimal": spill.decimal or ".",
            "header": shape.named,
            "encoding": encoding or "utf-8",
            "first_data_line": shape.skip + 1,
        }

    def read(self, part: int, names: Sequence[str]) -> Any:
        wanted = {name: (self.columns[name].dtype, self.places[name]) for name in names}
        return Task(None, read_spilled, self.spill.scratch, part, wanted, self.spill.decimal)
