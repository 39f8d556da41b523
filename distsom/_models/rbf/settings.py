"""The arguments of an RBF network, checked."""

from dataclasses import dataclass

from ..._errors import check_choice, check_count, check_number
from ..._numerics import Array
from ..._passes.budget import PassLimit, parse_passes
from ..._quantizer import Arguments, Matching


@dataclass(frozen=True, kw_only=True)
class RbfSettings:
    n_centers: int | None  # For these three, None has the fit choose.
    width_scaling: float | None
    ridge: float | None
    basis: str
    metric: str
    centers: str | Array
    n_passes: PassLimit
    matching: Matching
    classifies: bool
    n_classes: int | None  # Only scratchkit's network has this.

    @property
    def as_scratchkit(self) -> bool:
        """Whether the bias is penalised, the softmax is plain, and centres that coincide get a width of 1."""
        return self.n_classes is not None

    @property
    def is_plain(self) -> bool:
        return (self.basis, self.metric) == ("gaussian", "euclidean")

    @classmethod
    def parse(cls, arguments: Arguments, classifies: bool) -> "RbfSettings":
        ridge, centers, n_classes = arguments["ridge"], arguments["centers"], None
        if isinstance(centers, str):
            check_choice("centers", centers, ("kmeans", "random"))
        if "task" in arguments:
            check_choice("task", arguments["task"], ("regression", "classification"))
            n_classes, ridge = check_count("n_classes", arguments["n_classes"]), check_number("ridge", ridge)
        check_choice("basis", basis := arguments.get("basis", "gaussian"), ("auto", "gaussian", "laplace"))
        check_choice("metric", metric := arguments.get("metric", "euclidean"), ("auto", "euclidean", "learnt"))
        k, width = arguments["n_centers"], arguments["width_scaling"]

        def is_automatic(value: object) -> bool:
            return isinstance(value, str) and value == "auto" and n_classes is None

        unless = ', if not "auto",' * (n_classes is None)
        return cls(
            n_centers=None if is_automatic(k) else check_count(f"n_centers{unless}", k),
            width_scaling=None if is_automatic(width) else check_number(f"width_scaling{unless}", width, positive=True),
            ridge=None if is_automatic(ridge) else check_number('ridge, if not "auto",', ridge),
            basis=basis,
            metric=metric,
            centers=centers,
            n_passes=parse_passes(arguments),
            matching=Matching.parse(arguments),
            classifies=classifies,
            n_classes=n_classes,
        )
