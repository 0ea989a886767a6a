"""The share of wrong classes, under the paper's criterion [11]. f > 0 predicts the second."""

from typing import NamedTuple

import numpy as np

from mdlprior.distortions.formula import Others, Vectors
from mdlprior.distortions.logistic import Logistic, sigmoid
from mdlprior.distortions.loss import Cdf, FittedValues
from mdlprior.runtime.arithmetic import log
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.vectors import Vector, where

_TIE = 1e-9  # On a grid, f can be 0 but for rounding. That is wrong for either class.


class ZeroOneFormula(NamedTuple):
    tie: float = _TIE

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        nothing = y * 0.0
        loss = where(f[0] * (y * 2.0 - 1.0) > self.tie, 0.0, 1.0)
        return loss, nothing, nothing, nothing, nothing, nothing


class NoisyFormula(NamedTuple):
    """Logistic loss where some labels are flipped at random. No far-out row can sway it."""

    flipped: float = 0.15

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        signs, nothing = y * 2.0 - 1.0, y * 0.0
        _, right, wrong = sigmoid(f[0] * signs)
        chance = right * (1 - 2 * self.flipped) + self.flipped
        pull = right * wrong * (1 - 2 * self.flipped) / chance
        information = pull * pull * chance / (1.0 - chance)  # Fisher's, which is never negative.
        return nothing - log(chance), nothing - pull * signs, information, nothing, nothing, nothing


class ZeroOne(Logistic):
    """Fits start from logistic ones, which also serve BIC and AIC."""

    name = "zero-one"
    title = "Zero-one classification"
    mean_name = "error rate"
    meaning = "Only the sign of the sum matters: above 0, it votes for that class."
    is_likelihood = False
    width = 1.0
    uses_root = is_vote = True
    summed_formula = ZeroOneFormula()
    robust_formula = NoisyFormula()

    def mean(self, f: Floats) -> Floats:
        """The vote for the second class."""
        return (np.sign(f) * (np.abs(f) > _TIE) + 1) / 2

    def of_misses(self, misses: Floats) -> Floats:
        return np.ceil(misses)

    def scatter(self, fit: FittedValues) -> Floats:
        """The error rate."""
        return np.array([fit.response.mean(np.abs(fit.response.values - self.mean(fit.f)))])

    def cdf(self, sigma: float | None, scatter: Floats | None) -> Cdf:
        assert scatter is not None
        wrong = scatter[0]
        return lambda y, f: np.where(
            y < 1, (y >= 0) * (1 - wrong - (1 - 2 * wrong) * self.mean(f)), 1
        )
