"""Work on rows that the driver holds, such as a sample, in steps too short to be worth a graph."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from dask.system import CPU_COUNT

from .connection import current_engine

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class DriverThreads:
    """How many there are depends on the machine, so no result may depend on `count`."""

    def __init__(self) -> None:
        engine = current_engine()
        self.count: int = engine.capacity().threads if engine.shares_memory else CPU_COUNT
        self._pool = ThreadPoolExecutor(self.count)

    def __enter__(self) -> "DriverThreads":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        return list(self._pool.map(function, items))
