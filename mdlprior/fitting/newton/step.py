"""One safeguarded step of Newton's method, with Laplace's sum at the point that it starts from.

Steps are taken in z: the slopes on orthonormal columns, in units of the prior's `unit`/√n, where
the prior is N(0, g). Under a mixture of g, the penalty's 1/g is its mean given the data.
"""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.codes.predictor import LOG_SIGMA_SD
from mdlprior.distortions.formula import Layout, counts
from mdlprior.fitting.newton.mixture import sum_over_g, tridiagonalise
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

LEAST_INTERCEPT_INFORMATION = math.exp(-12.0)  # Bounds what its flat code can give a model.
_ROUNDING = 1e-13  # The share of a long sum that may be rounding.
_MOST_RETREATS = 25  # In a row. Past so many, it is rounding that raises the loss.
# All are squares, and a decrement is twice the nats left to gain. The last step is still taken.
_SMALL_DECREMENT, _SMALL_STEP, _TINY_DECREMENT = 1e-5, 1e-3, 1e-9
_FAR = 0.03  # With no loss left to gain, a step of this squared length in f heads for infinity.


class Penalty(NamedTuple):
    """The scale of a fit, and its prior."""

    n: float
    lam: float
    unit: float
    centres: Floats
    """Those of the normal priors on the other parameters, such as ln σ."""
    g_prior: Floats
    """Rows of 1/g, its log, and ln mass(g). It has no columns for a fit by maximum likelihood."""
    reach: float = 10.0
    """How far those may move from their centres."""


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
    n_others, n_predictors, shared = counts(fits.sums.layout)
    has_prior = penalty.g_prior.shape[1] > 0
    other_precision = has_prior / LOG_SIGMA_SD**2
    z, gradient, spare, matrix = work[0], work[1], work[2], work[3:]
    for model in active:
        m, params, values = fits.sizes[model] * n_predictors, fits.params[model], fits.values[model]
        size, factor = shared + m, fits.sums.hessian[model]
        squares = _to_z(penalty, fits, model, z)
        loss, diagonal = fits.sums.loss[model] / penalty.lam, 0.0
        for j in range(n_others):
            loss += other_precision * (params[j] - penalty.centres[j]) ** 2 / 2
        for i in range(shared):
            diagonal += abs(factor[i, i])
        excess = loss + values[PRECISION] * squares / 2 - values[BAR]
        is_stuck = values[RETREATS] >= _MOST_RETREATS and excess < 1
        if not (abs(loss) + diagonal < np.inf and (excess <= _ROUNDING * abs(loss) or is_stuck)):
            kept = 0.0 if fits.states[model] == STARTING else 0.5 if excess < penalty.n else 0.125
            for i in range(size):
                params[i] -= (1 - kept) * fits.steps[model, i]
                fits.steps[model, i] *= kept
            if not kept:
                values[BAR] = np.inf
            else:
                values[DAMPING] += values[STIFFNESS] * (1 / kept - 1)
                values[STIFFNESS] /= kept
            values[RETREATS] += 1
            fits.states[model] = RUNNING
            continue

        values[RETREATS] = 0
        _to_z_units(penalty, fits, model, gradient, matrix)
        for j in range(n_others):
            drift = params[j] - penalty.centres[j]
            gradient[j] += other_precision * drift / math.sqrt(penalty.n)
            factor[j, j] += other_precision / penalty.n
            if abs(drift) > penalty.reach - 1e-9 and drift * gradient[j] < 0:
                for i in range(size):  # It stays at the end of its range.
                    factor[max(i, j), min(i, j)] = i == j
                gradient[j] = 0.0
        damping = values[DAMPING] = values[DAMPING] / 4
        for i in range(n_others, shared):
            factor[i, i] += damping
        decrement = _eliminate(fits.sums.layout, False, factor, gradient, size, 0.0)
        precision = 0.0
        if has_prior:
            for i in range(m):
                for j in range(i + 1):
                    matrix[i, j] = matrix[j, i] = factor[shared + i, shared + j]
                matrix[m, i], matrix[m + 1, i] = z[i], gradient[shared + i]
            tridiagonalise(matrix, m, spare)
            log_mass, precision = sum_over_g(matrix, m, penalty.g_prior)
            precision, information = _steadied(values, precision), 1.0
            for i in range(n_others, shared):
                information *= max(factor[i, i] ** 2, LEAST_INTERCEPT_INFORMATION)
            for j in range(n_others):
                information *= max(factor[j, j] ** 2 * penalty.n / other_precision, 1)
            values[LOG_MASS] = log_mass - loss + (decrement - math.log(information)) / 2
            for i in range(m):
                gradient[shared + i] += precision * z[i]
        for i in range(shared, size):
            factor[i, i] += precision + damping
        decrement += _eliminate(fits.sums.layout, True, factor, gradient, size, precision)
        values[PRECISION], values[BAR] = precision, loss + precision * squares / 2
        values[LEAST_LOSS], values[DECREMENT] = (loss - decrement / 2) * penalty.lam, decrement

        length = _solve(factor, gradient, n_others, size)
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
def _to_z(penalty: Penalty, fits: NewtonFits, model: int, z: Floats) -> float:
    """Fill in z, and return its squared length."""
    _, n_predictors, shared = counts(fits.sums.layout)
    basis, m, squares = fits.bases[model], fits.sizes[model] * n_predictors, 0.0
    for i in range(m):
        z[i] = fits.params[model, shared + i] / penalty.unit
    for i in range(m - 1, -1, -1):
        b, k = i // n_predictors, i % n_predictors
        z[i] /= basis[b, b]
        squares += z[i] * z[i]
        for c in range(b):
            z[c * n_predictors + k] -= basis[b, c] * z[i]
    return squares


@inlined
def _to_z_units(
    penalty: Penalty, fits: NewtonFits, model: int, gradient: Floats, half: Floats
) -> None:
    """The gradient of loss/λ, and its Hessian in place."""
    n_others, n_predictors, shared = counts(fits.sums.layout)
    raw, hessian, basis = fits.sums.gradient[model], fits.sums.hessian[model], fits.bases[model]
    m, unit, scale = fits.sizes[model] * n_predictors, penalty.unit, 1 / penalty.lam
    other_unit = 1 / math.sqrt(penalty.n)
    intercept_unit = unit * other_unit
    for i in range(n_others):
        gradient[i] = raw[i] * other_unit * scale
        for j in range(i + 1):
            hessian[i, j] *= other_unit * other_unit * scale
    for i in range(n_others, shared):
        gradient[i] = raw[i] * intercept_unit * scale
        for j in range(n_others):
            hessian[i, j] *= intercept_unit * other_unit * scale
        for j in range(n_others, i + 1):
            hessian[i, j] *= intercept_unit * intercept_unit * scale
    for i in range(shared, shared + m):
        for j in range(shared, i):
            hessian[j, i] = hessian[i, j]
    for i in range(m):
        b, k, along = i // n_predictors, i % n_predictors, 0.0
        end = shared + (b + 1) * n_predictors
        for j in range(end):
            half[i, j] = 0.0
        for c in range(b + 1):
            entry, row = basis[b, c] * unit, shared + c * n_predictors + k
            along += entry * raw[row]
            for j in range(end):
                half[i, j] += entry * hessian[row, j]
        gradient[shared + i] = along * scale
    for i in range(m):
        for j in range(n_others):
            hessian[shared + i, j] = half[i, j] * other_unit * scale
        for j in range(n_others, shared):
            hessian[shared + i, j] = half[i, j] * intercept_unit * scale
        for j in range(i + 1):
            b, k, along = j // n_predictors, j % n_predictors, 0.0
            for c in range(np.uint64(b + 1)):  # Unsigned indices let the compiler vectorise.
                along += half[i, np.uint64(shared + k + np.int64(c) * n_predictors)] * basis[b, c]
            hessian[shared + i, shared + j] = along * unit * scale


@routine
def _eliminate(
    layout: Layout, of_slopes: bool, factor: Floats, gradient: Floats, size: int, least: float
) -> float:
    """Cholesky's steps on the slopes or else the rest. Returns their share of the decrement.

    Where the loss is not convex, a pivot changes sign and keeps the step going downhill.
    """
    shared, decrement = counts(layout)[2], 0.0
    start, stop = (shared, size) if of_slopes else (0, shared)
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
                factor[i, i] = math.sqrt(
                    max(abs(entry), _ROUNDING * abs(factor[i, i]), least, 1e-100)
                )
        for k in range(start, min(i, stop)):
            gradient[i] -= factor[i, k] * gradient[k]
        if i < stop:
            gradient[i] /= factor[i, i]
            decrement += gradient[i] ** 2
    return decrement


@inlined
def _solve(factor: Floats, vector: Floats, n_others: int, size: int) -> float:
    """Finish Newton's step, which is minus the vector. Returns its squared length in f."""
    length = 0.0
    for i in range(size - 1, -1, -1):
        vector[i] /= factor[i, i]
        length += vector[i] ** 2 if i >= n_others else 0.0
        for j in range(i):
            vector[j] -= factor[i, j] * vector[i]
    return length


@inlined
def _move(
    penalty: Penalty, fits: NewtonFits, model: int, rise: Floats, length: float, squares: float
) -> int:
    """Step against `rise`, no farther than is safe, and return the fit's new state."""
    n_others, n_predictors, shared = counts(fits.sums.layout)
    m, params, step = fits.sizes[model] * n_predictors, fits.params[model], fits.steps[model]
    root_n, is_rough, share = math.sqrt(penalty.n), fits.states[model] == ROUGH, 1.0
    for j in range(n_others):
        share = min(share, 2 * root_n / (abs(rise[j]) + 1e-300))
    if not is_rough:
        share = min(share, 8 * (root_n + math.sqrt(squares)) / (math.sqrt(length) + 1e-300))
    for j in range(n_others):
        drift = params[j] - share * rise[j] / root_n - penalty.centres[j]
        step[j] = penalty.centres[j] + min(max(drift, -penalty.reach), penalty.reach) - params[j]
    for i in range(n_others, shared):
        step[i] = -share * rise[i] * penalty.unit / root_n
    for i in range(m):
        b, k, along = i // n_predictors, i % n_predictors, share * penalty.unit * rise[shared + i]
        step[shared + i] = 0.0
        for c in range(b + 1):
            step[shared + c * n_predictors + k] -= along * fits.bases[model, b, c]
    for i in range(shared + m):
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
    n_others, n_predictors, shared = counts(fits.sums.layout)
    for model in range(len(roots)):
        root, factor, m = roots[model], fits.sums.hessian[model], fits.sizes[model] * n_predictors
        for i in range(shared):
            root[i, i] = (1.0 if i < n_others else penalty.unit) / math.sqrt(penalty.n)
        for i in range(m):
            b, k = i // n_predictors, i % n_predictors
            for c in range(b + 1):
                root[shared + i, shared + c * n_predictors + k] = (
                    penalty.unit * fits.bases[model, b, c]
                )
        for i in range(shared + m):
            for k in range(i):
                for j in range(k + 1):
                    root[i, j] -= factor[i, k] * root[k, j]
            for j in range(i + 1):
                root[i, j] /= factor[i, i]
