"""The whole job in one call: from raw files to a map, its groups, their tables and a report."""

import hashlib
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._answers.summaries import TableColumns, columns_of_by
from .._data import Location, PathLike, StorageOptions
from .._data.readers import is_path
from .._data.staging import written_whole
from .._data.writers.output import Output
from .._dataset import Data, Dataset, Names, as_names, dataset_of, open_dataset, request_of
from .._drawing.common import percent
from .._errors import InputError, NeedsSampleDims, check_choice, check_count
from .._execution.refusals import require_shared
from .._models.base import check_arguments, fitted_value
from .._models.som.estimator import SOM
from .._models.som.groups import regrouped
from .._passes.results import MapQuality, Stability, group_name, notebook_view, unsteady_names
from .._report.findings import find, with_stability
from .._report.page import REPORT_FILE, page
from .choices import AIMS, Asked, choose, describe_scaling
from .commands import commands
from .folder import check_folder, remove_earlier_summary, write_table
from .plan import Plan
from .results import naming_rows, tables_and_rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Exploration:
    """What `explore` returns.

    Attributes
    ----------
    model
        The map, with its groups.
    groups, summary
        The frames in `groups.csv` and `summary.csv`. Without `by`, the second is None.
    choices
        For each setting, what was chosen and why, and how to undo whatever changes the data.
    commands
        The plain commands that give the same files.
    stability
        That of the groups, on a sample where the rows are many. None if they are too few.
    """

    model: SOM
    groups: pd.DataFrame
    summary: pd.DataFrame | None
    choices: Mapping[str, str]
    commands: list[str]
    stability: Stability | None

    def _facts(self) -> list[tuple[str, str]]:
        largest = self.groups.nlargest(5, "share")
        shares = (
            f"{group_name(group)} {percent(share)}" for group, share in zip(largest.group, largest.share, strict=True)
        )
        facts = [(name, self.choices[name]) for name in ("aim", "features", "size", "groups")]
        facts.append(("largest", ", ".join(shares)))
        if self.stability:
            facts.append(("unsteady", ", ".join(unsteady_names(self.stability)) or "none"))
        return facts

    def __repr__(self) -> str:
        return "\n".join(["Exploration", *(f"  {name:10}{text}" for name, text in self._facts())])

    def _repr_html_(self) -> str:
        return notebook_view(self, self._facts())


def _opened(X: Data, options: dict[str, Any]) -> tuple[Dataset, dict[str, Any]]:
    """The data, and the options that it took. A field's samples run along its axis of dates, unless they are named."""
    if isinstance(X, Dataset):
        if unused := [name for name in options if name != "storage_options" and options[name] is not False]:
            raise InputError(f"This data is open already, so {unused[0]} belongs in open_dataset.")
        return X, options
    options = options if is_path(X) else {name: value for name, value in options.items() if name != "storage_options"}
    try:
        return open_dataset(X, **options), options
    except NeedsSampleDims as unnamed:
        dates = unnamed.axes_of_dates
        for _ in range(2 * ("sample_dims" not in options)):  # A Zarr store tells its dates only when taken for a field.
            options = {**options, "sample_dims": dates[0] if len(dates) == 1 else "time"}
            try:
                return open_dataset(X, **options), options
            except NeedsSampleDims as again:
                dates = again.axes_of_dates
        raise


def _checkpoint_name(plan: Plan) -> str:
    """Another job in the same folder has another name, and so starts afresh."""
    job = repr((plan.arguments, plan.data.info(), plan.data.table.file_sizes))
    return f"unfinished-{hashlib.sha256(job.encode()).hexdigest()[:12]}.checkpoint"


def explore(
    X: Data,
    output: PathLike,
    *,
    by: Names | None = None,
    values: Names | None = None,
    n_groups: int | None = None,
    shape: tuple[int, int] | None = None,
    aim: str | None = None,
    normalization: str | None = None,
    verbose: bool = True,
    storage_options: StorageOptions = None,
    **data_options: Any,
) -> Exploration:
    """Fit a map with settings that suit the data, group its nodes, and write all results to a folder.

    The folder gets `som.npz`, `report.html`, `groups.csv`, `rows.parquet` and, with `by`, `summary.csv`. If the fit is
    cut off, the same call resumes it.

    Parameters
    ----------
    by
        Columns such as a sample's name. `summary.csv` has the count, share and medians for each value and group.
    values
        The columns of those medians, by default the features. `groups.csv` and the report describe them too.
    n_groups, shape, normalization
        In place of what would be chosen.
    aim
        "landscape" for a smooth map, "populations" to part rare kinds of rows, or "patterns" for a few large nodes.
        By default gridded fields get patterns, FCS files populations, and other data a landscape.
    verbose
        Print the choices and the commands, and show progress on stderr.
    storage_options, data_options
        Those of `open_dataset`. The first also apply to `output`. Whatever they settle is not chosen, so
        `compensate=False`, `rescale="x"` and `missing_values=[]` leave the data as it is.
    """

    def say(*lines: str) -> None:
        sys.stdout.writelines(f"{line}\n" for line in lines if verbose)
        sys.stdout.flush()

    check_choice("aim", aim, (None, *AIMS))
    check_arguments(SOM(shape, normalization=normalization or "auto"))
    if n_groups is not None and check_count("n_groups", n_groups) > math.prod(shape or (n_groups,)):
        raise InputError(f"n_groups={n_groups} exceeds the number of nodes.")
    keys, columns = as_names(by), None if values is None else as_names(values)
    is_remote = "://" in str(output)
    folder = Location.of(output, storage_options if is_remote else None)
    data, options = _opened(X, data_options | ({"storage_options": storage_options} if storage_options else {}))
    data.announce()
    call = request_of(classes="own", carried=columns_of_by(keys), carries_id=True)
    TableColumns.of(dataset_of(data, call).blocks("allow"), keys, columns)  # A wrong name is refused before any pass.
    check_folder(folder, data.inputs, with_summary=bool(keys))
    require_shared(folder / "rows.parquet")

    asked = Asked(keys, columns or [], aim, shape, n_groups, normalization, list(data_options))
    plan = choose(data.counted(), asked, verbose)
    if "sample_dims" in options.keys() - data_options.keys():
        plan.change("samples", f"along {options['sample_dims']!r}, the axis of dates.", "name others in --sample-dims")

    def tell(*settings: str) -> None:
        say(*(f"{setting + ':':15}{plan.choice(setting)}" for setting in settings))

    tell(*plan.reasons)
    rows, checkpoint = dataset_of(plan.data, call), folder / _checkpoint_name(plan)
    folder_options = storage_options if is_remote else None

    def path(name: str) -> str:
        return f"{str(output).rstrip('/')}/{name}"

    som = SOM(**plan.arguments, verbose=verbose)
    som.fit(plan.data, checkpoint=path(_checkpoint_name(plan)), storage_options=folder_options)
    describe_scaling(plan, fitted_value(som), asked)
    tell("normalisation")
    found = find(som, rows, keys or None, columns, verbose)
    assert isinstance(found.quality, MapQuality)
    hits = found.quality.hits.ravel()
    if n_groups is None and (n_used := int((hits > 0).sum())) < plan.n_groups:
        plan.n_groups, plan.reasons["groups"] = n_used, f"{n_used:,}, since only so many nodes have rows."
        tell("groups")
    som.node_groups_ = regrouped(fitted_value(som), plan.n_groups, plan.method, hits, None)
    found = with_stability(fitted_value(som), found)
    rows_file = Output.of(folder / "rows.parquet", ("parquet",), rows.inputs)
    kept = naming_rows(rows)
    groups, summary = tables_and_rows(som, dataset_of(rows, request_of(carried=kept)), keys, columns, kept, rows_file)
    if found.stability:
        groups["jaccard"] = found.stability.jaccard

    som.set_params(verbose=False).save(path("som.npz"), storage_options=folder_options)
    write_table(groups, folder / "groups.csv")
    if summary is not None:
        write_table(summary, folder / "summary.csv")
    else:
        remove_earlier_summary(folder, data.inputs)
    content = page(som, rows, found, changes=plan.changes)
    with written_whole(folder / "report.html", REPORT_FILE) as file:
        file.write(content)
    checkpoint.remove()
    lines = commands(X, options, str(output).rstrip("/"), plan, keys, columns, kept)
    notes = [f"# {setting.capitalize()}: {choice}" for setting, choice in plan.changes.items()]
    say("", "These commands give the same:", *(f"  {line}" for line in notes + lines))
    say("", f"Open {folder / 'report.html'}")
    choices = {setting: plan.choice(setting) for setting in plan.reasons}
    return Exploration(
        model=som, groups=groups, summary=summary, choices=choices, commands=lines, stability=found.stability
    )
