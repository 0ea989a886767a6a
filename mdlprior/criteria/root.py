"""The paper's criterion [11], L + λ√(C/n), for mean loss L and code length C."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdlprior.criteria.criterion import Criterion
from mdlprior.runtime.arrays import Floats


@dataclass(frozen=True)
class RootMDL(Criterion):
    """It is put in nats by dividing by τ, which is what one more nat costs where C is `cost`."""

    cost: float = 1.0

    name = "mdl"
    title = "description length (MDL)"
    codes_parameters = uses_root = True

    def pick[Way](self, *, summed: Way, best_point: Way, penalised: Way) -> Way:
        return best_point

    def nats(self, losses: Floats, costs: Floats) -> Floats:
        tau = self.lam / (2 * math.sqrt(self.n * self.cost))
        return (losses / self.n + self.lam * np.sqrt(np.maximum(costs, 0) / self.n)) / tau

    def priced_at(self, cost: float) -> Self:
        """A code of under one bit, as for a list of one function, counts as one bit."""
        return replace(self, cost=max(float(cost), math.log(2)))
