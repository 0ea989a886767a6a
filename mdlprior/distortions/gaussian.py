"""Minus the log density of a normal response with unknown variance."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from mdlprior.distortions.formula import LossFormula, Others, Vectors
from mdlprior.distortions.loss import Cdf, Guess, Loss, Response, Sigma
from mdlprior.runtime.arithmetic import LOG_ROOT_TAU
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.vectors import Vector


class GaussianFormula(NamedTuple):
    constant: float = LOG_ROOT_TAU

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        miss, log_sigma = f[0] - y, others[0]
        precision = math.exp(-2 * log_sigma)
        slope = miss * precision
        square = miss * slope
        loss = square * 0.5 + (log_sigma + self.constant)
        return loss, slope, y * 0.0 + precision, 1.0 - square, square * 2.0, slope * -2.0


class Gaussian(Loss):
    name = "gaussian"
    title = "Gaussian regression"
    has_sigma = sigma_is_scale = is_linear = is_least_squares = True
    formula: ClassVar[LossFormula] = GaussianFormula()

    @staticmethod
    def loss(n: float, residual_norm: Floats | float, sigma: Floats) -> Floats:
        """The total distortion of n rows, in nats, given the length of their residual vector."""
        return n * (np.log(sigma) + LOG_ROOT_TAU) + (residual_norm / sigma) ** 2 / 2

    @classmethod
    def log_likelihood(cls, n: float, residual_norm: Floats) -> Floats:
        """The log-likelihood at the best σ."""
        return -cls.loss(n, residual_norm, residual_norm / math.sqrt(n))

    def guess(self, response: Response) -> Guess:
        intercept, sd = response.moments()
        return Guess(intercept, sd, math.log(sd))

    def frozen(self, centres: Floats, sigma: Sigma) -> Any:
        from scipy import stats

        return stats.norm(centres, sigma)

    def logpdf(self, y: Floats, centres: Floats, sigma: Sigma) -> Floats:
        assert sigma is not None
        return -np.square((y - centres) / sigma) / 2 - np.log(sigma * math.sqrt(2 * math.pi))

    def cdf(self, sigma: float | None, scatter: Floats | None) -> Cdf:
        return lambda y, f: special.ndtr((y - f) / sigma)
