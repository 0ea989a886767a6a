"""What the bases need to know of each variable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlprior.data.columns import Levels
from mdlprior.fitting.reduction import ONLY_ROUNDING
from mdlprior.runtime.arrays import Floats

# So few rows at an end cannot pin a curve across a gap of this share of the range. Bridging more
# gaps would straighten curves that the rows do support.
_OUTER_ROWS, _WIDE = 6, 0.06
_FAR_OUT = 3.0  # A gap of so many times the others' range would squeeze them into a corner.


@dataclass(frozen=True)
class Axis:
    name: str
    values: Floats
    """The distinct ones, in order."""
    counts: Floats
    levels: Levels | None

    @classmethod
    def of(cls, name: str, column: Floats, weights: Floats | None, levels: Levels | None) -> Axis:
        if weights is None:
            return cls(name, *np.unique(column, return_counts=True), levels)
        values, places = np.unique(column, return_inverse=True)
        return cls(name, values, np.bincount(places, weights), levels)

    @property
    def is_constant(self) -> bool:
        return bool(np.ptp(self.values) <= ONLY_ROUNDING * np.abs(self.values).max())

    @property
    def is_discrete(self) -> bool:
        return self.levels is not None or len(self.values) == 2

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.values[0]), float(self.values[-1])

    @cached_property
    def inlier_ends(self) -> tuple[float, float]:
        """The range without its few far-out rows, if it has any."""
        values, few = self.values, min(max(len(self.values) // 50, 2), len(self.values) // 5)
        last, steps = len(values) - few - 1, np.diff(values)
        is_far = steps[last:] > _FAR_OUT * (values[last:-1] - values[few])
        high = values[last + is_far.argmax()] if is_far.any() else values[-1]
        is_far = steps[:few] > _FAR_OUT * (values[last] - values[1 : few + 1])
        low = values[few - is_far[::-1].argmax()] if is_far.any() else values[0]
        return float(low), float(high)

    @cached_property
    def gaps(self) -> Floats:
        """The ends of the wide gaps among the few outermost rows, where nothing pins a curve."""
        below, total = np.cumsum(self.counts)[:-1], self.counts.sum()
        is_outer = np.minimum(below, total - below) <= max(_OUTER_ROWS, total / 50)
        is_outer &= np.minimum(self.counts[:-1], self.counts[1:]) < _OUTER_ROWS / 2
        is_wide = np.diff(self.values) > _WIDE * np.ptp(self.inlier_ends)
        places = np.flatnonzero(is_outer & is_wide)
        return np.column_stack([self.values[places], self.values[places + 1]])

    @property
    def centre(self) -> float:
        return float(np.average(np.clip(self.values, *self.inlier_ends), weights=self.counts))

    def at_ranks(self, shares: Floats) -> Floats:
        """Quantiles in which a tie counts by its square root, leaving knots for the rest."""
        ranks = np.cumsum(np.sqrt(self.counts))
        return self.values[np.searchsorted(ranks, shares * ranks[-1] * (1 - 1e-12))]
