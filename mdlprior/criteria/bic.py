"""Schwarz's criterion. A model's weight is exp(−BIC/2)."""

import math

from mdlprior.criteria.penalised import PenalisedLikelihood


class BIC(PenalisedLikelihood):
    name, title = "bic", "BIC"

    @property
    def parameter_nats(self) -> float:
        return math.log(self.n) / 2
