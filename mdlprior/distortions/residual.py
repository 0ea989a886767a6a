"""What squared and absolute error share: they are functions of y − f, and may have bounds."""

import math
import numbers
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mdlprior.data.table import Table
from mdlprior.distortions.loss import Cdf, FittedValues, Loss, refuse
from mdlprior.distortions.scatter import residual_cdf, residual_quantiles
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import inlined
from mdlprior.runtime.vectors import Vector, where


@inlined
def clipped(f: Vector, low: float, high: float) -> Vector:
    return where(f < low, low, where(f > high, high, f))


@dataclass(frozen=True)
class ResidualLoss(Loss):
    bounds: tuple[float, float] | None = None
    practical_lam: float = field(default=math.nan, repr=False, kw_only=True)
    """The λ that makes the loss a log-likelihood of a pilot fit's residuals."""
    floor: float = field(default=0.0, repr=False, kw_only=True)
    """The mean loss that rounding alone leaves, which no fit counts as beating."""

    is_likelihood = has_distribution = False
    needs_pilot = True

    def __post_init__(self) -> None:
        if self.bounds is None:
            return
        ends: Any = list(self.bounds) if np.ndim(self.bounds) == 1 else []
        are_numbers = len(ends) == 2 and all(isinstance(end, numbers.Real) for end in ends)
        if not (are_numbers and -math.inf < ends[0] < ends[1] < math.inf):
            raise ValueError(f"bounds must be two finite numbers, low then high: {self.bounds!r}.")
        object.__setattr__(self, "bounds", (float(ends[0]), float(ends[1])))

    @property
    def ends(self) -> tuple[float, float]:
        return self.bounds or (-math.inf, math.inf)

    @property
    def is_linear(self) -> bool:
        return self.bounds is None

    @property
    def width(self) -> float | None:
        return None if self.bounds is None else self.bounds[1] - self.bounds[0]

    @property
    def default_lam(self) -> float:
        return self.practical_lam if self.bounds is None else super().default_lam

    def prepare(self, table: Table) -> tuple[Loss, Table]:
        low, high = self.ends
        is_outside = (table.response < low) | (table.response > high)
        refuse(table, is_outside, f"its bounds are {low:g} and {high:g}")
        return self, table

    def mean(self, f: Floats) -> Floats:
        return np.clip(f, *self.ends)

    def scatter(self, fit: FittedValues) -> Floats:
        return residual_quantiles(self, fit)

    def cdf(self, sigma: float | None, scatter: Floats | None) -> Cdf:
        assert scatter is not None
        return residual_cdf(self, scatter)
