"""The quantized parameters of Gaussian models: their best grid points, and sums over them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdlprior.codes.grids import INTERCEPT_REACH, GaussianCode, grid_bits
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.fitting.least_squares import solve, symmetric_roots
from mdlprior.fitting.problem import LinearFunction
from mdlprior.fitting.reduction import Reduction
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints, row_sizes
from mdlprior.runtime.jit import kernel, routine

_NEGLIGIBLE = 25.0  # In nats: points so far below the peak add about 1e-11 of it each.
_WORST_ROUNDING = 0.625  # The most nats that rounding one coordinate can cost.


class Scan(NamedTuple):
    """For each model: ln of its grid's mass, and the g and σ of its best point."""

    log_mass: Floats
    g_index: Ints
    sigma_index: Ints


class _CodeArrays(NamedTuple):
    """The code as arrays, with the response in units of its centred length."""

    lam: float
    spacing: float
    shrinks: Floats
    g_costs: Floats
    zero_costs: Floats
    """The cost of a slope at index 0, for each g."""
    lowest: int
    highest: int
    step: float
    """The range of σ's index, and the step in ln σ. The next fields are at index 0."""
    sigma: float
    sigma_cost: float
    """The cost of σ and the intercept, with the part of the loss that depends on σ alone."""
    intercept: float
    """The response's mean, in intercept steps from the header's centre."""
    intercept_reach: float
    nu: float


@dataclass(frozen=True)
class Grids:
    reduction: Reduction
    code: GaussianCode

    def scan(self, columns: Ints, summing: bool) -> Scan:
        """The mass of all of each model's grid points, or of its best one."""
        rho, coordinates, _ = self.orthonormalise(columns)
        count = len(columns)
        scan = Scan(np.empty(count), np.zeros(count, dtype=int), np.zeros(count, dtype=int))
        sizes = row_sizes(columns)
        _scan(self._arrays, sizes, rho, coordinates, summing, scan)
        return scan

    def orthonormalise(self, columns: Ints) -> tuple[Floats, Floats, Floats]:
        """Each model's ρ, the response on its Löwdin basis X(XᵀX)^−½, and (XᵀX)^−½ itself."""
        fits = solve(self.reduction, columns)
        rotations, roots = symmetric_roots(fits.inverses)
        coordinates = np.einsum("kb,kbc->kc", fits.projections, rotations)
        return np.maximum(fits.unexplained, self.reduction.floor), coordinates, roots

    @cached_property
    def _arrays(self) -> _CodeArrays:
        code, reduction = self.code, self.reduction
        g, g_bits = code.g_code
        sigma = code.sigma(0)
        step = code.level_step(sigma)
        return _CodeArrays(
            code.lam,
            code.spacing,
            1 / (1 + g / code.lam),
            g_bits * LN2,
            grid_bits(0, g, code.spacing) * LN2,
            code.sigma_indices[0],
            code.sigma_indices[-1],
            code.log_sigma_step,
            float(sigma / reduction.response_norm),
            float(code.shared_bits(0, 0) * LN2 + Gaussian.loss(code.n, 0.0, sigma) / code.lam),
            float((reduction.response_mean - code.header.centre) / step),
            float(INTERCEPT_REACH * code.header.scale / step),
            code.n / code.lam - 1,
        )


class ModelGrid:
    """One model's `Grid`, at its best g."""

    shared = ("intercept", "sigma")

    def __init__(self, grids: Grids, columns: Ints, model_cost: float) -> None:
        self.reduction, self.code = grids.reduction, grids.code
        self.columns, self.model_cost, self.spacing = columns, model_cost, grids.code.spacing
        (self.rho,), (self.coordinates,), (self.root,) = grids.orthonormalise(columns[None])
        _, (self.g_index,), (sigma_index,) = grids.scan(columns[None], summing=False)
        self.g = float(self.code.g_code[0][self.g_index])
        sigma = self.code.sigma(sigma_index)
        slopes = self.coordinates / self._slope_step(sigma) * self.g / (self.g + self.code.lam)
        gap = self.reduction.response_mean - self.code.header.centre
        intercept = gap / self.code.level_step(sigma)
        self.best = np.rint([*slopes, intercept, sigma_index]).astype(np.int64)

    def decode(self, point: Ints) -> LinearFunction:
        data, sigma = self.reduction, float(self.code.sigma(point[-1]))
        slopes = self.root @ (point[:-2] * self._slope_step(sigma))
        intercept = (self.code.level(point[-2], sigma) - data.response_mean) / data.response_norm
        return LinearFunction(self.columns, slopes, float(intercept), sigma)

    def bits(self, points: Ints) -> tuple[Floats, Floats]:
        own = self.code.bits(points[..., :-2], points[..., -2], points[..., -1], self.g_index)
        code_bits = own + self.model_cost / LN2
        return self._loss_bits(points) + code_bits, code_bits

    def _loss_bits(self, points: Ints) -> Floats:
        reduction, sigma = self.reduction, self.code.sigma(points[..., -1])
        misses = points[..., :-2] * self._slope_step(sigma)[..., None] - self.coordinates
        intercept = self.code.level(points[..., -2], sigma) - reduction.response_mean
        share = self.rho + (misses**2).sum(axis=-1)
        share = share + reduction.n * (intercept / reduction.response_norm) ** 2
        loss = Gaussian.loss(reduction.n, np.sqrt(share) * reduction.response_norm, sigma)
        return loss / self.code.lam / LN2

    def _slope_step(self, sigma: Floats | float) -> Floats:
        return np.asarray(self.code.spacing * sigma / self.reduction.response_norm)


@kernel
def _scan(
    code: _CodeArrays, sizes: Ints, rho: Floats, coordinates: Floats, summing: bool, scan: Scan
) -> None:
    """At each g and σ the criterion separates, so the grid is a product of lines."""
    for model in range(len(sizes)):
        m = sizes[model]
        scan.log_mass[model] = -np.inf
        if rho[model] == np.inf:
            continue
        peak = -np.inf
        for g in range(len(code.shrinks)):
            s = _likeliest_sigma(code, rho[model], g)
            peak = max(peak, _smooth_part(code, m, rho[model], g, s))
        cut = peak - _WORST_ROUNDING * (m + 1) - (_NEGLIGIBLE if summing else 0.0)
        best, total = -np.inf, 0.0
        for g in range(len(code.shrinks)):
            kept = 1.0 - code.shrinks[g]
            variance = code.lam * kept / code.spacing**2
            s = _likeliest_sigma(code, rho[model], g)
            while s > code.lowest and _smooth_part(code, m, rho[model], g, s - 1) >= cut:
                s -= 1
            while s <= code.highest:
                value = _smooth_part(code, m, rho[model], g, s)
                if value < cut:
                    break
                growth = math.exp(s * code.step)
                reach = code.intercept_reach / growth - 0.5
                value += _line(code.intercept / growth, 0.25, reach, summing)
                scale = kept / (code.spacing * code.sigma * growth)
                for i in range(m):
                    value += _line(coordinates[model, i] * scale, variance, np.inf, summing)
                if value > best:
                    total = total * math.exp(best - value) + 1.0
                    best, scan.g_index[model], scan.sigma_index[model] = value, g, s
                elif value > -np.inf:
                    total += math.exp(value - best)
                s += 1
        scan.log_mass[model] = best + math.log(total) if summing else best


@routine
def _likeliest_sigma(code: _CodeArrays, rho: float, g: int) -> int:
    variance = (rho + code.shrinks[g] * (1 - rho)) / (code.lam * code.nu)
    steps = math.log(math.sqrt(variance) / code.sigma) / code.step
    return min(max(math.floor(steps + 0.5), code.lowest), code.highest)


@routine
def _smooth_part(code: _CodeArrays, m: int, rho: float, g: int, s: int) -> float:
    """The log mass that a point would have if the slopes and the intercept needed no rounding."""
    sigma = code.sigma * math.exp(s * code.step)
    sigma_cost = code.sigma_cost + code.nu * s * code.step
    squares = (rho + code.shrinks[g] * (1 - rho)) / (2 * code.lam * sigma**2)
    return -(code.g_costs[g] + m * code.zero_costs[g] + sigma_cost + squares)


@routine
def _line(centre: float, variance: float, limit: float, summing: bool) -> float:
    """ln Σ exp(−(k − centre)²/(2·variance)) over integers |k| ≤ limit, or its largest term."""
    nearest = np.floor(centre + 0.5)
    miss = nearest - centre
    if not summing:
        return -(miss**2) / (2 * variance) if abs(nearest) <= limit else -np.inf
    total, reach = 0.0, int(7 * math.sqrt(variance) + 0.5)
    for step in range(-reach, reach + 1):
        term = math.exp(-((miss + step) ** 2) / (2 * variance))
        total += term if abs(nearest + step) <= limit else 0.0
    return math.log(total) if total > 0 else -np.inf
