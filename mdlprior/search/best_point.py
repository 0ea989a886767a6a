"""Finds the paper's estimator: the one grid point, in any model, with the least criterion."""

import numpy as np

from mdlprior.fitting.problem import LeastSquaresProblem, Problem
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Ints, slices, stack
from mdlprior.search.bounding import prove
from mdlprior.search.exhaustive import Exhaustive
from mdlprior.search.greedy import climb
from mdlprior.search.result import Request, Scored, SearchResult

_SHORTLISTS = (2**5, 2**9, 2**13, 2**17)  # Each repeats a search, so they grow fast.
_SCAN_FLOPS = 10**9  # A grid of m columns takes an m × m singular value decomposition.
# In nanoseconds: a proof is worth a short wait, and the point stands without one.
_PROOF_WORK = 6e8
_SHORTLIST_WORK = 5e8  # In nanoseconds: half a second of fits for the models to descend.


def best_point_model(found: SearchResult, request: Request) -> tuple[Ints, bool]:
    """The model that holds the best point, and whether that is proven."""
    if squares := found.problem.least_squares:
        return _by_bounds(squares, found, request)
    return _by_climbing(found.problem, found), False


def _by_climbing(problem: Problem, found: SearchResult) -> Ints:
    """Descend the grids of the heavy models, then of the neighbours of the winner."""
    space, winner, least = problem.space, found.best.models[0], np.inf
    count = int(np.clip(_SHORTLIST_WORK / problem.work(len(winner)), 16, 1024))
    heavy = found.ensemble.models[np.argsort(-found.ensemble.weights, kind="stable")[:count]]
    models, seen = stack([winner[None], heavy]), np.empty(0, dtype=int)
    while len(models := models[~np.isin(space.keys(models), seen)]):
        floors, seen = problem.unrounded(models), np.append(seen, space.keys(models))
        if floors is None:
            break
        for i in np.argsort(floors, kind="stable")[:count]:
            if floors[i] - 1 >= least:
                break
            grid = problem.grid(models[i])
            if (nats := float(grid.bits(grid.best)[0]) * LN2) < least:
                winner, least = models[i], nats
        if space.listed is None and space.free.any():
            models = space.flips(winner[winner != PAD])
    return winner


def _by_bounds(
    problem: LeastSquaresProblem, found: SearchResult, request: Request
) -> tuple[Ints, bool]:
    """Rank the models by a bound on their best point, and scan their grids until it is too low."""
    space, bounding = problem.space, problem.best_point_bounds()
    winner, best = found.best.models[0], -np.inf
    width = space.model_columns(found.best.models).shape[1] + 1
    step, budget = min(problem.batch_size(width), 64), max(_SCAN_FLOPS // width**3, 8)
    for length in _SHORTLISTS[found.report.exact :]:  # Enumeration costs as much for any length.
        ranked, is_proven = _shortlist(bounding, found, request._replace(top=length))
        for rows in slices(len(ranked.models), step):
            if ranked.log_weights[rows.start] <= best:
                return winner, is_proven
            if budget <= 0:
                return winner, False
            models, budget = ranked.models[rows], budget - step
            masses = problem.best_point_masses(models)
            if masses.max() > best:
                winner, best = models[masses.argmax()], masses.max()
        if len(ranked.models) < length or not is_proven:
            return winner, is_proven
    return winner, False


def _shortlist(
    bounding: LeastSquaresProblem, found: SearchResult, request: Request
) -> tuple[Scored, bool]:
    """The models with the highest bounds, proven so if the search proved its own best model."""
    if found.report.exact:
        return Exhaustive().run(bounding, request).best, True
    ranked = climb(bounding, request.top, starts=request.starts)[0]
    ranked = ranked.join(Scored.of(bounding, found.best.models))
    ranked = ranked.distinct(bounding.space).heaviest(request.top)
    if not found.report.map_is_proven:
        return ranked, False
    ranked, _, is_proven = prove(bounding, ranked, request, _PROOF_WORK)
    return ranked, is_proven
