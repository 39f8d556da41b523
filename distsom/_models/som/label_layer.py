"""How much the labels count while they shape a map."""

import numpy as np

from ..._errors import InputError
from ..._numerics.sums import divide
from ..._passes.training import Job
from ..._quantizer.quantizer import LabelLayer
from .calibration import NO_LABELS

# The labelled rows together weigh at least this many times as much as the others. Otherwise many unlabelled rows draw
# the nodes back to where they would lie without any labels.
_LABELLED_ODDS = 4


def label_layer(job: Job, label_weight: float) -> LabelLayer:
    """The labels' total variance is `label_weight` times that of the normalised features."""
    counts = job.census.counts
    assert counts.moments
    if counts.classes is not None:
        by_class = counts.classes.counts.toarray()[0]
        classes, labelled = counts.classes.classes, by_class.sum()
        center = by_class / (labelled or 1)
        variance = np.full(len(center), center @ (1 - center))  # The classes share one scale.
    else:
        assert counts.targets
        classes, labelled, center = None, counts.targets.weight.max(), counts.targets.mean[0]
        variance = counts.targets.variance[0] * np.count_nonzero(counts.targets.variance)
    if not labelled > 0:
        raise InputError(NO_LABELS)
    wanted = label_weight * job.setup.scaling.variance(counts.moments.variance).sum()
    emphasis = max(_LABELLED_ODDS * (counts.weight - labelled) / labelled, 1)
    return LabelLayer(classes, center, np.sqrt(divide(wanted, variance, 0.0)), float(emphasis))
