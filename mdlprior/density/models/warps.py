"""Maps from a line, a half-line or an interval onto the whole line."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.density.data.sample import Support
from mdlprior.runtime.arrays import Floats

_TINY = 1e-300


class Line(NamedTuple):
    origin: float
    sign: int = 1

    @property
    def range(self) -> Support:
        return -math.inf, math.inf

    def __call__(self, x: Floats) -> Floats:
        return x - self.origin if self.sign > 0 else self.origin - x

    def log_slope(self, v: Floats) -> Floats | float:
        """ln |dv/dx|, from v."""
        return 0.0


class HalfLine(NamedTuple):
    """The log of the distance from the origin."""

    origin: float
    sign: int = 1

    @property
    def range(self) -> Support:
        return (self.origin, math.inf) if self.sign > 0 else (-math.inf, self.origin)

    def __call__(self, x: Floats) -> Floats:
        return np.log(np.maximum(Line(*self)(x), _TINY))

    def log_slope(self, v: Floats) -> Floats:
        return -v

    def inverse(self, v: Floats) -> Floats:
        return self.origin + self.sign * np.exp(v)


class Interval(NamedTuple):
    """The log-odds of the place between the ends."""

    low: float
    high: float
    sign: int = 1

    @property
    def range(self) -> Support:
        return self.low, self.high

    def __call__(self, x: Floats) -> Floats:
        return HalfLine(self.low)(x) - HalfLine(self.high, -1)(x)

    def log_slope(self, v: Floats) -> Floats:
        return softplus(v) + softplus(-v) - math.log(self.high - self.low)

    def inverse(self, v: Floats) -> Floats:
        gaps = (self.high - self.low) * np.exp(-softplus(np.abs(v)))
        return np.where(v < 0, self.low + gaps, self.high - gaps)


Warp = Line | HalfLine | Interval


def softplus(v: Floats) -> Floats:
    """ln(1 + e^v). NumPy's `logaddexp` is not vectorised."""
    return np.maximum(v, 0) + np.log1p(np.exp(-np.abs(v)))
