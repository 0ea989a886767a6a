"""Sums a quadratic loss over the prior on its slopes, for every g at once."""

import math

import numpy as np

from mdlprior.runtime.arithmetic import exp, log
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import inlined
from mdlprior.runtime.vectors import LANES, largest, load, total, where

_NEGLIGIBLE = 25.0  # In nats below the peak. Each larger g then adds less than 1e-10 of the sum.
_LEAST_PIVOT = 1e-30  # Keeps a product of eight pivots from underflowing.


@inlined
def tridiagonalise(matrix: Floats, size: int, work: Floats) -> None:
    """Householder's reflections, on a symmetric matrix and the two vectors in the rows below it."""
    for k in range(size - 2):
        squares = 0.0
        for j in range(k + 1, size):
            squares += matrix[k, j] * matrix[k, j]
        if squares < 1e-200:
            continue
        head = -math.copysign(math.sqrt(squares), matrix[k, k + 1])
        scale = 1.0 / (squares - head * matrix[k, k + 1])
        matrix[k, k + 1] -= head
        rest, twice = range(np.uint64(k + 1), np.uint64(size)), 0.0
        for i in range(k + 1, size + 2):
            along = 0.0
            for c in rest:
                along += matrix[i, c] * matrix[k, c]
            work[i] = along * scale
        for c in rest:
            twice += work[c] * matrix[k, c]
        for c in rest:
            work[c] -= twice * scale / 2 * matrix[k, c]
        for i in range(k + 1, size + 2):
            along, own = work[i], matrix[k, i] if i < size else 0.0
            for c in rest:
                matrix[i, c] -= along * matrix[k, c] + own * work[c]
        matrix[k, k + 1] = head


@inlined
def sum_over_g(matrix: Floats, size: int, prior: Floats) -> tuple[float, float]:
    """ln Σ_g mass(g) ∫ N(x; 0, g) exp(−q·(x − z) − (x − z)·H(x − z)/2) dx, and the mean of 1/g.

    H is tridiagonal, and z and q are in the rows below it. `prior` holds 1/g, its log, and
    ln mass(g).
    """
    peak, mass, mean = -np.inf, 0.0, 0.0
    for b in range(prior.shape[1] // LANES):
        precision = load(prior[0], b)
        value = load(prior[2], b) + load(prior[1], b) * (size / 2)
        inverse = residual = precision * 0.0
        product = inverse + 1.0
        for i in range(size):
            z, link = matrix[size, i], matrix[i - 1, i] if i else 0.0
            residual = precision * z + matrix[size + 1, i] - residual * inverse * link
            pivot = abs(precision + matrix[i, i] - inverse * (link * link))
            pivot = where(pivot > precision, pivot, precision) + _LEAST_PIVOT
            inverse, product = 1.0 / pivot, product * pivot
            value = value + (residual * residual * inverse - precision * (z * z)) * 0.5
            if i % 8 == 7 or i == size - 1:
                value, product = value - log(product) * 0.5, product * 0.0 + 1.0
        highest = max(peak, largest(value))
        shares, old = exp(value - highest), math.exp(peak - highest)
        peak, mass = highest, mass * old + total(shares)
        mean = mean * old + total(shares * precision)
        if value[LANES - 1] < min(peak - _NEGLIGIBLE, value[LANES - 2]):
            break
    return peak + math.log(mass), mean / mass
