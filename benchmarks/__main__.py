"""Run benchmarks, print a Markdown table for each, and write the figures into the manual."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.measure import HEADING, machine
from benchmarks.page import rewritten
from tests.isolation import isolate

USUAL = [
    "som", "kmeans", "passes", "rbf", "distances", "latency", "startup", "reading", "scaling", "limits", "summaries",
    "cluster", "scale", "planning", "outliers",
]  # fmt: skip
ON_REQUEST = ["published", "billion", "formats", "embeddings", "rows", "predicting"]
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(USUAL + ON_REQUEST))
@click.option("--data", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Public data.")
@click.option("--scratch", help="Where to write stores, which are removed afterwards.")
def main(names, data, scratch):
    """With no NAMES, all but `embeddings`, `rows`, `billion`, `formats`, and two that need --data:
    `published` and `predicting`.
    """
    names = names or USUAL + ["published"] * bool(data)
    if data:
        os.environ["DISTSOM_BENCH_DATA"] = str(data.resolve())
    elif "published" in names:
        raise click.UsageError("`published` needs --data.")
    else:
        print("Without --data, the figures for cells, A3 and Birch1 are left out, and the manual stays as it is.")
    figures = {name: [] for name in names}
    with isolate():
        for name in figures:
            print(f"\n## {name}\n\n{HEADING}")
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                module = importlib.import_module(f"benchmarks.{name}")
                for figure in module.run(data if name == "published" else Path(folder)):
                    print(figure, flush=True)
                    figures[name].append(figure)
    if data:
        PAGE.write_text(rewritten(PAGE.read_text("utf-8"), figures, machine()), "utf-8")
    if missed := sum(figure.missed for own in figures.values() for figure in own):
        sys.exit(f"\nTargets missed: {missed}")


if __name__ == "__main__":
    main()
