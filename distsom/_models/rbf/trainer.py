"""RBF networks: place the centres, sum the Gram matrix in one pass, and solve for the weights."""

import numpy as np

from ..._errors import InputError, listing, warn
from ..._execution import Blocks, require_memory
from ..._numerics import Array
from ..._numerics.basis import TILE_ROWS, Basis, widths
from ..._numerics.ridge import FreeBiasRidge, Gram, softmax_temperature, solve_penalizing_bias
from ..._numerics.sums import moments
from ..._numerics.tuning import Tuned, tune
from ..._passes import Ask, Job, Outcome, Passes, Save, State, Trainer
from ..._passes.budget import passes_after_survey, sample_rows
from ..._passes.training import SurveyNeeds
from ..._quantizer import checked_points
from ..kmeans.lloyd import Lloyd
from ..kmeans.starts import StartByPasses, StartOnSample, minibatch_rows, n_candidates
from .fitted import FittedNetwork
from .settings import RbfSettings
from .sums import GramSums

_CALIBRATION_ROWS = 4096
_TUNING_PER_CENTER, _FEWEST_TUNING = 16, 2**15
_USUAL_PASSES = 3
_MAX_ITER, _TOL = 50, 1e-4


class LeastSquaresRbf(Trainer):
    def __init__(self, settings: RbfSettings, blocks: Blocks) -> None:
        self.settings, self.blocks, self.init = settings, blocks, settings.centers
        width, n_rows, targets = len(blocks.layout.features), blocks.n_rows or 0, blocks.layout.targets
        self.target_names = np.array(list(targets.names), object) if targets else None
        k, size = min(settings.n_centers, n_rows), 1
        if isinstance(self.init, str):
            size = n_candidates(k)
        else:
            self.init = checked_points("centers", self.init, width)
            k = len(self.init)
        n_sampled = minibatch_rows(blocks, k) if isinstance(self.init, str) and self.init == "kmeans" else None
        self.passes = passes_after_survey(settings.n_passes, blocks, usual=_USUAL_PASSES, n_sampled=n_sampled)
        self.n_placing = size = n_sampled if n_sampled and self.passes is not None else size
        self.n_tuning = 0 if settings.width_scaling else sample_rows(blocks, k, _TUNING_PER_CENTER, _FEWEST_TUNING)
        size = max(size, _CALIBRATION_ROWS * settings.classifies, self.n_tuning)
        self.needs = SurveyNeeds(size, seeded=isinstance(self.init, str))
        require_memory(f"The Gram matrix of {k:,} centres", 8 * k * (k + TILE_ROWS / 4), "Lower n_centers.")
        require_memory(f"A sample of {size:,} rows", 4 * min(size, n_rows) * width, "Use fewer features.")

    def _lloyd(self, job: Job) -> Lloyd:
        """Only k-means moves the centres from where they start."""
        k = min(self.settings.n_centers, job.census.n_rows)
        if not isinstance(self.init, str) or self.init == "random":
            return Lloyd(job, 0, 0.0, StartByPasses(k, self.init, n_candidates(k)))
        tolerance = _TOL * moments(*job.sample(n_candidates(k))).variance.mean()
        if self.passes is None:
            return Lloyd(job, _MAX_ITER, tolerance, StartByPasses(k, "k-means||", n_candidates(k)))
        max_iter = min(self.passes - 1, _MAX_ITER)  # The last pass sums the Gram matrix.
        return Lloyd(job, max_iter, tolerance, StartOnSample(k, "k-means||", 1, self.passes + 1, self.n_placing))

    def _classes(self, job: Job) -> Array | None:
        if job.census.counts.classes is None:
            return None
        found, wanted = job.census.counts.classes.classes, self.settings.n_classes
        if wanted is None or len(found) == wanted:
            return found
        if found.dtype.kind in "iuf" and found.min() >= 0 and found.max() < wanted:
            return np.arange(wanted)
        raise InputError(f"n_classes={wanted}, but y has {len(found)} classes: {listing(found)}.")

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

    def _gram_sums(self, job: Job, basis: Basis, classes: Array | None) -> GramSums:
        if job.census.counts.targets is None:
            return GramSums(basis, classes, np.zeros(len(() if classes is None else classes)))
        # The targets' mean is taken off before they are summed, unless the bias is penalised for holding it.
        return GramSums(basis, None, job.census.counts.targets.mean[0] * (not self.settings.as_scratchkit))

    def _temperature(self, job: Job, sums: GramSums, solution: FreeBiasRidge) -> float:
        """Calibrate the softmax on what a sample of the rows would score if each had been left out of the fit."""
        assert sums.classes is not None
        rows, weights, labels = job.census.drawn(_CALIBRATION_ROWS)
        truth, own_weights = np.searchsorted(sums.classes, labels), job.census.sample.fields[1][: len(rows)]
        features = sums.basis.features(job.setup.scaling(rows))
        scores = solution.left_out(features, truth[:, None] == np.arange(len(sums.classes)), own_weights)
        return softmax_temperature(scores, truth, weights)

    def train(self, job: Job, saved: State, save: Save) -> Passes[Outcome]:
        settings, classes = self.settings, self._classes(job)
        placed = yield from self._lloyd(job).run(saved, save)
        if isinstance(self.init, str) and (k := len(placed.centers)) < settings.n_centers:
            warn(f"n_centers={settings.n_centers} exceeds the {k} rows, so {k} centres are used.")
        tuned = self._tuned(job, placed.centers, classes) if self.n_tuning else None
        basis = self._basis(placed.centers, tuned.width_scaling if tuned else settings.width_scaling or 1.0, job)
        sums, quantizer = self._gram_sums(job, basis, classes), job.quantizer(placed.centers)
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
