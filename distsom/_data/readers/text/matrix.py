"""A small table of numbers, whose rows may have names in its first column."""

import pandas as pd
import pyarrow as pa

from ...._errors import InputError
from ...location import Location
from .cells import find_decimal, looks_numeric, not_a_number, to_numbers, without_missing
from .pieces import read_batches


def read_matrix(file: Location) -> pd.DataFrame:
    batch, *more = read_batches(file)
    shape, cells = batch.shape, without_missing(batch.cells, batch.shape.missing)
    if more or not shape.named:
        raise InputError(f"{file} must be one small table of numbers, under a row that names its columns.")
    width = len(shape.names)
    texts = pd.DataFrame({name: cells[place::width].to_pylist() for place, name in enumerate(shape.names)})
    texts = texts.dropna(axis="columns", how="all")
    first = texts.columns[0]
    if first in shape.excluded or not any(map(looks_numeric, texts[first].dropna())):
        texts = texts.set_index(first)

    def where(position: int) -> str:
        row, column = divmod(position, texts.shape[1])
        return batch.where(row, texts.columns[column])

    flat = pa.array(texts.to_numpy(object).ravel(), pa.string(), from_pandas=True)
    numbers, bad = to_numbers(flat, find_decimal(flat, shape.separator, where))
    if bad.size:
        raise InputError(not_a_number(where(bad[0]), flat[bad[0]].as_py()))
    return pd.DataFrame(numbers.reshape(texts.shape), texts.index, texts.columns)
