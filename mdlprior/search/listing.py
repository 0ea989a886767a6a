"""Enumerates any list by naming its models in batches and fitting each one."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from mdlprior.fitting.problem import Problem
from mdlprior.runtime.arrays import Ints
from mdlprior.search.findings import Request, Scored
from mdlprior.search.tally import Ledger, Sampled, Tally, sample_rate

_WEIGHTLESS = 1e-40


def work(problem: Problem) -> float:
    """The cost of listing, in the nanoseconds of a typical core."""
    width = problem.column_range.stop
    fit = 600 + 60 * width + 0.5 * width * len(problem.reduction.response)
    summing = 0 if problem.grids is None else 12_000 * width
    return min(problem.space.n_models, 10**100) * (fit + summing)


def tallies(problem: Problem, request: Request, ledger: Ledger) -> Iterator[Tally | None]:
    size = problem.batch_size(problem.column_range.stop)
    return request.workers.map(
        partial(_tally, problem, request.top),
        enumerate(problem.space.batches(size)),
        math.ceil(problem.space.n_models / size),
        "Weighing models",
    )


def _tally(problem: Problem, top: int, batch: tuple[int, Ints]) -> Tally | None:
    number, models = batch
    scored = Scored(models, problem.log_weights(models))
    log_total = scored.log_total
    if log_total == -np.inf:
        return None
    weights = np.exp(scored.log_weights - log_total)
    weights /= weights.sum()
    priorities = scored.log_weights + np.random.default_rng(number).exponential(size=len(models))
    return Tally(
        log_total,
        problem.space.inclusion(models, weights),
        problem.moments(models, np.where(weights > _WEIGHTLESS, weights, 0)),
        scored.heaviest(top),
        Sampled(scored, priorities).above(
            log_total - math.log(sample_rate(problem.space.n_models))
        ),
        int(np.isfinite(scored.log_weights).sum()),
    )
