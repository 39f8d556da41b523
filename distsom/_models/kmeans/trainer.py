"""k-means: several runs, of which the one with the least inertia is kept."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._errors import InputError, warn
from ..._execution import Blocks, require_memory
from ..._numerics import Array
from ..._numerics.rounding import first_copies
from ..._numerics.sums import moments
from ..._passes import Ask, Job, Outcome, Passes, Save, State, Together, Trainer
from ..._passes.budget import passes_after_survey
from ..._passes.node_sums import EveryRow
from ..._passes.training import SurveyNeeds
from ..._quantizer import checked_points
from ..stability import Refitting
from .fitted import FittedClusters
from .lloyd import Lloyd
from .settings import KMeansSettings
from .spread import SampleSizes, has_many_centers
from .starts import StartByPasses, StartOnSample, StartOnWorkers, minibatch_rows, n_candidates
from .sums import Inertia

_USUAL_PASSES = 6
_VARIANCE_ROWS = 1024
_MOST_EXACT = 8192  # Centres. With more, an exact pass would take longer than all the rest of a fit.


class BestOfRuns(Trainer):
    def __init__(self, settings: KMeansSettings, blocks: Blocks) -> None:
        self.settings, self.blocks, self.init = settings, blocks, settings.init
        k, width, n_rows = settings.n_clusters, len(blocks.layout.features), blocks.n_rows or 0
        if not isinstance(self.init, str):
            self.init = checked_points("init", self.init, width)
            if len(self.init) != k:
                raise InputError(f"init has {len(self.init)} centres, but n_clusters={k}.")
        is_many = has_many_centers(k, blocks)  # Then even a sample that holds every row saves most of the time.
        n_sampled = (0 if is_many else minibatch_rows(blocks, k)) if isinstance(self.init, str) else None
        self.passes = passes_after_survey(settings.n_passes, blocks, usual=_USUAL_PASSES, n_sampled=n_sampled)
        self.n_candidates = n_candidates(k, blocks.layout)
        size = self.n_candidates if isinstance(self.init, str) else 1
        n_points = max(k, min(size, n_rows))
        if self.passes is not None:
            size, n_points = minibatch_rows(blocks, k), 4 * k
        self.needs = SurveyNeeds(size, variance=settings.tol > 0, seeded_quartiles=True)
        self.sizes = SampleSizes.of(k, blocks, self.passes > 2) if is_many and self.passes is not None else None
        if self.sizes:
            share = min(self.sizes.as_read / n_rows, 1)
            self.needs, n_points = self._needs_of_many(share, 8 * k * width), k
        require_memory(f"A start for {k:,} centres of {width:,} features", 8 * n_points * width, "Ask for fewer.")
        if n_rows < k:
            raise InputError(f"n_samples={n_rows} should be >= n_clusters={k}.")

    def _needs_of_many(self, share: float, model_bytes: int) -> SurveyNeeds:
        needs = SurveyNeeds(_VARIANCE_ROWS, seeded_quartiles=True, spread_share=share)
        return needs._replace(most_passes=1 + (self.passes or 0), model_bytes=model_bytes)

    def _variance(self, job: Job) -> Array:
        """That of each feature, in the units of the centres."""
        if job.matching.distance.ignores_scale:
            return moments(*job.points(256)).variance
        if not self.needs.variance:
            return moments(*job.points(_VARIANCE_ROWS)).variance
        assert job.census.counts.moments
        return job.setup.scaling.variance(job.census.counts.moments.variance)

    def _lloyd(self, job: Job, number: int) -> Lloyd:
        settings, k = self.settings, self.settings.n_clusters
        tolerance = settings.tol * self._variance(job).mean() if settings.tol else 0.0
        if self.passes is None:
            return Lloyd(job, settings.max_iter, tolerance, StartByPasses(k, self.init, self.n_candidates, number))
        max_iter = min(settings.max_iter, max(self.passes - 1, 1))  # The last pass measures the inertia.
        starts = k, self.init, settings.n_init, self.passes + 1, minibatch_rows(self.blocks, k)
        start = StartOnWorkers(*starts, self.sizes, self.blocks.n_rows or 0) if self.sizes else StartOnSample(*starts)
        return Lloyd(job, max_iter, tolerance, start, saves_steps=self.passes > 1)  # A lone step's bound is not saved.

    def _one_run(self, job: Job, number: int, saved: State, save: Save) -> Passes[tuple[State, Array | None]]:
        """What a checkpoint holds of a finished run and, if they come at no cost, the clusters of its rows."""
        run, labels = (yield from self._lloyd(job, number).run(saved, save)), []
        if self.passes == 1:  # No pass is left to measure the inertia.
            inertia = run.inertia_bound
        elif self.blocks.table.in_memory:
            inertia, *labels = yield Ask(Together(Inertia(), EveryRow()), job.quantizer(run.centers))
        elif run.probes and len(run.centers) > _MOST_EXACT:
            inertia = yield Ask(Inertia(), job.quantizer(run.centers).probing(run.probes))
        else:
            inertia = yield Ask(Inertia(), job.quantizer(run.centers))
        found = {"cluster_centers_": run.centers, "inertia_": float(inertia), "history_": list(run.history)}
        return found, next(iter(labels), None)

    def train(self, job: Job, saved: State, save: Save) -> Passes[Outcome]:
        n_runs = self.settings.n_init if self.passes is None else 1  # Few passes try all starts on the sample.
        n_finished, best, labels = saved.get("runs", 0), saved.get("best"), None

        def save_run(state: State) -> None:
            save({**state, "runs": n_finished, "best": best})

        while n_finished < n_runs:
            found, own_labels = yield from self._one_run(job, n_finished, saved, save_run)
            if best is None or found["inertia_"] < best["inertia_"]:
                best, labels = found, own_labels
            n_finished, saved = n_finished + 1, {}
            save_run({})
        assert best is not None
        centers, history = best["cluster_centers_"], tuple(best["history_"])
        lengths = np.linalg.norm(centers, axis=1) if job.matching.distance.ignores_scale else None
        quantizer = job.quantizer(job.matching.distance.starting_rows(centers))
        if self.blocks.table.in_memory and labels is None:
            labels = yield Ask(EveryRow(), quantizer)
        if (distinct := len(np.unique(first_copies(centers, job.census.n_rows)))) < len(centers):
            warn(
                f"The rows have only {distinct} distinct cluster{'s' * (distinct > 1)}, not {len(centers)}.",
                ConvergenceWarning,
            )
        fitted = FittedClusters(
            setup=job.setup, quantizer=quantizer, inertia=best["inertia_"], history=history, mean_lengths=lengths
        )
        return Outcome(fitted, labels)


class ClusterRefitting(Refitting):
    def trainer(self, blocks: Blocks) -> Trainer:
        return BestOfRuns(KMeansSettings.parse(self.arguments("k-means||")), blocks)
