"""Finds the paper's estimator: the one grid point, in any model, with the least criterion."""

from dataclasses import replace

import numpy as np

from mdlprior.fitting.criteria import DescriptionLength
from mdlprior.fitting.grid import Grids
from mdlprior.fitting.problem import Problem
from mdlprior.runtime.arrays import Ints, slices
from mdlprior.search.bounding import prove
from mdlprior.search.exhaustive import Exhaustive
from mdlprior.search.findings import Findings, Request, Scored
from mdlprior.search.greedy import climb

_SHORTLISTS = (2**5, 2**9, 2**13, 2**17)
_SCAN_FLOPS = 10**9  # A grid of m columns takes an m × m singular value decomposition.
_PROOF_NODES = 3 * 10**6


def best_point_model(findings: Findings, request: Request) -> tuple[Ints, bool]:
    """The model that holds the best point, and whether that is proven.

    Models are ranked by a bound on their best point. Their grids are then scanned in turn, until
    the bound falls below the best point found.
    """
    problem = findings.problem
    criterion, space = problem.criterion, problem.space
    assert isinstance(criterion, DescriptionLength)
    grids = Grids(criterion.reduction, criterion.code)
    bounding = replace(problem, evidence=criterion.peak_evidence, grids=None)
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
            masses -= criterion.constant + space.costs(models)
            if masses.max() > best:
                winner, best = models[masses.argmax()], masses.max()
        if len(ranked.models) < length or not is_proven:
            return winner, is_proven
    return winner, False


def _shortlist(bounding: Problem, findings: Findings, request: Request) -> tuple[Scored, bool]:
    """The models with the highest bounds, proven so if the search proved its own best model."""
    if findings.report.exact:
        return Exhaustive().run(bounding, request).best, True
    known = findings.best.models
    ranked = climb(bounding, request.top)[0].join(Scored(known, bounding.log_weights(known)))
    ranked = ranked.distinct(bounding.space).heaviest(request.top)
    if not findings.report.map_is_proven:
        return ranked, False
    ranked, _, is_proven = prove(bounding, ranked, request, _PROOF_NODES)
    return ranked, is_proven
