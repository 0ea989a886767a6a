"""One catalogue's models on one base, as a problem for the searches."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from mdlprior.codes.grids import ExpansionCode, SlopeCode
from mdlprior.criteria import Criterion
from mdlprior.density.data.observations import Observations
from mdlprior.density.fitting.poisson import Statistics, fit_each
from mdlprior.density.fitting.quadrature import Quadrature, Uniforms
from mdlprior.density.models.base import Base
from mdlprior.density.models.catalogue import Catalogue
from mdlprior.distortions.poisson import PoissonFormula
from mdlprior.fitting.grid_sum import grid_sum_size, sum_grid
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.rows import INTERCEPT, SLOPES, Rows
from mdlprior.fitting.newton.solver import NO_PRIOR, g_prior, new_fits, step_work
from mdlprior.fitting.newton.step import NewtonFits, Penalty
from mdlprior.fitting.newton.sums import sums_work
from mdlprior.fitting.problem import ModelScorer
from mdlprior.fitting.space import Space
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Floats, Ints, log_sum, lookup, slices, tidy

MOST_TERMS = 64  # In a subset. A fit's cost grows as the cube of this.
_LEADERS = 256  # Each saves a refit when the search follows it, and costs its memory.
_MOST_GAIN = 1e5  # Orthonormalising multiplies the rounding in a Hessian by the square of this.
_NARROW = 1e-4  # An interval with less of the base's mass is finer than the quadrature sees.
_BATCH_WORK = 2e7  # In nanoseconds: long beside a Python call, and short enough for Ctrl-C.
_FORMULA = PoissonFormula()


def uniforms_of(base: Base, observations: Observations) -> Uniforms:
    points, weights, lows, highs, counts, _ = observations
    if not len(counts):
        return Uniforms(base.uniforms(points), weights, np.empty((2, 0)), counts)
    points, ends = np.split(base.uniforms(np.concatenate([points, lows, highs])), [len(points)], 1)
    ends = ends.reshape(2, -1)
    is_wide = ends[1] - ends[0] > _NARROW
    points = np.append(points, ends[:, ~is_wide].mean(axis=0))[None]
    return Uniforms(points, np.append(weights, counts[~is_wide]), ends[:, is_wide], counts[is_wide])


@lru_cache(maxsize=4)
def _code(n: float, g: str | float) -> tuple[SlopeCode, Floats]:
    code = ExpansionCode(n, g)
    return code, g_prior(code)


@dataclass(frozen=True)
class ExpansionScorer(ModelScorer):
    """A log weight here is over that of the base alone."""

    space: Space
    quadrature: Quadrature
    statistics: Statistics
    n: float
    criterion: Criterion
    guide: Floats = field(repr=False)
    """Where fits start, over the columns and then the intercept. A search may move it."""
    leaders: dict[bytes, tuple[Floats, float]] = field(default_factory=dict, repr=False)
    """The parameters and the log weight of the best model of each batch so far."""

    @classmethod
    def of(
        cls, quadrature: Quadrature, uniforms: Uniforms, criterion: Criterion
    ) -> ExpansionScorer:
        statistics = quadrature.statistics(uniforms)
        n = float(uniforms.weights.sum() + uniforms.counts.sum())
        guide = np.zeros(len(statistics.sums))
        return cls(quadrature.catalogue.space, quadrature, statistics, n, criterion, guide)

    @cached_property
    def rules(self) -> tuple[Rows, Rows]:
        rules = self.quadrature.rules
        first, second = (rows._replace(weights=rows.weights * self.n) for rows in rules)
        return first, second

    @property
    def catalogue(self) -> Catalogue:
        return self.quadrature.catalogue

    @property
    def code(self) -> SlopeCode:
        return self._code_and_prior[0]

    @property
    def _code_and_prior(self) -> tuple[SlopeCode, Floats]:
        g = self.criterion.prior.g  # The weights are over λ, so a fixed g must be too.
        return _code(self.n, g if isinstance(g, str) else g / self.criterion.lam)

    @property
    def sums_grid(self) -> bool:
        return self.criterion.sums_grid

    @cached_property
    def penalty(self) -> Penalty:
        prior = self._code_and_prior[1] if self.criterion.codes_parameters else NO_PRIOR
        return Penalty(self.n, 1.0, math.sqrt(self.quadrature.size / self.n), np.zeros(1), prior)

    @property
    def column_range(self) -> range:
        most = self.space.max_terms if self.space.listed is not None else MOST_TERMS
        return range(min(self.space.max_terms, most, math.floor(self.n / 3)) + 1)

    def work(self, width: float) -> float:
        nodes = self.rules[0].n_rows * (2 + (width + 2) ** 2 / 40)
        fit = 4 * (nodes + 500 + 15 * width**2 + width**3 / 4)
        return fit + self.sums_grid * (2e6 + grid_sum_size(width) * 10 * nodes)

    def batch_size(self, width: int) -> int:
        return int(np.clip(_BATCH_WORK / self.work(width), 1, 2**20 // (width + 2) ** 2))

    def fit(self, models: Ints) -> tuple[NewtonFits, Floats]:
        """The modes, and what a finer quadrature would add to their losses."""
        models, catalogue = np.ascontiguousarray(models), self.catalogue
        fits = new_fits(self.quadrature.reduction, models, step.STARTING)
        fits.states[np.abs(fits.bases).max(axis=(1, 2), initial=0) > _MOST_GAIN] = step.DEPENDENT
        if catalogue.is_nested:
            fits.bases[:] *= lookup(catalogue.scales, models)[..., None]
        fits.values[:, step.BAR] = self.n + 1
        shortfalls, indices = np.zeros((len(models), 1)), np.arange(len(models))
        works = sums_work(), step_work(fits), self.interval_work(models.shape[1])
        arguments = self.rules, self.statistics, self.penalty, models, fits, works
        fit_each(_FORMULA, *arguments, indices, self.guide, shortfalls)
        return fits, shortfalls[:, 0]

    def interval_work(self, width: int) -> Floats:
        length = max(self.rules[0].n_rows, width + 1) if len(self.statistics.counts) else 0
        return np.empty((width + 4, length))

    def log_weights(self, models: Ints) -> Floats:
        size = self.batch_size(models.shape[1])
        if len(models) > size:
            parts = (tidy(models[rows]) for rows in slices(len(models), size))
            return np.concatenate([*map(self.log_weights, parts)])
        fits, shortfalls = self.fit(models)
        if price := self.criterion.parameter_nats:
            values = self.n - fits.values[:, step.LEAST_LOSS] - price * fits.sizes
        else:
            values = fits.values[:, step.LOG_MASS] + self.n + math.log(self.penalty.unit)
        for i in np.flatnonzero(fits.states == step.CONVERGED) if self.sums_grid else ():
            values[i] = self._summed(models[i, : fits.sizes[i]])
        # A fit that hides mass between the nodes pays for it, with a margin.
        values -= 2 * np.maximum(shortfalls, 0) + self.costs(models)
        is_sound = (fits.states == step.CONVERGED) & (fits.sizes < self.column_range.stop)
        values = np.where(is_sound & (values < np.inf), values, -np.inf)
        if len(values) and len(self.leaders) < _LEADERS:
            size = fits.sizes[best := values.argmax()]
            leader = fits.params[best, : SLOPES + size], values[best]
            self.leaders[models[best, :size].tobytes()] = leader
        return values

    def gains(self, models: Ints) -> Floats:
        """How far each mode's log-likelihood is above the base's."""
        batches = (models[rows] for rows in slices(len(models), self.batch_size(models.shape[1])))
        return self.n - np.concatenate([self.fit(batch)[0].sums.loss for batch in batches])

    def frame(self, model: Ints) -> tuple[Floats, Floats]:
        """What a step on each axis of its grid adds to the coefficients, and where its mode is."""
        fits = self.fit(model[None])[0]
        steps = fits.bases[0] * (self.code.spacing * self.penalty.unit)
        mode = np.linalg.solve(steps.T, fits.params[0, SLOPES:])
        return steps / self.quadrature.reduction.norms[model], mode

    def _summed(self, model: Ints) -> float:
        (steps, mode), rows, statistics = self.frame(model), self.rules[0], self.statistics
        steps = steps * self.quadrature.reduction.norms[model]

        def log_masses(points: Ints) -> Floats:
            slopes = points @ steps
            masses = np.exp(slopes @ rows.columns[model]) * rows.weights
            below = np.cumsum(masses, axis=1) - masses
            ends = below[:, statistics.nodes] + statistics.fractions * masses[:, statistics.nodes]
            gains = np.log((ends[:, 1] - ends[:, 0]) / statistics.widths) @ statistics.counts
            gains += slopes @ statistics.sums[model]
            bits = self.code.slope_bits(len(model), np.square(points).sum(axis=1))
            return gains - self.n * np.log(masses.sum(axis=1) / self.n) + log_sum(-bits.T * LN2)

        return sum_grid(log_masses, np.rint(mode).astype(int), len(model))

    def costs(self, models: Ints) -> Floats:
        costs = self.space.costs(models)
        return costs if self.criterion.codes_models else np.where(costs < np.inf, 0, np.inf)

    def follow(self, model: Ints) -> tuple[Floats, float]:
        """Start later fits from this model's. Returns its parameters, and any known log weight."""
        known = self.leaders.get(model.tobytes())
        params, value = known or (self.fit(model[None])[0].params[0], np.inf)
        self.guide[:] = 0
        self.guide[model], self.guide[-1] = params[SLOPES:], params[INTERCEPT]
        return params, value

    def coefficients(self, models: Ints) -> Floats:
        """Those of the catalogue's own terms, with 0 in the padding."""
        slopes = np.zeros(models.shape)
        for rows in slices(len(models), self.batch_size(models.shape[1])):
            slopes[rows] = self.fit(models[rows])[0].params[:, SLOPES:]
        return np.where(models == PAD, 0, slopes / self.quadrature.reduction.norms[models])
