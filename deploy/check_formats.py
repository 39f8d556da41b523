"""Write a small file of every format, and read it. The image's build fails if a library cannot be loaded."""

import os
import tempfile

import deltalake
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import rasterio
import xarray as xr
import zarr
from astropy.table import Table

import distsom

ROWS = np.arange(12, dtype=np.float32).reshape(6, 2)
FRAME = pd.DataFrame(ROWS, columns=["a", "b"])


class Total(distsom.Statistic):
    def chunk(self, rows):
        return float(rows.features.sum())


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["rows"] = ROWS


def write_anndata(path):
    with h5py.File(path, "w") as file:
        file.attrs["encoding-type"], file["X"] = "anndata", ROWS
        for name, labels in (("obs", list("uvwxyz")), ("var", ["a", "b"])):
            group = file.create_group(name)
            group["_index"] = np.array(labels, h5py.string_dtype())
            group.attrs.update({"encoding-type": "dataframe", "_index": "_index", "column-order": []})


def write_scene(path):
    place = {"crs": "EPSG:32618", "transform": rasterio.Affine(30, 0, 0, 0, -30, 0)}
    with rasterio.open(path, "w", "GTiff", 3, 2, 2, dtype="float32", **place) as scene:
        scene.write(ROWS.T.reshape(2, 2, 3))


def write_fcs(path):
    keywords = "/$BYTEORD/1,2,3,4/$DATATYPE/F/$MODE/L/$PAR/2/$TOT/6/$P1N/a/$P1B/32/$P1R/99/$P2N/b/$P2B/32/$P2R/99/"
    start = 58 + len(keywords)
    header = "FCS3.0    " + "".join(f"{at:8}" for at in (58, start - 1, start, start + ROWS.nbytes - 1, 0, 0))
    with open(path, "wb") as file:
        file.write((header + keywords).encode() + ROWS.astype("<f4").tobytes())


WRITERS = {
    "rows.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "rows.parquet": FRAME.to_parquet,
    "rows.npy": lambda path: np.save(path, ROWS),
    "rows.zarr": lambda path: zarr.save_array(path, ROWS),
    "rows.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "rows.fits": Table.from_pandas(FRAME).write,
    "rows.nc": lambda path: xr.Dataset({"rows": (("time", "x"), ROWS)}).to_netcdf(path, engine="h5netcdf"),
    "lake": lambda path: deltalake.write_deltalake(path, pa.table(FRAME)),
    "rows.h5": write_hdf5,
    "rows.h5ad": write_anndata,
    "rows.tif": write_scene,
    "rows.fcs": write_fcs,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, write in WRITERS.items():
            write(path := os.path.join(folder, name))
            data = distsom.open_dataset(path, sample_dims="time" if name.endswith(".nc") else None)
            assert distsom.aggregate(data, Total()) == ROWS.sum(), name
            print(f"Read {name}")
