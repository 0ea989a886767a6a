"""The sampling search: from the chains' draws to its result."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mdlprior.fitting.gaussian.neighbourhood import Screen
from mdlprior.fitting.problem import ModelScorer
from mdlprior.fitting.space import Space
from mdlprior.messages import SearchWarning, check_between, check_integer, warn
from mdlprior.runtime.arrays import Floats, tidy
from mdlprior.search.base import Search
from mdlprior.search.bounding import prove
from mdlprior.search.greedy import climb, fitting_starts
from mdlprior.search.result import Ensemble, Request, Scored, SearchReport, SearchResult
from mdlprior.search.sampling import normaliser
from mdlprior.search.sampling.chains import TOLERANCE, Chains, StoppingRule
from mdlprior.search.sampling.stand_in import by_stand_in
from mdlprior.search.sampling.walkers import Walkers
from mdlprior.search.weight_cache import WeightCache

_KNOWN_MODELS = 100  # From a climb: enough for starts that lie apart, and a floor for the total.
_MOST_CHAINS = 1024  # Far more than any machine gains by. It catches a mistaken argument.
_MOST_WORK = 3e10  # In nanoseconds: half a minute, the longest wait that a default should ask.
_SERIES_WORK = 5e4  # Times a model's squared size, as a sweep's cost is: so, about fixed sweeps.
_PROOF_WORK = 6e7  # Proving the best model may cost this, and a fraction of the sampling.
# Each member is refitted for averages: half a second's worth, between sizes that bound the noise
# and the memory.
_ENSEMBLE_WORK, _ENSEMBLE_SIZES = 5e8, (2**11, 2**14)


@dataclass(frozen=True)
class Sampling(Search):
    """Estimate weights and averages over the whole list, by Markov chain Monte Carlo.

    Parameters
    ----------
    error
        Sampling goes on until no inclusion probability has a larger standard error.
    chains
        The number of chains. It does not depend on `n_jobs`, so neither does the answer.
    max_sweeps
        The budget, in passes over the terms by all chains together. By default it is as many as
        a typical core makes in half a minute, by a count of the work.
    """

    error: float = 0.004
    chains: int = 8
    max_sweeps: int | None = None

    name = "sample"
    needs_closed_form = True
    follows_weight = True
    warns: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_between("error", self.error, 0, 1)
        check_integer("chains", self.chains, 2, _MOST_CHAINS)
        if self.max_sweeps is not None:
            check_integer("max_sweeps", self.max_sweeps, self.chains)

    @classmethod
    def suited_to(cls, problem: ModelScorer) -> Sampling:
        if problem.space.is_redundant:
            return SeriesSampling()
        return cls(max(cls.error, problem.least_error))

    def run[P: ModelScorer](self, problem: P, request: Request) -> SearchResult[P]:
        found = by_stand_in(problem, self._sample, self.error, request)
        found = found or self._sample(problem, self.error, request)
        report, max_error = found.report, float(found.inclusion_error.max(initial=0))
        if not report.converged and self.warns:
            self._warn(report.sweeps, max_error, is_crowded=max_error <= TOLERANCE * self.error)
        work = _PROOF_WORK + found.work / 5
        proven, _, is_proven = prove(problem, found.best, request._replace(top=1), work)
        best = proven.join(found.best).distinct(problem.space).heaviest(request.top)
        report = replace(report, map_is_proven=is_proven, max_error=max_error)
        best = best._replace(models=tidy(best.models))
        log_total = max(found.log_total, best.log_total)
        return replace(found, report=report, best=best, log_total=log_total)

    def _sample[P: ModelScorer](
        self, problem: P, error: float, request: Request
    ) -> SearchResult[P]:
        space, squares = problem.space, problem.least_squares
        goal = StoppingRule(error, self.chains, self.max_sweeps, self._work(request))
        screen = Screen(squares) if squares else None
        if request.starts is None:
            known = climb(problem, _KNOWN_MODELS, 2, screen)[0]
        else:
            known = fitting_starts(problem, request.starts)
        if screen:
            chains: Chains | Walkers = Chains(screen, known, goal, request)
        else:
            chains = Walkers(problem, known, goal, request)
        for _ in request.workers.track(chains.rounds(), None, "Sampling models"):
            pass
        inclusion, errors = chains.estimates()
        halves = chains.draws()
        for is_rescored in (False, True):
            draws = halves[0][0].join(halves[1][0])
            seen = known.join(chains.met).join(draws).distinct(space)
            models, rough = seen.heaviest(request.top)
            best = Scored.of(problem, models)
            if is_rescored or np.abs(rough - best.log_weights).max() < 1:
                break
            # Rounding has misjudged some draws, and the total must not rest on that.
            halves = [(WeightCache(problem, 1)(half.models), shares) for half, shares in halves]
        log_total = normaliser.log_total(problem, known, halves, inclusion, request.seed)
        report = SearchReport(
            self.name,
            False,
            False,
            space.n_models,
            len(seen.models),
            chains=self.chains,
            sweeps=chains.n_sweeps,
            r_hat=chains.r_hat,
            converged=bool(errors.max(initial=0) <= TOLERANCE * self.error)
            and not chains.is_crowded,
        )
        shares = np.concatenate([weights for _, weights in halves])
        size = int(np.clip(_ENSEMBLE_WORK / problem.work(draws.models.shape[1]), *_ENSEMBLE_SIZES))
        ensemble = Ensemble.of_draws(space, draws.models, shares).thinned(size).matching(inclusion)
        best, log_total = best.heaviest(request.top), max(log_total, seen.log_total)
        inclusion = np.append(inclusion, _input_inclusion(space, ensemble, inclusion))
        return SearchResult(
            problem, report, best, log_total, inclusion, errors, ensemble, work=chains.work
        )

    def _work(self, request: Request) -> float:
        return _MOST_WORK

    def _warn(self, sweeps: int, max_error: float, is_crowded: bool) -> None:
        needed = int(float(f"{sweeps * max(1.5 * (max_error / self.error) ** 2, 2):.2g}"))
        advice = f"For more, set search=mp.Sampling(max_sweeps={needed:_})."
        if is_crowded:
            advice = (
                "The models fill the room that they have: use a sparser prior, or fewer columns."
            )
        warn(
            f"Sampling stopped after {sweeps:,} sweeps, with a standard error of {max_error:.2g} "
            f"in inclusion, where the goal was {self.error:g}. {advice}",
            SearchWarning,
        )


@dataclass(frozen=True)
class SeriesSampling(Sampling):
    """A series' terms stand in for each other, so the goal is loose."""

    error: float = 0.03

    warns = False

    def _work(self, request: Request) -> float:
        width = 20 if request.starts is None else request.starts.shape[1]
        return _SERIES_WORK * (10 + width) ** 2


def _input_inclusion(space: Space, ensemble: Ensemble, inclusion: Floats) -> Floats:
    """That of the input's likeliest term, plus the share of the draws that use it without that."""
    counted = space.inclusion(*ensemble)
    order = np.argsort(inclusion[space.inputs.owners], kind="stable")
    likeliest = np.zeros(space.n_inputs, dtype=int)
    likeliest[space.inputs.items[order]] = space.inputs.owners[order]
    return np.minimum(inclusion[likeliest] + (counted[space.n_terms :] - counted[likeliest]), 1)
