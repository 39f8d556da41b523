"""Map 178 wines by their chemistry, and see whether the three cultivars come apart (UCI Wine, from scikit-learn)."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine

import distsom

wines = distsom.open_dataset(load_wine(as_frame=True).frame, label="target")
som = distsom.SOM((6, 8), topology="hexagonal", normalization="zscore").fit(wines)
quality = som.evaluate(wines)
print(quality)

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
distsom.plot.u_matrix(som, ax=axes[0, 0])
distsom.plot.hits(som, quality, ax=axes[0, 1])
distsom.plot.labels(som, som.node_statistics(wines), ax=axes[1, 0])
distsom.plot.component_plane(som, "alcohol", ax=axes[1, 1])
figure.savefig("wines.png")
distsom.write_report(som, wines, "wines.html")
print("Wrote wines.png and wines.html")
