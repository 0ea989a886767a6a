"""What BIC, AIC and the paper's criterion [11] charge, under any distortion."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mdlprior.runtime.arrays import Floats

CRITERIA = ("mdl", "bic", "aic")


def penalty(criterion: str, n: float) -> float:
    """What BIC or AIC charges for each parameter, on the scale of −2 log-likelihood."""
    return math.log(n) if criterion == "bic" else 2.0


def size_cap(n: float, n_columns: float) -> int | None:
    """The most columns that BIC and AIC may choose, where a fit on all would nearly interpolate.

    The likelihood grows without limit near interpolation, and a fixed penalty cannot hold it back.
    """
    if n_columns <= 0.75 * n:
        return None
    return math.floor(n / 2 if n_columns < n else min(n / 2, n / math.log(n)))


@dataclass(frozen=True)
class RootCriterion:
    """The paper's L + λ√(C/n), over τ: what one more nat costs where C is `cost`."""

    n: float
    lam: float
    cost: float = 1.0

    def at(self, cost: float) -> RootCriterion:
        """A code of under one bit, as for a list of one function, counts as one bit."""
        return replace(self, cost=max(float(cost), math.log(2)))

    def __call__(self, losses: Floats, costs: Floats) -> Floats:
        tau = self.lam / (2 * math.sqrt(self.n * self.cost))
        return (losses / self.n + self.lam * np.sqrt(np.maximum(costs, 0) / self.n)) / tau
