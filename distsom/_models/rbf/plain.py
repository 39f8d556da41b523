"""Gaussian networks in the Euclidean metric: place the centres, sum the Gram matrix, and solve for the weights."""

import numpy as np

from ..._execution import Blocks
from ..._numerics import Array
from ..._numerics.basis import Basis, widths
from ..._numerics.ridge import FreeBiasRidge, Gram, softmax_temperature, solve_penalizing_bias
from ..._numerics.sums import moments
from ..._numerics.tuning import Tuned, tune
from ..._passes import Ask, Job, Outcome, Passes, Save, State
from ..._passes.budget import passes_after_survey, sample_rows
from ..._passes.training import SurveyNeeds
from ..kmeans.lloyd import Lloyd
from ..kmeans.starts import StartByPasses, StartOnSample, minibatch_rows, n_candidates
from .fitted import FittedNetwork
from .settings import RbfSettings
from .sums import GramSums
from .trainer import NetworkTrainer

_CALIBRATION_ROWS = 4096
_MOST_CENTERS = 1000  # Under "auto", which takes one for every four rows.
_TUNING_PER_CENTER, _FEWEST_TUNING = 16, 2**15
_USUAL_PASSES = 3
_MAX_ITER, _TOL = 50, 1e-4


class PlainRbf(NetworkTrainer):
    def __init__(self, settings: RbfSettings, blocks: Blocks) -> None:
        super().__init__(settings, blocks)
        self.init, n_rows = settings.centers if self.given is None else self.given, blocks.n_rows or 0
        self.n_centers = settings.n_centers or min(_MOST_CENTERS, -(-n_rows // 4))
        k = min(self.n_centers, n_rows) if self.given is None else len(self.given)
        size = n_candidates(k) if self.given is None else 1
        n_sampled = minibatch_rows(blocks, k) if isinstance(self.init, str) and self.init == "kmeans" else None
        self.passes = passes_after_survey(settings.n_passes, blocks, usual=_USUAL_PASSES, n_sampled=n_sampled)
        self.n_placing = size = n_sampled if n_sampled and self.passes is not None else size
        self.n_tuning = 0 if settings.width_scaling else sample_rows(blocks, k, _TUNING_PER_CENTER, _FEWEST_TUNING)
        size = max(size, _CALIBRATION_ROWS * settings.classifies, self.n_tuning)
        self.needs = SurveyNeeds(size, seeded=isinstance(self.init, str))
        self.require_memory(k, size)

    def _lloyd(self, job: Job) -> Lloyd:
        """Only k-means moves the centres from where they start."""
        k = min(self.n_centers, job.census.n_rows)
        if not isinstance(self.init, str) or self.init == "random":
            return Lloyd(job, 0, 0.0, StartByPasses(k, self.init, n_candidates(k)))
        tolerance = _TOL * moments(*job.sample(n_candidates(k))).variance.mean()
        if self.passes is None:
            return Lloyd(job, _MAX_ITER, tolerance, StartByPasses(k, "k-means||", n_candidates(k)))
        max_iter = min(self.passes - 1, _MAX_ITER)  # The last pass sums the Gram matrix.
        return Lloyd(job, max_iter, tolerance, StartOnSample(k, "k-means||", 1, self.passes + 1, self.n_placing))

    def _basis(self, centers: Array, scaling: float, job: Job) -> Basis:
        n_summed = job.census.n_rows if isinstance(self.init, str) else 1
        sigmas = widths(centers, scaling, n_summed, merge=not self.settings.as_scratchkit)
        return Basis(centers, sigmas, job.matching.missing == "allow")

    def _tuned(self, job: Job, centers: Array, classes: Array | None) -> Tuned:
        """The width, and a ridge to go with it."""
        rows, weights, labels = job.census.drawn(self.n_tuning)
        job.progress.say(f"Choosing the width on a sample of {len(rows):,} rows")
        targets = labels if classes is None else np.searchsorted(classes, labels)[:, None] == np.arange(len(classes))
        # The best ridge does not depend on the number of rows, so each sampled row weighs what a real one does.
        weights = weights * (job.census.counts.weight / job.census.n_rows / weights.mean())
        return tune(self._basis(centers, 1.0, job), job.setup.scaling(rows), targets, weights, self.settings.ridge)

    def _temperature(self, job: Job, sums: GramSums, solution: FreeBiasRidge) -> float:
        """Calibrate the softmax on what a sample of the rows would score if each had been left out of the fit."""
        assert sums.classes is not None
        rows, weights, labels = job.census.drawn(_CALIBRATION_ROWS)
        truth, own_weights = np.searchsorted(sums.classes, labels), job.census.sample.fields[1][: len(rows)]
        features = sums.basis.features(job.setup.scaling(rows))
        scores = solution.left_out(features, truth[:, None] == np.arange(len(sums.classes)), own_weights)
        return softmax_temperature(scores, truth, weights)

    def train(self, job: Job, saved: State, save: Save) -> Passes[Outcome]:
        settings, classes = self.settings, self.classes(job)
        placed = yield from self._lloyd(job).run(saved, save)
        self.warn_of_fewer(len(placed.centers), "rows")
        tuned = self._tuned(job, placed.centers, classes) if self.n_tuning else None
        basis = self._basis(placed.centers, tuned.width_scaling if tuned else settings.width_scaling or 1.0, job)
        sums, quantizer = self.gram_sums(job, basis, classes), job.quantizer(placed.centers)
        gram = Gram(*saved["gram"]) if saved.get("gram") else None
        if gram is None or gram.cross.shape[1] != len(sums.offset):  # Sums for other classes are of no use.
            gram = yield Ask(sums, quantizer)
            save({**placed.state, "gram": tuple(gram)})

        ridge = temperature = None
        if settings.as_scratchkit:
            weights = solve_penalizing_bias(gram, settings.ridge or 0.0)
        else:
            wanted = tuned.ridge if tuned and settings.ridge is None else settings.ridge
            solution = FreeBiasRidge(gram, wanted, job.census.n_rows)
            weights, ridge = solution.weights, solution.ridge
            if settings.classifies:
                temperature = self._temperature(job, sums, solution)
            else:
                weights[-1] += sums.offset
        fitted = FittedNetwork(
            setup=job.setup,
            quantizer=quantizer,
            sigmas=basis.sigmas,
            weights=weights,
            classes=classes,
            target_names=self.target_names,
            ridge=ridge,
            width_scaling=tuned.width_scaling if tuned else None,
            temperature=temperature,
        )
        return Outcome(fitted)
