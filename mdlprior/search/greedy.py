"""Climbs to a model that no single addition, removal or swap improves."""

import numpy as np

from mdlprior.fitting.problem import Problem
from mdlprior.runtime.arrays import PAD
from mdlprior.search.findings import Scored


def climb(problem: Problem, top: int) -> tuple[Scored, int]:
    """The heaviest models met on the way, and how many were weighed."""
    space = problem.space
    kept = Scored(space.smallest, problem.log_weights(space.smallest))
    count, height = 1, -np.inf
    while kept.log_weights[0] > height:
        height, model = kept.log_weights[0], kept.models[0]
        near = space.neighbours(model[model != PAD], np.flatnonzero(space.free))
        count += len(near)
        kept = kept.join(Scored(near, problem.log_weights(near))).distinct().heaviest(top)
    return kept.heaviest(top), count
