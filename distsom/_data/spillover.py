"""Spillover between the channels of a cytometer, and undoing it."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._errors import InputError, listing
from .._numerics import Array
from .._numerics.threads import serial_blas
from .location import Location, reading


class Spillover(NamedTuple):
    """Row i of the matrix says how much of the dye of channel i each channel sees."""

    channels: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, channels: Sequence[object], values: object, where: object) -> "Spillover":
        names = tuple(str(name).strip() for name in channels)
        try:
            matrix = np.array(values, np.float64).reshape(len(names), len(names))
        except (TypeError, ValueError):
            raise InputError(
                f"{where} must have a row of numbers for each of its channels: {listing(names)}."
            ) from None
        if not names or len(set(names)) < len(names):
            raise InputError(f"{where} must name each of its channels once, not {listing(names)}.")
        if not np.isfinite(matrix).all() or np.linalg.cond(matrix) > 1e12:
            raise InputError(f"{where} has an empty cell, or cannot be inverted.")
        if (np.diag(matrix) == 100).all():
            raise InputError(f"{where} is in percent. Divide it by 100.")
        return cls(names, tuple(map(tuple, matrix.tolist())))

    @classmethod
    def from_keyword(cls, text: str, where: object) -> "Spillover":
        """The form of `$SPILLOVER`: the number of channels, their names, and the matrix row by row."""
        count, *words = text.strip().rstrip(",").split(",")
        n_channels = int(count) if count.strip().isdecimal() else 0
        return cls.of(words[:n_channels], words[n_channels:], where)

    @classmethod
    def parse(cls, given: object) -> "Spillover":
        """A frame whose columns are the channels, the path of such a table, or the text of the keyword."""
        if isinstance(given, Spillover):
            return given
        if isinstance(given, str) and given.partition(",")[0].strip().isdecimal() and "," in given:
            return cls.from_keyword(given, "spillover")
        if isinstance(given, pd.DataFrame):
            return cls._from_frame(given, "spillover")
        if not isinstance(given, str | os.PathLike):
            raise InputError(f"spillover must be a frame whose columns name the channels, or a path: {given!r:.60}")
        file = Location.of(given)
        with reading(file, "a spillover matrix"), file.open("rt", encoding="utf-8-sig") as stream:
            frame = pd.read_csv(stream, sep=None, engine="python")
        has_row_names = frame.shape[1] == len(frame) + 1
        return cls._from_frame(frame.set_index(frame.columns[0]) if has_row_names else frame, f"The matrix {file}")

    @classmethod
    def _from_frame(cls, frame: pd.DataFrame, where: str) -> "Spillover":
        """FlowJo writes "channel :: stain", and FlowUtils a # before the first name."""
        rows, columns = ([str(name).lstrip("# ").partition(" :: ")[0].strip() for name in axis] for axis in frame.axes)
        order = [rows.index(name) for name in columns] if sorted(rows) == sorted(columns) else slice(None)
        return cls.of(columns, frame.to_numpy()[order], where)

    def __str__(self) -> str:
        return ",".join(map(str, [len(self.channels), *self.channels, *(cell for row in self.matrix for cell in row)]))

    def undone(self, measured: Array) -> Array:
        """From what the channels saw to the amounts of their dyes, both as (channels, rows)."""
        with serial_blas():
            return np.linalg.inv(np.transpose(self.matrix)) @ measured
