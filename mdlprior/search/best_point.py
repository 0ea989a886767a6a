"""Finds the paper's estimator: the one grid point, in any model, with the least criterion."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdlprior.fitting.criteria import DescriptionLength
from mdlprior.fitting.grid import Grids
from mdlprior.fitting.problem import Problem
from mdlprior.runtime.arrays import Ints, slices
from mdlprior.search.findings import Scored

_SHORTLISTS = (2**9, 2**13, 2**17)


def best_point_model(
    problem: Problem, shortlist: Callable[[Problem, int], tuple[Scored, bool]]
) -> tuple[Ints, bool]:
    """The model that holds the best point, and whether that is proven.

    `shortlist` ranks the models by a bound on their best point, and says if its ranking is proven.
    Their grids are then scanned in turn, until the bound falls below the best point found.
    """
    criterion, space = problem.criterion, problem.space
    assert isinstance(criterion, DescriptionLength)
    grids = Grids(criterion.reduction, criterion.code)
    bounding = replace(problem, evidence=criterion.peak_evidence, grids=None)
    winner, best = space.smallest[0], -np.inf
    for length in _SHORTLISTS:
        ranked, is_proven = shortlist(bounding, length)
        step = min(problem.batch_size(problem.column_range.stop), 64)
        for rows in slices(len(ranked.models), step):
            if ranked.log_weights[rows.start] <= best:
                return winner, is_proven
            models = ranked.models[rows]
            masses = grids.scan(space.model_columns(models), summing=False).log_mass
            masses -= criterion.constant + space.costs(models)
            if masses.max() > best:
                winner, best = models[masses.argmax()], masses.max()
        if len(ranked.models) < length or not is_proven:
            return winner, is_proven
    return winner, False
