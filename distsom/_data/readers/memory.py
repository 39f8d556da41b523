"""Arrays and frames that the caller holds, in memory or as Dask collections."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from dask._task_spec import convert_legacy_graph
from dask.core import flatten
from dask.task_spec import DataNode, Task, TaskRef

from ..._errors import InputError
from ..source import (
    ARRAY,
    INDEX,
    Column,
    Columns,
    Part,
    Source,
    check_names,
    element_names,
    even_parts,
    rows_per_block,
)


def _is(value: Any, module: str, *classes: str) -> bool:
    """isinstance, without importing a module that the caller has not."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))


def array_column(name: str, shape: tuple[int, ...], dtype: Any, where: object) -> Column:
    """One dimension is a plain column; with more, each row is a vector."""
    if not shape:
        raise InputError(f"{where} is a single value, not an array of rows.")
    return Column(dtype, element_names(name, int(np.prod(shape[1:])), where) if shape[1:] else None)


def _frame_columns(frame: pd.DataFrame, names: Sequence[str] | None = None) -> Columns:
    columns = {}
    positions = {str(label): i for i, label in enumerate(frame.columns)}
    for name in positions if names is None else names:
        if name != INDEX:
            series = frame.iloc[:, positions[name]]
            columns[name] = series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
    return columns | {INDEX: frame.index}


def _describe_frame(source: Source, frame: pd.DataFrame) -> None:
    check_names([str(label) for label in frame.columns], source.name)
    source.named = all(isinstance(label, str) for label in frame.columns)
    source.columns = {str(label): Column(dtype) for label, dtype in frame.dtypes.items()}
    source.columns[INDEX] = Column(frame.index.dtype, aside="index")
    source.empty_index = frame.index[:0]


def _numeric_if_mostly(series: pd.Series) -> bool:
    """Whether a column of text or objects holds mostly numbers, and so is a numeric one with bad cells."""
    cells = series.iloc[:1000].dropna()
    return len(cells) > 0 and pd.to_numeric(cells.astype(str), errors="coerce").notna().mean() >= 0.5


class MemorySource(Source):
    in_memory = True

    def __init__(self, data: Any, name: str) -> None:
        super().__init__()
        self.name = name
        if isinstance(data, pd.DataFrame):
            _describe_frame(self, data)
            self.data = _frame_columns(data)
            for (label, column), (_, series) in zip(self.columns.items(), data.items(), strict=False):
                if pd.api.types.is_string_dtype(column.dtype) and _numeric_if_mostly(series):
                    self.columns[label] = column._replace(numeric_text=True)
            row_bytes = 8 * data.shape[1]
        else:
            self.named = False
            self.columns = {ARRAY: array_column(ARRAY, data.shape, data.dtype, name)}
            self.data = {ARRAY: data}
            row_bytes = max(data.itemsize, 4) * int(np.prod(data.shape[1:]))
        self.parts = even_parts(len(data), rows_per_block(len(data), row_bytes), name)
        self.details = {"format": "data in memory"}

    def read(self, part: int, names: Sequence[str]) -> Any:
        return self.read_rows(self.starts[part], self.starts[part + 1], names)

    def read_rows(self, start: int, stop: int, names: Sequence[str]) -> Any:
        return DataNode(None, {name: self.data[name][start:stop] for name in names})


def _graph(collection: Any) -> tuple[dict[Any, Any], list[Any]]:
    keys = collection.__dask_keys__()
    graph = collection.__dask_optimize__(collection.__dask_graph__(), keys)
    return convert_legacy_graph(dict(graph)), list(flatten(keys))


def _named(names: Sequence[str], *values: Any) -> Columns:
    return dict(zip(names, values, strict=True))


class DaskArraySource(Source):
    """Dask arrays whose rows are chunked alike."""

    def __init__(self, arrays: dict[str, Any], name: str) -> None:
        super().__init__()
        self.name, self.named, self.columns, self.keys = name, ARRAY not in arrays, {}, {}
        for label, array in arrays.items():
            if np.isnan(array.shape[1:]).any():
                raise InputError(f"{name} has an unknown number of columns. Call compute_chunk_sizes() on it.")
            self.columns[label] = array_column(label, array.shape, array.dtype, name)
            if max(array.numblocks[1:], default=1) > 1:
                array = _whole_rows(array)
            graph, self.keys[label] = _graph(array)
            self.graph |= graph
        lengths = array.chunks[0]
        if np.isnan(lengths).any():
            self.parts = [Part(None, f"{name}, block {i}") for i in range(len(lengths))]
        else:
            starts = np.cumsum([0, *lengths]).tolist()
            self.parts = [Part(length, name, start) for length, start in zip(lengths, starts, strict=False)]
        self.details = {"format": "Dask array"}

    def read(self, part: int, names: Sequence[str]) -> Any:
        return Task(None, _named, list(names), *(TaskRef(self.keys[name][part]) for name in names))


def _whole_rows(array: Any) -> Any:
    """Join each line of chunks. Unlike `rechunk`, this needs no row counts and never shuffles."""
    from dask.array import blockwise

    return blockwise(
        np.asanyarray, "ik", array, "ij", new_axes={"k": array.shape[1]}, concatenate=True, meta=array._meta
    )


class DaskFrameSource(Source):
    def __init__(self, frame: Any, name: str) -> None:
        super().__init__()
        self.name = name
        frame = frame.optimize()  # which may change the number of partitions
        _describe_frame(self, frame._meta)
        self.graph, self.keys = convert_legacy_graph(dict(frame.__dask_graph__())), frame.__dask_keys__()
        self.parts = [Part(None, f"{name}, partition {i}") for i in range(len(self.keys))]
        self.details = {"format": "Dask frame"}

    def read(self, part: int, names: Sequence[str]) -> Any:
        return Task(None, _frame_columns, TaskRef(self.keys[part]), list(names))


def from_object(data: Any, name: str) -> Source:
    if isinstance(data, pd.Series) or _is(data, "dask.dataframe", "Series"):
        data = data.to_frame(ARRAY)
    if _is(data, "pyarrow", "Table", "RecordBatch"):
        data = data.to_pandas()
    if _is(data, "scipy.sparse", "sparray", "spmatrix"):
        raise TypeError(f"{name} is sparse, and sparse input is not supported. Pass dense rows.")
    if _is(data, "xarray", "DataArray"):
        data = data.data
    if _is(data, "dask.dataframe", "DataFrame"):
        return DaskFrameSource(data, name)
    if _is(data, "zarr", "Array", "Group"):
        from .zarr import ZarrSource

        return ZarrSource(data, name)
    if isinstance(data, pd.DataFrame):
        return MemorySource(data, name)
    lazy = _is(data, "dask.array", "Array")
    if not lazy and not np.ma.isMaskedArray(data):
        try:
            data = np.asarray(data)
        except ValueError as error:
            raise InputError(f"{name} is not an array: {error}") from None
    if data.ndim > 2:
        raise InputError(f"{name} has shape {data.shape}. Reshape your data to (rows, features).")
    if data.dtype.names and not lazy:
        return MemorySource(pd.DataFrame(data), name)
    return DaskArraySource({ARRAY: data}, name) if lazy else MemorySource(data, name)
