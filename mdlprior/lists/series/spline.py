"""Products of splines, whose knots are chosen among the ranks of each variable."""

import math
from dataclasses import dataclass

import numpy as np

from mdlprior.lists.series import factors
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.factors import Factors
from mdlprior.lists.series.series import Series
from mdlprior.messages import check_integer
from mdlprior.runtime.arrays import Floats

MOST_DEGREE = 5  # Higher truncated powers are too alike to tell apart.
# The masses are a prior, so any would give a valid code. These favour lines and low degrees, and
# leave about a quarter for the powers that have no knot.
_DEGREE_MASSES = {0: 0.1, 1: 0.45, 2: 0.3, 3: 0.15}
_KNOT_FREE_MASSES = 1.6 * np.array([0.16, 0.05, 0.02, 0.01, 0.01])
_RAMP_SHARE = 0.3
_DEPTH_RATIO = 0.6  # The mass of each halving's knots together, over that of the halving before.
_ROWS_PER_KNOT = 4  # A term must rest on so many rows, so closer knots would add little.
_MOST_KNOTS = 2**15  # In all the variables together, since each round draws among all the factors.


@dataclass(frozen=True)
class Spline(Series):
    """Sets of products of powers and truncated powers.

    Parameters
    ----------
    degree
        That of the pieces, from 0 for steps to 5. By default each factor has its own, up to 3.
    max_interaction
        The most variables in a term; 1 gives additive models. By default it is (ln n)/2, and at
        least 2.
    """

    degree: int | None = None
    max_interaction: int | None = None

    family = "spline"

    def __post_init__(self) -> None:
        self.check_bounds()
        if self.degree is not None:
            check_integer("degree", self.degree, 0, MOST_DEGREE)

    def factors(self, axis: Axis, n: float, n_axes: int) -> Factors:
        by_degree = _DEGREE_MASSES if self.degree is None else {self.degree: 1.0}
        n_knots = min(n / _ROWS_PER_KNOT, max(_MOST_KNOTS / n_axes, 8))
        depth = int(np.clip(math.log2(n_knots), 1, 10))
        ranks = np.arange(1, 2**depth)
        halves = ranks & -ranks  # A knot halves an interval of ranks that reaches so far each way.
        masses = (_DEPTH_RATIO / 2) ** np.log2(2**depth / halves)
        places = axis.at_ranks(np.arange(2**depth + 1) / 2**depth)
        parts = [_hinges(axis, places[ranks], masses / masses.sum(), by_degree)]
        if 1 in by_degree:
            lows, highs = places[ranks - halves], places[ranks + halves]
            parts.append(_ramps(axis, lows, highs, _RAMP_SHARE * masses / masses.sum()))
        if max(by_degree):
            parts.insert(0, factors.powers(axis, _KNOT_FREE_MASSES[: max(by_degree)], axis.ends))
        return np.concatenate(parts)


def _hinges(axis: Axis, knots: Floats, masses: Floats, by_degree: dict[int, float]) -> Factors:
    """Each side of each knot, to each degree. Tied knots pool their masses."""
    (low, high), (knots, places) = axis.ends, np.unique(knots, return_inverse=True)
    knots, masses = knots[:, None, None], np.bincount(places, masses)[:, None, None]
    degrees, sides = np.array(list(by_degree))[:, None], np.array([1, -1])
    reaches = np.where(sides > 0, high - knots, knots - low)
    rows = factors.table(
        factors.HINGE,
        axis.ends,
        degree=degrees,
        centre=knots,
        scale=sides / np.where(reaches > 0, reaches, np.inf),
        size=reaches**degrees,
        mass=masses * np.array(list(by_degree.values()))[:, None] / np.where(degrees, 2, 1),
    )
    is_inside = (rows["centre"] > low) & (rows["centre"] < high)
    return rows[np.where(rows["degree"] > 0, is_inside, rows["scale"] > 0)]


def _ramps(axis: Axis, lows: Floats, highs: Floats, masses: Floats) -> Factors:
    """Lines between two knots, which are flat on both sides."""
    is_inner = (axis.ends[0] < lows) & (lows < highs) & (highs < axis.ends[1])
    lows, highs, masses = lows[is_inner], highs[is_inner], masses[is_inner]
    scales = 1 / (highs - lows)
    return factors.table(factors.RAMP, (lows, highs), centre=lows, scale=scales, mass=masses)
