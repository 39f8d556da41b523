"""The arguments of k-means, checked."""

from dataclasses import dataclass

from ..._errors import InputError, check_choice, check_count, check_number
from ..._numerics import Array
from ..._passes.budget import PassLimit, parse_passes
from ..._quantizer import Arguments, Matching

_RANDOM_STARTS = 10  # What n_init="auto" means for random rows, as in scikit-learn. For any other start it means 1.


@dataclass(frozen=True, kw_only=True)
class KMeansSettings:
    n_clusters: int
    init: str | Array
    n_init: int
    max_iter: int
    n_passes: PassLimit
    tol: float
    matching: Matching

    @classmethod
    def parse(cls, arguments: Arguments) -> "KMeansSettings":
        init, n_init = arguments["init"], arguments["n_init"]
        check_choice("distance", arguments["distance"], ("euclidean", "cosine"))
        if isinstance(init, str):
            check_choice("init", init, ("k-means||", "k-means++", "random"))
            init = "random" if init == "random" else "k-means||"
        if isinstance(n_init, str) and n_init == "auto":
            n_init = _RANDOM_STARTS if isinstance(init, str) and init == "random" else 1
        if check_count('n_init, if not "auto",', n_init) != 1 and not isinstance(init, str):
            raise InputError(f"n_init={n_init} would repeat the same given centres. Leave it at 1.")
        return cls(
            n_clusters=check_count("n_clusters", arguments["n_clusters"]),
            init=init,
            n_init=n_init,
            max_iter=check_count("max_iter", arguments["max_iter"]),
            n_passes=parse_passes(arguments),
            tol=check_number("tol", arguments["tol"]),
            matching=Matching.parse(arguments),
        )
