"""Each reader against its format's own library, and fits of files that are far larger than their memory."""

import anndata
import deltalake
import flowio
import h5py
import numpy as np
import openpyxl
import pandas as pd
import rasterio
from astropy.io import fits
from scipy import sparse

import distsom
from benchmarks.measure import Figure, apart, in_turns, timed
from benchmarks.workloads import noise
from distsom._execution.reading import scan

NAMES = [f"c{number}" for number in range(25)]


def write_fcs(path, rows):
    with open(path, "wb") as file:
        flowio.create_fcs(file, rows.ravel().tolist(), NAMES)
    return path


def write_scene(path, side, **options):
    """Four bands of 16 bits, in tiles."""
    strip = np.random.default_rng(0).integers(1, 4000, (4, 512, side), np.uint16)
    place = {"crs": "EPSG:32618", "transform": rasterio.Affine.scale(30, -30), "nodata": 0, "tiled": True}
    with rasterio.open(path, "w", "GTiff", side, side, 4, dtype="uint16", **place, **options) as scene:
        for top in range(0, side, 512):
            scene.write(strip[:, : side - top], window=((top, min(top + 512, side)), (0, side)))
    return path


def write_cells(path, n_rows, n_genes=20_000, density=0.01):
    rng, per_row = np.random.default_rng(0), int(n_genes * density)
    genes = rng.integers(n_genes // per_row, size=(n_rows, per_row), dtype=np.int32)
    genes += np.arange(0, n_genes, n_genes // per_row, dtype=np.int32)
    parts = rng.random(genes.size, np.float32), genes.ravel(), np.arange(n_rows + 1) * per_row
    with pd.option_context("future.infer_string", False):
        anndata.AnnData(sparse.csr_matrix(parts, (n_rows, n_genes))).write_h5ad(path)
    return path


def read_features(path):
    data = distsom.open_dataset(path)
    return scan(data.table, "read", data.features.columns, len)


def against(name, path, library):
    (seconds, _), (peer, _) = in_turns(lambda: read_features(path), lambda: library(path) is None, rounds=5)
    return Figure(
        f"{name}: time over its library's", seconds / peer, f"{seconds:.2f} s; {peer:.2f} s", most=1.5, is_check=True
    )


def readers(folder):
    rows = noise(4_000_000, len(NAMES))
    frame = pd.DataFrame(rows, columns=NAMES)
    yield against("FCS", write_fcs(folder / "a.fcs", rows[:2_000_000]), lambda path: flowio.FlowData(path).as_array())
    with h5py.File(folder / "a.h5", "w") as file:
        file.update(frame.items())
    yield against("HDF5", folder / "a.h5", lambda path: [column[:] for column in h5py.File(path).values()])
    fits.BinTableHDU(frame.to_records(index=False)).writeto(folder / "a.fits")
    yield against("FITS", folder / "a.fits", lambda path: fits.getdata(path, memmap=False))
    scene = write_scene(folder / "a.tif", 7000, compress="deflate")
    yield against("GeoTIFF", scene, lambda path: rasterio.open(path).read())
    yield against("AnnData, sparse", write_cells(folder / "a.h5ad", 250_000), anndata.read_h5ad)
    deltalake.write_deltalake(folder / "lake", frame)
    yield against("Delta Lake", folder / "lake", lambda path: deltalake.DeltaTable(path).to_pyarrow_table())
    frame[:20_000].to_excel(folder / "a.xlsx", index=False)
    yield against("Excel", folder / "a.xlsx", lambda path: list(openpyxl.load_workbook(path, True).active.values))


def fit(model, path, memory_limit, output, options):
    with distsom.connect(memory_limit=memory_limit):
        seconds = timed(lambda: model.fit(path))[0]
        return seconds, timed(lambda: model.predict_to(path, output, **options))[0]


def in_little_memory(name, model, path, megabytes, output, **options):
    (seconds, writing), peak = apart(fit, model, path, f"{megabytes}MB", output, options)
    return Figure(f"{name}: peak MB", peak, f"fit {seconds:.0f} s; results {writing:.0f} s", most=megabytes)


def run(folder):
    with distsom.connect(n_workers=1):
        yield from readers(folder)
    (study := folder / "study").mkdir()
    tube, som = write_fcs(folder / "tube.fcs", noise(1_000_000, len(NAMES))), distsom.SOM((10, 10))
    for number in range(50):
        (study / f"{number}.fcs").write_bytes(tube.read_bytes())
    yield in_little_memory("5 GB of FCS, to copies", som, study, 1000, folder / "copies", format="fcs")
    scene = write_scene(folder / "large.tif", 25_000, bigtiff="yes")
    yield in_little_memory("A GeoTIFF of 5 GB, to a raster", som, scene, 1000, folder / "nodes.tif")
    cells = write_cells(folder / "cells.h5ad", 1_000_000)
    models = {
        "map, z-scored": distsom.SOM((10, 10), normalization="zscore"),
        "k-means, cosine": distsom.KMeans(30, max_iter=2, distance="cosine", random_state=0),
    }
    for name, model in models.items():
        yield in_little_memory(f"1e6 × 20,000 at 1%, {name}", model, cells, 2000, folder / "cells.parquet")
