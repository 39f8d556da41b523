"""The settings that `explore` chooses, each with its reason."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._data.columns import variables_of
from .._dataset import Dataset
from .._dataset.dataset import is_field
from .._errors import InputError, listing
from .._models.som.settings import default_shape
from .._passes import once, run
from .._passes.survey import FeatureSummary, Summary
from .._passes.training import training_blocks
from .._quantizer.feature_weights import resolve_weights

AIMS = ("landscape", "populations", "patterns")
_ID = re.compile(r"(?i:(.*[ _.-]|obj|object)?id)|.*[a-z](Id|ID)")
_WIDEST_MAP, _UNEQUAL_SPREAD = 30, 10


@dataclass
class Plan:
    data: Dataset
    features: list[str] | None = None  # Only if they are not those that the data has by itself.
    arguments: dict[str, Any] = field(default_factory=dict)  # Those of `SOM`.
    n_groups: int = 0
    method: str = "ward"
    reasons: dict[str, str] = field(default_factory=dict)


def _format(data: Dataset) -> str:
    return str(data.table.details.get("format"))


def _identifiers(data: Dataset, summary: FeatureSummary, n_rows: int) -> list[str]:
    """Columns of whole numbers that are named like an id, or that count the rows."""
    table, found = data.table, []
    counts = (summary.range.high - summary.range.low == n_rows - 1) & (n_rows >= 20)
    counts &= np.isclose(summary.moments.variance[0], (n_rows**2 - 1) / 12, rtol=1e-6)
    for name in data.features.columns:
        column = table.columns[name]
        if column.elements is None and column.number_type is not None and column.number_type.kind in "iu":
            is_counter = name in data.features.names and counts[data.features.names.index(name)]
            found += [name] * bool(_ID.fullmatch(name) or is_counter)
    return found


def _choose_features(plan: Plan, summary: FeatureSummary, n_rows: int, by: list[str]) -> None:
    data, left_out = plan.data, plan.data.guesses()
    if data.chosen is None and data.table.named:
        own = dict.fromkeys(_identifiers(data, summary, n_rows), "an id")
        own |= {name: "in by" for name in by if name in data.features.columns}
        categories = {f"{name}=" for name in data.table.recipe.categorical}
        kept = [name for name in data.features.columns if name not in own and name not in categories]
        if own and (kept or categories):
            plan.features, left_out = kept, left_out | own
        if left_out:  # Listed features draw no warning about the others, which the reason below names.
            plan.data = data.with_request(replace(data.request, features=kept))
    names = plan.data.features.names
    plan.reasons["features"] = f"{len(names):,} ({listing(names, 6 if len(names) <= 100 else 1)})."
    if left_out:
        plan.reasons["features"] += f" Left out: {listing([f'{name} ({why})' for name, why in left_out.items()])}."


def _choose_aim(data: Dataset) -> tuple[str, str]:
    if is_field(data):
        return "patterns", "since the data is a gridded field"
    if _format(data).startswith("FCS"):
        return "populations", "since these are FCS files"
    return "landscape", "for a smooth map of all the rows"


def _choose_shape(aim: str, n_rows: int, n_groups: int | None) -> tuple[tuple[int, int], str]:
    side = min(default_shape(n_rows)[0], _WIDEST_MAP)
    shape, why = (side, side), f"about 5 √N nodes for {n_rows:,} rows, up to {_WIDEST_MAP} × {_WIDEST_MAP}"
    if aim == "populations" and side >= 10:
        shape, why = (10, 10), "enough nodes for each rare population to have its own"
    elif aim == "patterns":
        shape, why = (3, 4) if n_rows >= 120 else (2, 3), f"few enough to look at each, for {n_rows:,} samples"
    if n_groups and n_groups > shape[0] * shape[1]:
        side = int(np.ceil((n_groups * (1 if aim == "patterns" else 2)) ** 0.5))
        return (side, side), f"large enough for {n_groups:,} groups"
    return shape, why


def _choose_normalization(data: Dataset, aim: str, spreads: np.ndarray) -> tuple[str, str]:
    n_variables, recipe = len(variables_of(data.features.names)[0]), data.table.recipe
    if is_field(data):
        if n_variables > 1:
            return "zscore_variable", "so that each variable counts alike, and keeps its pattern"
        return "none", "since all cells are in one unit"
    spreads = spreads[spreads > 0]
    is_one_unit = n_variables == 1 or _format(data) == "GeoTIFF" or recipe.rescale_all or aim == "populations"
    if is_one_unit and (not len(spreads) or spreads.max() <= _UNEQUAL_SPREAD * np.median(spreads)):
        return "none", "since the features are on one scale"
    return "zscore", "since the features may differ in unit, and each should count alike"


def _has_latitudes(data: Dataset) -> bool:
    try:
        return is_field(data) and resolve_weights("area", data) is not None
    except InputError:
        return False


def _choose_groups(plan: Plan, aim: str, n_groups: int | None) -> None:
    n_nodes = int(np.prod(plan.arguments["shape"]))
    usual, plan.method, why = {
        "landscape": (8, "ward", "by Ward's linkage, which gives compact regions"),
        "populations": (20, "average", "by average linkage, which keeps rare ones apart; merge any that are alike"),
        "patterns": (n_nodes, "ward", "by Ward's linkage" if n_groups else "one for each node"),
    }[aim]
    plan.n_groups = n_groups or min(usual, n_nodes)
    plan.reasons["groups"] = f"{plan.n_groups:,}, {why}."


def choose(
    data: Dataset, by: list[str], aim: str | None, shape: tuple[int, int] | None, n_groups: int | None, verbose: bool
) -> Plan:
    """This takes one pass, for the holes and the spread of each column."""
    plan, first = Plan(data), data
    blocks = training_blocks(data.blocks("allow"))
    summary, n_rows = run(once(Summary()), blocks, verbose), blocks.n_rows or 0
    aim, why = (aim, "as asked") if aim else _choose_aim(first)
    plan.reasons["aim"] = f"{aim}, {why}."
    _choose_features(plan, summary, n_rows, by)
    data = plan.data
    kept = np.isin(list(first.features.names), list(data.features.names))

    shape, why = (shape, "as asked") if shape else _choose_shape(aim, n_rows, n_groups)
    plan.arguments["shape"], plan.reasons["size"] = shape, f"{shape[0]} × {shape[1]}, {why}."
    plan.arguments["sigma_end"], why = {
        "landscape": (0.7, "which keeps the map smooth and ordered"),
        "populations": (0.2, "so that a node can settle on a rare population"),
        "patterns": (0.5, "so that neighbouring patterns differ, and still lie in order"),
    }[aim]
    plan.reasons["last radius"] = f"{plan.arguments['sigma_end']}, {why}."
    normalization, why = _choose_normalization(data, aim, np.sqrt(summary.moments.variance[0][kept]))
    plan.arguments["normalization"], plan.reasons["normalisation"] = normalization, f"{normalization}, {why}."
    recipe = data.table.recipe
    if _format(data).startswith("FCS") and not (recipe.rescale_all or recipe.rescale):
        plan.reasons["rescaling"] = (
            'none. Raw intensities need one, such as --rescale "arcsinh(x / 5)" for mass cytometry.'
        )
    if _has_latitudes(data):
        plan.arguments["feature_weights"] = "area"
        plan.reasons["weights"] = "area, since cells shrink toward the poles."
    if n_missing := int(summary.missing[kept].sum()):
        plan.arguments["missing"] = "ignore"
    plan.reasons["missing cells"] = (
        f"{n_missing:,}, so each row is matched on the cells that it has." if n_missing else "none."
    )
    plan.arguments |= {"n_passes": 3, "random_state": 0}
    plan.reasons["passes"] = "3 for the fit, whose first epochs run on a sample and whose last use every row."
    _choose_groups(plan, aim, n_groups)
    return plan
