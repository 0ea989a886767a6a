"""Finds the paper's estimator: the one grid point, in any model, with the least criterion."""

from dataclasses import replace

import numpy as np

from mdlprior.fitting.gaussian.grid import Grids
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.gaussian.weights import GPriorWeights
from mdlprior.fitting.newton.laplace import LaplaceProblem
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Ints, slices, stack
from mdlprior.search.bounding import prove
from mdlprior.search.exhaustive import Exhaustive
from mdlprior.search.greedy import climb
from mdlprior.search.result import Request, Scored, SearchResult

_SHORTLISTS = (2**5, 2**9, 2**13, 2**17)
_SCAN_FLOPS = 10**9  # A grid of m columns takes an m × m singular value decomposition.
_PROOF_WORK = 6e8
_SHORTLIST_WORK = 5e8


def best_point_model(findings: SearchResult, request: Request) -> tuple[Ints, bool]:
    """The model that holds the best point, and whether that is proven."""
    problem = findings.problem
    if isinstance(problem, GaussianProblem):
        return _by_bounds(problem, findings, request)
    if isinstance(problem, LaplaceProblem):
        return _by_climbing(problem, findings), False
    return findings.best.models[0], False  # Under criterion [11], a model is its best point.


def _by_climbing(problem: LaplaceProblem, findings: SearchResult) -> Ints:
    """Descend the grids of the heavy models, then of the neighbours of the winner."""
    space, winner, least = problem.space, findings.best.models[0], np.inf
    count = int(np.clip(_SHORTLIST_WORK / problem.work(len(winner)), 16, 1024))
    heavy = findings.ensemble.models[np.argsort(-findings.ensemble.weights, kind="stable")[:count]]
    models, seen = stack([winner[None], heavy]), np.empty(0, dtype=int)
    while len(models := models[~np.isin(space.keys(models), seen)]):
        floors, seen = problem.unrounded(models), np.append(seen, space.keys(models))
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
    problem: GaussianProblem, findings: SearchResult, request: Request
) -> tuple[Ints, bool]:
    """Rank the models by a bound on their best point, and scan their grids until it is too low."""
    weights, space = problem.weights, problem.space
    assert isinstance(weights, GPriorWeights)
    grids = Grids(weights.reduction, weights.code)
    bounding = replace(problem, evidence=weights.peak_evidence, grids=None)
    winner, best = findings.best.models[0], -np.inf
    width = space.model_columns(findings.best.models).shape[1] + 1
    step, budget = min(problem.batch_size(width), 64), max(_SCAN_FLOPS // width**3, 8)
    for length in _SHORTLISTS[findings.report.exact :]:  # Enumeration costs as much for any length.
        ranked, is_proven = _shortlist(bounding, findings, request._replace(top=length))
        for rows in slices(len(ranked.models), step):
            if ranked.log_weights[rows.start] <= best:
                return winner, is_proven
            if budget <= 0:
                return winner, False
            models, budget = ranked.models[rows], budget - step
            masses = grids.scan(space.model_columns(models), summing=False).log_mass
            masses -= weights.constant + space.costs(models)
            if masses.max() > best:
                winner, best = models[masses.argmax()], masses.max()
        if len(ranked.models) < length or not is_proven:
            return winner, is_proven
    return winner, False


def _shortlist(
    bounding: GaussianProblem, findings: SearchResult, request: Request
) -> tuple[Scored, bool]:
    """The models with the highest bounds, proven so if the search proved its own best model."""
    if findings.report.exact:
        return Exhaustive().run(bounding, request).best, True
    known = findings.best.models
    ranked = climb(bounding, request.top, starts=request.starts)[0].join(
        Scored(known, bounding.log_weights(known))
    )
    ranked = ranked.distinct(bounding.space).heaviest(request.top)
    if not findings.report.map_is_proven:
        return ranked, False
    ranked, _, is_proven = prove(bounding, ranked, request, _PROOF_WORK)
    return ranked, is_proven
