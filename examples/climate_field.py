"""Find El Niño and La Niña in 50 winters of Pacific sea-surface temperature anomalies (from eofs)."""

import matplotlib.pyplot as plt
from eofs.examples import example_data_path

import distsom

winters = distsom.open_dataset(example_data_path("sst_ndjfm_anom.nc"), sample_dims="time")  # land is dropped
som = distsom.SOM((2, 3), sigma_end=0.4).fit(winters)

patterns = winters.unstack_features(som)  # row, column, latitude, longitude
nodes = winters.unstack_samples(som.predict(winters)).compute()  # time
nino34 = patterns.sel(latitude=slice(-5, 5), longitude=slice(190, 240)).mean(["latitude", "longitude"])
for name, node in (("El Niño", nino34.values.argmax()), ("La Niña", nino34.values.argmin())):
    print(f"{name}, winters ending in", *nodes.time.dt.year[nodes == node].values)

patterns.plot(row="row", col="column", size=2.5, aspect=1.5)
plt.savefig("pacific.png")
print("Wrote pacific.png")
