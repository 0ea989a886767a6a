"""The paper's criterion [12]: a model's weight is the sum of exp(−loss/λ − C) over its grid."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlprior.distortions.formula import LossFormula
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.grid_sum import grid_sum_size
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.lattice import Frames, Lattice, ModelLattice
from mdlprior.fitting.newton.problem import NewtonProblem
from mdlprior.fitting.newton.quadratic import quadratic_gram
from mdlprior.fitting.newton.rows import INTERCEPT
from mdlprior.fitting.newton.solver import g_prior
from mdlprior.fitting.newton.step import Penalty
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class LaplaceProblem(NewtonProblem):
    @property
    def lam(self) -> float:
        return self.criterion.lam

    @cached_property
    def penalty(self) -> Penalty:
        code = self.code
        return self.regression.flat._replace(lam=self.lam, unit=code.unit, g_prior=g_prior(code))

    @property
    def sums_grid(self) -> bool:
        return self.criterion.sums_grid

    @property
    def least_error(self) -> float:
        return self.regression.loss.least_error

    @cached_property
    def constant(self) -> float:
        code = self.code
        intercept = math.log(math.sqrt(2 * math.pi) / code.spacing) - code.level_bits * LN2
        return intercept + (self.regression.loss.rounding - self.regression.constant) / self.lam

    def work(self, width: float) -> float:
        if not self.sums_grid:
            return super().work(width)
        axes = width + 1 + 2 * self.regression.loss.has_sigma
        return 2e6 + grid_sum_size(axes) * (100 * axes + super().work(0) / 3)

    def log_weights(self, models: Ints) -> Floats:
        values = np.empty(len(models))
        for rows, columns in self.batches(models):
            values[rows] = self.fit(columns).values[:, step.LOG_MASS]
        values -= self.space.costs(models)
        if self.sums_grid:
            lattice = self.lattice(self.regression.loss.summed_formula)
            for i in np.flatnonzero(values > -np.inf):
                frames, params = self.mode(lattice, models[i])
                start = np.rint(lattice.place(frames, params)[0]).astype(int)
                values[i] = lattice.log_mass(frames, start) - self.constant
        return values

    @property
    def has_ceilings(self) -> bool:
        regression = self.regression
        is_convex = regression.loss.has_one_minimum and not self.sums_grid
        return is_convex and regression.is_narrow

    def ceilings(self, models: Ints) -> Floats:
        """A sum over a prior is at most the largest likelihood."""
        regression, values = self.regression, np.empty(len(models))
        for rows, columns in self.batches(models):
            fits = regression.solver.fit(columns, regression.flat)
            values[rows] = fits.values[:, step.LEAST_LOSS]
        ceilings = -values / self.lam - math.log(step.LEAST_INTERCEPT_INFORMATION) / 2
        return np.where(values < np.inf, ceilings, np.inf)

    def stand_in(self) -> GaussianProblem | None:
        gram = quadratic_gram(self.regression, self.lam, self.space.is_redundant)
        if gram is None:
            return None
        g, g_bits = self.code.g_code
        gains = g * np.median(gram.lengths * self.code.unit) ** 2
        return gram.problem(self.space, -g_bits * LN2, gains, self.max_columns)

    def _losses(self, models: Ints, columns: Ints, likelihoods: Floats) -> Floats:
        objective = self.regression.objective(self.regression.loss.summed_formula)
        losses = objective.losses(columns, self.fit(columns).params[:, None])[:, 0]
        return (losses + self.regression.constant) / self.lam

    def nats(self, losses: Floats, costs: Floats) -> Floats:
        return self.criterion.nats(losses + self.regression.constant, costs)

    def lattice(self, formula: LossFormula) -> Lattice:
        regression = self.regression
        pivot = float(regression.solver.null[INTERCEPT])
        objective = regression.objective(formula)
        return Lattice(objective, regression.reduction, self.code, self.nats, pivot)

    def mode(self, lattice: Lattice, model: Ints) -> tuple[Frames, Floats]:
        columns = self.space.model_columns(model[None])
        return lattice.frames(columns, self.space.costs(model[None])), self.fit(columns).params

    def grid(self, model: Ints) -> ModelLattice:
        lattice = self.lattice(self.regression.loss.point_formula)
        frames, params = self.mode(lattice, model)
        return ModelLattice(lattice, frames, lattice.descend(frames, params[:, None])[0])

    def unrounded(self, models: Ints) -> Floats:
        """The criterion at each model's mode, which its grid points can hardly beat."""
        lattice = self.lattice(self.regression.loss.point_formula)
        values = np.full(len(models), np.inf)
        for rows, columns in self.batches(models):
            fits, costs = self.fit(columns), self.space.costs(models[rows])
            is_live = fits.states != step.DEPENDENT
            for some, frames, params in lattice.groups(columns, costs, fits.params, is_live):
                places = lattice.place(frames, params)[:, None]
                values[rows][some] = self.nats(*lattice.score(frames, places))[:, 0]
        return values
