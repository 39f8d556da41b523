"""The arguments of an RBF network, checked."""

from dataclasses import dataclass

from ..._errors import check_choice, check_count, check_number
from ..._numerics import Array
from ..._passes.budget import PassLimit, parse_passes
from ..._quantizer import Arguments, Matching


@dataclass(frozen=True, kw_only=True)
class RbfSettings:
    n_centers: int
    width_scaling: float | None  # None has the fit choose it.
    ridge: float | None  # None asks for generalised cross-validation.
    centers: str | Array
    n_passes: PassLimit
    matching: Matching
    classifies: bool
    n_classes: int | None  # Only scratchkit's network has this.

    @property
    def as_scratchkit(self) -> bool:
        """Whether the bias is penalised, the softmax is plain, and centres that coincide get a width of 1."""
        return self.n_classes is not None

    @classmethod
    def parse(cls, arguments: Arguments, classifies: bool) -> "RbfSettings":
        ridge, centers, n_classes = arguments["ridge"], arguments["centers"], None
        if isinstance(centers, str):
            check_choice("centers", centers, ("kmeans", "random"))
        if "task" in arguments:
            check_choice("task", arguments["task"], ("regression", "classification"))
            n_classes, ridge = check_count("n_classes", arguments["n_classes"]), check_number("ridge", ridge)
        width = arguments["width_scaling"]
        is_automatic = isinstance(width, str) and width == "auto" and n_classes is None
        return cls(
            n_centers=check_count("n_centers", arguments["n_centers"]),
            width_scaling=None if is_automatic else check_number("width_scaling", width, positive=True),
            ridge=None if isinstance(ridge, str) and ridge == "auto" else check_number('ridge, if not "auto",', ridge),
            centers=centers,
            n_passes=parse_passes(arguments),
            matching=Matching.parse(arguments),
            classifies=classifies,
            n_classes=n_classes,
        )
