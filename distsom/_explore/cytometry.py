"""Raw FCS files as a cytometrist would prepare them: markers alone, compensated, and on an arcsinh scale."""

import re
from dataclasses import replace

import numpy as np

from .._data import Recipe
from .._data.readers.fcs import FcsTable
from .._data.spillover import Spillover
from .._dataset import Dataset
from .._errors import InputError
from .._numerics import Array
from .._passes import Rows, Statistic
from .._passes.statistic import compute
from .plan import Plan

_METALS = "Y|Pd|Cd|In|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Ir|Pt|Bi"
_METAL = re.compile(rf"(?<![A-Za-z])({_METALS})(89|[12]\d\d)\)?D[id]$")
_ONLY_A_MASS = re.compile(r"(\d+[A-Z][a-z]?)?")
_MASS_CYTOMETER = re.compile(r"cytof|helios|dvs|fluidigm", re.IGNORECASE)
_SCATTER = re.compile(r"((FJ)?Comp-)?([VUB]-?)?(FSC?|SSC?|BSC)\d*(?![a-z]).*", re.IGNORECASE)
_HOUSEKEEPING = re.compile(
    r"(event|cell)[ _]?length|center|offset|width|residual|doublet|bead[ _]?dist"
    r"|(file|sample)[ _]?(num(ber)?|no|id|index)",
    re.IGNORECASE,
)
# A word in the name of a mass that only serves to clean the data.
_FOR_CLEANING = re.compile(
    r"(?<![a-z])(dna|bckg|background|environ|beads?|eq|bc|barcodes?|cisplatin|viability|dead)(?![a-z])", re.IGNORECASE
)
_TRIED_ROWS = 50_000
_MOST_TRANSFORMED = 20  # No arcsinh or logarithm of an intensity is larger.


def _is_shape_of_a_pulse(detector: str, stains: dict[str, str]) -> bool:
    """Of a pulse's area, height and width, the marker is the area, unless only the height has a stain."""
    area, height, width = (f"{detector[:-2]}-{part}" for part in "AHW")
    if detector not in (area, height, width):
        return False
    marker = height if stains.get(height) and not stains.get(area) else area if area in stains else height
    return marker in stains and detector != marker


def _why_no_marker(detector: str, stains: dict[str, str], is_mass: bool) -> str | None:
    if _SCATTER.fullmatch(detector):
        return "scatter"
    if _HOUSEKEEPING.fullmatch(detector) or _HOUSEKEEPING.fullmatch(stains[detector]):
        return "housekeeping"
    if not is_mass:
        return "pulse shape" if _is_shape_of_a_pulse(detector, stains) else None
    if _FOR_CLEANING.search(f"{detector} {stains[detector]}"):
        return "housekeeping"
    is_unused = _ONLY_A_MASS.fullmatch(stains[detector]) and not all(map(_ONLY_A_MASS.fullmatch, stains.values()))
    return "no stain" if is_unused else None


def _channels(file: FcsTable) -> dict[str, tuple[str, str]]:
    """The detector and the stain of each."""
    keywords = file.data.keywords
    return {name: (keywords.get(f"p{n}n"), keywords.get(f"p{n}s")) for n, name in enumerate(file.channels, 1)}


def _others(file: FcsTable, is_mass: bool) -> dict[str, str]:
    """The channels that are no markers, and why."""
    channels = _channels(file)
    stains = dict(channels.values())
    found = {name: _why_no_marker(detector, stains, is_mass) for name, (detector, _) in channels.items()}
    return {name: why for name, why in found.items() if why}


class _FirstRows(Statistic):
    task_name = "look-at-events"

    def chunk(self, rows: Rows) -> Array:
        return np.array(rows.features[:_TRIED_ROWS], np.float64)


def _first_events(data: Dataset, channels: list[str]) -> dict[str, Array]:
    """The raw values in the first block that has any."""
    request = replace(data.request, recipe=Recipe(), where=None, features=channels, roles={}, carried=())
    blocks = data.with_request(request).blocks("allow")
    first = next((number for number, length in enumerate(blocks.lengths) if length), 0)
    return dict(zip(channels, compute(blocks, _FirstRows(), only=[first]).T, strict=True))


def _is_compensated(spillover: Spillover, events: dict[str, Array]) -> bool:
    """Of a dye's light, raw events show at least its share in each other channel. No keyword can be relied on."""
    votes = 0.0
    for dye, shares in zip(spillover.channels, spillover.matrix, strict=True):
        others = {other: share for other, share in zip(spillover.channels, shares, strict=True) if other != dye}
        bright = np.flatnonzero(events[dye] > max(np.nanquantile(events[dye], 0.98), 0))
        for other, share in others.items() if len(bright) else ():
            spilled, noise = share * np.median(events[dye][bright]), -np.nanquantile(events[other], 0.01)
            if share > 0.02 and spilled > noise:
                seen = np.nanquantile(events[other][bright] / events[dye][bright], 0.25)
                votes += spilled if seen < share / 2 else -spilled
    return votes > 0


def _matrix_of(file: FcsTable) -> Spillover | None:
    """None for one that is absent, or of no use."""
    try:
        spillover = file.spillover(0)
    except InputError:
        return None
    return None if np.allclose(spillover.matrix, np.eye(len(spillover.channels))) else spillover


def _usual_cofactor(file: FcsTable, is_mass: bool) -> tuple[float, str]:
    if is_mass:
        return 5, "mass cytometry"
    keywords, tops = file.data.keywords, [0.0]
    for number, (name, channel) in enumerate(zip(file.channels, file.data.events.channels, strict=True), 1):
        if not file.columns[name].excluded and re.fullmatch(r"\d+\.?\d*", size := keywords.get(f"p{number}r")):
            tops.append(10 ** channel.log[0] * channel.log[2] if channel.log else float(size) / channel.gain)
    if max(tops) >= 4e6 and re.search("aurora|northern lights|id7000", keywords.get("cyt"), re.IGNORECASE):
        return 6000, "spectral cytometry"
    if 0 < max(tops) < 1e5:  # 150 is usual for values up to 262,144.
        return float(f"{150 * max(tops) / 2**18:.1g}"), f"flow cytometry with values up to {max(tops):,.0f}"
    return 150, "flow cytometry"


def _compensate(plan: Plan, files: list[FcsTable], events: dict[str, Array]) -> None:
    matrices = list(map(_matrix_of, files))
    if not any(matrices):
        return
    if not all(matrices):
        plan.reasons["spillover"] = f"left as it is, since {matrices.count(None):,} of the files have no matrix."
    elif matrices[0] and _is_compensated(matrices[0], events):
        plan.reasons["spillover"] = "left as it is, since the values are compensated already. To insist: --compensate"
    else:
        plan.add_step(compensate=True)
        plan.change("spillover", "undone, by each file's own matrix.", "--no-compensate")


def prepare_fcs(plan: Plan, may_compensate: bool) -> None:
    """Whatever the user has settled stays as it is."""
    data, files = plan.data, [part for part in plan.data.source.parts if isinstance(part, FcsTable)]
    if not files:
        return
    first, recipe = files[0], data.request.recipe
    has_metals = any(_METAL.search(detector) for detector, _ in _channels(first).values())
    is_mass = has_metals or bool(_MASS_CYTOMETER.search(first.data.keywords.get("cyt")))
    others = _others(first, is_mass)
    if data.chosen is None:
        plan.leave_out({name: why for name, why in others.items() if name in data.features.columns})
    channels = [name for name in first.channels if name in data.source.columns]
    markers = [name for name in channels if name not in others and not first.columns[name].excluded] or channels
    events = _first_events(data, channels)
    is_raw = any(np.nanmax(np.abs(events[name]), initial=0) > _MOST_TRANSFORMED for name in markers)
    if is_raw and may_compensate and not recipe.compensate:
        _compensate(plan, files, events)
    if recipe.rescale_all:
        return
    if not is_raw:
        plan.reasons["rescaling"] = "none, since the values are transformed already."
        return
    cofactor, kind = _usual_cofactor(first, is_mass)
    expression, rest = f"arcsinh(x / {cofactor:g})", ""
    if recipe.rescale or recipe.derive:  # What the user has rescaled or derived is as they want it.
        own = {name: step.text for name, step in recipe.rescale.items()}
        settled = {first.aliases.get(name, name) for name in own}
        if not (raw := [name for name in markers if name not in settled]):
            return
        plan.add_step(rescale=own | dict.fromkeys(raw, expression))
        rest = f" for the {len(raw):,} raw markers"
    else:
        plan.add_step(rescale=expression)
    plan.change(
        "rescaling", f"{expression}{rest}, as is usual for {kind}.", "--rescale NAME=x" if rest else "--rescale x"
    )
