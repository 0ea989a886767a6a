"""With many rows, chains run on a quadratic stand-in for the loss, and true fits correct them."""

from dataclasses import replace

import numpy as np

from mdlprior.fitting.newton.problem import NewtonProblem
from mdlprior.fitting.problem import Problem
from mdlprior.runtime.arrays import PAD, stack
from mdlprior.search.findings import Ensemble, Findings, Request, Scored
from mdlprior.search.greedy import climb
from mdlprior.search.weigher import Weigher

_LEAST_SAVING = 8
_MOST_SPREAD = 0.2  # In nats, of the true log weights about the stand-in's.
_CHECK_WORK, _CHECK_SIZES = 5e8, (2**8, 2**13)


class StandIn:
    def __init__(self, problem: NewtonProblem, rough: Problem, n_known: int, request: Request):
        self.problem, self.rough, self.request = problem, rough, request
        self.weigh = Weigher(problem, request.top, request.workers)
        self.known = climb(rough, n_known, 2)[0]

    @classmethod
    def of(cls, problem: Problem, n_known: int, request: Request) -> "StandIn | None":
        """One that saves work, and that agrees with true fits in and around its best model."""
        if not isinstance(problem, NewtonProblem) or (rough := problem.rough()) is None:
            return None
        width = problem.column_range.stop / 2
        if problem.work(width) < _LEAST_SAVING * rough.work(width):
            return None
        stand_in, space = cls(problem, rough, n_known, request), problem.space
        known = stand_in.known.models
        exact = stand_in.weigh(stack([known, space.flips(known[0][known[0] != PAD])])).distinct(
            space
        )
        guessed = Scored(exact.models, rough.log_weights(exact.models))
        gap = np.abs(exact.shares - guessed.shares).sum()
        return stand_in if gap < _MOST_SPREAD / 2 else None

    def corrected(self, found: Findings) -> Findings | None:
        """The findings reweighted to the true fits, unless the two disagree too much."""
        problem, space = self.problem, self.problem.space
        work = problem.work(space.model_columns(found.best.models[:1]).shape[1])
        models, weights = found.members.thinned(int(np.clip(_CHECK_WORK / work, *_CHECK_SIZES)))
        gaps = self.weigh(models).log_weights - self.rough.log_weights(models)
        centre = weights @ gaps
        if not np.isfinite(centre) or weights @ (gaps - centre) ** 2 > _MOST_SPREAD**2:
            return None
        tilted = weights * np.exp(gaps - centre)
        log_total, tilted = found.log_total + centre + np.log(tilted.sum()), tilted / tilted.sum()
        shift = space.inclusion(models, tilted) - space.inclusion(models, weights)
        inclusion = np.clip(found.inclusion + shift, 0, 1)
        shares = inclusion[: space.n_terms]
        is_sampled = (weights == weights.min()) & (len(models) < len(found.members.models))
        variances = np.square(tilted - weights)[is_sampled].sum() * np.abs(shares * (1 - shares))
        self.weigh(found.best.models)
        return replace(
            found,
            problem=problem,
            best=self.weigh.kept,
            log_total=max(log_total, self.weigh.kept.log_total),
            inclusion=inclusion,
            inclusion_error=np.sqrt(found.inclusion_error**2 + variances),
            members=Ensemble(models, tilted).matching(shares),
        )
