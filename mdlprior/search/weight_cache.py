"""Weighs models for a search that meets them again and again."""

import numpy as np

from mdlprior.fitting.problem import ModelScorer
from mdlprior.runtime.arrays import PAD, Ints, slices, tidy
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import Scored

_REMEMBERED = 2**20  # Log weights. Past that, about 100 MB, all but the kept are forgotten.
_THREAD_WORK, _EXECUTOR_WORK = 2e6, 5e8  # The least that repays each.


class WeightCache[P: ModelScorer]:
    """It fits only the models not met before, and keeps the heaviest `room` of them."""

    def __init__(self, problem: P, room: int, workers: Workers | None = None) -> None:
        self.problem, self.room = problem, room
        self.workers = workers and workers.silent()
        self.kept = Scored(problem.space.smallest[:0], np.empty(0))
        self.n_fitted, self.work = 0, 0.0
        self._log_weights: dict[int, float] = {}

    def __call__(self, models: Ints) -> Scored:
        if len(self._log_weights) > _REMEMBERED:
            keys = self.problem.space.keys(self.kept.models).tolist()
            self._log_weights = dict(zip(keys, self.kept.log_weights.tolist(), strict=True))
        keys, known = self.problem.space.keys(models).tolist(), self._log_weights
        new = {key: row for row, key in enumerate(keys) if key not in known}
        if new:
            fresh = self._fit(models[list(new.values())])
            known.update(zip(new, fresh.log_weights.tolist(), strict=True))
            self.kept = self.kept.join(fresh).heaviest(self.room)
        return Scored(models, np.array([known[key] for key in keys]))

    def _fit(self, models: Ints) -> Scored:
        problem, width = self.problem, self.problem.space.mean_width * (models != PAD).sum()
        work = len(models) * problem.work(width / len(models))
        self.n_fitted, self.work = self.n_fitted + len(models), self.work + work
        if self.workers is None or work < _THREAD_WORK:
            return Scored.of(problem, models)
        n_parts = 2 * min(int(work / _THREAD_WORK), 16)  # The same, whatever the threads.
        parts = [tidy(models[rows]) for rows in slices(len(models), -(-len(models) // n_parts))]
        workers = self.workers if work > _EXECUTOR_WORK else self.workers.local()
        log_weights = workers.map(problem.log_weights, parts, len(parts), "")
        return Scored(models, np.concatenate(list(log_weights)))
