"""Least squares whose weights are near those of a problem for Newton's method."""

import numpy as np

from mdlprior.fitting.gaussian.grams import Gram
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.newton.rows import INTERCEPT, LOG_SIGMA, SLOPES

_MOST_SQUARED_SCORE = 1e10  # Beyond it the fit is all but exact, and rounding blurs the quadratic.


def quadratic_gram(regression: Regression, lam: float) -> Gram | None:
    """It rests on the loss's expansion about the fit on all the columns, where there is one."""
    solver = regression.solver
    if solver.expansion is None or solver.guide is None:
        return None
    hessian, gradient = solver.expansion.hessian / lam, solver.expansion.gradient / lam
    shared = [LOG_SIGMA, INTERCEPT] if regression.loss.has_sigma else [INTERCEPT]
    along = hessian[SLOPES:, shared] @ np.linalg.pinv(hessian[np.ix_(shared, shared)])
    products = hessian[SLOPES:, SLOPES:] - along @ hessian[shared, SLOPES:]
    gram = Gram(products, along @ gradient[shared] - gradient[SLOPES:])
    curvature = regression.loss.kink_curvature(regression.reference_values)
    if curvature is not None:
        vectors = regression.reduction.columns
        even = vectors @ vectors.T * (curvature / lam)
        gram = Gram(even, gram.pulls + (even - products) @ solver.guide[SLOPES:])
    squared_score = np.square(gram.pulls / gram.lengths).max(initial=0)
    return gram if squared_score < _MOST_SQUARED_SCORE else None
