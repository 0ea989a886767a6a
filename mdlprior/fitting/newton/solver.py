"""Fits batches of models by Newton's method.

A fit depends on its model alone, never on the batch or the search that it is part of.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mdlprior.codes.grids import SlopeCode
from mdlprior.codes.predictor import LOG_SIGMA_SD
from mdlprior.distortions.formula import ONE_PREDICTOR, Layout, LossFormula, counts, layout_of
from mdlprior.fitting import least_squares
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.step import NewtonFits, Penalty
from mdlprior.fitting.newton.sums import Objective, Sums
from mdlprior.fitting.reduction import Reduction
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Floats, Ints
from mdlprior.runtime.jit import inlined, kernel
from mdlprior.runtime.vectors import whole_vectors

NO_PRIOR = np.empty((3, 0))
_FRESH_VALUES = np.zeros(step.FIELDS)
_FRESH_VALUES[[step.BAR, step.LOG_MASS, step.LEAST_LOSS]] = np.inf, -np.inf, np.inf


def g_prior(code: SlopeCode) -> Floats:
    g, g_bits = code.g_code
    prior = np.tile([[1.0], [0.0], [-1e300]], whole_vectors(len(g)))
    prior[:, : len(g)] = 1 / g, -np.log(g), -g_bits * LN2
    return prior


class TaylorExpansion(NamedTuple):
    """The loss over all the columns as a quadratic about `params`, where the slopes are 0."""

    params: Floats
    loss: float
    gradient: Floats
    hessian: Floats

    @classmethod
    def of(cls, objective: Objective, mode: Floats) -> TaylorExpansion:
        """The one that matches the loss at this point."""
        layout, width = layout_of(objective.formula), len(objective.rows.columns) - 1
        sums, shared = Sums.empty(1, width, layout), layout.size(0)
        objective.measure(np.arange(width)[None], mode[None], np.zeros(1, dtype=int), sums)
        hessian = sums.hessian[0] + np.tril(sums.hessian[0], -1).T
        shift = np.append(np.zeros(shared), -mode[shared:])
        rise = hessian @ shift
        loss = sums.loss[0] + shift @ (sums.gradient[0] + rise / 2)
        return cls(mode[:shared].copy(), float(loss), sums.gradient[0] + rise, hessian)


@dataclass(frozen=True)
class Solver:
    objective: Objective
    reduction: Reduction
    null: Floats
    """The other parameters and the intercepts of a good constant model."""
    null_loss: float = np.inf
    guide: Floats | None = None
    """The parameters of a good model, over all the columns, for each fit to start from."""
    expansion: TaylorExpansion | None = None
    """It gives each fit a better start, without a pass over the rows."""

    @property
    def layout(self) -> Layout:
        return layout_of(self.objective.formula)

    def fit(
        self, columns: Ints, penalty: Penalty, start: Floats | None = None, most_steps: int = 300
    ) -> NewtonFits:
        if start is None and self.expansion is not None:
            fits = self._rough(columns, penalty)
        else:
            fits = new_fits(self.reduction, columns, step.STARTING, self.layout)
            fits.params[:] = self._guided(columns) if start is None else start
        if start is None:
            drift = (self.null[: len(penalty.centres)] - penalty.centres) / LOG_SIGMA_SD
            fits.values[:, step.BAR] = self.null_loss / penalty.lam + 1 + drift @ drift
            fits.steps[:] = fits.params
            fits.steps[:, : len(self.null)] -= self.null
        work = step_work(fits)
        for _ in range(most_steps):
            active = np.flatnonzero(fits.states <= step.RUNNING)
            if not len(active):
                break
            self.objective.measure(columns, fits.params, active, fits.sums)
            step.take_steps(penalty, fits, active, work)
        # A fit that has not settled counts for the best point that it has checked.
        late = np.flatnonzero(fits.states <= step.RUNNING)
        fits.params[late] -= fits.steps[late]
        fits.values[late, step.LOG_MASS] = -fits.values[late, step.BAR]
        fits.values[late, step.LEAST_LOSS] = fits.values[late, step.BAR] * penalty.lam
        return fits

    def _guided(self, columns: Ints) -> Floats:
        if self.guide is None:
            start = np.zeros(self.layout.size(columns.shape[1]))
            start[: len(self.null)] = self.null
            return start
        shared, n_predictors = len(self.null), len(self.layout.intercepts)
        slopes = np.append(self.guide[shared:], np.zeros(n_predictors)).reshape(-1, n_predictors)
        own = slopes[columns].reshape(len(columns), columns.shape[1] * n_predictors)  # PAD gets 0.
        return np.hstack([np.tile(self.guide[:shared], (len(columns), 1)), own])

    def _rough(self, columns: Ints, penalty: Penalty) -> NewtonFits:
        assert self.expansion is not None
        fits = new_fits(self.reduction, columns, step.ROUGH, self.layout)
        _restrict(self.expansion, columns, fits)
        step.take_steps(penalty, fits, np.flatnonzero(fits.states == step.ROUGH), step_work(fits))
        return fits

    def of_formula(self, formula: LossFormula) -> Solver:
        """For fits that are given their start."""
        return replace(self, objective=replace(self.objective, formula=formula), expansion=None)


def new_fits(
    reduction: Reduction, columns: Ints, state: int, layout: Layout = ONE_PREDICTOR
) -> NewtonFits:
    count, width = columns.shape
    bases = least_squares.solve(reduction, columns, judging=True)
    sizes = (columns != PAD).sum(axis=1)
    is_live = (bases.unexplained < np.inf) & (sizes <= reduction.max_columns)
    values = np.zeros((count, step.FIELDS))
    values[:] = _FRESH_VALUES
    params, steps = np.zeros((2, count, layout.size(width)))
    states = np.where(is_live, state, step.DEPENDENT)
    sums = Sums.empty(count, width, layout)
    return NewtonFits(sizes, bases.inverses, params, steps, states, values, sums)


def covariance_roots(fits: NewtonFits, penalty: Penalty) -> Floats:
    """Over (model, basis vector, parameter)."""
    roots = np.zeros_like(fits.sums.hessian)
    step.fill_roots(penalty, fits, roots)
    return roots


def step_work(fits: NewtonFits) -> Floats:
    size = fits.params.shape[1]
    return np.empty((size + 6, size))


@kernel
def _restrict(expansion: TaylorExpansion, columns: Ints, fits: NewtonFits) -> None:
    """Give each model its part of the expansion."""
    _, n_predictors, shared = counts(fits.sums.layout)
    for model in range(len(columns)):
        fits.sums.loss[model] = expansion.loss
        for i in range(shared + fits.sizes[model] * n_predictors):
            row = _among_all(i, columns[model], shared, n_predictors)
            fits.params[model, i] = expansion.params[i] if i < shared else 0.0
            fits.sums.gradient[model, i] = expansion.gradient[row]
            for j in range(i + 1):
                column = _among_all(j, columns[model], shared, n_predictors)
                fits.sums.hessian[model, i, j] = expansion.hessian[row, column]


@inlined
def _among_all(i: int, columns: Ints, shared: int, n_predictors: int) -> int:
    """Where a model's parameter lies among those for all the columns."""
    c = (i - shared) // n_predictors
    return i if i < shared else i + (columns[c] - c) * n_predictors
