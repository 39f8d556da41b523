"""What the CF conventions say that a variable is: its units, and whether it only describes another."""

import re
from collections.abc import Mapping

from .marks import Attributes

# Each of these attributes lists the variables that describe the one which has it.
_REFERENCES = {
    "coordinates": "coordinate", "bounds": "cell bounds", "climatology": "cell bounds",
    "ancillary_variables": "ancillary variable", "cell_measures": "cell measure", "grid_mapping": "grid mapping",
    "formula_terms": "term of a coordinate", "geometry": "geometry", "node_coordinates": "geometry",
}  # fmt: skip
_DESCRIPTIVE_NAME = re.compile(
    r"(.* )?(status_flag|quality_flag|standard_error|number_of_observations|detection_minimum)"
)


def descriptions(variables: Mapping[str, Attributes], whole: Attributes) -> dict[str, str]:
    """The variables that describe others and so are no measurements, each with what it is."""
    found = {}
    for name, attributes in variables.items():
        if "cf_role" in attributes:
            found[name] = "identifier"
        elif "sample_dimension" in attributes or "instance_dimension" in attributes or "compress" in attributes:
            found[name] = "row index"
        elif _DESCRIPTIVE_NAME.fullmatch(str(attributes.get("standard_name"))):
            found[name] = "ancillary variable"
        elif re.match(r"\w+ since ", str(attributes.get("units"))):
            found[name] = "time"
    for owner, attributes in [*variables.items(), (None, whole)]:
        for reference, kind in _REFERENCES.items():
            # In "area: cell_area" the word before the colon is a key. Only a grid mapping's is a variable too.
            words = (
                str(attributes.get(reference, "")).replace(":", " " if reference == "grid_mapping" else ": ").split()
            )
            found |= {word: kind for word in words if word in variables and word != owner}
    return found


def units_of(attributes: Attributes) -> str | None:
    units = attributes.get("units")
    return None if units is None else str(units).strip()
