"""One safeguarded step of Newton's method, with Laplace's sum at the point that it starts from.

Steps are taken in z: the slopes on orthonormal columns, in units of the prior's `unit`/√n, where
the prior is N(0, g). Under a mixture of g, the penalty's 1/g is its mean given the data.
"""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.codes.predictor import LOG_SIGMA_SD
from mdlprior.fitting.newton.mixture import sum_over_g, tridiagonalise
from mdlprior.fitting.newton.rows import INTERCEPT, LOG_SIGMA, SLOPES
from mdlprior.fitting.newton.sums import Sums
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import inlined, kernel, routine

# A fit's state. STARTING: its point is a guess, and the null model is the point to fall back on.
ROUGH, STARTING, RUNNING, CONVERGED, SEPARATED, DEPENDENT = range(6)
# The fields of `NewtonFits.values`. BAR bounds the penalised loss at the next point.
# STIFFNESS is the curvature that the last step assumed. Each retreat adds DAMPING to the next one.
# TREND is the last change in ln PRECISION, and TURNS how often its sign has changed.
BAR, PRECISION, LOG_MASS, LEAST_LOSS, DECREMENT = range(5)
STIFFNESS, DAMPING, RETREATS, TREND, TURNS = range(5, 10)
FIELDS = 10

LEAST_INTERCEPT_INFORMATION = math.exp(
    -12.0
)  # Bounds what the intercept's flat code can give a model.
_MOST_RETREATS = 25  # In a row. Past so many, it is rounding that raises the loss.
_SMALL_DECREMENT, _SMALL_STEP, _TINY_DECREMENT = 1e-5, 1e-3, 1e-9  # All are squares.
_FAR = 0.03  # With no loss left to gain, a step of this squared length in f heads for infinity.


class Penalty(NamedTuple):
    """The scale of a fit, and its prior."""

    n: float
    lam: float
    unit: float
    log_sigma: float
    g_prior: Floats
    """Rows of 1/g, its log, and ln mass(g). It has no columns for a fit by maximum likelihood."""
    log_sigma_reach: float = 10.0


class NewtonFits(NamedTuple):
    """Over a batch of models."""

    sizes: Ints
    bases: Floats
    """Over (model, basis vector, column): the orthonormal columns, from the model's own."""
    params: Floats
    steps: Floats
    """The step that led to `params`."""
    states: Ints
    values: Floats
    sums: Sums
    """After a step, each Hessian holds the Cholesky factor of the penalised one, in z."""


@kernel
def take_steps(penalty: Penalty, fits: NewtonFits, active: Ints, work: Floats) -> None:
    """`work` has 6 more rows than a model may have parameters."""
    has_prior = penalty.g_prior.shape[1] > 0
    sigma_precision = has_prior / LOG_SIGMA_SD**2
    z, gradient, spare, matrix = work[0], work[1], work[2], work[3:]
    for model in active:
        m, params, values = fits.sizes[model], fits.params[model], fits.values[model]
        size, step, factor = SLOPES + m, fits.steps[model], fits.sums.hessian[model]
        basis = fits.bases[model]
        squares = _to_z(basis, params, m, penalty.unit, z)
        drift = params[LOG_SIGMA] - penalty.log_sigma
        loss = fits.sums.loss[model] / penalty.lam + sigma_precision * drift**2 / 2
        excess = loss + values[PRECISION] * squares / 2 - values[BAR]
        is_stuck = values[RETREATS] >= _MOST_RETREATS and excess < 1
        is_finite = (
            abs(loss) + abs(factor[INTERCEPT, INTERCEPT]) + abs(factor[LOG_SIGMA, LOG_SIGMA])
            < np.inf
        )
        if not (is_finite and (excess <= 1e-13 * abs(loss) or is_stuck)):
            kept = 0.0 if fits.states[model] == STARTING else 0.5 if excess < penalty.n else 0.125
            for i in range(size):
                params[i] -= (1 - kept) * step[i]
                step[i] *= kept
            if not kept:
                values[BAR] = np.inf
            else:
                values[DAMPING] += values[STIFFNESS] * (1 / kept - 1)
                values[STIFFNESS] /= kept
            values[RETREATS] += 1
            fits.states[model] = RUNNING
            continue

        values[RETREATS] = 0
        _to_z_units(penalty, basis, m, fits.sums.gradient[model], factor, gradient, matrix)
        gradient[LOG_SIGMA] += sigma_precision * drift / math.sqrt(penalty.n)
        factor[LOG_SIGMA, LOG_SIGMA] += sigma_precision / penalty.n
        if abs(drift) > penalty.log_sigma_reach - 1e-9 and drift * gradient[LOG_SIGMA] < 0:
            for i in range(size):  # σ stays at the end of its range.
                factor[i, LOG_SIGMA] = i == LOG_SIGMA
            gradient[LOG_SIGMA] = 0.0
        damping = values[DAMPING] = values[DAMPING] / 4
        factor[INTERCEPT, INTERCEPT] += damping
        decrement = _eliminate(factor, gradient, 0, SLOPES, size, 0.0)
        precision = 0.0
        if has_prior:
            for i in range(m):
                for j in range(i + 1):
                    matrix[i, j] = matrix[j, i] = factor[SLOPES + i, SLOPES + j]
                matrix[m, i], matrix[m + 1, i] = z[i], gradient[SLOPES + i]
            tridiagonalise(matrix, m, spare)
            log_mass, precision = sum_over_g(matrix, m, penalty.g_prior)
            precision = _steadied(values, precision)
            information = max(factor[INTERCEPT, INTERCEPT] ** 2, LEAST_INTERCEPT_INFORMATION)
            information *= max(factor[LOG_SIGMA, LOG_SIGMA] ** 2 * penalty.n / sigma_precision, 1)
            values[LOG_MASS] = log_mass - loss + (decrement - math.log(information)) / 2
            for i in range(m):
                gradient[SLOPES + i] += precision * z[i]
        for i in range(SLOPES, size):
            factor[i, i] += precision + damping
        decrement += _eliminate(factor, gradient, SLOPES, size, size, precision)
        values[PRECISION], values[BAR] = precision, loss + precision * squares / 2
        values[LEAST_LOSS], values[DECREMENT] = (loss - decrement / 2) * penalty.lam, decrement

        length = _solve(factor, gradient, size)
        fits.states[model] = _move(penalty, fits, model, gradient, length, squares)


@inlined
def _steadied(values: Floats, precision: float) -> float:
    """The penalty and the fit can chase each other in a circle, so each turn slows the penalty."""
    if values[PRECISION] == 0:
        return precision
    change = math.log(precision / values[PRECISION])
    values[TURNS] += change * values[TREND] < -1e-6
    values[TREND] = change
    return values[PRECISION] * math.exp(change / max(values[TURNS] - 1, 1) ** 2)


@inlined
def _to_z(basis: Floats, params: Floats, m: int, unit: float, z: Floats) -> float:
    """Fill in z, and return its squared length."""
    squares = 0.0
    for c in range(m):
        z[c] = params[SLOPES + c] / unit
    for b in range(m - 1, -1, -1):
        z[b] /= basis[b, b]
        squares += z[b] * z[b]
        for c in range(b):
            z[c] -= basis[b, c] * z[b]
    return squares


@inlined
def _to_z_units(
    penalty: Penalty,
    basis: Floats,
    m: int,
    raw: Floats,
    hessian: Floats,
    gradient: Floats,
    half: Floats,
) -> None:
    """The gradient of loss/λ, and its Hessian in place."""
    sigma_unit, unit, scale = 1 / math.sqrt(penalty.n), penalty.unit, 1 / penalty.lam
    intercept_unit = unit * sigma_unit
    gradient[LOG_SIGMA] = raw[LOG_SIGMA] * sigma_unit * scale
    gradient[INTERCEPT] = raw[INTERCEPT] * intercept_unit * scale
    hessian[LOG_SIGMA, LOG_SIGMA] *= sigma_unit * sigma_unit * scale
    hessian[INTERCEPT, LOG_SIGMA] *= intercept_unit * sigma_unit * scale
    hessian[INTERCEPT, INTERCEPT] *= intercept_unit * intercept_unit * scale
    for i in range(SLOPES, SLOPES + m):
        for j in range(SLOPES, i):
            hessian[j, i] = hessian[i, j]
    for b in range(m):
        along = 0.0
        for j in range(SLOPES + b + 1):
            half[b, j] = 0.0
        for c in range(b + 1):
            entry = basis[b, c] * unit
            along += entry * raw[SLOPES + c]
            for j in range(SLOPES + b + 1):
                half[b, j] += entry * hessian[SLOPES + c, j]
        gradient[SLOPES + b] = along * scale
    for b in range(m):
        hessian[SLOPES + b, LOG_SIGMA] = half[b, LOG_SIGMA] * sigma_unit * scale
        hessian[SLOPES + b, INTERCEPT] = half[b, INTERCEPT] * intercept_unit * scale
        for other in range(b + 1):
            along = 0.0
            for c in range(other + 1):
                along += half[b, SLOPES + c] * basis[other, c]
            hessian[SLOPES + b, SLOPES + other] = along * unit * scale


@routine
def _eliminate(
    factor: Floats, gradient: Floats, start: int, stop: int, size: int, least: float
) -> float:
    """Cholesky's steps on these columns, with the gradient. Returns their share of the decrement.

    Where the loss is not convex, a pivot changes sign and keeps the step going downhill.
    """
    decrement = 0.0
    for i in range(start, size):
        for j in range(start, min(i + 1, size)):
            entry, last = factor[i, j], min(j, stop)
            for k in range(np.uint64(start), np.uint64(last)):
                entry -= factor[i, k] * factor[j, k]
            if j >= stop:
                factor[i, j] = entry
            elif j < i:
                factor[i, j] = entry / factor[j, j]
            else:
                factor[i, i] = math.sqrt(max(abs(entry), 1e-13 * abs(factor[i, i]), least, 1e-100))
        for k in range(start, min(i, stop)):
            gradient[i] -= factor[i, k] * gradient[k]
        if i < stop:
            gradient[i] /= factor[i, i]
            decrement += gradient[i] ** 2
    return decrement


@inlined
def _solve(factor: Floats, vector: Floats, size: int) -> float:
    """Finish Newton's step, which is minus the vector. Returns its squared length without σ."""
    length = 0.0
    for i in range(size - 1, -1, -1):
        vector[i] /= factor[i, i]
        length += vector[i] ** 2 if i != LOG_SIGMA else 0.0
        for j in range(i):
            vector[j] -= factor[i, j] * vector[i]
    return length


@inlined
def _move(
    penalty: Penalty, fits: NewtonFits, model: int, rise: Floats, length: float, squares: float
) -> int:
    """Step against `rise`, no farther than is safe, and return the fit's new state."""
    m, params, step = fits.sizes[model], fits.params[model], fits.steps[model]
    root_n, is_rough = math.sqrt(penalty.n), fits.states[model] == ROUGH
    share = min(1.0, 2 * root_n / (abs(rise[LOG_SIGMA]) + 1e-300))
    if not is_rough:
        share = min(share, 8 * (root_n + math.sqrt(squares)) / (math.sqrt(length) + 1e-300))
    drift = params[LOG_SIGMA] - share * rise[LOG_SIGMA] / root_n - penalty.log_sigma
    drift = min(max(drift, -penalty.log_sigma_reach), penalty.log_sigma_reach)
    step[LOG_SIGMA] = penalty.log_sigma + drift - params[LOG_SIGMA]
    step[INTERCEPT] = -share * rise[INTERCEPT] * penalty.unit / root_n
    for b in range(m):
        step[SLOPES + b] = 0.0
        for c in range(b + 1):
            step[SLOPES + c] -= share * penalty.unit * rise[SLOPES + b] * fits.bases[model, b, c]
    for i in range(SLOPES + m):
        params[i] += step[i]

    values = fits.values[model]
    decrement = values[DECREMENT]
    values[STIFFNESS] = decrement / (share * length + 1e-300)
    if values[DAMPING] > 0:  # Only a plain step can be the last.
        values[DAMPING] *= decrement > _SMALL_DECREMENT
        return RUNNING
    if is_rough:
        return STARTING
    if decrement <= _SMALL_DECREMENT and length <= _SMALL_STEP:
        return CONVERGED
    if decrement <= _TINY_DECREMENT:
        return SEPARATED if length * penalty.unit**2 > _FAR else CONVERGED
    return RUNNING


@kernel
def fill_roots(penalty: Penalty, fits: NewtonFits, roots: Floats) -> None:
    """For each model, a lower triangle R whose RᵀR is the covariance of its parameters."""
    for model in range(len(roots)):
        root, factor, m = roots[model], fits.sums.hessian[model], fits.sizes[model]
        root[LOG_SIGMA, LOG_SIGMA] = 1 / math.sqrt(penalty.n)
        root[INTERCEPT, INTERCEPT] = penalty.unit / math.sqrt(penalty.n)
        for i in range(SLOPES + m):
            for c in range(i - SLOPES + 1):
                root[i, SLOPES + c] = penalty.unit * fits.bases[model, i - SLOPES, c]
            for k in range(i):
                for j in range(k + 1):
                    root[i, j] -= factor[i, k] * root[k, j]
            for j in range(i + 1):
                root[i, j] /= factor[i, i]
