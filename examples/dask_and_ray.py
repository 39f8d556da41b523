"""Reduce two photographs (from scikit-learn) to 32 colours, with the same result on every engine."""

import numpy as np
from sklearn.datasets import load_sample_images

import distsom


def main():
    distsom.open_dataset(np.stack(load_sample_images().images).reshape(-1, 3)).write("colours.parquet")
    colours, palettes = distsom.open_dataset("colours.parquet"), []
    for engine in ("threads", "dask", "ray"):  # or a cluster's address: tcp://…, ray://…
        with distsom.connect(engine, n_workers=2):
            kmeans = distsom.KMeans(32, max_iter=10, random_state=0).fit(colours)
        print(f"{engine}: inertia {kmeans.inertia_}")
        palettes.append(kmeans.cluster_centers_)
    print("The same bits:", all(np.array_equal(palette, palettes[0]) for palette in palettes))


if __name__ == "__main__":  # Dask's workers import this file
    main()
