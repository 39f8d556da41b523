"""The plain commands that an exploration stands for."""

import csv
import io
import os
import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from .._data.readers import is_path
from .._data.recipe import OPTIONS
from .._urls import safe_url
from .plan import Plan


def _joined(values: Sequence[object]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="").writerow(values)
    return text.getvalue()


def _words(name: str, value: object) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, bool):
        return [flag] if value else ["--no-header"] * (name == "header")
    if isinstance(value, Mapping):
        if name == "missing_values":
            return [flag, _joined([f"{key}={code}" for key, own in value.items() for code in np.ravel(own).tolist()])]
        return [word for key, own in value.items() for word in (flag, f"{key}={own}")]
    if isinstance(value, list | tuple):
        return [flag, "x".join(map(str, value)) if name == "shape" else _joined(value)]
    return [flag, str(value) if isinstance(value, str | int | float | os.PathLike) else name.upper()]


def _flags(options: Mapping[str, object]) -> list[str]:
    return [word for name, value in options.items() if value is not None for word in _words(name, value)]


def commands(
    source: object,
    options: Mapping[str, object],
    folder: str,
    plan: Plan,
    by: list[str],
    values: list[str] | None,
    kept: list[str],
) -> list[str]:
    """Data that has no path appears as DATA."""
    paths = source if isinstance(source, list | tuple) else [source]
    data = list(map(str, paths)) if is_path(source) else ["DATA"]
    options = {name: value for name, value in options.items() if name != "storage_options"}
    # A model remembers its features and its recipe.
    again = [*data, *_flags({name: value for name, value in options.items() if name not in (*OPTIONS, "features")})]
    first, model = f"{folder}/ungrouped.npz", f"{folder}/som.npz"
    described = values and list(dict.fromkeys([*plan.data.feature_names, *values]))
    fitting = {**options, **plan.steps, "features": plan.features or options.get("features"), **plan.arguments}
    medians = {"by": by, "level": "group", "values": values, "statistics": "median"}
    lines = [
        ["fit", "som", *data, "-o", first, *_flags(fitting)],
        ["group", first, *again, "-o", model, *_flags({"n_groups": plan.n_groups, "method": plan.method})],
        ["report", model, *again, "-o", f"{folder}/report.html", *_flags({"by": by or None, "values": values})],
        ["predict", model, *again, "-o", f"{folder}/rows.parquet", *_flags({"keep": kept or None})],
        ["summarize", model, *again, "-o", f"{folder}/groups.csv", *_flags({"level": "group", "values": described})],
        *[["summarize", model, *again, "-o", f"{folder}/summary.csv", *_flags(medians)]] * bool(by),
    ]
    return [shlex.join(["distsom", *map(safe_url, words)]) for words in lines]
