"""Refits of a map, whose nodes are grouped as its own were."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from ..._answers.summaries import levels_of
from ..._errors import InputError
from ..._execution import Blocks
from ..._numerics import Array
from ..._numerics.agreement import adjusted_rand_index
from ..._passes import Trainer
from ..._passes.results import Stability
from ..._quantizer import Quantizer
from ..stability import Refitting, judged
from .fitted import FittedMap
from .groups import METHODS, Grouping
from .settings import SomSettings
from .trainer import BatchSom

_FEWEST_IN_CURVE, _MOST_IN_CURVE = 20, 60  # The numbers of groups at which the curve ends.


def _by_groups(table: sparse.csr_array, own: Array, other: Array) -> sparse.csr_array:
    shape, rows = (own.max() + 1, other.max() + 1), np.repeat(own, np.diff(table.indptr))
    return sparse.csr_array((table.data, (rows, other[table.indices])), shape)


def _likely_grouping(fitted: FittedMap, hits: Array, groups: Array) -> Grouping:
    """Groups may have been assigned by hand, so a map does not record their method. The first to give them counts."""
    nodes, table = fitted.quantizer.nodes, sparse.diags_array(hits).tocsr()
    tried: list[tuple[float, Grouping]] = []
    for method in METHODS:
        for own in (hits, fitted.hits) if fitted.hits is not None and method != "kmeans" else (hits,):
            grouping = Grouping(nodes, method, 1.0 * (own > 0))
            tried.append((adjusted_rand_index(_by_groups(table, groups, grouping(groups.max() + 1))), grouping))
            if tried[-1][0] > 1 - 1e-9:
                return grouping
    return max(tried, key=lambda pair: pair[0])[1]


class MapRefitting(Refitting):
    fitted: FittedMap

    def __post_init__(self) -> None:
        if self.fitted.groups is None:
            raise InputError(
                "The stability of a map is that of its groups. Call cluster_nodes, or run `distsom group`."
            )
        if self.fitted.setup.arguments.get("label_weight"):
            raise InputError("Labels have shaped this map, so refits without them would say nothing of it.")

    def trainer(self, blocks: Blocks) -> Trainer:
        return BatchSom(SomSettings.parse({**self.arguments("pca"), "shape": self.fitted.grid.shape}), blocks)

    def stability(self, refits: Sequence[Quantizer], n_rows: int, tables: Sequence[sparse.csr_array]) -> Stability:
        _, names, groups = levels_of(self.fitted, "group")
        own = _likely_grouping(self.fitted, tables[0].sum(axis=1), groups)
        pairs = [
            (table, Grouping(refit.nodes, own.method, 1.0 * (table.sum(axis=0) > 0)))
            for table, refit in zip(tables, refits, strict=True)
        ]

        def against(groups: Array, n_groups: int) -> list[sparse.csr_array]:
            return [_by_groups(table, groups, other(n_groups)) for table, other in pairs]

        counts = range(2, min(int(np.clip(2 * len(names), _FEWEST_IN_CURVE, _MOST_IN_CURVE)), len(own.points)) + 1)
        curve = [np.mean(list(map(adjusted_rand_index, against(own(count), count)))) for count in counts]
        found = judged("group", names, n_rows, against(groups, len(names)))
        return replace(found, method=own.method, by_n_groups=pd.DataFrame({"n_groups": counts, "agreement": curve}))
