"""The arithmetic of the tree. Each step acts on vectors, which are rows of one work array.

Coordinate 0 is the response, and coordinate d is the next column to be decided. A *factor* is a
cost, then a lower triangle by rows whose first entry is squared: it is ρ with all d columns in.
*Moments* are a weight, two noise terms, then each coordinate's mean and lower covariances. They
describe (−s, slopes), where s is the share of the least-squares slopes that shrinking keeps.
Both layouts begin with that of the next smaller d.
"""

from typing import Any

from mdlprior.fitting.reduction import DEPENDENT
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import anywhere, routine
from mdlprior.runtime.vectors import load, sqrt, store, where

COST, RSS = range(2)
WEIGHT, SLOPE_NOISE, NOISE = range(3)


@anywhere
def factor_row(d: Any) -> Any:
    """Where row d of a factor starts, which is the size of a factor of d − 1 columns."""
    return RSS + (d * (d + 1) >> 1)


@anywhere
def moment_row(d: Any) -> Any:
    """Where coordinate d's mean stands. Its covariances follow."""
    return NOISE + 1 + (d * (d + 3) >> 1)


@routine
def drop_column(work: Floats, factor: int, d: int, spare: int) -> None:
    """Leave column d out, by rotating its row, which `spare` holds and loses, into the rest."""
    for i in range(d - 1, 0, -1):
        row = factor + factor_row(i)
        kept, spent = load(work, row + i), load(work, spare + i)
        length = sqrt(kept * kept + spent * spent)
        store(work, row + i, length)
        scale = 1.0 / length
        cosine, sine = kept * scale, spent * scale
        for j in range(i):
            kept, spent = load(work, row + j), load(work, spare + j)
            store(work, row + j, cosine * kept + sine * spent)
            store(work, spare + j, cosine * spent - sine * kept)
    spent = load(work, spare)
    store(work, factor + RSS, load(work, factor + RSS) + spent * spent)


@routine
def add_slope(work: Floats, moments: int, d: int, row: int, held: int) -> None:
    """Extend the moments to coordinate d, by back-substitution in the factor row `row`.

    Its slope is 0 in the lanes where the row `held` is 0.
    """
    new, pivot = moments + moment_row(d), load(work, row + d)
    scale = load(work, held) * -1.0 / where(abs(pivot) > DEPENDENT, pivot, 1e100)
    mean, variance = scale * 0.0, load(work, moments + SLOPE_NOISE) * scale
    for i in range(d):
        start = moments + moment_row(i)
        covariance = load(work, row) * load(work, start + 1)
        for j in range(1, d):
            place = start + 1 + j if j <= i else moments + moment_row(j) + 1 + i
            covariance = covariance + load(work, row + j) * load(work, place)
        covariance = covariance * scale
        store(work, new + 1 + i, covariance)
        mean = mean + load(work, row + i) * load(work, start)
        variance = variance + load(work, row + i) * covariance
    store(work, new, mean * scale)
    store(work, new + 1 + d, variance * scale)


@routine
def merge(work: Floats, target: int, source: int, d: int) -> None:
    """Mix moments into others, using them up. Kept centred, tiny variances stay accurate."""
    mine, theirs = load(work, target + WEIGHT), load(work, source + WEIGHT)
    store(work, target + WEIGHT, mine + theirs)
    scale = 1.0 / (mine + theirs + 1e-300)
    rest, share = mine * scale, theirs * scale
    for row in range(SLOPE_NOISE, NOISE + 1):
        mixed = rest * load(work, target + row) + share * load(work, source + row)
        store(work, target + row, mixed)
    for i in range(d + 1):
        start = moment_row(i)
        mine, theirs = load(work, target + start), load(work, source + start)
        store(work, target + start, rest * mine + share * theirs)
        store(work, source + start, theirs - mine)
        gap = rest * (theirs - mine)
        for j in range(i + 1):
            row = start + 1 + j
            theirs = load(work, source + row) + gap * load(work, source + moment_row(j))
            store(work, target + row, rest * load(work, target + row) + share * theirs)
