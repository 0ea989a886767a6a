"""The named families, each as a shape on the whole line.

A family on a half-line is the shape of ln x, and one on an interval is that of the log-odds. Every
shape has a place μ and a spread σ, near its mean and sd, and may have a third parameter.
Saved files hold those parameters, so their meaning is part of the format.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special

from mdlprior.density.models.warps import HalfLine, Interval, Warp, WholeLine, softplus
from mdlprior.runtime.arithmetic import LN2, LOG_ROOT_TAU
from mdlprior.runtime.arrays import Floats

_GUMBEL_SD = math.pi / math.sqrt(6)  # At a scale of 1.


class Shape(ABC):
    """Methods take v, then μ, σ and any third parameter, which all broadcast."""

    warp: ClassVar[type[Warp]] = WholeLine
    n_params: ClassVar[int] = 2
    typical: ClassVar[float] = 1.0
    latitude: ClassVar[float] = 1.5
    """The centre of the third parameter's prior, and the sd of its log."""
    is_lopsided: ClassVar[bool] = False
    cusp_below: ClassVar[float] = -math.inf
    """The shape has a cusp at μ while its third parameter, as it is coded, is below this."""

    def third(self, param: Floats) -> Floats:
        return self.typical * np.exp(param)

    @abstractmethod
    def logpdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats: ...

    @abstractmethod
    def cdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats: ...

    def sf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return self.cdf(-v, -mu, sigma, third)

    @abstractmethod
    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]: ...

    def start(self, v: Floats, shares: Floats) -> tuple[float, float] | None:
        """A guess at μ and σ, where there is a better one than the quartiles give."""
        mean = float(shares @ v)
        return mean, math.sqrt(shares @ (v - mean) ** 2)

    def tail_index(self, sigma: float, third: float) -> float:
        return math.inf


class Normal(Shape):
    def logpdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return np.square(v - mu) * (-0.5 / sigma**2) - (np.log(sigma) + LOG_ROOT_TAU)

    def cdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return special.ndtr((v - mu) / sigma)

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        return {"mean": mu, "sd": sigma}


class Lognormal(Normal):
    warp = HalfLine

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        return {"meanlog": mu, "sdlog": sigma}


class Student(Shape):
    n_params, typical, latitude = 3, 4.0, 1.1

    def logpdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        width = sigma * np.sqrt(third)
        z = np.abs(v - mu) / width
        logs = np.log1p(z * z) if z.max(initial=0) < 1e150 else 2 * np.log(np.hypot(1, z))
        return logs * (-0.5 * (third + 1)) - (special.betaln(third / 2, 0.5) + np.log(width))

    def cdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return special.stdtr(third, (v - mu) / sigma)

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        return {"location": mu, "scale": sigma, "df": third}

    def start(self, v: Floats, shares: Floats) -> None:
        return None

    def tail_index(self, sigma: float, third: float) -> float:
        return third


class ExponentialPower(Shape):
    """exp(−|z|^power), which is Laplace's at power 1, normal at 2, and tends to a uniform."""

    n_params, typical, latitude, cusp_below = 3, 1.3, 0.5, 0.5

    def third(self, param: Floats) -> Floats:
        """High powers come cheaply, since a sharp edge needs one near n."""
        return super().third(np.minimum(param * (1 + (np.maximum(param, 0) / 1.8) ** 4), 12))

    def _width(self, sigma: Floats, power: Floats) -> Floats:
        return sigma * np.exp((special.gammaln(1 / power) - special.gammaln(3 / power)) / 2)

    def logpdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        width = self._width(sigma, third)
        area = 2 * width * special.gamma(1 + 1 / third)
        return -(np.abs((v - mu) / width) ** third) - np.log(area)

    def cdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        z = np.abs(v - mu) / self._width(sigma, third)
        near = 1 - z / special.gamma(1 + 1 / third)  # Where the power underflows.
        tail = np.where(z**third < 1e-17, near, special.gammaincc(1 / third, z**third)) / 2
        return np.where(v < mu, tail, 1 - tail)

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        scale = float(self._width(*np.array([sigma, third])))
        return {"location": mu, "scale": scale, "power": third}


class Gumbel(Shape):
    """Its long tail is on the left, as that of ln x is for a Weibull x."""

    is_lopsided = True

    def _z(self, v: Floats, mu: Floats, sigma: Floats) -> Floats:
        return (v - mu) * (_GUMBEL_SD / sigma) - np.euler_gamma

    def logpdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        z = self._z(v, mu, sigma)
        return z - np.exp(z) + np.log(_GUMBEL_SD / sigma)

    def cdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return -np.expm1(-np.exp(self._z(v, mu, sigma)))

    def sf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return np.exp(-np.exp(self._z(v, mu, sigma)))

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        scale = sigma / _GUMBEL_SD
        return {"location": mu + np.euler_gamma * scale, "scale": scale}

    def start(self, v: Floats, shares: Floats) -> tuple[float, float]:
        """Newton's method creeps where a point lies far out in the short tail, so none may."""
        mean, sd = super().start(v, shares) or (0, 0)
        farthest = v.argmax()
        scale = max(sd / _GUMBEL_SD, (v[farthest] - mean) / (1 - math.log(shares[farthest])))
        mode = mean + scale * math.log(shares @ np.exp((v - mean) / scale))
        return mode - np.euler_gamma * scale, scale * _GUMBEL_SD


class Weibull(Gumbel):
    warp, is_lopsided = HalfLine, False

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        location, scale = super().estimates(mu, sigma, third).values()
        return {"shape": 1 / scale, "scale": np.exp(location)}


class Gamma(Shape):
    """μ is the log of the mean, and 1/σ² is the shape."""

    warp = HalfLine

    def logpdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        shape, gap = sigma**-2, v - mu
        return (gap - np.expm1(gap)) * shape - _stirling(shape)

    def cdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return special.gammainc(sigma**-2, np.exp(v - mu) / sigma**2)

    def sf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return special.gammaincc(sigma**-2, np.exp(v - mu) / sigma**2)

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        return {"shape": sigma**-2, "scale": np.exp(mu) * sigma**2}

    def start(self, v: Floats, shares: Floats) -> tuple[float, float]:
        peak = v.max()
        mu = peak + math.log(shares @ np.exp(v - peak))
        gap = max(mu - shares @ v, 1e-15)
        return mu, math.sqrt(12 * gap / (3 - gap + math.sqrt((gap - 3) ** 2 + 24 * gap)))


def _stirling(a: Floats) -> Floats:
    """ln Γ(a) − a·ln a + a, without the cancellation for large a."""
    log = np.log(a)
    series = LOG_ROOT_TAU - log / 2 + (1 / 12 - 1 / (360 * a * a)) / a
    return np.where(a > 200, series, special.gammaln(a) - a * (log - 1))


class Burr(Shape):
    """Type XII, with sf = (1 + (x/scale)^c)^−k. It is Pareto's at c = 1."""

    warp, n_params = HalfLine, 3

    def _c(self, sigma: Floats, k: Floats) -> Floats:
        return 0.8 * (1 + 1 / k) / sigma

    def _z(self, v: Floats, mu: Floats, sigma: Floats, k: Floats) -> Floats:
        return (v - mu) * self._c(sigma, k) + (LN2 / k + np.log(-np.expm1(-LN2 / k)))

    def logpdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        z = self._z(v, mu, sigma, third)
        return z - (third + 1) * softplus(z) + np.log(third * self._c(sigma, third))

    def cdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return -np.expm1(-third * softplus(self._z(v, mu, sigma, third)))

    def sf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return np.exp(-third * softplus(self._z(v, mu, sigma, third)))

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        at = np.array([0.0, mu, sigma, third])
        c = self._c(*at[2:])
        return {"c": float(c), "k": third, "scale": float(np.exp(-self._z(*at) / c))}

    def start(self, v: Floats, shares: Floats) -> None:
        return None

    def tail_index(self, sigma: float, third: float) -> float:
        return 0.8 * (third + 1) / sigma


class Beta(Shape):
    """μ is the log-odds of the mean, and σ² is 1/a + 1/b."""

    warp = Interval

    def _powers(self, mu: Floats, sigma: Floats) -> tuple[Floats, Floats]:
        return (1 + np.exp(mu)) / sigma**2, (1 + np.exp(-mu)) / sigma**2

    def logpdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        a, b = self._powers(mu, sigma)
        falls = a * (softplus(-mu) - softplus(-v)) + b * (softplus(mu) - softplus(v))
        return falls + (_stirling(a + b) - _stirling(a) - _stirling(b))

    def cdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        a, b = self._powers(mu, sigma)
        near = special.betainc(a, b, special.expit(v))
        if v.max(initial=0) < 8:
            return near
        return np.where(v < 8, near, special.betaincc(b, a, special.expit(-v)))

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        return dict(zip("ab", map(float, self._powers(np.array(mu), np.array(sigma))), strict=True))

    def start(self, v: Floats, shares: Floats) -> tuple[float, float]:
        sd = (super().start(v, shares) or (0, 0))[1]
        mu = math.log(shares @ special.expit(v)) - math.log(shares @ special.expit(-v))
        return mu, sd / (1 + sd * sd / 3) ** 0.25


class Uniform(Shape):
    warp, n_params = Interval, 0

    def logpdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return -(softplus(v) + softplus(-v)) + 0 * mu

    def cdf(self, v: Floats, mu: Floats, sigma: Floats, third: Floats) -> Floats:
        return special.expit(v) + 0 * mu

    def estimates(self, mu: float, sigma: float, third: float) -> dict[str, float]:
        return {}


SHAPES: dict[str, Shape] = {
    "uniform": Uniform(),
    "normal": Normal(),
    "t": Student(),
    "gennorm": ExponentialPower(),
    "gumbel": Gumbel(),
    "lognormal": Lognormal(),
    "gamma": Gamma(),
    "weibull": Weibull(),
    "burr": Burr(),
    "beta": Beta(),
}
