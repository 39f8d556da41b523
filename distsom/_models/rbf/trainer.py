"""What the plain and the tuned network share in training."""

import numpy as np

from ..._errors import InputError, listing, warn
from ..._execution import Blocks, require_memory
from ..._numerics import Array
from ..._numerics.basis import TILE_ROWS, Basis
from ..._passes import Job, Trainer
from ..._quantizer import checked_points
from .settings import RbfSettings
from .sums import GramSums


class NetworkTrainer(Trainer):
    def __init__(self, settings: RbfSettings, blocks: Blocks) -> None:
        self.settings, self.blocks, targets = settings, blocks, blocks.layout.targets
        self.target_names = np.array(list(targets.names), object) if targets else None
        is_word, width = isinstance(settings.centers, str), len(blocks.layout.features)
        self.given = None if is_word else checked_points("centers", settings.centers, width)

    def require_memory(self, k: int, n_sampled: int) -> None:
        n_cells = min(n_sampled, self.blocks.n_rows or 0) * len(self.blocks.layout.features)
        require_memory(f"The Gram matrix of {k:,} centres", 8 * k * (k + TILE_ROWS / 4), "Lower n_centers.")
        require_memory(f"A sample of {n_sampled:,} rows", 4 * n_cells, "Use fewer features.")

    def warn_of_fewer(self, k: int, what: str) -> None:
        if self.given is None and k < (self.settings.n_centers or 0):
            warn(f"n_centers={self.settings.n_centers} exceeds the {k} {what}, so {k} centres are used.")

    def classes(self, job: Job) -> Array | None:
        if job.census.counts.classes is None:
            return None
        found, wanted = job.census.counts.classes.classes, self.settings.n_classes
        if wanted is None or len(found) == wanted:
            return found
        if found.dtype.kind in "iuf" and found.min() >= 0 and found.max() < wanted:
            return np.arange(wanted)
        raise InputError(f"n_classes={wanted}, but y has {len(found)} classes: {listing(found)}.")

    def gram_sums(self, job: Job, basis: Basis, classes: Array | None) -> GramSums:
        if job.census.counts.targets is None:
            return GramSums(basis, classes, np.zeros(len(() if classes is None else classes)))
        # The targets' mean is taken off before they are summed, unless the bias is penalised for holding it.
        return GramSums(basis, None, job.census.counts.targets.mean[0] * (not self.settings.as_scratchkit))
