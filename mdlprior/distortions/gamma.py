"""Minus the log density of a gamma response, with mean μ = e^f and variance σμ²."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mdlprior.data.table import Table
from mdlprior.distortions.formula import Others, Vectors
from mdlprior.distortions.log_link import LARGEST_LOG, LogLink
from mdlprior.distortions.loss import Cdf, Guess, Loss, Response, Sigma, refuse
from mdlprior.distortions.stirling import SHIFT, stirling
from mdlprior.runtime.arithmetic import LOG_ROOT_TAU, exp, log
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import anywhere
from mdlprior.runtime.vectors import Vector, where

_SMALL = 1e-3  # Below this, the closed forms lose more to cancellation than the series leave out.
_LEAST_GUESS = 1e-30  # A smaller σ is rounding.


@anywhere
def _normaliser(log_sigma: float) -> tuple[float, float, float]:
    """ln Γ(ν) + ν − ν ln ν, for the shape ν = 1/σ, and its two derivatives in ln σ."""
    sigma = math.exp(log_sigma)
    if sigma < _SMALL:
        return log_sigma / 2 + LOG_ROOT_TAU + sigma / 12, 0.5 + sigma / 12, sigma / 12
    shape, growth = 1 / sigma, math.log1p(SHIFT * sigma)
    product, series, digamma, trigamma = stirling(shape)
    value = series + shape * growth + (SHIFT - 0.5) * math.log(shape + SHIFT) - math.log(product)
    slope = -shape * (digamma + growth)
    return value + LOG_ROOT_TAU - SHIFT, slope, shape * (shape * trigamma - 1) - slope


class GammaFormula(NamedTuple):
    """With t = ln(y/μ), it is (e^t − 1 − t)/σ plus the normaliser. The constant is ln y."""

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        shape, t = math.exp(-others[0]), log(y) - f[0]
        ratio = exp(where(t < LARGEST_LOG, t, LARGEST_LOG))
        series = t * t * (0.5 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120))))
        excess = where(abs(t) < _SMALL, series, ratio - 1.0 - t)
        misfit, pull = excess * shape, (excess + t) * shape
        value, slope, curvature = _normaliser(others[0])
        return misfit + value, 0.0 - pull, ratio * shape, slope - misfit, misfit + curvature, pull


class GammaLoss(LogLink):
    name = "gamma"
    title = "Gamma regression"
    sigma_name = "variance σμ² and σ"
    has_sigma = True
    ends = (0.0, math.inf)
    row_work = 2.0
    formula = GammaFormula()

    def prepare(self, table: Table) -> tuple[Loss, Table]:
        refuse(table, table.response <= 0, "gamma loss takes only positive numbers")
        least = np.finfo(float).smallest_normal
        refuse(table, table.response < least, f"gamma loss takes no number below {least:.3g}")
        return self, table

    def constant(self, response: Response) -> float:
        return float(response.weights @ np.log(response.values))

    def guess(self, response: Response) -> Guess:
        """σ solves gap = σ/2 + σ²/(12 + 2σ), which is near the likelihood's own equation."""
        self.check_offset(response)
        logs = np.log(response.values) - response.offset
        intercept = logs.max() + math.log(response.mean(np.exp(logs - logs.max())))
        gap = response.mean(np.expm1(logs - intercept) - (logs - intercept))
        sigma = max(12 * gap / (3 - gap + math.sqrt((gap - 3) ** 2 + 24 * gap)), _LEAST_GUESS)
        return Guess(intercept, math.sqrt(sigma), math.log(sigma))

    def frozen(self, centres: Floats, sigma: Sigma) -> Any:
        from scipy import stats

        assert sigma is not None
        return stats.gamma(1 / sigma, scale=centres * sigma)

    def logpdf(self, y: Floats, centres: Floats, sigma: Sigma) -> Floats:
        """SciPy's is slow, and loses its digits at a large shape."""
        assert sigma is not None
        normaliser = np.vectorize(_normaliser)(np.log(sigma))[0]
        with np.errstate(all="ignore"):
            t = np.log(y) - np.log(centres)
            values = (t - np.expm1(t)) / sigma - normaliser - np.log(y)
        return np.where(np.isinf(t) | (y <= 0), -np.inf, values)

    def cdf(self, sigma: float | None, scatter: Floats | None) -> Cdf:
        assert sigma is not None
        return lambda y, f: special.gammainc(1 / sigma, np.maximum(y, 0) / self.mean(f) / sigma)
