"""The arguments of a map, checked."""

from dataclasses import dataclass

import numpy as np

from ..._errors import InputError, check_choice, check_count, check_number
from ..._numerics import Array
from ..._passes.budget import PassLimit, parse_passes
from ..._quantizer import Arguments, Matching
from .calibration import NODE_MODELS
from .fitted import default_sigma, parse_grid


@dataclass(frozen=True, kw_only=True)
class SomSettings:
    arguments: Arguments
    shape: tuple[int, int] | None
    n_epochs: int
    n_passes: PassLimit
    sigma_start: float | None
    sigma_end: float | None
    init: str | Array
    bubble: bool
    label_weight: float
    node_model: str
    n_reserved: int  # The passes that must be left to give the nodes their labels. 0 for a plain map.
    matching: Matching

    @classmethod
    def parse(cls, arguments: Arguments, n_reserved: int = 0) -> "SomSettings":
        shape, init = arguments["shape"], arguments["init"]
        if shape is not None:
            if np.shape(shape) != (2,):
                raise InputError(f"shape must be (rows, columns), not {shape!r}.")
            shape = check_count("Each side of shape", shape[0]), check_count("Each side of shape", shape[1])
        parse_grid(arguments, shape or (2, 2))
        first, last = (
            None if arguments[name] is None else check_number(name, arguments[name], positive=True)
            for name in ("sigma_start", "sigma_end")
        )
        if (last or 0) > (first or np.inf):
            raise InputError(f"sigma_end={last} must not exceed sigma_start={first}.")
        if isinstance(init, str):
            check_choice("init", init, ("pca", "sample", "random"))
        check_choice("neighborhood", arguments["neighborhood"], ("gaussian", "bubble"))
        check_choice("node_model", node_model := arguments.get("node_model", "auto"), NODE_MODELS)
        matching = Matching.parse(arguments)
        label_weight = check_number("label_weight", arguments.get("label_weight", 0))
        if label_weight and matching.distance.name not in ("euclidean", "manhattan", "chebyshev"):
            raise InputError(
                f"label_weight adds cells to each row, which distance={matching.distance.name!r} cannot take."
            )
        return cls(
            arguments=arguments,
            shape=shape,
            n_epochs=check_count("n_epochs", arguments["n_epochs"]),
            n_passes=parse_passes(arguments, n_reserved),
            sigma_start=first,
            sigma_end=last,
            init=init,
            bubble=arguments["neighborhood"] == "bubble",
            label_weight=label_weight,
            node_model=node_model,
            n_reserved=n_reserved,
            matching=matching,
        )

    def schedule(self, shape: tuple[int, int]) -> list[float]:
        """The neighbourhood's radius in each epoch."""
        first = self.sigma_start or max(default_sigma(shape), self.sigma_end or 0)
        last = self.sigma_end or min(first, 1.0 if self.bubble else 0.7)
        return np.geomspace(first, last, self.n_epochs).tolist() if first != last else [float(first)] * self.n_epochs


def default_shape(n_rows: int) -> tuple[int, int]:
    """About 5 √N nodes, Vesanto's rule, up to 40 × 40. The side is even, so that any grid can close."""
    side = int(np.clip(2 * round(np.sqrt(5 * np.sqrt(n_rows)) / 2), 2, 40))
    return side, side
