"""Products of sines and cosines."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mdlprior.lists.series import factors
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.dictionary import Dictionary
from mdlprior.lists.series.factors import Factors
from mdlprior.lists.series.series import FrequencyBound, Series
from mdlprior.messages import check_between, suggestion

_WAVES = np.array([factors.SINE, factors.COSINE])
# The masses are a prior, so any would give a valid code. These favour round frequencies.
_FRACTION_MASSES = np.array([0.6, 0.15, 0.1, 0.08, 0.07])  # Of wholes, halves, quarters, …
_TREND_MASSES = np.array([0.2, 0.05])  # Of a line and a parabola.
# In one variable, and in all together. More would slow each round, which draws among them all.
_MOST_CYCLES, _MOST_FREQUENCIES = 2048, 2**17


@dataclass(frozen=True)
class Trigonometric(Series):
    """Sets of products of sines and cosines.

    Parameters
    ----------
    max_frequency
        The most cycles in a period, or else in a variable's range. By default it is n/4.
    max_interaction
        The most variables in a term. By default it is (ln n)/2, and at least 2.
    period
        That of every continuous variable, or a mapping from some of them to theirs. A variable
        without one also gets a trend, and frequencies between the whole numbers.
    """

    max_frequency: int | None = None
    max_interaction: int | None = None
    period: float | Mapping[str, float] | None = None

    family = "trigonometric"

    def __post_init__(self) -> None:
        self.check_bounds(max_frequency=self.max_frequency)
        periods = self.period.values() if isinstance(self.period, Mapping) else [self.period]
        for period in periods if self.period is not None else ():
            check_between("period", period, 0, math.inf)

    @property
    def frequency_bound(self) -> FrequencyBound:
        period = self.period if isinstance(self.period, float) else 1
        return FrequencyBound("max_frequency", self.max_frequency, 2 / period, 1.5)

    def dictionary(self, axes: list[Axis], n: float) -> Dictionary:
        names = [axis.name for axis in axes]
        for name in self.period if isinstance(self.period, Mapping) else ():
            if name not in names:
                raise ValueError(
                    f"period names {name!r}, which is not a variable. {suggestion(name, names)}"
                )
        return super().dictionary(axes, n)

    def factors(self, axis: Axis, n: float, n_axes: int) -> Factors:
        most = self.max_frequency or min(math.ceil(n / 4), _MOST_CYCLES)
        most = min(most, max(len(axis.values) // 2, 1))
        period = self.period.get(axis.name) if isinstance(self.period, Mapping) else self.period
        if period is not None:
            cycles = np.arange(1, most + 1)[:, None]
            scales, masses = 2 * math.pi * cycles / period, 1 / (cycles * (cycles + 1))
            return factors.table(_WAVES, (-math.inf, math.inf), centre=0, scale=scales, mass=masses)
        # Whole numbers of half cycles over the range form a basis that need not be periodic.
        room = _MOST_FREQUENCIES / (2 * most * n_axes)
        depth = int(np.clip(math.log2(room), 0, len(_FRACTION_MASSES) - 1))
        steps = np.arange(2**depth, 2 * most * 2**depth + 1)[:, None]
        halves = steps / 2**depth
        halvings = depth - np.log2(np.minimum(steps & -steps, 2**depth)).astype(int)
        shares = _FRACTION_MASSES[halvings] / 2.0 ** np.maximum(halvings - 1, 0)
        masses = shares / (halves * (halves + 1)) / 2
        low, high = axis.inlier_ends
        middle, scales = (low + high) / 2, math.pi * halves / (high - low)
        waves = factors.table(_WAVES, (low, high), centre=middle, scale=scales, mass=masses)
        return np.append(factors.powers(axis, _TREND_MASSES, axis.ends), waves)
