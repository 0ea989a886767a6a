"""A least-squares problem whose weights are near those of a problem for Newton's method."""

import numpy as np

from mdlprior.distortions.absolute import Absolute
from mdlprior.fitting.gaussian.grams import Gram
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.laplace import LaplaceProblem
from mdlprior.fitting.newton.likelihood import LikelihoodProblem
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.newton.rows import INTERCEPT, LOG_SIGMA, SLOPES
from mdlprior.fitting.newton.step import SEPARATED
from mdlprior.fitting.problem import Problem
from mdlprior.runtime.arithmetic import LN2

_NEAR = 0.3  # The share of the residuals that give their density at 0.


def quadratic(problem: Problem) -> GaussianProblem | None:
    """It rests on the loss's expansion about the fit on all the columns, where there is one."""
    if not isinstance(problem, LaplaceProblem | LikelihoodProblem):
        return None
    regression, expansion = problem.regression, problem.regression.solver.expansion
    if expansion is None:
        return None
    if isinstance(problem, LikelihoodProblem) and not problem.space.is_redundant:
        states = regression.solver.fit(regression.pilot[None], regression.flat).states
        if states[0] == SEPARATED:  # Then many models may have a likelihood of nearly 1.
            return None
    hessian, gradient = (
        part / problem.penalty.lam for part in (expansion.hessian, expansion.gradient)
    )
    shared = [LOG_SIGMA, INTERCEPT] if regression.loss.has_sigma else [INTERCEPT]
    along = hessian[SLOPES:, shared] @ np.linalg.pinv(hessian[np.ix_(shared, shared)])
    products = hessian[SLOPES:, SLOPES:] - along @ hessian[shared, SLOPES:]
    gram = Gram(products, along @ gradient[shared] - gradient[SLOPES:])
    if isinstance(regression.loss, Absolute):  # A few rows hold its curvature, so take their mean.
        assert regression.solver.guide is not None
        vectors, slopes = regression.reduction.columns, regression.solver.guide[SLOPES:]
        even = vectors @ vectors.T * (_kink_curvature(regression) / problem.penalty.lam)
        gram = Gram(even, gram.pulls + (even - products) @ slopes)
    if not np.square(gram.pulls / gram.lengths).max(initial=0) < 1e10:
        return None
    if isinstance(problem, LikelihoodProblem):
        no_prior = np.zeros(1), np.full(1, np.inf)
        return gram.problem(problem.space, *no_prior, problem.max_columns, problem.column_price)
    g, g_bits = problem.code.g_code
    gains = g * np.median(gram.lengths * problem.code.unit) ** 2
    return gram.problem(problem.space, -g_bits * LN2, gains, problem.max_columns)


def _kink_curvature(regression: Regression) -> float:
    """Twice the residuals' density at 0, without those that the pilot fit has drawn there."""
    (columns, params), response = regression.reference, regression.rows.response
    sizes = np.abs(response.values - regression.rows.predictor(columns, params))
    drawn = min((len(columns) + 1) / regression.n, 0.5)
    reach = float(response.quantiles(sizes, drawn + _NEAR * (1 - drawn)))
    return _NEAR / max(reach, regression.loss.formula.blur)
