"""Absolute error: under the paper's criterion [11] with bounds, and else under [12]."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mdlprior.distortions.formula import LossFormula, Others, Vectors
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import SHARPENING, FittedValues, Guess, Loss, Response
from mdlprior.distortions.residual import ResidualLoss, clipped
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.vectors import Vector, sqrt

_BLUR = 2.5  # In units of λ/√n. This brings Laplace's sum closest to the true one.
_NEAR = 0.3  # The share of the residuals that give their density at 0.
_WILD = 20.0  # In λ, a residual counts for at most so many median residuals.


class AbsoluteFormula(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        nothing = y * 0.0
        loss = abs(clipped(f[0], self.low, self.high) - y)
        return loss, nothing, nothing, nothing, nothing, nothing


class RoundedFormula(NamedTuple):
    """√((f − y)² + blur²)."""

    blur: float

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        miss, nothing = f[0] - y, y * 0.0
        loss = sqrt(miss * miss + self.blur * self.blur)
        inverse = 1.0 / loss
        share = inverse * self.blur
        return loss, miss * inverse, share * share * inverse, nothing, nothing, nothing


class HyperbolicFormula(NamedTuple):
    """Absolute error over its scale σ, rounded within σ/2 of 0, plus ln σ."""

    blur: float = 0.5

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        log_sigma = others[0]
        rate = math.exp(-log_sigma)
        z = (f[0] - y) * rate
        size = sqrt(z * z + self.blur * self.blur)
        pull, curvature = z / size, self.blur * self.blur / (size * size * size)
        d_s, d_ss = 1.0 - pull * z, pull * z + curvature * z * z
        return size + log_sigma, pull * rate, curvature * (rate * rate), d_s, d_ss, y * 0.0


class Hyperbolic(Gaussian):
    """Absolute error as a smooth likelihood, whose search starts where the Gaussian's does."""

    is_least_squares = False
    formula = HyperbolicFormula()


@dataclass(frozen=True)
class Absolute(ResidualLoss):
    """Absolute error, which fits the median.

    Parameters
    ----------
    bounds
        The least and the most that the response can be. Predictions are clipped to them, and the
        criterion is L + λ√(C/n), with λ their distance over √2. Without them it is L + λC/n,
        and λ is a pilot fit's mean absolute residual.
    """

    blur: float = field(default=math.nan, repr=False, kw_only=True)
    """The sum over a grid sees the kink at y = f blurred by the uncertainty in f."""
    rounding: float = field(default=0.0, repr=False, kw_only=True)

    name = "absolute"
    title = "Absolute-error regression"
    mean_name = "mean absolute error"
    meaning = "The fit is of the median."
    fits_median = True
    passes = 6
    least_error = 0.02
    summed_formula = AbsoluteFormula()

    @property
    def uses_root(self) -> bool:
        return self.bounds is not None

    @property
    def formula(self) -> LossFormula:
        return RoundedFormula(self.blur)

    @property
    def point_formula(self) -> LossFormula:
        return AbsoluteFormula(*self.ends)

    def as_likelihood(self) -> Loss:
        return Hyperbolic()

    def of_misses(self, misses: Floats) -> Floats:
        return misses

    def guess(self, response: Response) -> Guess:
        values = response.values - response.offset
        return Guess(float(response.quantiles(values, 0.5)), response.moments()[1])

    def piloted(self, fit: FittedValues) -> Absolute:
        response, n_params = fit.response, fit.n_params
        sizes, n = np.abs(response.values - fit.f), response.weights.sum()
        # The least λ leaves room for rounding in the sum of the losses.
        middle = self.guess(response).intercept
        spread = response.mean(np.abs(response.values - response.offset - middle))
        least = 1e-14 * n * spread + 1e-13 * response.mean(np.abs(response.values))
        # A fit passes through as many rows as it has parameters.
        median = float(response.quantiles(sizes, min((1 + n_params / n) / 2, 1)))
        if median > max(least, 0 if math.isnan(self.blur) else self.blur):
            sizes = np.minimum(sizes, _WILD * median)
        lam = max(float(response.weights @ sizes) / max(n - n_params, 1), least)
        blur = _BLUR * lam / math.sqrt(n)
        rounding = float(response.weights @ (np.hypot(sizes, blur) - sizes))
        return replace(self, practical_lam=lam, floor=least, blur=blur, rounding=rounding)

    def kink_curvature(self, fit: FittedValues) -> float:
        """Twice the residuals' density at 0, without those that the fit has drawn there."""
        response = fit.response
        drawn = min(fit.n_params / response.weights.sum(), 0.5)
        reach = response.quantiles(np.abs(response.values - fit.f), drawn + _NEAR * (1 - drawn))
        return _NEAR / max(float(reach), self.blur)

    def sharper(self) -> list[LossFormula]:
        return [RoundedFormula(self.blur / SHARPENING**k) for k in range(1, 7)]

    def unit(self, lam: float) -> float:
        return lam

    def likelihood(self, total: Floats, n: float) -> Floats:
        return -n * (np.log(2 * np.maximum(total / n, self.floor)) + 1)
