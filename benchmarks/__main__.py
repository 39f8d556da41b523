"""Run benchmarks, and print a Markdown table for each."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

import click

from tests.isolation import isolate

USUAL = [
    "som", "kmeans", "passes", "rbf", "distances", "latency", "startup", "reading", "scaling", "limits", "summaries",
    "cluster", "scale",
]  # fmt: skip
ON_REQUEST = ["published", "billion", "formats"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(USUAL + ON_REQUEST))
@click.option("--data", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Public data.")
@click.option("--scratch", help="Where to write stores, which are removed afterwards.")
def main(names, data, scratch):
    """With no NAMES, all but `published` (which needs --data), `billion` and `formats` (32 GB of disk)."""
    names = names or USUAL + ["published"] * bool(data)
    if data:
        os.environ["DISTSOM_BENCH_DATA"] = str(data.resolve())
    elif "published" in names:
        raise click.UsageError("`published` needs --data.")
    else:
        print("Without --data, the figures for cells, A3 and Birch1 are left out.")
    missed = 0
    with isolate():
        for name in names:
            print(f"\n## {name}\n\n| figure | measured | target | detail |\n| --- | --- | --- | --- |")
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                module = importlib.import_module(f"benchmarks.{name}")
                for figure in module.run(data if name == "published" else Path(folder)):
                    print(figure, flush=True)
                    missed += figure.missed
    if missed:
        sys.exit(f"\nTargets missed: {missed}")


if __name__ == "__main__":
    main()
