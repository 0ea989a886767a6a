"""The arithmetic of the tree. Each step acts on whole rows of one work array, over (row, lane).

Coordinate 0 is the response, and coordinate d is the next column to be decided. A *factor* is a
cost, then a lower triangle by rows whose first entry is squared: it is ρ with all d columns in.
*Moments* are a weight, two noise terms, then each coordinate's mean and lower covariances. They
describe (−s, slopes), where s is the share of the least-squares slopes that shrinking keeps.
Both layouts begin with that of the next smaller d.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from mdlprior.fitting.reduction import DEPENDENT
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import inlined, routine

COST, RSS = 0, 1
WEIGHT, SLOPE_NOISE, NOISE = 0, 1, 2


@register_jitable
def factor_row(d: Any) -> Any:
    """Where row d of a factor starts, which is the size of a factor of d − 1 columns."""
    return RSS + d * (d + 1) // 2


@register_jitable
def moment_row(d: Any) -> Any:
    """Where coordinate d's mean stands. Its covariances follow."""
    return NOISE + 1 + d * (d + 3) // 2


@inlined
def fill_rows(work: Floats, start: int, stop: int, value: float) -> None:
    for row in range(start, stop):
        for lane in range(work.shape[1]):
            work[row, lane] = value


@inlined
def copy_rows(work: Floats, source: int, target: int, count: int) -> None:
    for row in range(count):
        for lane in range(work.shape[1]):
            work[target + row, lane] = work[source + row, lane]


@routine
def drop_column(work: Floats, factor: int, d: int, spare: int) -> None:
    """Leave column d out, by rotating its row, which `spare` holds and loses, into the rest."""
    cosines = work[spare + d]
    for i in range(d - 1, 0, -1):
        row = factor + factor_row(i)
        diagonal, sines = work[row + i], work[spare + i]
        for lane in range(work.shape[1]):
            a, b = diagonal[lane], sines[lane]
            diagonal[lane] = length = math.sqrt(a * a + b * b)
            scale = 1.0 / length
            cosines[lane], sines[lane] = a * scale, b * scale
        for j in range(i):
            kept, spent = work[row + j], work[spare + j]
            for lane in range(work.shape[1]):
                a, b = kept[lane], spent[lane]
                kept[lane] = cosines[lane] * a + sines[lane] * b
                spent[lane] = cosines[lane] * b - sines[lane] * a
    for lane in range(work.shape[1]):
        work[factor + RSS, lane] += work[spare, lane] * work[spare, lane]


@inlined
def refuse_dependent(work: Floats, pivot: int, cost: int, held: int) -> None:
    """Give an infinite cost to the lanes that hold a column whose pivot has vanished."""
    for lane in range(work.shape[1]):
        dependent = (abs(work[pivot, lane]) <= DEPENDENT) & (work[held, lane] > 0)
        work[cost, lane] = np.inf if dependent else work[cost, lane]


@routine
def add_slope(work: Floats, moments: int, d: int, row: int, held: int, spare: int) -> None:
    """Extend the moments to coordinate d, by back-substitution in the factor row `row`."""
    n_lanes, new = work.shape[1], moments + moment_row(d)
    scales, mean, variance = work[spare], work[new], work[new + 1 + d]
    for lane in range(n_lanes):
        pivot = work[row + d, lane]
        scales[lane] = scale = -work[held, lane] / pivot if abs(pivot) > DEPENDENT else 0.0
        variance[lane] = work[moments + SLOPE_NOISE, lane] * scale * scale
    for j in range(d):
        multipliers, start = work[spare + 1 + j], moments + moment_row(j)
        for lane in range(n_lanes):
            multipliers[lane] = multiplier = work[row + j, lane] * scales[lane]
            mean[lane] = multiplier * work[start, lane] + (mean[lane] if j else 0.0)
    for i in range(d):
        covariance = work[new + 1 + i]
        for j in range(d):
            multipliers = work[spare + 1 + j]
            source = work[moments + moment_row(max(i, j)) + 1 + min(i, j)]
            for lane in range(n_lanes):
                covariance[lane] = multipliers[lane] * source[lane] + (covariance[lane] if j else 0.0)
        for lane in range(n_lanes):
            variance[lane] += work[spare + 1 + i, lane] * covariance[lane]


@routine
def merge(work: Floats, target: int, source: int, d: int, spare: int) -> None:
    """Mix one set of moments into another. Keeping them centred keeps tiny variances accurate."""
    n_lanes, shares, rests = work.shape[1], work[spare], work[spare + 1]
    for lane in range(n_lanes):
        mine, theirs = work[target + WEIGHT, lane], work[source + WEIGHT, lane]
        work[target + WEIGHT, lane] = total = mine + theirs
        scale = 1.0 / total if total > 0 else 0.0
        shares[lane], rests[lane] = theirs * scale, mine * scale
    for row in range(SLOPE_NOISE, NOISE + 1):
        ours, others = work[target + row], work[source + row]
        for lane in range(n_lanes):
            ours[lane] = rests[lane] * ours[lane] + shares[lane] * others[lane]
    for i in range(d + 1):
        start, gaps = moment_row(i), work[spare + 2 + i]
        ours, others = work[target + start], work[source + start]
        for lane in range(n_lanes):
            gaps[lane] = others[lane] - ours[lane]
            ours[lane] = rests[lane] * ours[lane] + shares[lane] * others[lane]
        for j in range(i + 1):
            ours, others = work[target + start + 1 + j], work[source + start + 1 + j]
            partners = work[spare + 2 + j]
            for lane in range(n_lanes):
                between = rests[lane] * gaps[lane] * partners[lane]
                ours[lane] = rests[lane] * ours[lane] + shares[lane] * (others[lane] + between)
