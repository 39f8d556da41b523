"""`distsom demo`."""

from pathlib import Path

import click

import distsom

from .._errors import InputError

_FILES = ("som.npz", "kmeans.npz", "rbf.npz", "nodes.parquet", "report.html", "digits.zarr", "digits-test.zarr")


def _write_stores(folder: Path) -> None:
    import numpy as np
    from sklearn.datasets import load_digits, load_sample_images

    windows = [np.lib.stride_tricks.sliding_window_view(image, (3, 3, 3)) for image in load_sample_images().images]
    patches = np.concatenate([window.reshape(-1, 27) for window in windows])
    distsom.open_dataset(patches / np.float32(255)).write(folder / "patches.zarr")
    digits = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
    for name, rows in (("digits", digits[digits.index % 4 > 0]), ("digits-test", digits[::4])):
        distsom.open_dataset(rows, label="digit").write(folder / f"{name}.zarr")


@click.command()
@click.option("-o", "--output", default="distsom-demo", show_default=True, help="The folder to write to.")
def demo(output: str) -> None:
    """Fit all three models on data that scikit-learn ships.

    \b
    Example:
      distsom demo -o out
    """
    from .._numerics.jit import compile_ahead

    folder = Path(output)
    is_earlier_demo = (folder / "patches.zarr").exists()  # That store is written first.
    if not is_earlier_demo and (taken := [name for name in _FILES if (folder / name).exists()]):
        raise InputError(f"{folder / taken[0]} exists, and the demo would replace it. Choose another folder.")
    compile_ahead()
    click.echo("Writing photo patches and handwritten digits to Zarr.", err=True)
    _write_stores(folder)
    patches, digits, test = (distsom.open_dataset(folder / f"{n}.zarr") for n in ("patches", "digits", "digits-test"))

    som = distsom.SOM((12, 16), topology="hexagonal", verbose=True).fit(digits)
    som.cluster_nodes(10)
    kmeans = distsom.KMeans(64, random_state=0, verbose=True).fit(patches)
    rbf = distsom.RBFClassifier(200, random_state=0, verbose=True).fit(digits)
    for name, model, data, about in (
        ("som", som, digits, "A 12 × 16 map of handwritten digits"),
        ("kmeans", kmeans, patches, "64 clusters of 3 × 3 photo patches"),
        ("rbf", rbf, test, "An RBF classifier, on digits that it has not seen"),
    ):
        model.set_params(verbose=False).save(folder / f"{name}.npz")
        click.echo(f"\n{about}: {folder / name}.npz\n{model.evaluate(data)}")
    som.predict_to(digits, folder / "nodes.parquet")
    distsom.write_report(som, digits, folder / "report.html", image_shape=(8, 8))
    click.echo(f"\nEach digit's node: {folder / 'nodes.parquet'}\nReport: {folder / 'report.html'}")
