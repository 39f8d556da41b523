"""The settings that `explore` chooses, each with its reason."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.roles import NOT_NUMERIC
from .._dataset import Dataset
from .._errors import InputError, listing
from .._models.som.settings import default_shape
from .._numerics.scales import ROUGHLY_EQUAL, is_on_one_scale
from .._numerics.sums import moments
from .._passes import Together, once, run
from .._passes.survey import Summary, Survey
from .._passes.training import training_blocks
from .._quantizer import Fitted, Normalization
from .._quantizer.feature_weights import resolve_weights
from .._quantizer.normalizations import Automatic, Straightened
from .columns import Seen, missing_codes, no_measurements
from .cytometry import prepare_fcs
from .plan import Plan

AIMS = ("landscape", "populations", "patterns")
_WIDEST_MAP = 30


class Asked(NamedTuple):
    """What the user has settled. None leaves it to us."""

    by: list[str]
    values: list[str]
    aim: str | None
    shape: tuple[int, int] | None
    n_groups: int | None
    normalization: str | None
    options: list[str]  # The names of the data's options that were given.


def _is_fcs(data: Dataset) -> bool:
    return str(data.table.details.get("format")).startswith("FCS")


def _with_raw_inputs(data: Dataset, values: list[str]) -> Dataset:
    """Its features, and the other columns of numbers that shape the results, and so may hide a code."""
    used = [*values, *(name for expression in data.table.recipe.derive.values() for name in expression.columns)]
    taken = {
        *data.features.columns,
        *data.table.recipe.categorical,
        *(name for names in data.role_names.values() for name in names),
    }
    columns = {name: data.source.columns.get(name) for name in used if name not in taken}
    more = [name for name, own in columns.items() if own and own.elements is None and own.number_type is not None]
    return data.with_features(data.named_features([*data.features.names, *more])) if more else data


def _look(data: Dataset, verbose: bool) -> tuple[Seen, int]:
    """One pass, for a sample and for the holes and the range of each feature. It also gives the number of rows."""
    blocks = training_blocks(data.blocks("allow"))
    names, n_rows = list(data.features.names), blocks.n_rows or 0
    size = Automatic.n_sampled(len(names), blocks.layout.is_sparse)
    summary, census = run(once(Together(Summary(), Survey(blocks, 0, size, Normalization, False))), blocks, verbose)
    n_used = census.n_rows if data.table.has_blanks and not blocks.layout.weight else n_rows
    return Seen(names, census.sample.fields[0], summary.range, n_rows - summary.missing), n_used


def _describe_features(plan: Plan, guesses: dict[str, str]) -> None:
    if guesses and plan.features is None:  # Listed features draw no warning about the others, which the reason names.
        categories = {f"{name}=" for name in plan.data.table.recipe.categorical}
        kept = [name for name in plan.data.features.columns if name not in categories]
        plan.data = plan.data.with_request(replace(plan.data.request, features=kept))
    names = plan.data.features.names
    plan.reasons["features"] = f"{len(names):,} ({listing(names, 6 if len(names) <= 100 else 1)})."
    if left_out := guesses | plan.left_out:
        by_reason = {why: [name for name in left_out if left_out[name] == why] for why in left_out.values()}
        reasons = "; ".join(f"{listing(own, 12)} ({why})" for why, own in by_reason.items())
        text = ", and text in --categorical" * (NOT_NUMERIC in by_reason)
        plan.change("left out", f"{reasons}.", f"list those that you want in --features{text}")


def _mark_codes(plan: Plan, seen: Seen, asked: Asked) -> None:
    data, recipe = _with_raw_inputs(plan.data, asked.values), plan.data.table.recipe
    has_own = recipe.missing_numbers or recipe.missing_words or recipe.missing_by_column
    is_raw = not (recipe.rescale_all or recipe.compensate or data.source.recipe or data.table.is_field or _is_fcs(data))
    if (
        is_raw
        and not has_own
        and "missing_values" not in asked.options
        and (codes := missing_codes(data, seen.of(data)))
    ):
        plan.add_step(missing_values=codes.get("", codes))
        columns = {code: [name for name in codes if code in codes[name]] for own in codes.values() for code in own}
        found = "; ".join(
            f"{code:.10g} in {listing(own) if any(own) else 'any column'}" for code, own in columns.items()
        )
        plan.change("codes", f"{found}: taken for missing, since far from the other values.", "--missing-values NaN")


def _choose_aim(data: Dataset) -> tuple[str, str]:
    if data.table.is_field:
        return "patterns", "since the data is a gridded field"
    if _is_fcs(data):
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


def _choose_normalization(seen: Seen, aim: str) -> str:
    """Markers in a table are likely to be in one unit, which a model could not tell."""
    spreads = np.sqrt(moments(seen.sample, np.ones(len(seen.sample))).variance[0])
    return "none" if aim == "populations" and is_on_one_scale(seen.sample, spreads, ROUGHLY_EQUAL) else "auto"


def describe_scaling(plan: Plan, fitted: Fitted, asked: Asked) -> None:
    """Under "auto", that is known only after the fit."""
    found = fitted.setup.normalization
    if asked.normalization not in (None, "auto"):
        plan.reasons["normalisation"] = f"{asked.normalization}, as asked."
    elif isinstance(found, Straightened):
        names = listing([name for name, knee in zip(fitted.names, found.knees, strict=True) if knee], 12)
        why = f"z-scores, after an arcsinh has straightened the very skewed {names}."
        plan.change("normalisation", why, "--normalization zscore")
    elif found.name == "none":
        plan.change("normalisation", "none, since the features are on one scale.", "--normalization zscore")
    else:
        why = "so that each variable counts alike, and keeps its pattern"
        why = "since the features may differ in unit, and each should count alike" if found.name == "zscore" else why
        plan.change("normalisation", f"{found.name}, {why}.", "--normalization none")


def _has_latitudes(data: Dataset) -> bool:
    try:
        return data.table.is_field and resolve_weights("area", data) is not None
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


def choose(data: Dataset, asked: Asked, verbose: bool) -> Plan:
    """This takes one pass, and a look at the first events of FCS files."""
    plan, guesses = Plan(data), data.guesses()
    aim, why = (asked.aim, "as asked") if asked.aim else _choose_aim(data)
    plan.reasons |= {"aim": f"{aim}, {why}.", "features": ""}
    prepare_fcs(plan, may_compensate="compensate" not in asked.options)
    seen, n_rows = _look(_with_raw_inputs(plan.data, asked.values), verbose)
    if data.chosen is None and data.table.named:
        in_by = {name: "in by" for name in asked.by if name in plan.data.features.columns}
        plan.leave_out(no_measurements(plan.data, seen) | in_by)
    _describe_features(plan, guesses)
    _mark_codes(plan, seen, asked)
    seen = seen.of(plan.data)

    shape, why = (asked.shape, "as asked") if asked.shape else _choose_shape(aim, n_rows, asked.n_groups)
    plan.arguments["shape"], plan.reasons["size"] = shape, f"{shape[0]} × {shape[1]}, {why}."
    plan.arguments["sigma_end"], why = {
        "landscape": (0.7, "which keeps the map smooth and ordered"),
        "populations": (0.2, "so that a node can settle on a rare population"),
        "patterns": (0.5, "so that neighbouring patterns differ, and still lie in order"),
    }[aim]
    plan.reasons["last radius"] = f"{plan.arguments['sigma_end']}, {why}."
    plan.arguments["normalization"] = asked.normalization or _choose_normalization(seen, aim)
    if _has_latitudes(plan.data):
        plan.arguments["feature_weights"] = "area"
        plan.reasons["weights"] = "area, since cells shrink toward the poles."
    n_empty = int((n_rows - seen.n_present).sum())
    holes = " and ".join([f"{n_empty:,}"] * bool(n_empty) + ["the codes"] * ("missing_values" in plan.steps))
    plan.arguments |= {"missing": "ignore"} if holes else {}
    plan.reasons["missing cells"] = f"{holes}, so each row is matched on the cells that it has." if holes else "none."
    plan.arguments["random_state"] = 0
    _choose_groups(plan, aim, asked.n_groups)
    return plan
