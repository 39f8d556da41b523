"""Spillover between the channels of a cytometer, and undoing it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._errors import InputError, listing
from .._numerics import Array
from .._numerics.threads import serial_blas


def is_keyword(given: object) -> bool:
    """Whether this is the text of `$SPILLOVER`, and so no path."""
    return isinstance(given, str) and "," in given and given.partition(",")[0].strip().isdecimal()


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
        """A frame whose columns are the channels, or the text of the keyword."""
        if isinstance(given, Spillover):
            return given
        if is_keyword(given):
            return cls.from_keyword(str(given), "spillover")
        if isinstance(given, pd.DataFrame):
            return cls.from_frame(given, "spillover")
        raise InputError(f"spillover must be a frame whose columns name the channels, or a path: {given!r:.60}")

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, where: str) -> "Spillover":
        """FlowJo writes "channel :: stain", and FlowUtils a # before the first name."""
        rows, columns = ([str(name).lstrip("# ").partition(" :: ")[0].strip() for name in axis] for axis in frame.axes)
        if sorted(rows) == sorted(columns):
            return cls.of(columns, frame.to_numpy()[[rows.index(name) for name in columns]], where)
        found = cls.of(columns, frame.to_numpy(), where)
        matrix = np.array(found.matrix)
        if not np.allclose(matrix.diagonal(), 1) and (matrix.diagonal() < matrix.max(axis=1)).any():
            raise InputError(
                f"{where} has its rows in another order than its columns: its diagonal is not 1. "
                "Name each row's channel in a first column."
            )
        return found

    def __str__(self) -> str:
        return ",".join(map(str, [len(self.channels), *self.channels, *(cell for row in self.matrix for cell in row)]))

    def undone(self, measured: Array) -> Array:
        """From what the channels saw to the amounts of their dyes, both as (channels, rows)."""
        with serial_blas():
            return np.linalg.inv(np.transpose(self.matrix)) @ measured
