"""Sort simulated faults of a power plant, which start at different times (Roverso's Trace, from tslearn)."""

import numpy as np
from tslearn.datasets import CachedDatasets

import distsom

train, train_kinds, test, test_kinds = CachedDatasets().load_dataset("Trace")
series, kinds = np.concatenate([train, test])[:, :, 0], np.concatenate([train_kinds, test_kinds])

for distance in ("euclidean", "dtw"):
    som = distsom.SOM((4, 4), distance=distance).fit(series)
    print(f"{distance}: purity {som.evaluate(series, kinds).purity:.2f}")

distsom.plot.prototypes(som).figure.savefig("faults.png")
print("Wrote faults.png")
