"""Codes for parameters on a grid of spacing about 1/√n."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from mdlprior.codes.integers import integer_bits, signed_integer_bits
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats

LARGEST_G_EXPONENT = 127  # 2¹²⁷ exceeds any ratio of signal to rounding noise, in variance.
_EXPANSION_GS = 64  # They reach g = 2⁶⁵, far past the n that any sample has.
INTERCEPT_REACH = 16.0  # In header scales from the header's centre. Ample: the mean is within ½.
LOG_SIGMA_RANGE = (-36.0, 4.0)  # Of ln(σ / the header's scale). Rounding alone leaves e⁻³⁶.


def grid_spacing(lam: float = 1.0) -> float:
    """The distance between grid points, in standard errors: 2√λ."""
    return 2 * math.sqrt(lam)


def grid_bits(index: ArrayLike, g: ArrayLike, spacing: float = 2.0) -> Floats:
    """The code length of the point z = index·spacing: its N(0, g) density times the spacing.

    The masses are scaled to sum to 1, a change of at most 5.4e-9. That needs g ≥ spacing².
    """
    cells = np.asarray(g, dtype=float) / spacing**2
    if np.any(cells < 1 - 1e-12):
        raise ValueError(f"g must be at least spacing² = {spacing**2:g} for Kraft's inequality.")
    excess = np.log1p(2 * np.exp(-2 * math.pi**2 * cells))
    square = np.square(np.asarray(index, dtype=float))
    return (square / (2 * cells) + np.log(2 * math.pi * cells) / 2 + excess) / LN2


def g_mixture(n: float, lam: float = 1.0) -> tuple[Floats, Floats]:
    """The default values of g, and their code lengths.

    They are n·2^j for the integers j ≤ 127 with g ≥ 4λ, in the signed integer code for j.
    """
    exponents = np.arange(math.ceil(math.log2(4 * lam / n)), LARGEST_G_EXPONENT + 1)
    bits = signed_integer_bits(exponents)
    return n * 2.0**exponents, bits + np.logaddexp2.reduce(-bits)


@dataclass(frozen=True)
class Header:
    """The response's rough scale 2^exponent and centre steps·scale, sent before any model."""

    exponent: int
    steps: int

    @classmethod
    def of(cls, mean: float, sd: float) -> Header:
        exponent = round(math.log2(sd))
        return cls(exponent, round(mean / 2.0**exponent))

    @property
    def scale(self) -> float:
        return 2.0**self.exponent

    @property
    def centre(self) -> float:
        return self.steps * self.scale

    @cached_property
    def bits(self) -> float:
        return float(signed_integer_bits([self.exponent, self.steps]).sum())


class InterceptCode(Protocol):
    """The code for a regression's intercept and any σ, as a network borrows it."""

    @property
    def noise_unit(self) -> float | None:
        """What takes the place of σ in the prior, where the distortion has no such scale."""

    @property
    def sigma_axis(self) -> tuple[float, float] | None:
        """ln σ at index 0, and its step."""

    def intercept_axis(self, log_sigma: float) -> tuple[float, float, int]:
        """The intercept at index 0, its step, and its largest index."""

    def shared_bits(self, level_index: ArrayLike, sigma_index: ArrayLike) -> Floats: ...


class SlopeCode:
    """What every code for slopes shares: a choice of g, then a grid with N(0, g) masses."""

    n: float
    lam: float
    g: str | float

    @cached_property
    def g_code(self) -> tuple[Floats, Floats]:
        """The values of g, and their code lengths."""
        if self.g == "mixture":
            return g_mixture(self.n, self.lam)
        return np.array([float(self.g)]), np.zeros(1)

    @property
    def spacing(self) -> float:
        """2√λ, or less for a g so small that Kraft's inequality needs a finer grid."""
        return min(grid_spacing(self.lam), math.sqrt(self.g_code[0][0]))

    def slope_bits(self, sizes: ArrayLike, squares: ArrayLike) -> Floats:
        """Over g on a last axis: the bits of g and of so many indices, given their squares' sum."""
        g, g_bits = self.g_code
        at_zero, per_square = grid_bits(0, g, self.spacing), self.spacing**2 / (2 * g * LN2)
        return g_bits + np.multiply.outer(sizes, at_zero) + np.multiply.outer(squares, per_square)


@dataclass(frozen=True)
class ExpansionCode(SlopeCode):
    """For a log-density's coefficients. They correct a base, so a small g is the likeliest."""

    n: float
    g: str | float = "mixture"
    lam: float = 1.0

    @cached_property
    def g_code(self) -> tuple[Floats, Floats]:
        if self.g != "mixture":
            return super().g_code
        exponents = np.arange(_EXPANSION_GS)
        return 4 * 2.0**exponents, integer_bits(exponents + 2) - math.log2(3)


@dataclass(frozen=True)
class GaussianCode(SlopeCode):
    """The code for the parameters of a Gaussian regression on n rows.

    A grid point is a choice of g, and an integer each for ln σ, the intercept and every slope.
    `sigma` and `level` decode the first two. Slope i is index·spacing·σ/√n, on columns that are
    orthonormalised symmetrically.
    """

    n: float
    header: Header
    lam: float = 1.0
    g: str | float = "mixture"

    noise_unit = None

    @property
    def sigma_axis(self) -> tuple[float, float]:
        return math.log(self.header.scale), self.log_sigma_step

    def intercept_axis(self, log_sigma: float) -> tuple[float, float, int]:
        step = float(self.level_step(math.exp(log_sigma)))
        most = math.floor(INTERCEPT_REACH * self.header.scale / step - 0.5)
        return self.header.centre, step, most

    @property
    def log_sigma_step(self) -> float:
        return grid_spacing(self.lam) / math.sqrt(2 * self.n)

    @property
    def sigma_indices(self) -> range:
        """The indices whose cells lie within the range of ln σ."""
        low, high = (end / self.log_sigma_step for end in LOG_SIGMA_RANGE)
        return range(math.ceil(low + 0.5), math.floor(high - 0.5) + 1)

    def sigma(self, index: ArrayLike) -> Floats:
        return self.header.scale * np.exp(np.asarray(index) * self.log_sigma_step)

    def level_step(self, sigma: ArrayLike) -> Floats:
        return grid_spacing(self.lam) * np.asarray(sigma) / math.sqrt(self.n)

    def level(self, index: ArrayLike, sigma: ArrayLike) -> Floats:
        """The intercept: the prediction at the columns' means."""
        return self.header.centre + np.asarray(index) * self.level_step(sigma)

    def shared_bits(self, level_index: ArrayLike, sigma_index: ArrayLike) -> Floats:
        """The code length of the header, intercept and σ. It is infinite outside their ranges."""
        step = self.level_step(self.sigma(sigma_index)) / self.header.scale
        indices = self.sigma_indices
        inside = (np.abs(level_index) + 0.5) * step <= INTERCEPT_REACH
        inside &= np.clip(sigma_index, indices[0], indices[-1]) == sigma_index
        return np.where(inside, self.range_bits - np.log2(step * self.log_sigma_step), np.inf)

    @property
    def range_bits(self) -> float:
        """The header's bits, plus log₂ of the area over which intercept and ln σ are uniform."""
        low, high = LOG_SIGMA_RANGE
        return self.header.bits + math.log2(2 * INTERCEPT_REACH * (high - low))

    def bits(
        self, slopes: ArrayLike, level_index: ArrayLike, sigma_index: ArrayLike, g_index: ArrayLike
    ) -> Floats:
        """The code length of grid points, whose slope indices run along the last axis."""
        values, g_bits = (part[np.asarray(g_index)] for part in self.g_code)
        slope_bits = grid_bits(slopes, values[..., None], self.spacing).sum(axis=-1)
        return self.shared_bits(level_index, sigma_index) + g_bits + slope_bits
