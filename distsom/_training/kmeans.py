"""k-means: several runs, of which the one with the least inertia is kept."""

import functools
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._errors import InputError, check_choice, check_count, check_number, warn
from .._execution.blocks import Blocks
from .._execution.memory import require_memory
from .._numerics import Array
from .._numerics.rounding import first_copies
from .._numerics.sums import moments
from .._quantizer.fitted import FittedClusters, History, checked_points
from .._quantizer.quantizer import Arguments, Matching
from .._statistics.base import Together
from .._statistics.training import EveryNode, Inertia
from . import few_passes
from .budget import parse_passes, passes_after_survey
from .few_passes import FewPasses
from .lloyd import Lloyd, LloydState, fewest_per_round, sample_size
from .loop import Job, Outcome, Step, SurveyNeeds, Trainer

_RANDOM_STARTS = 10  # What n_init="auto" means for random rows, as in scikit-learn. For any other start it means 1.


@dataclass(frozen=True, kw_only=True)
class KMeansSettings:
    n_clusters: int
    init: str | Array
    n_init: int
    max_iter: int
    n_passes: int | None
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


class Run(NamedTuple):
    centers: Array
    inertia: float
    history: History


@dataclass(frozen=True)
class KMeansState:
    n_finished: int = 0
    best: Run | None = None
    current: LloydState = field(default_factory=LloydState)
    labels: Array | None = None  # Those of the best run. A checkpoint does not keep them.


class BestOfRuns(Trainer[KMeansState]):
    initial = KMeansState()

    def __init__(self, settings: KMeansSettings, blocks: Blocks) -> None:
        self.settings, self.in_memory, self.init = settings, blocks.table.in_memory, settings.init
        k, width, n_rows = settings.n_clusters, len(blocks.layout.features), blocks.n_rows or 0
        if not isinstance(self.init, str):
            self.init = checked_points("init", self.init, width)
            if len(self.init) != k:
                raise InputError(f"init has {len(self.init)} centres, but n_clusters={k}.")
        self.passes = passes_after_survey(settings.n_passes, blocks)
        self.fewest = fewest_per_round(blocks.layout)
        size = sample_size(k, self.fewest) if isinstance(self.init, str) else 1
        n_points = max(k, min(size, n_rows))
        if self.passes is None:
            self.saving = (1 + settings.n_init * (settings.max_iter + 4), 6) if settings.max_iter >= 10 else None
        else:
            size, n_points = few_passes.sample_size(blocks, k), 4 * k
        self.needs = SurveyNeeds(size, variance=settings.tol > 0, seeded_quartiles=True)
        require_memory(f"A start for {k:,} centres of {width:,} features", 8 * n_points * width, "Ask for fewer.")
        if n_rows < k:
            raise InputError(f"n_samples={n_rows} should be >= n_clusters={k}.")

    def _finish_run(self, state: KMeansState, results: list[float | Array]) -> KMeansState:
        assert state.current.centers is not None
        run = Run(state.current.centers, float(results[0]), state.current.history)
        if state.best is None or run.inertia < state.best.inertia:
            return KMeansState(state.n_finished + 1, run, labels=np.asarray(results[1]) if self.in_memory else None)
        return KMeansState(state.n_finished + 1, state.best, labels=state.labels)

    def _variance(self, job: Job) -> Array:
        """That of each feature, in the units of the centres."""
        if job.matching.distance.name == "cosine":
            return moments(*job.points(256)).variance
        assert job.census.counts.moments
        return job.origin.scaling.variance(job.census.counts.moments.variance)

    def _run(self, job: Job, number: int) -> Lloyd | FewPasses:
        settings, k = self.settings, self.settings.n_clusters
        tolerance = settings.tol * self._variance(job).mean() if settings.tol else 0.0
        if self.passes is None:
            return Lloyd(job, k, self.init, settings.max_iter, tolerance, number, self.fewest)
        max_iter = min(settings.max_iter, max(self.passes - 1, 1))  # The last pass measures the inertia.
        return FewPasses(
            job, k, self.init, max_iter, tolerance, settings.n_init, self.passes + 1, self.needs.sample_size
        )

    def _advance(self, state: KMeansState, current: LloydState) -> KMeansState:
        if self.passes != 1:
            return replace(state, current=current)
        assert current.centers is not None and current.inertia_bound is not None  # No pass is left to measure it.
        return KMeansState(1, Run(current.centers, current.inertia_bound, current.history))

    def step(self, state: KMeansState, job: Job) -> Step[KMeansState] | None:
        if state.n_finished < (self.settings.n_init if self.passes is None else 1):  # Few passes serve all starts.
            if step := self._run(job, state.n_finished).step(state.current):
                return step.inside(functools.partial(self._advance, state))
            assert state.current.centers is not None
            measure = Together(Inertia(), *[EveryNode()] * self.in_memory)
            return Step(measure, job.quantizer(state.current.centers), functools.partial(self._finish_run, state))
        if self.in_memory and state.labels is None and state.best:  # The best run came from a checkpoint.
            return Step(EveryNode(), job.quantizer(state.best.centers), lambda labels: replace(state, labels=labels))
        return None

    def outcome(self, state: KMeansState, job: Job) -> Outcome:
        assert state.best is not None
        centers, inertia, history = state.best
        if (distinct := len(np.unique(first_copies(centers, job.census.n_rows)))) < len(centers):
            warn(f"The rows have only {distinct} distinct clusters, not {len(centers)}.", ConvergenceWarning)
        fitted = FittedClusters(origin=job.origin, quantizer=job.quantizer(centers), inertia=inertia, history=history)
        return Outcome(fitted, state.labels)
