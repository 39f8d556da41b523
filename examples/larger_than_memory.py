"""Learn the textures of two photographs (from scikit-learn) from a store four times the memory that the fit may use.

The same lines serve a store of any size: only a few blocks are in memory at a time.
"""

import dask.array as da
import numpy as np
from sklearn.datasets import load_sample_images

import distsom

images = da.from_array(np.stack(load_sample_images().images), chunks=(1, 32, -1, -1)) / np.float32(255)
windows = da.lib.stride_tricks.sliding_window_view(images, (8, 8, 3), axis=(1, 2, 3))
distsom.open_dataset(windows.reshape(-1, 8 * 8 * 3)).write("patches.zarr")  # 531,720 rows, 408 MB

with distsom.connect("threads", memory_limit="100MB"):
    patches = distsom.open_dataset("patches.zarr")
    som = distsom.SOM((16, 16), n_epochs=5, verbose=True).fit(patches, checkpoint="textures.ckpt")
    print(som.evaluate(patches))
    som.predict_to(patches, "nodes.parquet")

distsom.plot.prototypes(som, image_shape=(8, 8, 3)).figure.savefig("textures.png")
print("Wrote nodes.parquet and textures.png")
