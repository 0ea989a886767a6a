"""A least-squares problem whose weights are near those of a problem for Newton's method."""

import math

import numpy as np

from mdlprior.fitting.gaussian.criteria import PenalisedLikelihood
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.laplace import LaplaceProblem
from mdlprior.fitting.newton.likelihood import LikelihoodProblem
from mdlprior.fitting.newton.rows import LEVEL, LOG_SIGMA, SLOPES
from mdlprior.fitting.problem import Problem
from mdlprior.fitting.reduction import Reduction
from mdlprior.runtime.arithmetic import LN2

_SURE = 1000  # So many times more rows than the signal needs make the noise variance a known one.


def quadratic(problem: Problem) -> GaussianProblem | None:
    """It rests on the loss's expansion about the fit on all the columns, where there is one."""
    if not isinstance(problem, LaplaceProblem | LikelihoodProblem):
        return None
    setting, expansion = problem.setting, problem.setting.solver.expansion
    if expansion is None:
        return None
    hessian, gradient = (
        part / problem.penalty.lam for part in (expansion.hessian, expansion.gradient)
    )
    shared = [LOG_SIGMA, LEVEL] if setting.loss.has_sigma else [LEVEL]
    along = hessian[SLOPES:, shared] @ np.linalg.pinv(hessian[np.ix_(shared, shared)])
    gram = hessian[SLOPES:, SLOPES:] - along @ hessian[shared, SLOPES:]
    lengths = np.sqrt(np.maximum(np.diagonal(gram), 1e-100))
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    roots = np.sqrt(np.where(values > 1e-13, values, 0))
    pulls = (along @ gradient[shared] - gradient[SLOPES:]) / lengths @ vectors
    response = np.divide(pulls, roots, np.zeros(len(roots)), where=roots > 0)
    n = _SURE * (response @ response + _SURE)
    if not n < 1e13:
        return None
    response = np.append(response, math.sqrt(n))
    columns = np.column_stack([vectors * roots, np.zeros(len(roots))])
    ones = np.ones(len(roots))
    data = Reduction(columns, response / np.linalg.norm(response), 0 * ones, ones, 0, 1, n, True)

    criterion = PenalisedLikelihood(data, "bic", problem.max_columns)
    evidence = criterion.evidence._replace(column_costs=np.array([problem.column_price]))
    if isinstance(problem, LaplaceProblem):
        g, g_bits = problem.code.g_code
        gains = g * np.median(lengths * problem.code.unit) ** 2
        evidence = evidence._replace(
            log_priors=-g_bits * LN2, column_costs=np.log1p(gains) / 2, shrinks=1 / (1 + gains)
        )
    return GaussianProblem(
        problem.space, criterion, evidence._replace(max_columns=problem.max_columns)
    )
