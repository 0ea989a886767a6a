"""Minus the log probability of a count with mean μ = e^f and variance μ + σμ²."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mdlprior.distortions.formula import Others, Vectors
from mdlprior.distortions.logistic import sigmoid
from mdlprior.distortions.loss import Cdf, Sigma
from mdlprior.distortions.poisson import Counts
from mdlprior.distortions.stirling import SHIFT, stirling
from mdlprior.runtime.arithmetic import log, log1p
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.vectors import Vector


class NegativeBinomialFormula(NamedTuple):
    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        size, log_odds = math.exp(-others[0]), f[0] + others[0]
        softplus, p, q = sigmoid(log_odds)
        # Differences between y + size and size stay accurate as size grows to the Poisson limit.
        high, low = stirling(y + size), stirling(size)
        growth = log1p(y * (1.0 / (size + SHIFT)))
        log_gammas = growth * (size + SHIFT - 0.5) + y * (log(y + size + SHIFT) - 1.0)
        log_gammas = log_gammas + (high[1] - low[1]) - log(high[0] * (1.0 / low[0]))
        excess = (softplus - growth - (high[2] - low[2])) * size
        slope, curvature = p * size - y * q, (y + size) * p * q
        loss = (y + size) * softplus - y * log_odds - log_gammas
        d_ss = excess - p * (2 * size) + curvature - (high[3] - low[3]) * (size * size)
        return loss, slope, curvature, slope - excess, d_ss, curvature - p * size


class NegativeBinomial(Counts):
    name = "negative-binomial"
    title = "Negative binomial regression"
    sigma_name = "variance μ + σμ² and σ"
    has_sigma = True
    row_work = 4.0
    formula = NegativeBinomialFormula()

    def frozen(self, centres: Floats, sigma: Sigma) -> Any:
        from scipy import stats

        assert sigma is not None
        return stats.nbinom(1 / sigma, 1 / (1 + centres * sigma))

    def logpdf(self, y: Floats, centres: Floats, sigma: Sigma) -> Floats:
        assert sigma is not None
        ways = -special.betaln(1 / sigma, y + 1) - np.log(y + 1 / sigma)
        odds = centres * sigma
        return ways + special.xlogy(y, odds) - (y + 1 / sigma) * np.log1p(odds)

    def cdf(self, sigma: float | None, scatter: Floats | None) -> Cdf:
        assert sigma is not None
        size = 1 / sigma
        return lambda y, f: (
            (y >= 0) * special.betainc(size, np.maximum(y, 0) + 1, size / (size + self.mean(f)))
        )
