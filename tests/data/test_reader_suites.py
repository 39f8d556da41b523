"""Each binary format against its own library."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st

from tests.data.suite import FLOATS, INTEGERS, ReaderSuite, as_frame


def one_of(draw, *values):
    return draw(st.sampled_from(values))


class TestParquet(ReaderSuite):
    suffix = ".parquet"

    def write(self, table, path, draw):
        arrow = pa.Table.from_pandas(as_frame(table), preserve_index=draw(st.booleans()))
        for number, name in enumerate(table):
            if draw(st.booleans()):
                arrow = arrow.set_column(number, name, arrow[name].dictionary_encode())
        pq.write_table(
            arrow,
            path,
            row_group_size=draw(st.integers(1, 6)),
            compression=one_of(draw, "none", "snappy", "zstd"),
            data_page_version=one_of(draw, "1.0", "2.0"),
        )

    def read(self, path):
        return {name: cells for name, cells in pq.read_table(path).to_pydict().items() if name in self.names}


class TestNpy(ReaderSuite):
    suffix, types, types_with_holes = ".npy", (*INTEGERS, *FLOATS, "?"), FLOATS

    def write(self, table, path, draw):
        fields = [(name, cells.dtype.newbyteorder(one_of(draw, "<", ">"))) for name, cells in table.items()]
        columns = [cells.filled(np.nan) if cells.dtype.kind == "f" else cells.data for cells in table.values()]
        np.save(path, np.rec.fromarrays(columns, np.dtype(fields, align=draw(st.booleans()))))

    def read(self, path):
        records = np.load(path)
        return {name: records[name] for name in records.dtype.names}
