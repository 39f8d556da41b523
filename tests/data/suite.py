"""The suite that every reader inherits: we must read what the format's own library reads.

Hypothesis draws a table, as a dict of masked arrays whose masked cells are holes. A subclass of `ReaderSuite` says what
its format can hold, how the library writes such a table, and how the library reads it back.
"""

import tempfile
import warnings
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, note
from hypothesis import strategies as st

import distsom
from distsom._data.roles import carried_cells
from distsom._data.values import as_labels
from distsom._dataset.opening import dataset_of, request_of
from tests.support import rows_of

INTEGERS = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")
FLOATS = ("f4", "f8")
TEXT = "O"
ASCII_NAMES = ("a", "b", "B2", "CD4", "flux_1", "two words", "1960", "NA", "a.b", "x-1", "50%", "it's", "a,b")
NAMES = (*ASCII_NAMES, "größe", "温度", "a/b", 'say "x"', "v[0]")
ASCII_WORDS = ("north", "North", "two words", "None", "NA", "nan", "007", "1.10", "a,b", 'a "b"', "=1+1", "Mar 5 2024")
WORDS = (*ASCII_WORDS, "Müller", "Möller", "温度")
_LARGEST = 1e150  # Larger values are past the limit.


def numbers(dtype):
    """Any value of this type, and often the least or the greatest."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return st.booleans()
    if dtype.kind in "iu":
        least, greatest = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        return st.sampled_from([least, least + 1, 0, greatest - 1, greatest]) | st.integers(least, greatest)
    greatest = min(float(np.finfo(dtype).max), _LARGEST)
    return st.sampled_from([-greatest, 0.0, greatest]) | st.floats(-greatest, greatest, width=8 * dtype.itemsize)


def as_frame(table):
    """The table in pandas' types that have room for holes."""
    columns = {}
    for name, cells in table.items():
        if cells.dtype == object:
            columns[name] = pd.Series(cells.tolist(), dtype=object)
        elif cells.dtype.kind == "f":
            columns[name] = cells.filled(np.nan)
        else:
            columns[name] = pd.array(cells.data.copy())
            columns[name][np.ma.getmaskarray(cells)] = pd.NA
    return pd.DataFrame(columns)


def as_list(cells):
    """Python's own values, which compare exactly whatever their types were, with None for each hole."""
    values = cells.tolist() if hasattr(cells, "tolist") else cells
    return [None if pd.isna(value) else value for value in values]


def columns_of(data, names):
    """These columns of a dataset, each as a list."""
    data = dataset_of(data, request_of(carried=names))
    blocks = data.blocks("allow", weight=None, columns=carried_cells(data.table, names, "split"))
    found = blocks.map(lambda _, block: block.columns, "read")
    return {name: [cell for block in found for cell in as_list(as_labels(block[name]))] for name in names}


@contextmanager
def in_new_folder():
    """A fixture would give all the examples of a test the same one."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        yield


class Tables:
    """What a format can hold."""

    types = (*INTEGERS, *FLOATS, "?", TEXT)
    types_with_holes = types  # Those among them in which a cell can be missing.
    has_one_type = False  # Whether all columns share it, as in a matrix.
    names = NAMES
    words = WORDS

    def cells(self, dtype):
        return st.sampled_from(self.words) if dtype == TEXT else numbers(dtype)

    def draw_types(self, draw):
        """The type of each column. The first holds numbers, so that there is a feature."""
        names = draw(st.lists(st.sampled_from(self.names), min_size=1, max_size=4, unique=True))
        first = draw(st.sampled_from([dtype for dtype in self.types if dtype != TEXT]))
        others = [first if self.has_one_type else draw(st.sampled_from(self.types)) for _ in names[1:]]
        return dict(zip(names, [first, *others], strict=True))

    def draw_table(self, draw, types):
        """Its first row has no hole, so that no column is empty."""
        n_rows, table = draw(st.integers(1, 6)), {}
        for name, dtype in types.items():
            cells = draw(st.lists(self.cells(dtype), min_size=n_rows, max_size=n_rows))
            holes = draw(st.sets(st.integers(1, 5), max_size=3)) if dtype in self.types_with_holes else ()
            table[name] = np.ma.masked_array(np.array(cells, dtype), [row in holes for row in range(n_rows)])
        note(f"table: { ({name: (cells.dtype, cells.tolist()) for name, cells in table.items()}) }")
        return table


class ReaderSuite(Tables):
    suffix = ""
    most_files = 3
    tolerance = 0.0  # Relative. It is for a library that unpacks numbers in another precision.

    def write(self, table, path, draw):
        """Write with the format's own library. `draw` draws its packing, masks and partitions from a strategy.

        It may return options that `open_dataset` needs for the file.
        """
        raise NotImplementedError

    def read(self, path):
        """The columns as that library reads them: a dict or a frame, with None, NaN or a mask for holes."""
        raise NotImplementedError

    @given(data=st.data())
    def test_we_read_what_its_library_reads(self, data):
        draw, types = data.draw, self.draw_types(data.draw)
        paths = [Path(f"part-{number}{self.suffix}") for number in range(draw(st.integers(1, self.most_files)))]
        with in_new_folder():
            for path in paths:
                order = draw(st.permutations(list(types)))
                options = self.write(self.draw_table(draw, {name: types[name] for name in order}), path, draw)
            files = [self.read(path) for path in paths]
            expected = {name: [cell for file in files for cell in as_list(file[name])] for name in files[0]}
            self.compare(distsom.open_dataset(paths if paths[1:] else paths[0], **options or {}), expected)

    def compare(self, dataset, expected):
        numeric = [name for name, cells in expected.items() if not any(isinstance(cell, str) for cell in cells)]
        assert sorted(dataset.feature_names) == sorted(numeric)
        rows = np.array([expected[name] for name in dataset.feature_names], float).T
        np.testing.assert_allclose(rows_of(dataset), rows, rtol=self.tolerance)
        for name, cells in columns_of(dataset, list(expected)).items():
            if not (self.tolerance and any(isinstance(cell, float) for cell in expected[name])):
                assert cells == expected[name], name
