"""RBF networks: place the centres, sum the Gram matrix in one pass, and solve for the weights."""

from dataclasses import dataclass, field, replace

import numpy as np

from .._errors import InputError, check_choice, check_count, check_number, listing, warn
from .._execution.blocks import Blocks
from .._execution.memory import require_memory
from .._numerics import Array
from .._numerics.basis import TILE_ROWS, Basis, widths
from .._numerics.ridge import FreeBiasRidge, Gram, softmax_temperature, solve_penalizing_bias
from .._numerics.sums import moments
from .._numerics.tuning import Tuned, tune
from .._quantizer.fitted import FittedNetwork, checked_points
from .._quantizer.quantizer import Arguments, Matching
from .._statistics.training import GramSums
from . import few_passes
from .budget import parse_passes, passes_after_survey, sample_rows
from .few_passes import FewPasses
from .lloyd import Lloyd, LloydState, sample_size
from .loop import Job, Outcome, Step, SurveyNeeds, Trainer

_CALIBRATION_ROWS = 4096
_TUNING_PER_CENTER, _FEWEST_TUNING = 16, 2**15
_MAX_ITER, _TOL = 50, 1e-4


@dataclass(frozen=True, kw_only=True)
class RbfSettings:
    n_centers: int
    width_scaling: float | None  # None has the fit choose it.
    ridge: float | None  # None asks for generalised cross-validation.
    centers: str | Array
    n_passes: int | None
    matching: Matching
    classifies: bool
    n_classes: int | None  # Only scratchkit's network has this.

    @property
    def as_scratchkit(self) -> bool:
        """Whether the bias is penalised, the softmax is plain, and centres that coincide get a width of 1."""
        return self.n_classes is not None

    @classmethod
    def parse(cls, arguments: Arguments, classifies: bool) -> "RbfSettings":
        ridge, centers, n_classes = arguments["ridge"], arguments["centers"], None
        if isinstance(centers, str):
            check_choice("centers", centers, ("kmeans", "random"))
        if "task" in arguments:
            check_choice("task", arguments["task"], ("regression", "classification"))
            n_classes, ridge = check_count("n_classes", arguments["n_classes"]), check_number("ridge", ridge)
        width = arguments["width_scaling"]
        is_automatic = isinstance(width, str) and width == "auto" and n_classes is None
        return cls(
            n_centers=check_count("n_centers", arguments["n_centers"]),
            width_scaling=None if is_automatic else check_number("width_scaling", width, positive=True),
            ridge=None if isinstance(ridge, str) and ridge == "auto" else check_number('ridge, if not "auto",', ridge),
            centers=centers,
            n_passes=parse_passes(arguments),
            matching=Matching.parse(arguments),
            classifies=classifies,
            n_classes=n_classes,
        )


@dataclass(frozen=True)
class NetworkState:
    placing: LloydState = field(default_factory=LloydState)
    gram: Gram | None = None
    tuned: Tuned | None = None  # A checkpoint does not keep this, which follows from the centres and the sample.


class LeastSquaresRbf(Trainer[NetworkState]):
    initial = NetworkState()

    def __init__(self, settings: RbfSettings, blocks: Blocks) -> None:
        self.settings, self.init = settings, settings.centers
        width, n_rows, targets = len(blocks.layout.features), blocks.n_rows or 0, blocks.layout.targets
        self.target_names = np.array(list(targets.names), object) if targets else None
        k, size = min(settings.n_centers, n_rows), 1
        if isinstance(self.init, str):
            size = sample_size(k)
        else:
            self.init = checked_points("centers", self.init, width)
            k = len(self.init)
        self.passes, self.n_placing = passes_after_survey(settings.n_passes, blocks), size
        if isinstance(self.init, str) and self.init == "kmeans":
            if self.passes is not None:
                self.n_placing = size = few_passes.sample_size(blocks, k)
            elif not settings.as_scratchkit:
                self.saving = (_MAX_ITER + 5, 3)
        self.n_tuning = 0 if settings.width_scaling else sample_rows(blocks, k, _TUNING_PER_CENTER, _FEWEST_TUNING)
        size = max(size, _CALIBRATION_ROWS * settings.classifies, self.n_tuning)
        self.needs = SurveyNeeds(size, seeded=isinstance(self.init, str))
        require_memory(f"The Gram matrix of {k:,} centres", 8 * k * (k + TILE_ROWS / 4), "Lower n_centers.")
        require_memory(f"A sample of {size:,} rows", 4 * min(size, n_rows) * width, "Use fewer features.")

    def _placing(self, job: Job) -> Lloyd | FewPasses:
        """Only k-means moves the centres from where they start."""
        k = min(self.settings.n_centers, job.census.n_rows)
        if not isinstance(self.init, str) or self.init == "random":
            return Lloyd(job, k, self.init, max_iter=0, tolerance=0.0)
        tolerance = _TOL * moments(*job.sample(sample_size(k))).variance.mean()
        if self.passes is None:
            return Lloyd(job, k, "k-means||", _MAX_ITER, tolerance)
        max_iter = min(self.passes - 1, _MAX_ITER)  # The last pass sums the Gram matrix.
        return FewPasses(job, k, "k-means||", max_iter, tolerance, 1, self.passes + 1, self.n_placing)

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

    def _placed(self, state: NetworkState, job: Job) -> NetworkState:
        """The state with its final centres and, if they are to be chosen, its width and ridge."""
        centers, classes, tuned = self._placing(job).centers(state.placing), self._classes(job), state.tuned
        assert centers is not None
        if self.n_tuning and tuned is None:
            rows, weights, labels = job.census.drawn(self.n_tuning)
            job.progress.say(f"Choosing the width on a sample of {len(rows):,} rows")
            targets = (
                labels if classes is None else np.searchsorted(classes, labels)[:, None] == np.arange(len(classes))
            )
            # The best ridge does not depend on the number of rows, so each sampled row weighs what a real one does.
            weights = weights * (job.census.counts.weight / job.census.n_rows / weights.mean())
            tuned = tune(
                self._basis(centers, 1.0, job), job.origin.scaling(rows), targets, weights, self.settings.ridge
            )
        return NetworkState(replace(state.placing, centers=centers), state.gram, tuned)

    def _gram_sums(self, state: NetworkState, job: Job) -> GramSums:
        settings, census, classes = self.settings, job.census, self._classes(job)
        assert state.placing.centers is not None
        scaling = state.tuned.width_scaling if state.tuned else settings.width_scaling or 1.0
        basis = self._basis(state.placing.centers, scaling, job)
        if census.counts.targets is None:
            return GramSums(basis, classes, np.zeros(len(() if classes is None else classes)))
        # The targets' mean is taken off before they are summed, unless the bias is penalised for holding it.
        return GramSums(basis, None, census.counts.targets.mean[0] * (not settings.as_scratchkit))

    def step(self, state: NetworkState, job: Job) -> Step[NetworkState] | None:
        classes = self._classes(job)
        if step := self._placing(job).step(state.placing):
            return step.inside(NetworkState)
        # The first release's checkpoints have sums for classes of weight 0 too.
        if state.gram is not None and (classes is None or state.gram.cross.shape[1] == len(classes)):
            return None
        placed = self._placed(state, job)
        sums = self._gram_sums(placed, job)
        return Step(sums, job.quantizer(sums.basis.centers), lambda gram: replace(placed, gram=gram))

    def _temperature(self, job: Job, sums: GramSums, solution: FreeBiasRidge) -> float:
        """Calibrate the softmax on what a sample of the rows would score if each had been left out of the fit."""
        assert sums.classes is not None
        rows, weights, labels = job.census.drawn(_CALIBRATION_ROWS)
        truth, own_weights = np.searchsorted(sums.classes, labels), job.census.sample.fields[1][: len(rows)]
        features = sums.basis.features(job.origin.scaling(rows))
        scores = solution.left_out(features, truth[:, None] == np.arange(len(sums.classes)), own_weights)
        return softmax_temperature(scores, truth, weights)

    def outcome(self, state: NetworkState, job: Job) -> Outcome:
        state = self._placed(state, job)
        assert state.gram is not None
        settings, sums, ridge, temperature = self.settings, self._gram_sums(state, job), None, None
        if isinstance(self.init, str) and (k := len(sums.basis.centers)) < settings.n_centers:
            warn(f"n_centers={settings.n_centers} exceeds the {k} rows, so {k} centres are used.")
        if settings.as_scratchkit:
            weights = solve_penalizing_bias(state.gram, settings.ridge or 0.0)
        else:
            solution = FreeBiasRidge(
                state.gram,
                state.tuned.ridge if state.tuned and settings.ridge is None else settings.ridge,
                job.census.n_rows,
            )
            weights, ridge = solution.weights, solution.ridge
            if settings.classifies:
                temperature = self._temperature(job, sums, solution)
            else:
                weights[-1] += sums.offset
        fitted = FittedNetwork(
            origin=job.origin,
            quantizer=job.quantizer(sums.basis.centers),
            sigmas=sums.basis.sigmas,
            weights=weights,
            classes=sums.classes,
            target_names=self.target_names,
            ridge=ridge,
            width_scaling=state.tuned.width_scaling if state.tuned else None,
            temperature=temperature,
        )
        return Outcome(fitted)
