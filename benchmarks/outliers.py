"""The share of new rows that `fit_outliers` marks, where nodes have few rows and the limits come from the fit's own."""

import numpy as np
from sklearn.base import clone

import distsom
from benchmarks import workloads
from benchmarks.measure import Figure

N_KNOWN, N_NEW, N_DRAWS = 4000, 12_000, 3
DATA = {
    "pixels": workloads.pixels,
    "spectra": workloads.spectra,
    "fashion": workloads.fashion,
    "noise": workloads.noise,
}
MODELS = {
    "k = 200": distsom.KMeans(200, random_state=0),
    "k = 800": distsom.KMeans(800, random_state=0),
    "k = 200, cosine": distsom.KMeans(200, distance="cosine", random_state=0),
    "20 × 20": distsom.SOM((20, 20)),
    "20 × 20, `sigma_end=0.2`": distsom.SOM((20, 20), sigma_end=0.2),
}


def percent_marked(model, rows, seed):
    drawn = np.random.default_rng(seed).choice(rows, N_KNOWN + N_NEW, replace=False)
    known, new = np.split(drawn, [N_KNOWN])
    return 100 * clone(model).fit(known).fit_outliers(known).assign(new).outlier.mean()


def run(folder):
    data = {name: load() for name, load in DATA.items()}
    for name, model in MODELS.items():
        marked = {
            workload: np.mean([percent_marked(model, rows, seed) for seed in range(N_DRAWS)])
            for workload, rows in data.items()
        }
        details = ", ".join(f"{workload} {percent:.1f}" for workload, percent in marked.items())
        yield Figure(f"{name}: % of new rows marked", np.mean(list(marked.values())), details, least=0.5, most=1.5)
