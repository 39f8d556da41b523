"""Write the files that the tutorials use. The ocean is real. The cells, the scene and the galaxies are simulated."""

from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import rasterio
import xarray as xr
from eofs.examples import example_data_path
from scipy.ndimage import gaussian_filter

rng = np.random.default_rng(0)


def write_study():
    """Four donors, at rest and stimulated. Stimulation raises pS6 in B cells, and in no others."""
    markers = ["CD3", "CD4", "CD8", "CD20", "CD14", "CD56", "pS6"]
    kinds = {"CD3 CD4": 0.38, "CD3 CD8": 0.22, "CD20": 0.12, "CD14": 0.19, "CD56": 0.08, "CD4 CD56": 0.01}
    levels = np.array([[4.0 if marker in kind.split() else 0.6 for marker in markers] for kind in kinds])
    Path("fcs").mkdir(exist_ok=True)
    sheet = []
    for donor in "ABCD":
        shares = rng.dirichlet(150 * np.array(list(kinds.values())) + 1)
        for condition in ("rest", "stimulated"):
            kind = rng.choice(len(kinds), 5000, p=shares)
            cells = rng.normal(levels[kind], 0.4)
            cells[:, -1] += 2.5 * (kind == 2) * (condition == "stimulated")
            sheet.append({"file": f"{donor}-{condition}.fcs", "donor": donor, "condition": condition})
            with open(f"fcs/{sheet[-1]['file']}", "wb") as file:
                flowio.create_fcs(
                    file, (5 * np.sinh(cells)).ravel(), markers, metadata_dict={"cyt": "CyTOF, simulated"}
                )
    pd.DataFrame(sheet).to_csv("samples.csv", index=False)


def write_ocean():
    """Fifty winters of Pacific sea surface temperature, from the package eofs, as a file for each."""
    Path("ocean").mkdir(exist_ok=True)
    with xr.open_dataset(example_data_path("sst_ndjfm_anom.nc")) as winters:
        for year, winter in winters[["sst"]].groupby("time.year"):
            winter.to_netcdf(f"ocean/sst-{year}.nc")


def write_scene(side=400):
    """Water, forest, fields and bare ground in four bands, with a corner that has no data."""
    spectra = np.array([[700, 600, 400, 200], [300, 550, 350, 3200], [600, 1100, 900, 4300], [1500, 1800, 2200, 2600]])
    height = gaussian_filter(rng.normal(size=(side, side)), 14)
    cover = np.digitize(height, np.quantile(height, [0.2, 0.55, 0.85]))
    bands = rng.normal(spectra[cover], 60).clip(1).astype(np.uint16).transpose(2, 0, 1)
    bands[:, np.add(*np.indices(cover.shape)) < 90] = 0
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(30, 0, 500_000, 0, -30, 5_200_000), "nodata": 0}
    with rasterio.open("scene.tif", "w", "GTiff", side, side, 4, dtype="uint16", **place) as scene:
        scene.write(bands)
        scene.descriptions = ("blue", "green", "red", "infrared")


def write_galaxies(count=30_000):
    """A break in each spectrum moves through five bands with redshift. A magnitude of 99 was not measured."""
    redshift, wavelengths = rng.uniform(0.05, 1.2, (count, 1)), np.array([365, 475, 620, 760, 900])
    step = 1 / (1 + np.exp((wavelengths / (1 + redshift) - 400) / 35))
    magnitudes = (
        rng.normal(21, 1, (count, 1)) + rng.uniform(1.2, 1.8, (count, 1)) * step + rng.normal(0, 0.03, step.shape)
    )
    galaxies = pd.DataFrame(magnitudes.round(3), columns=list("ugriz")).assign(redshift=redshift.round(4))
    galaxies.loc[rng.random(count) < 0.05, "u"] = 99
    galaxies.insert(0, "object_id", 7000 + np.arange(count))
    galaxies.drop(columns="redshift").to_parquet("catalogue.parquet", index=False)
    galaxies[:4000].to_parquet("spectra.parquet", index=False)
    galaxies[4000:5000].to_parquet("held-out.parquet", index=False)
    others = galaxies[5000:15_000]  # A second survey of spectra passes over most red galaxies, and all the reddest.
    others[rng.uniform(-0.1, 0.75, len(others)) > others.i - others.z].to_parquet("selected.parquet", index=False)


write_study()
write_ocean()
write_scene()
write_galaxies()
print("Wrote fcs/, samples.csv, ocean/, scene.tif, catalogue.parquet, and three files of spectra")
