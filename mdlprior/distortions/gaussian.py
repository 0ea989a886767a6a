"""Minus the log density of a normal response with unknown variance."""

import math

import numpy as np

from mdlprior.runtime.arrays import Floats


class Gaussian:
    name = "gaussian"
    title = "Gaussian regression"

    @staticmethod
    def loss(n: float, residual_norm: Floats | float, sigma: Floats) -> Floats:
        """The total distortion of n rows, in nats, given the length of their residual vector."""
        return n * (np.log(sigma) + math.log(2 * math.pi) / 2) + (residual_norm / sigma) ** 2 / 2

    @classmethod
    def log_likelihood(cls, n: float, residual_norm: Floats) -> Floats:
        """The log-likelihood at the best σ."""
        return -cls.loss(n, residual_norm, residual_norm / math.sqrt(n))
