"""Minus the log probability of a count with mean μ = e^f and variance μ + σμ²."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mdlprior.distortions.formula import Others, Vectors
from mdlprior.distortions.logistic import sigmoid
from mdlprior.distortions.loss import Cdf, Sigma
from mdlprior.distortions.poisson import Counts
from mdlprior.runtime.arithmetic import log, log1p
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import anywhere
from mdlprior.runtime.vectors import Vector

_SHIFT = 6.0


@anywhere
def _stirling(x: Any) -> tuple[Any, Any, Any, Any]:
    """Parts of ln Γ(x) and its two derivatives, from Stirling's series at a = x + 6.

    With P = x(x + 1)…(x + 5), they are P; ln Γ(x) + ln P − (a − ½) ln a + a, up to a constant;
    ψ(x) − ln a; and ψ′(x).
    """
    ends, middle = x * (x + 5.0), x * 2.0 + 5.0
    product = ends * (ends + 4.0) * (ends + 6.0)
    scale, u = 1.0 / product, 1.0 / (x + _SHIFT)
    first = (ends + 4.0) * (ends + 6.0) * scale
    second, third = ends * (ends + 6.0) * scale, ends * (ends + 4.0) * scale
    pairs, v = first + second + third, u * u
    series = u * (1 / 12 - v * (1 / 360 - v * (1 / 1260 - v * (1 / 1680 - v * (1 / 1188)))))
    digamma = u * -0.5 - v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v * (1 / 240))))
    trigamma = u + v * 0.5 + u * v * (1 / 6 - v * (1 / 30 - v * (1 / 42)))
    squares = middle * middle * (first * first + second * second + third * third) - pairs * 2.0
    return product, series, digamma - middle * pairs, trigamma + squares


class NegativeBinomialFormula(NamedTuple):
    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        log_sigma = others[0]
        size, log_odds = math.exp(-log_sigma), f[0] + log_sigma
        softplus, p, q = sigmoid(log_odds)
        # Differences between y + size and size stay accurate as size grows to the Poisson limit.
        high, low = _stirling(y + size), _stirling(size)
        growth = log1p(y * (1.0 / (size + _SHIFT)))
        log_gammas = growth * (size + _SHIFT - 0.5) + y * (log(y + size + _SHIFT) - 1.0)
        log_gammas = log_gammas + (high[1] - low[1]) - log(high[0] * (1.0 / low[0]))
        excess = (softplus - growth - (high[2] - low[2])) * size
        slope, curvature = p * size - y * q, (y + size) * p * q
        return (
            (y + size) * softplus - y * log_odds - log_gammas,
            slope,
            curvature,
            slope - excess,
            excess - p * (2 * size) + curvature - (high[3] - low[3]) * (size * size),
            curvature - p * size,
        )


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
