"""Programs for scratchkit and AMBER, with the import changed (Fisher's irises, from scikit-learn)."""

import dask.array as da
import numpy as np
from sklearn.datasets import load_iris

from distsom import SOM, Classification, RBFNetwork  # in place of mlscratch.neural and AMBER

X, y = load_iris(return_X_y=True)

# scratchkit: the same arguments and attributes.
net = RBFNetwork(n_centers=15, width_scaling=2.0, task="classification", n_classes=3, random_state=0).fit(X, y)
print(f"RBFNetwork: accuracy {np.mean(net.predict(X) == y):.2f}, weights {net.weights_.shape}")

# AMBER: in place of this map, Classification also takes a trained AMBER Map, or load_model("map.json").
som = SOM((5, 5), normalization="zscore").fit(X)
tagged = np.column_stack([y, X])
result = Classification(som, tagged, tagged=True)
print(result.activations_map, result.classification_map.head(3), sep="\n")

# Unlike the originals, both take lazy input and never collect it.
lazy = Classification(som, da.from_array(tagged, chunks=(50, -1)), tagged=True)
print("The same hits from blocks:", np.array_equal(lazy.activations_map, result.activations_map))
