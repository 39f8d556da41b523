"""Networks that tune themselves on the first pass's sample. One more pass then sums the Gram matrix over all rows."""

from dataclasses import replace

import numpy as np

from ..._execution import Blocks
from ..._execution.driver import DriverThreads
from ..._numerics import Array
from ..._numerics.ridge import FreeBiasRidge, Gram
from ..._passes import Ask, Job, Outcome, Passes, Save, State
from ..._passes.budget import passes_after_survey
from ..._passes.training import SurveyNeeds
from .centers import distinct_rows, moved_to_means
from .choosing import Choice, choose
from .fitted import FittedNetwork, Tuning
from .settings import RbfSettings
from .trainer import NetworkTrainer
from .trials import basis_of, usual_gap

_SAMPLE_BYTES, _SAMPLE_ROWS = 2**27, (1024, 2**15)
_ROWS_PER_CENTER = 4  # In the sample, at least.
# "auto" takes at most the second number of centres, and over the first only within so many multiply-adds in the pass.
_MOST_CENTERS, _QUICK_PASS = (2048, 4096), 4e11
_CENTER_CELLS = 2**23
_ROUNDS = 4  # Of k-means.


class TunedRbf(NetworkTrainer):
    def __init__(self, settings: RbfSettings, blocks: Blocks) -> None:
        super().__init__(settings, blocks)
        width, n_rows = len(blocks.layout.features), blocks.n_rows or 1
        passes_after_survey(settings.n_passes, blocks, usual=2, n_sampled=None)  # It refuses a limit that is too low.
        most = min(int(np.clip(np.sqrt(_QUICK_PASS / n_rows), *_MOST_CENTERS)), max(_CENTER_CELLS // width, 64))
        self.most_centers = min(settings.n_centers or most, n_rows) if self.given is None else len(self.given)
        size = int(np.clip(_SAMPLE_BYTES // blocks.layout.row_bytes, *_SAMPLE_ROWS))
        size = max(size, _ROWS_PER_CENTER * self.most_centers * (self.given is None))
        self.needs = SurveyNeeds(size, seeded=self.given is None)
        self.require_memory(self.most_centers, size)

    def _centers(self, job: Job, choice: Choice, threads: DriverThreads) -> Array:
        """As inputs of the metric."""
        if self.given is not None:
            return choice.metric.inputs(self.given)
        rows, weights = job.sample(self.needs.sample_size)
        inputs = choice.metric.inputs(rows)
        centers = distinct_rows(inputs, choice.n_centers)
        self.warn_of_fewer(len(centers), "distinct rows")
        n_rounds = _ROUNDS * (self.settings.centers == "kmeans" and len(centers) < len(inputs))
        return moved_to_means(centers, inputs, weights, choice.metric, n_rounds, threads)

    def train(self, job: Job, saved: State, save: Save) -> Passes[Outcome]:
        settings, classes = self.settings, self.classes(job)
        job.progress.say("rbf-tune: on a sample of the rows")
        with DriverThreads() as threads:
            choice = choose(job, settings, classes, self.given, self.most_centers, threads)
            job = replace(job, setup=replace(job.setup, normalization=choice.normalization))
            centers, metric = self._centers(job, choice, threads), choice.metric
        cells, marks = np.split(centers, [len(metric.means)], axis=1)
        quantizer = job.quantizer(cells + metric.means if self.given is None else self.given)
        tuning = Tuning(
            metric=metric, center_marks=marks, importances=choice.importances, is_laplace=choice.shape.is_laplace
        )
        basis = basis_of(tuning.points(quantizer.nodes), choice.shape, settings.width_scaling)
        basis = replace(basis, metric=metric, ignores_gaps=job.matching.missing == "allow")
        sums = self.gram_sums(job, basis, classes)

        # Tuning is done again on resuming. On another type of CPU it may end otherwise, and then so is the pass.
        state = {"points": basis.centers, "sigmas": basis.sigmas}
        if saved and all(np.array_equal(saved[name], own) for name, own in state.items()):
            gram = Gram(*saved["gram"])
        else:
            gram = yield Ask(sums, quantizer)
            save(state | {"gram": tuple(gram)})

        solution = FreeBiasRidge(
            gram, choice.shape.ridge, job.census.n_rows, basis.penalty(choice.shape.on_linear_term)
        )
        weights = solution.weights
        weights[-1] += sums.offset + choice.offsets
        linear = np.arange(len(centers), len(weights) - 1)
        fitted = FittedNetwork(
            setup=job.setup,
            quantizer=quantizer,
            sigmas=basis.sigmas,
            weights=np.delete(weights, linear, axis=0),
            classes=classes,
            target_names=self.target_names,
            ridge=float(choice.shape.ridge),
            width_scaling=None if settings.width_scaling else float(basis.sigmas[0]) / usual_gap(basis.centers),
            temperature=choice.temperature,
            tuning=replace(tuning, linear_weights=weights[linear] if len(linear) else None),
        )
        return Outcome(fitted)
