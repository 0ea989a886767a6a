"""A Gaussian model's weight in closed form, with every constant kept."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlprior.codes.grids import GaussianCode, Header
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.fitting.gaussian.evidence import Evidence
from mdlprior.fitting.reduction import Reduction
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints

SHARED_PARAMETERS = 2  # The intercept and σ, which R counts too.


@dataclass(frozen=True)
class GPriorWeights:
    """The limit of the sum of exp(−loss/λ − C) over a model's grid."""

    reduction: Reduction
    lam: float
    g: str | float

    size_cap = None

    def __post_init__(self) -> None:
        if self.reduction.n <= 3 * self.lam:
            raise ValueError(
                f"Too few rows for lam={self.lam:g}: there are {self.reduction.n:g}, and the noise "
                f"variance needs more than 3·lam. Lower lam."
            )

    @cached_property
    def code(self) -> GaussianCode:
        data = self.reduction
        header = Header.of(data.response_mean, data.response_norm / math.sqrt(data.n))
        return GaussianCode(data.n, header, self.lam, self.g)

    @property
    def nu(self) -> float:
        return self.reduction.n / self.lam - 1

    @property
    def t_scale(self) -> float:
        """The squared scale of a posterior t, over its variance."""
        return 1 - 2 / self.nu

    def t_dof(self, n_columns: Ints) -> Floats:
        return np.full(len(n_columns), self.nu)

    @cached_property
    def evidence(self) -> Evidence:
        g, g_bits = self.code.g_code
        costs, shrinks = np.log1p(g / self.lam) / 2, 1 / (1 + g / self.lam)
        floor, most = self.reduction.floor, self.reduction.max_columns
        return Evidence(self.nu / 2, -g_bits * LN2, costs, shrinks, floor, most, self.nu - 2, 0.0)

    @cached_property
    def peak_evidence(self) -> Evidence:
        """An upper bound on the mass of a model's best grid point, on the scale of `evidence`."""
        cells = 2 * math.pi * self.code.g_code[0] / self.code.spacing**2
        # The intercept's best cell holds at most √(2/π) of its sum, and so does σ's.
        shares = self.evidence.log_priors + math.log(2 / math.pi)
        return self.evidence._replace(log_priors=shares, column_costs=np.log(cells) / 2)

    @cached_property
    def constant(self) -> float:
        """What `evidence` leaves out of the log weight: the same for every model."""
        n, lam, nu = self.reduction.n, self.lam, self.nu
        log_squares = 2 * math.log(self.reduction.response_norm) - math.log(2 * lam)
        intercept = math.log(2 * math.pi * lam / n) / 2 - math.log(self.code.header.scale)
        sigma = math.lgamma(nu / 2) - LN2 - nu / 2 * log_squares
        normaliser = n / (2 * lam) * math.log(2 * math.pi)
        return intercept + sigma - normaliser - self.code.range_bits * LN2

    def loss(self, n_columns: Ints, rho: Floats) -> Floats:
        """The loss over λ, in nats, where the criterion is least before rounding to the grid."""
        peak, data = self.peak_evidence, self.reduction
        squares = rho[:, None] + peak.shrinks * (1 - rho[:, None])
        heights = peak.log_priors - np.outer(n_columns, peak.column_costs)
        t = peak.shrinks[np.argmax(heights - peak.power * np.log(squares), axis=1)]
        sigma = np.sqrt((rho + t * (1 - rho)) / (self.lam * self.nu)) * data.response_norm
        residual_norm = np.sqrt(rho + t * t * (1 - rho)) * data.response_norm
        return Gaussian.loss(data.n, residual_norm, sigma) / self.lam


@dataclass(frozen=True)
class LikelihoodWeights:
    """exp(−BIC/2) or exp(−AIC/2), with least-squares estimates and their usual standard errors."""

    reduction: Reduction
    parameter_nats: float
    size_cap: int | None = None

    lam = 1.0
    t_scale = 1.0
    code = None

    def t_dof(self, n_columns: Ints) -> Floats:
        return self.reduction.n - 1 - n_columns

    @cached_property
    def evidence(self) -> Evidence:
        data = self.reduction
        costs, zero = np.array([self.parameter_nats]), np.zeros(1)
        most = min(data.max_columns, self.size_cap or len(data.means))
        return Evidence(data.n / 2, zero, costs, zero, data.floor, most, data.n - 1, 1.0)

    @property
    def peak_evidence(self) -> Evidence:
        """A model is a single point, its least-squares fit."""
        return self.evidence

    @cached_property
    def constant(self) -> float:
        shared = SHARED_PARAMETERS * self.evidence.column_costs[0]
        return float(-self.loss(np.zeros(1, dtype=int), np.ones(1))[0] - shared)

    def loss(self, n_columns: Ints, rho: Floats) -> Floats:
        data = self.reduction
        return -Gaussian.log_likelihood(data.n, np.sqrt(rho) * data.response_norm)


Weights = GPriorWeights | LikelihoodWeights
