"""Maps from a line, a half-line or an interval onto the whole line."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mdlprior.density.data.sample import Support
from mdlprior.density.data.single import Variable
from mdlprior.runtime.arrays import Floats

_TINY = 1e-300  # It keeps the log finite at an end.


@dataclass(frozen=True)
class Warp(ABC):
    origin: float
    sign: int = 1
    """−1 if it reverses the order."""

    is_linear: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def of(cls, variable: Variable, is_lopsided: bool) -> Warp | None:
        """The one of this kind that suits the variable, if any does."""

    @property
    @abstractmethod
    def range(self) -> Support: ...

    @abstractmethod
    def __call__(self, x: Floats) -> Floats: ...

    @abstractmethod
    def log_slope(self, v: Floats) -> Floats | float:
        """ln |dv/dx|, from v."""


class WholeLine(Warp):
    is_linear = True

    @classmethod
    def of(cls, variable: Variable, is_lopsided: bool) -> Warp:
        return cls(variable.centre, -variable.lean if is_lopsided else 1)

    @property
    def range(self) -> Support:
        return -math.inf, math.inf

    def __call__(self, x: Floats) -> Floats:
        return x - self.origin if self.sign > 0 else self.origin - x

    def log_slope(self, v: Floats) -> float:
        return 0.0


class HalfLine(Warp):
    """The log of the distance from the origin."""

    @classmethod
    def of(cls, variable: Variable, is_lopsided: bool) -> Warp | None:
        low, high = variable.support
        if math.isfinite(low) and (variable.lean > 0 or math.isinf(high)):
            return cls(low)
        if math.isfinite(high):
            return cls(high, -1)
        return cls(0.0, variable.sign) if variable.sign else None

    @property
    def range(self) -> Support:
        return (self.origin, math.inf) if self.sign > 0 else (-math.inf, self.origin)

    def __call__(self, x: Floats) -> Floats:
        return _log(x - self.origin if self.sign > 0 else self.origin - x)

    def log_slope(self, v: Floats) -> Floats:
        return -v


@dataclass(frozen=True)
class Interval(Warp):
    """The log-odds of the place between the origin and `high`."""

    high: float = math.inf

    @classmethod
    def of(cls, variable: Variable, is_lopsided: bool) -> Warp | None:
        low, high = variable.support
        return cls(low, 1, high) if math.isfinite(high - low) else None

    @property
    def range(self) -> Support:
        return self.origin, self.high

    def __call__(self, x: Floats) -> Floats:
        return _log(x - self.origin) - _log(self.high - x)

    def log_slope(self, v: Floats) -> Floats:
        return softplus(v) + softplus(-v) - math.log(self.high - self.origin)


def _log(gaps: Floats) -> Floats:
    return np.log(np.maximum(gaps, _TINY))


def softplus(v: Floats) -> Floats:
    """ln(1 + e^v). NumPy's `logaddexp` is not vectorised."""
    return np.maximum(v, 0) + np.log1p(np.exp(-np.abs(v)))
