"""Minus the log density of a normal response with unknown variance."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.distortions.loss import Cdf, FittedValues, Guess, Loss, Response, Terms
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.vectors import Vector


class GaussianFormula(NamedTuple):
    constant: float = math.log(2 * math.pi) / 2

    def terms(self, y: Vector, f: Vector, log_sigma: float, place: int) -> Terms:
        precision = math.exp(-2 * log_sigma)
        slope = (f - y) * precision
        square = (f - y) * slope
        loss = square * 0.5 + (log_sigma + self.constant)
        return loss, slope, y * 0.0 + precision, 1.0 - square, square * 2.0, slope * -2.0


class Gaussian(Loss):
    name = "gaussian"
    title = "Gaussian regression"
    has_sigma = is_linear = True
    formula = GaussianFormula()

    @staticmethod
    def loss(n: float, residual_norm: Floats | float, sigma: Floats) -> Floats:
        """The total distortion of n rows, in nats, given the length of their residual vector."""
        return n * (np.log(sigma) + math.log(2 * math.pi) / 2) + (residual_norm / sigma) ** 2 / 2

    @classmethod
    def log_likelihood(cls, n: float, residual_norm: Floats) -> Floats:
        """The log-likelihood at the best σ."""
        return -cls.loss(n, residual_norm, residual_norm / math.sqrt(n))

    def guess(self, response: Response) -> Guess:
        intercept, sd = response.moments()
        return Guess(intercept, sd, math.log(sd))

    def distribution(self, fit: FittedValues) -> Cdf:
        from scipy import special

        return lambda y, f: special.ndtr((y - f) / fit.sigma)
