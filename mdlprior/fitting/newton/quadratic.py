"""Least squares whose weights are near those of a problem for Newton's method."""

import numpy as np

from mdlprior.fitting.gaussian.grams import Gram
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.newton.rows import INTERCEPT, LOG_SIGMA, SLOPES

_MOST_SQUARED_SCORE = 1e10  # Beyond it the fit is all but exact, and rounding blurs the quadratic.


def quadratic_gram(regression: Regression, lam: float, is_redundant: bool) -> Gram | None:
    """It rests on the loss's expansion about the pilot fit, where there is one.

    In a redundant list, that fit has only a few of the columns.
    """
    solver = regression.solver
    if solver.expansion is None or solver.guide is None:
        return None
    hessian, gradient = solver.expansion.hessian / lam, solver.expansion.gradient / lam
    # Where other columns can explain half the residuals, a free σ makes the quadratic a saddle.
    frees_sigma = regression.loss.has_sigma and not is_redundant
    shared = [LOG_SIGMA, INTERCEPT] if frees_sigma else [INTERCEPT]
    block = hessian[np.ix_(shared, shared)]
    units = np.exp2(np.frexp(block.diagonal())[1] // -2)  # So that pinv drops neither as too small.
    along = (
        (hessian[SLOPES:, shared] * units) @ np.linalg.pinv(block * np.outer(units, units)) * units
    )
    products = hessian[SLOPES:, SLOPES:] - along @ hessian[shared, SLOPES:]
    gram = Gram(products, along @ gradient[shared] - gradient[SLOPES:])
    curvature = regression.loss.kink_curvature(regression.reference_values)
    if is_redundant and not regression.loss.has_one_minimum:
        by_row = solver.objective.derivatives(*regression.reference)[1]
        if by_row.min() < 0:  # A column that lies mostly on such rows would make a saddle too.
            curvature = regression.rows.response.mean(by_row)
    if curvature is not None:
        vectors = regression.reduction.columns
        even = vectors @ vectors.T * (curvature / lam)
        gram = Gram(even, gram.pulls + (even - products) @ solver.guide[SLOPES:])
    squared_score = np.square(gram.pulls / gram.lengths).max(initial=0)
    return gram if squared_score < _MOST_SQUARED_SCORE else None
