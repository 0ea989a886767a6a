"""The code for the parameters of a linear predictor, under any distortion but the Gaussian."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mdlprior.codes.grids import SlopeCode, grid_bits
from mdlprior.codes.integers import signed_integer_bits
from mdlprior.runtime.arrays import Floats

LOG_SIGMA_SD = 5.0  # Vague: a σ that is 150 times its guess is one sd away.
MANTISSA_BITS = 32  # So many that the response's units change no weight visibly.


def rounded(value: float) -> tuple[float, float]:
    """A positive constant as a header sends it, and the bits that it takes."""
    mantissa, exponent = math.frexp(value)
    sent = math.ldexp(round(math.ldexp(mantissa, MANTISSA_BITS)), exponent - MANTISSA_BITS)
    return sent, float(signed_integer_bits(exponent)) + MANTISSA_BITS


@dataclass(frozen=True)
class SigmaCode:
    """ln σ is centre + index·step, with masses from a normal density of sd 5."""

    centre: float
    step: float

    @classmethod
    def of(cls, centre: float, n: float, lam: float) -> SigmaCode:
        return cls(centre, min(math.sqrt(2 * lam / n), LOG_SIGMA_SD))

    def log_sigma(self, index: ArrayLike) -> Floats:
        return self.centre + np.asarray(index) * self.step

    def bits(self, index: ArrayLike) -> Floats:
        return grid_bits(index, LOG_SIGMA_SD**2, self.step)


@dataclass(frozen=True)
class PredictorCode(SlopeCode):
    """A grid point is a choice of g, and an integer for every slope, the intercept and any σ.

    Slope i is index·spacing·unit/√n, on columns that are orthonormalised symmetrically. The
    intercept is centre + index·spacing·unit/√n, and is uniform within `reach` of the centre.
    """

    n: float
    unit: float
    """What takes the place of the Gaussian's σ: 1/√(the information in one row)."""
    centre: float
    reach: float
    header_bits: float = 0.0
    lam: float = 1.0
    g: str | float = "mixture"
    sigma: SigmaCode | None = None
    halvings: int = 0
    """How many times the spacing is halved, where fits are sharper than `unit` suggests."""

    @property
    def spacing(self) -> float:
        return super().spacing / 2**self.halvings

    @property
    def level_step(self) -> float:
        return self.spacing * self.unit / math.sqrt(self.n)

    @property
    def most_level(self) -> int:
        return math.floor(self.reach / self.level_step)

    @property
    def noise_unit(self) -> float:
        return self.unit

    @property
    def sigma_axis(self) -> tuple[float, float] | None:
        return (self.sigma.centre, self.sigma.step) if self.sigma else None

    def intercept_axis(self, log_sigma: float) -> tuple[float, float, int]:
        return self.centre, self.level_step, self.most_level

    @property
    def level_bits(self) -> float:
        """With the header's."""
        return self.header_bits + math.log2(2 * self.most_level + 1)

    def shared_bits(self, level_index: ArrayLike, sigma_index: ArrayLike) -> Floats:
        """The code length of the header, the intercept and any σ. It is infinite out of range."""
        bits = np.where(np.abs(level_index) <= self.most_level, self.level_bits, np.inf)
        if self.sigma is None:
            return np.where(np.equal(sigma_index, 0), bits, np.inf)
        return bits + self.sigma.bits(sigma_index)
