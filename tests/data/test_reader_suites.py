"""Each binary format against its own library."""

import anndata
import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import rasterio
import xarray as xr
import zarr
from astropy.table import MaskedColumn, Table
from hypothesis import strategies as st
from scipy import sparse

from tests.data.suite import ASCII_NAMES, ASCII_WORDS, FLOATS, INTEGERS, NAMES, TEXT, ReaderSuite, as_frame

NO_SLASH = tuple(name for name in NAMES if "/" not in name)  # For formats in which a name is part of a path.
SMALL_INTEGERS = INTEGERS[:6]  # For libraries that hold integers with holes as floats.


def one_of(draw, *values):
    return draw(st.sampled_from(values))


def unused_value(cells, draw):
    """A number of their type that no cell holds, to mark holes with."""
    limits = np.finfo("f4") if cells.dtype.kind == "f" else np.iinfo(cells.dtype)
    choices = [limits.max, 99, 0, 1, 2, 3, 4] + ([limits.min, -9] if limits.min else [])
    return cells.dtype.type(one_of(draw, *(value for value in choices if value not in cells.compressed())))


def packed(cells, draw):
    """The stored numbers of a column, and the attributes of the CF conventions that go with them."""
    if cells.dtype.kind not in "iuf":
        return cells.data, {}
    if cells.dtype.kind == "f" and draw(st.booleans()):
        return cells.filled(np.nan), {}
    # Without a fill value of its own, NetCDF has one that xarray does not know.
    stored = cells.filled(fill := unused_value(cells, draw))
    attributes = {"_FillValue": fill}
    if cells.dtype.kind == "u" and cells.dtype.itemsize < 8 and draw(st.booleans()):
        signed = f"i{cells.dtype.itemsize}"
        stored, attributes = stored.view(signed), {"_FillValue": fill.view(signed), "_Unsigned": "true"}
    if cells.dtype.kind in "iu" and draw(st.booleans()):
        precision = one_of(draw, np.float32, np.float64) if cells.dtype.itemsize < 4 else np.float64
        attributes["scale_factor"] = precision(one_of(draw, 0.5, -2, 0.01))
        attributes["add_offset"] = precision(one_of(draw, 0, 273.15))
    return stored, attributes


def as_plain(cells):
    return cells.filled(np.nan) if cells.dtype.kind == "f" else cells.data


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


class TestPartitionedParquet(ReaderSuite):
    most_files = 1

    def write(self, table, path, draw):
        frame = as_frame(table)
        keys = st.sampled_from(["a b", "b/c", "c=d", "50%", "Müller", None])
        frame["site"] = ["a", *(draw(keys) for _ in frame.index[1:])]
        pq.write_to_dataset(pa.Table.from_pandas(frame), path, ["site"], basename_template="part-{i}.parquet")

    def read(self, path):
        return pa.dataset.dataset(path, partitioning="hive").to_table().to_pydict()


class TestNpy(ReaderSuite):
    suffix, types_with_holes = ".npy", FLOATS

    def write(self, table, path, draw):
        columns = [cells.data.astype(str) if cells.dtype == object else as_plain(cells) for cells in table.values()]
        types = [cells.dtype.newbyteorder(one_of(draw, "<", ">")) for cells in columns]
        record = np.dtype(list(zip(table, types, strict=True)), align=draw(st.booleans()))
        np.save(path, np.rec.fromarrays(columns, record))

    def read(self, path):
        records = np.load(path)
        return {name: records[name] for name in records.dtype.names}


class TestZarr3(ReaderSuite):
    suffix, names, types_with_holes, zarr_format = ".zarr", NO_SLASH, FLOATS, 3
    most_files = 2

    def write(self, table, path, draw):
        group = zarr.open_group(path, zarr_format=self.zarr_format)
        for name, cells in table.items():
            layout = {"chunks": (draw(st.integers(1, 3)),), "compressors": one_of(draw, None, "auto")}
            layout |= {"shards": (6,)} if self.zarr_format == 3 and draw(st.booleans()) else {}
            dtype = str if cells.dtype == object else cells.dtype.newbyteorder(one_of(draw, "<", ">"))
            group.create_array(name, shape=cells.shape, dtype=dtype, **layout)[:] = as_plain(cells)
        if draw(st.booleans()):
            zarr.consolidate_metadata(path)
        return {"absent_chunks": "fill"}

    def read(self, path):
        return {name: array[:] for name, array in zarr.open_group(path, mode="r").arrays()}


class TestZarr2(TestZarr3):
    zarr_format = 2


class TestZarrFromXarray(ReaderSuite):
    suffix, names, types = ".zarr", NO_SLASH, (*SMALL_INTEGERS, *FLOATS)
    most_files, tolerance = 2, 1e-6

    def write(self, table, path, draw):
        stored = xr.Dataset({name: ("row", *packed(cells, draw)) for name, cells in table.items()})
        for variable in stored.values():
            variable.attrs = {key: np.asarray(value).item() for key, value in variable.attrs.items()}
        stored.to_zarr(path, zarr_format=one_of(draw, 2, 3), consolidated=False)
        return {"absent_chunks": "fill"}

    def read(self, path):
        return {name: cells.to_numpy() for name, cells in xr.open_zarr(path, consolidated=False).items()}


class TestNetCdf(ReaderSuite):
    suffix, names, types = ".nc", NO_SLASH[:-1], (*SMALL_INTEGERS, *FLOATS)
    most_files, tolerance = 2, 1e-6

    def write(self, table, path, draw):
        """A sample with no value at all would be dropped, so each has a depth."""
        with h5netcdf.File(path, "w") as file:
            file.dimensions = {"row": len(next(iter(table.values())))}
            group = file.create_group("inner") if draw(st.booleans()) else file
            group.create_variable("depth", ("row",), "f8")[:] = 1
            for name, cells in table.items():
                stored, attributes = packed(cells, draw)
                layout = {"fillvalue": attributes.pop("_FillValue", None), "compression": one_of(draw, None, "gzip")}
                group.create_variable(name, ("row",), data=stored, **layout).attrs.update(attributes)
        return {"sample_dims": "row"}

    def read(self, path):
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            return {name: cells.to_numpy() for name, cells in tree.leaves[0].data_vars.items()}


class TestHdf5(ReaderSuite):
    """h5py gives the stored numbers, and xarray says what their attributes mean."""

    suffix, names, types_with_holes = ".h5", NO_SLASH, (*SMALL_INTEGERS, *FLOATS)

    def write(self, table, path, draw):
        with h5py.File(path, "w") as file:
            for name, cells in table.items():
                is_marked = cells.dtype.str[1:] in self.types_with_holes
                stored, attributes = packed(cells, draw) if is_marked else (cells.data, {})
                if cells.dtype == object and draw(st.booleans()):
                    stored = np.char.encode(stored.astype(str))
                elif cells.dtype != object:
                    stored = stored.astype(stored.dtype.newbyteorder(one_of(draw, "<", ">")))
                array = file.create_dataset(f"table/{name}", data=stored, compression=one_of(draw, None, "gzip"))
                array.attrs.update(attributes)
            file["table/depth"] = np.ones(len(cells))

    def read(self, path):
        with h5py.File(path) as file:
            stored = {}
            for name, array in file["table"].items():
                cells = (
                    array.asstr("utf-8") if array.dtype.kind in "SO" else array.astype(array.dtype.newbyteorder("="))
                )
                stored[name] = ("row", cells[:], dict(array.attrs))
        return {name: cells.to_numpy() for name, cells in xr.decode_cf(xr.Dataset(stored)).items()}


class TestFits(ReaderSuite):
    suffix, names, words = ".fits", ASCII_NAMES, ASCII_WORDS
    types = (*INTEGERS[1:], *FLOATS, "?", TEXT)  # Astropy writes signed bytes as truth values.
    types_with_holes = (*INTEGERS[1:], *FLOATS, TEXT)

    def write(self, table, path, draw):
        columns = {}
        for name, cells in table.items():
            columns[name] = MaskedColumn(cells.astype(str) if cells.dtype == object else cells)
            if cells.dtype.kind in "iu":
                usual = np.array(999_999).astype(cells.dtype)
                is_usual = cells.dtype == "u8" or draw(st.booleans())  # Astropy cannot read its greatest as a null.
                columns[name].fill_value = usual if is_usual else unused_value(cells, draw)
        Table(columns).write(path)

    def read(self, path):
        """Empty text is the standard's null, and what Astropy writes for a masked word."""
        columns = {name: cells.tolist() for name, cells in Table.read(path).items()}
        return {name: [None if cell == "" else cell for cell in cells] for name, cells in columns.items()}


class TestGeoTiff(ReaderSuite):
    suffix, types, has_one_type = ".tif", (*SMALL_INTEGERS, *FLOATS), True
    tolerance = 1e-15

    def cells(self, dtype):
        """Beside a nodata of the least float, GDAL's comparison overflows for any cell below -1e31, and masks it."""
        return super().cells(dtype).filter(lambda cell: cell > -1e31 or cell == float(np.finfo("f4").min))

    def draw_types(self, draw):
        types = super().draw_types(draw)
        return types | {"depth": next(iter(types.values()))}  # Files of one band would be the bands of one scene.

    def write(self, table, path, draw):
        bands = np.ma.stack(list(table.values()))[:, :, None]
        count, height, _ = bands.shape
        nodata = one_of(draw, None, 0, 99, *([np.nan, -9999.9, np.finfo("f4").min] if bands.dtype.kind == "f" else []))
        layout = {"interleave": one_of(draw, "pixel", "band"), "compress": one_of(draw, None, "lzw"), "nodata": nodata}
        with rasterio.open(
            path, "w", "GTiff", 1, height, count, None, None, bands.dtype, photometric="minisblack", **layout
        ) as scene:
            scene.write(bands.data if nodata is None else bands.filled(nodata))
            scene.descriptions = list(table)
            if nodata is None and draw(st.booleans()):
                scene.write_mask(~np.ma.getmaskarray(bands[0]))
            if bands.dtype.kind != "f" and draw(st.booleans()):
                scene.scales = [one_of(draw, 1, 0.0001, -2) for _ in table]
                scene.offsets = [one_of(draw, 0, -0.25) for _ in table]

    def read(self, path):
        with rasterio.open(path) as scene:
            bands = zip(scene.descriptions, scene.read(masked=True), scene.scales, scene.offsets, strict=True)
            return {name: cells.ravel().astype(float) * scale + offset for name, cells, scale, offset in bands}


class TestAnnData(ReaderSuite):
    suffix, types, types_with_holes, has_one_type = ".h5ad", (*INTEGERS, *FLOATS), FLOATS, True

    def write(self, table, path, draw):
        matrix = np.column_stack([as_plain(cells) for cells in table.values()])
        form = one_of(draw, np.array, sparse.csr_matrix, sparse.csc_matrix)
        with pd.option_context("future.infer_string", False):  # Not every anndata can write the strings of pandas 3.
            kinds = pd.Categorical([draw(st.sampled_from(self.words)), *[None] * (len(matrix) - 1)])
            data = anndata.AnnData(form(matrix), {"kind": kinds}, pd.DataFrame(index=list(table)))
            data.write_h5ad(path, compression=one_of(draw, None, "gzip"))

    def read(self, path):
        data = anndata.read_h5ad(path)
        matrix = data.X.toarray() if sparse.issparse(data.X) else data.X
        return dict(zip(data.var_names, matrix.T, strict=True)) | {"kind": data.obs.kind}
