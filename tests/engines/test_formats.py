"""Workers read the field's formats, and write results back into them, with the bits of threads."""

import anndata
import flowio
import h5py
import numpy as np
import pandas as pd
import pytest
import rasterio
from astropy.io import fits
from scipy import sparse

import distsom
from tests.support import bits, blobs


def write_files(folder):
    rows = blobs(10_000, 3)[0].astype("f4")
    with open(folder / "tube.fcs", "wb") as file:
        flowio.create_fcs(file, rows.ravel(), list("abc"))
    place = {"crs": "EPSG:32618", "transform": rasterio.Affine.scale(30, -30)}
    with rasterio.open(folder / "scene.tif", "w", "GTiff", 100, 100, 3, dtype="float32", **place) as scene:
        scene.write(rows.T.reshape(3, 100, 100))
    with pd.option_context("future.infer_string", False):
        anndata.AnnData(sparse.csr_matrix(np.maximum(rows, 0))).write_h5ad(folder / "cells.h5ad")
    with h5py.File(folder / "rows.h5", "w") as file:
        file["rows"] = rows
    fits.BinTableHDU(pd.DataFrame(rows, columns=list("abc")).to_records(index=False)).writeto(folder / "sky.fits")


def job(folder, out):
    names = ("tube.fcs", "scene.tif", "cells.h5ad", "rows.h5", "sky.fits")
    models = [distsom.SOM((2, 2), n_epochs=2).fit(folder / name) for name in names]
    models[0].predict_to(folder / "tube.fcs", out / "copies", format="fcs")
    models[1].predict_to(folder / "scene.tif", out / "nodes.tif")
    with rasterio.open(out / "nodes.tif") as raster:
        return bits([*models, (out / "copies" / "tube.fcs").read_bytes(), raster.read()])


@pytest.mark.parametrize("engine", ["dask", "ray"])
def test_the_same_bits(engine, tmp_path):
    write_files(tmp_path)
    expected = job(tmp_path, tmp_path / "threads")
    with distsom.connect(engine, n_workers=1, timeout=120):
        assert job(tmp_path, tmp_path / engine) == expected
