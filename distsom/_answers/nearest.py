"""`top` and `n_probes`: how many of its nearest nodes a row is to get, and how far it looks for them."""

from dataclasses import dataclass, replace

from .._data import Columns, Layout
from .._errors import InputError, check_count
from .._numerics.search import Probes
from .._passes import Rows
from .._quantizer import Fitted


@dataclass(frozen=True)
class Nearest:
    top: int = 1
    n_probes: int | None = None

    @classmethod
    def parse(cls, fitted: Fitted, top: int, n_probes: int | None) -> "Nearest":
        own = cls(check_count("top", top), None if n_probes is None else check_count("n_probes", n_probes))
        distance, n_nodes = fitted.quantizer.matching.distance, len(fitted.quantizer.nodes)
        if own != cls() and not fitted.has_nearest:
            raise InputError("top and n_probes apply to maps and k-means. A network's results use all its centres.")
        if own.top > n_nodes:
            raise InputError(f"top={top} is more than the model's {n_nodes:,} {fitted.levels[0]}s.")
        if own.n_probes and not distance.can_probe:
            raise InputError(f'n_probes needs distance="euclidean" or "cosine", not {distance.name!r}.')
        return own

    def searching(self, fitted: Fitted, layout: Layout) -> Fitted:
        """The model with the search that is asked for."""
        if self.n_probes and layout.is_sparse:
            raise InputError("n_probes needs dense rows. Sparse ones are searched exactly, so leave it out.")
        return replace(fitted, quantizer=fitted.quantizer.probing(Probes(self.n_probes))) if self.n_probes else fitted

    def results(self, fitted: Fitted, rows: Rows) -> Columns:
        further: Columns = {}
        if self.top > 1:
            node, distance = rows.ranked(self.top)
            for rank in range(1, self.top):
                further |= {f"{fitted.levels[0]}_{rank + 1}": node[rank], f"distance_{rank + 1}": distance[rank]}
        return fitted.results(rows) | further
