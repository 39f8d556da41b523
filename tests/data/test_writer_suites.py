"""The suite of the readers in reverse: what we write, the format's own library reads as we meant it."""

import numpy as np
import pyarrow.parquet as pq
import rasterio
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st

import distsom
from tests.data.suite import FLOATS, INTEGERS, NAMES, TEXT, Tables, as_frame, as_list, columns_of, in_new_folder


class WriterSuite(Tables):
    """A drawn table goes through `predict_to`, with every column kept."""

    path = ""
    names = NAMES[:-1]  # xarray takes no brackets.

    def source(self, table):
        """A dataset of the table and of the feature `depth`."""
        frame = as_frame(table)
        return distsom.open_dataset(frame.assign(depth=np.arange(len(frame))), features="depth")

    def read(self, names):
        """These columns, as the format's own library reads them."""
        raise NotImplementedError

    @given(data=st.data())
    def test_its_library_reads_what_we_meant(self, data):
        table = self.draw_table(data.draw, self.draw_types(data.draw))
        with in_new_folder():
            source, n_rows = self.source(table), len(next(iter(table.values())))
            model = distsom.KMeans(1, max_iter=1, init=np.zeros((1, 1))).fit(source)
            model.predict_to(source, self.path, keep=list(table))
            found = self.read(["cluster", *table])
            assert as_list(found["cluster"]) == [0] * n_rows
            for name, cells in table.items():
                assert as_list(found[name]) == as_list(cells), name


class TableWriterSuite(WriterSuite):
    @given(data=st.data())
    def test_we_read_a_converted_table_as_it_was(self, data):
        table = self.draw_table(data.draw, self.draw_types(data.draw))
        with in_new_folder():
            self.source(table).write(self.path)
            found = columns_of(distsom.open_dataset(self.path), list(table))
        assert found == {name: as_list(cells) for name, cells in table.items()}


class TestParquetFile(TableWriterSuite):
    path = "out.parquet"

    def read(self, names):
        return pq.read_table(self.path).select(names).to_pydict()


class TestParquetFolder(TestParquetFile):
    path = "out/"


class TestZarr(TableWriterSuite):
    path, types_with_holes = "out.zarr", (*FLOATS, TEXT)

    def read(self, names):
        """A slash is quoted, and empty text stands for a hole."""
        arrays = {name: zarr.open_array(self.path, path=name.replace("%", "%25").replace("/", "%2F")) for name in names}
        return {name: [None if cell == "" else cell for cell in array[:].tolist()] for name, array in arrays.items()}


class GridWriterSuite(WriterSuite):
    """These formats hold results as floats, on the grid of the input."""

    types, types_with_holes = (*INTEGERS[:6], *FLOATS), FLOATS

    def source(self, table):
        table = table | {"depth": np.ma.arange(len(next(iter(table.values()))))}
        columns = [cells.filled(np.nan) if cells.dtype.kind == "f" else cells.data for cells in table.values()]
        np.save("cube.npy", np.rec.fromarrays(columns, [(name, cells.dtype) for name, cells in table.items()])[:, None])
        return distsom.open_dataset("cube.npy", sample_dims=[0, 1], features="depth")


class TestGeoTiff(GridWriterSuite):
    path = "out.tif"

    def read(self, names):
        with rasterio.open(self.path) as scene:
            return {name: scene.read(scene.descriptions.index(name) + 1, masked=True).ravel() for name in names}


class TestNetCdf(GridWriterSuite):
    path = "out.nc"

    def read(self, names):
        with xr.open_dataset(self.path) as results:
            return {name: results[name.replace("/", "_")].to_numpy().ravel() for name in names}
