"""Squared error, under the paper's criterion [12]."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mdlprior.distortions.formula import LossFormula, Others, Vectors
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import FittedValues, Guess, Loss, Response
from mdlprior.distortions.residual import ResidualLoss, clipped
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.vectors import Vector


class SquaredFormula(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        miss, nothing = clipped(f[0], self.low, self.high) - y, y * 0.0
        return miss * miss, miss * 2.0, nothing + 2.0, nothing, nothing, nothing


@dataclass(frozen=True)
class Squared(ResidualLoss):
    """Squared error, with no assumption about the noise.

    Parameters
    ----------
    bounds
        The least and the most that the response can be. Predictions are clipped to them, and λ
        is the square of their distance. Without them, λ is twice a pilot fit's residual variance.
    """

    name = "squared"
    title = "Squared-error regression"
    mean_name = "mean squared error"
    formula = SquaredFormula()

    @property
    def point_formula(self) -> LossFormula:
        return SquaredFormula(*self.ends)

    def as_likelihood(self) -> Loss:
        return Gaussian()

    def of_misses(self, misses: Floats) -> Floats:
        return np.square(misses)

    def guess(self, response: Response) -> Guess:
        return Guess(*response.moments())

    def piloted(self, fit: FittedValues) -> Squared:
        (values, weights, _), (intercept, sd) = fit.response, fit.response.moments()
        floor = (1e-10 * sd + 1e-13 * abs(intercept)) ** 2
        variance = weights @ (values - fit.f) ** 2 / max(weights.sum() - fit.n_params, 1)
        return replace(self, practical_lam=2 * max(float(variance), floor), floor=floor)

    def unit(self, lam: float) -> float:
        return math.sqrt(lam / 2)

    def likelihood(self, total: Floats, n: float) -> Floats:
        return -n / 2 * (np.log(2 * math.pi * np.maximum(total / n, self.floor)) + 1)
