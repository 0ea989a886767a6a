"""Samples a least-squares stand-in, which is far faster, and corrects the draws by true fits."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.problem import NewtonProblem
from mdlprior.fitting.problem import Problem
from mdlprior.runtime.arrays import PAD, Floats, indicators, stack
from mdlprior.search.greedy import climb
from mdlprior.search.result import Ensemble, Request, Scored, SearchResult
from mdlprior.search.sampling.chains import RECORDS
from mdlprior.search.weigher import Weigher

_PILOT_ERROR = 0.02
_CHECK_WORK, _CHECK_SIZES = 1e9, (2**8, 2**14)
_SECOND_CHECK = 8
_MOST_RATIO = 20
_MOST_SPREAD = 0.6  # The sd of the true weights over the stand-in's, beyond which it is dropped.
_ROUGH_SLACK = 5  # Where the true weights are rough themselves, they scatter about any stand-in.
_CLIMBING_WORK, _RIVALS = 2e5, 100


def by_stand_in(
    problem: Problem,
    sample: Callable[[GaussianProblem, float], SearchResult],
    error: float,
    request: Request,
) -> SearchResult | None:
    """SearchResult from draws of the stand-in, unless there is none or it proves too far off."""
    space = problem.space
    rough = problem.stand_in() if isinstance(problem, NewtonProblem) else None
    if rough is None:
        return None
    weigh, found = Weigher(problem, request.top, request.workers), sample(rough, _PILOT_ERROR)
    work = problem.work(space.model_columns(found.best.models[:1]).shape[1])
    size = int(np.clip(_CHECK_WORK / work, *_CHECK_SIZES))
    pilot, gaps = _checked(found, size // 8, weigh)
    if not len(gaps):
        return None
    term_costs = space.term_costs - _by_term(pilot, gaps, space.n_terms) * space.free
    rough = replace(rough, space=replace(space, term_costs=term_costs))

    found = sample(rough, 0.7 * error)
    is_to_blame = found.inclusion_error.max(initial=0) <= 0.77 * error and not space.is_redundant
    for count in (size, _SECOND_CHECK * size):
        corrected = _corrected(found, count, weigh, error, work < _CLIMBING_WORK)
        if corrected is None or corrected.report.converged or not is_to_blame:
            return corrected
    return None


def _corrected(
    found: SearchResult, size: int, weigh: Weigher, error: float, may_climb: bool
) -> SearchResult | None:
    """The stand-in's findings, reweighted by true fits of about so many of its draws."""
    problem: Any = weigh.problem
    rough, space = found.problem, problem.space
    drawn, gaps = _checked(found, size, weigh)
    if not len(gaps):
        return None
    models, weights = drawn
    centre = Scored(models, gaps + np.log(weights)).log_total
    ratios = np.exp(gaps - centre)
    if space.is_redundant:  # Such chains need not mix, so no one draw may take over.
        ratios = np.minimum(ratios, _MOST_RATIO)
        ratios /= weights @ ratios
    tilted, spread = Ensemble(models, weights * ratios), np.sqrt(weights @ (ratios - 1) ** 2)
    log_total = found.log_total + centre

    # A quadratic can miss a term that all but separates the classes, or a far-off mode.
    best = weigh(found.best.models).heaviest(1).models[0]
    rivals = [space.smallest, space.flips(best[best != PAD])]
    if not space.is_redundant and may_climb:
        rivals.append(climb(problem, _RIVALS, patience=1)[0].models)
    near = weigh(stack(rivals)).distinct(space)
    guessed = rough.log_weights(near.models) - found.log_total
    slack = _ROUGH_SLACK if 0 < problem.least_error <= error else 1
    excess = np.exp(np.minimum(near.log_weights - log_total, 0)) - 2 * slack * np.exp(guessed)
    is_far = spread > slack * _MOST_SPREAD or np.maximum(excess, 0).sum() > error
    if is_far and not space.is_redundant:
        return None

    inclusion = np.clip(found.inclusion + space.inclusion(*tilted) - space.inclusion(*drawn), 0, 1)
    shares = inclusion[: space.n_terms]
    grain = 1.5 / RECORDS + (weights.min() if len(models) < len(found.members.models) else 0)
    by_term = (weights * (ratios - 1) ** 2) @ (indicators(models, space.n_terms) - shares) ** 2
    variances = grain * np.maximum(by_term, spread**2 * shares * (1 - shares))
    errors = np.sqrt(found.inclusion_error**2 + (variances + (spread * grain) ** 2) * space.free)
    return replace(
        found,
        report=replace(found.report, converged=bool(errors.max(initial=0) <= 1.1 * error)),
        problem=problem,
        best=weigh.kept,
        log_total=max(log_total, weigh.kept.log_total),
        inclusion=inclusion,
        inclusion_error=errors,
        members=tilted.matching(shares),
    )


def _checked(found: SearchResult, size: int, weigh: Weigher) -> tuple[Ensemble, Floats]:
    """About so many draws that can be fitted, and how much their true log weights are greater."""
    models, weights = found.members.thinned(size)
    exact, rough = weigh(models).log_weights, found.problem.log_weights(models)
    fit = np.isfinite(exact + rough)
    return Ensemble(models[fit], weights[fit] / (weights[fit].sum() or 1)), exact[fit] - rough[fit]


def _by_term(drawn: Ensemble, gaps: Floats, n_terms: int) -> Floats:
    """What each term adds to the gaps, by a regression that shrinks towards a common value."""
    held = indicators(drawn.models, n_terms).astype(float)
    held = np.column_stack([held, 3 * held.sum(axis=1)])
    held -= drawn.weights @ held
    weighted = held.T * drawn.weights
    slopes = np.linalg.solve(weighted @ held + np.eye(n_terms + 1) / len(gaps), weighted @ gaps)
    return slopes[:-1] + 3 * slopes[-1]
