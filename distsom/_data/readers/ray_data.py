"""A `ray.data.Dataset`. Its blocks stay in Ray's object store, and each is a partition."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import ray

from ..._errors import InputError
from ..columns import Columns
from ..request import Request
from ..table import Partition, Read, Table
from .frames import as_frame
from .memory import FrameTable

_HEAD_ROWS = 1000  # They tell which columns hold vectors.


def _fetch(reference: ray.ObjectRef, start: int) -> pd.DataFrame:
    frame = as_frame(ray.get(reference))
    assert frame is not None
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))


def _head(block: Any) -> pd.DataFrame | None:
    return as_frame(block.take(list(range(min(len(block), _HEAD_ROWS)))))


class RayDataTable(FrameTable):
    is_on_ray = True

    def __init__(self, data: "ray.data.Dataset", name: str) -> None:
        """It is computed once, so that every pass has the same rows in the same order."""
        super().__init__(name)
        references = data.to_arrow_refs()
        lengths = ray.get(list(map(ray.remote(name="count-rows")(lambda block: len(block)).remote, references)))
        filled = [(reference, length) for reference, length in zip(references, lengths, strict=True) if length]
        if not filled:
            raise InputError(f"{name} has no rows.")
        self._references = [reference for reference, _ in filled]
        self.partitions = [Partition(length, f"{name}, block {i}") for i, (_, length) in enumerate(filled)]
        first_rows = ray.get(ray.remote(_head).remote(self._references[0]))
        self.describe(first_rows[:0], first_rows)
        self.details = {"format": "Ray dataset"}

    def for_request(self, request: Request) -> Table:
        return self.with_model_vectors(request)

    def read(self, number: int, names: Sequence[str]) -> Read[Columns]:
        block = Read(_fetch, self._references[number], self.starts[number])
        return self.reading(block, names, self.partitions[number])
