"""A distortion on the training rows: what every criterion and model list builds on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdlprior.codes.grids import INTERCEPT_REACH, Header
from mdlprior.codes.integers import signed_integer_bits
from mdlprior.codes.predictor import PredictorCode, SigmaCode, rounded
from mdlprior.data.table import Table
from mdlprior.distortions.loss import FittedValues, Formula, Guess, Loss, Response
from mdlprior.distortions.residual import SHARPENING, ResidualLoss
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.rows import INTERCEPT, SLOPES, Rows
from mdlprior.fitting.newton.solver import NO_PRIOR, Solver, TaylorExpansion, g_prior
from mdlprior.fitting.newton.step import NewtonFits, Penalty
from mdlprior.fitting.newton.sums import Objective
from mdlprior.fitting.problem import Scales
from mdlprior.fitting.reduction import Reduction, independent
from mdlprior.runtime.arrays import Flags, Floats, Ints

NO_COLUMNS = np.empty((1, 0), dtype=int)
_MOST_FULL_COLUMNS = 300
_LINK_SCALE = 64.0  # The header's scale for a likelihood's intercept, in units of f or more.
_CLASS_REACH = 16.0
_HALVING_BITS = 5


def full_columns(reduction: Reduction) -> Ints | None:
    """Columns that span them all, if a fit on so many is cheap and says anything."""
    if len(reduction.means) > min(reduction.n / 2, reduction.max_columns, _MOST_FULL_COLUMNS):
        return None
    return np.flatnonzero(independent(reduction.columns))


@dataclass(frozen=True)
class Regression:
    loss: Loss
    rows: Rows
    reduction: Reduction
    pilot: Ints
    """Columns that span them all, or where those are too many, the columns of a good model."""
    is_narrow: bool
    pilot_params: Floats | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        kept: Flags,
        reduction: Reduction,
        loss: Loss,
        pilot: Ints,
        is_narrow: bool = False,
    ) -> Regression:
        scales = Scales(reduction.means, reduction.norms)
        rows = Rows.of(table.columns, kept, scales, Response.of(table))
        regression = cls(loss, rows, reduction, pilot, is_narrow)
        return regression._piloted() if isinstance(loss, ResidualLoss) else regression

    def _piloted(self) -> Regression:
        """With the practical λ of squared or absolute error."""
        assert isinstance(self.loss, ResidualLoss)
        columns = self.pilot
        response, params = self.rows.response, np.zeros((1, SLOPES + len(columns)))
        params[0, INTERCEPT] = self.guess.intercept
        loss = self.loss.piloted(
            FittedValues(response, response.offset + self.guess.intercept, None, 1)
        )
        for _ in range(12):
            regression, before = replace(self, loss=loss), loss.practical_lam
            solver = Solver(regression.objective(loss.formula), self.reduction, params[0, :SLOPES])
            params = solver.fit(columns[None], regression.flat, params).params
            f = self.rows.predictors(columns[None], params[None])[0, 0]
            loss = loss.piloted(FittedValues(response, f, None, len(columns) + 1))
            if loss.practical_lam > 0.98 * before:
                break
        return replace(self, loss=loss, pilot_params=params)

    @property
    def n(self) -> float:
        return self.reduction.n

    @cached_property
    def guess(self) -> Guess:
        return self.loss.guess(self.rows.response)

    @cached_property
    def constant(self) -> float:
        return self.loss.constant(self.rows.response)

    def objective(self, formula: Formula) -> Objective:
        return Objective(self.rows, formula, self.loss.has_sigma)

    @cached_property
    def _constant_fit(self) -> tuple[Solver, float]:
        """A solver that starts from the best constant, and 1/√(the information in a row there)."""
        guess, loss = self.guess, self.loss
        lam, unit = 1.0, guess.unit
        if isinstance(loss, ResidualLoss):
            lam, unit = loss.practical_lam, loss.unit(loss.practical_lam)
        start = np.array([guess.log_sigma, guess.intercept])
        solver = Solver(self.objective(loss.formula), self.reduction, start)
        prior = g_prior(PredictorCode(self.n, 1, 0, 1, g=1))
        fits = solver.fit(
            NO_COLUMNS, Penalty(self.n, lam, unit, round(guess.log_sigma) * 1.0, prior)
        )
        solver.objective.measure(NO_COLUMNS, fits.params, np.zeros(1, dtype=int), fits.sums)
        if not isinstance(loss, ResidualLoss):
            unit = math.sqrt(self.n / fits.sums.hessian[0, INTERCEPT, INTERCEPT])
        return replace(solver, null=fits.params[0], null_loss=float(fits.sums.loss[0])), unit

    @cached_property
    def flat(self) -> Penalty:
        """For fits by maximum likelihood."""
        centre = float(round(self.guess.log_sigma))
        if isinstance(self.loss, ResidualLoss):
            lam = self.loss.practical_lam
            return Penalty(self.n, lam, self.loss.unit(lam), centre, NO_PRIOR)
        unit = rounded(self._constant_fit[1])[0]
        return Penalty(self.n, 1.0, unit, centre, NO_PRIOR, self.loss.log_sigma_reach)

    @cached_property
    def mild(self) -> Penalty:
        """The same with the default prior, which keeps every fit finite."""
        return self.flat._replace(g_prior=g_prior(PredictorCode(self.n, 1, 0, 1)))

    @cached_property
    def reference(self) -> tuple[Ints, Floats]:
        """The pilot's columns, and their fit."""
        fits = self._constant_fit[0].fit(self.pilot[None], self.mild, self.pilot_params)
        return self.pilot, fits.params[0]

    @property
    def reference_values(self) -> FittedValues:
        columns, params = self.reference
        f = self.rows.predictor(columns, params)
        return FittedValues(self.rows.response, f, None, len(columns) + 1)

    @cached_property
    def solver(self) -> Solver:
        solver = self._constant_fit[0]
        (columns, params), mode = self.reference, np.zeros(SLOPES + len(self.reduction.means))
        mode[:SLOPES], mode[SLOPES + columns] = params[:SLOPES], params[SLOPES:]
        expansion = TaylorExpansion.of(solver.objective, mode) if self.is_narrow else None
        return replace(solver, guide=mode, expansion=expansion)

    def most_likely(self, columns: Ints) -> tuple[NewtonFits, Floats]:
        """NewtonFits by maximum likelihood, and their log-likelihoods."""
        fits, loss = self.solver.fit(columns, self.flat), self.loss
        total = fits.values[:, step.LEAST_LOSS]
        if isinstance(loss, ResidualLoss) and loss.sharper():
            before = fits.params.copy()
            for sharper in loss.sharper():  # The fit moves about in proportion to the blur.
                start = fits.params + (fits.params - before) / SHARPENING
                before = fits.params.copy()
                solver = self.solver.of_formula(sharper.formula)
                fits.params[:] = solver.fit(columns, self.flat, start).params
            exact = self.objective(loss.summed_formula).losses(columns, fits.params[:, None])
            total = np.where(total < np.inf, exact[:, 0], np.inf)
        if isinstance(loss, ResidualLoss):
            return fits, loss.likelihood(total, self.n)
        return fits, -(total + self.constant)

    def code(self, lam: float, g: str | float) -> PredictorCode:
        """The code for the parameters. What it takes from the response, its header pays for."""
        loss, n = self.loss, self.n
        if isinstance(loss, ResidualLoss) and loss.bounds and loss.width:
            centre = sum(loss.bounds) / 2 - self.rows.response.mean(self.rows.response.offset)
            unit = loss.width / 4 if loss.uses_root else loss.unit(lam)
            return PredictorCode(n, unit, centre, loss.width, g=g)
        if loss.uses_root:
            return PredictorCode(n, 2.0, 0.0, _CLASS_REACH, g=g)
        if isinstance(loss, ResidualLoss):
            unit, scale, code_lam = loss.unit(lam), self.guess.unit, 1.0
        else:
            unit, scale, code_lam = self.flat.unit, _LINK_SCALE * max(self.flat.unit, 1), lam
        scale = max(scale, abs(self.reference[1][INTERCEPT] - self.solver.null[INTERCEPT]))
        header, (unit, unit_bits) = Header.of(self.solver.null[INTERCEPT], scale), rounded(unit)
        curvatures = self.solver.objective.derivatives(*self.reference)[1]
        sharpness = self.rows.response.mean(curvatures) * unit**2 * code_lam / lam
        halvings = min(math.ceil(math.log(max(sharpness / 1.25, 1), 4)), 2**_HALVING_BITS - 1)
        bits = header.bits + unit_bits + _HALVING_BITS
        sigma = None
        if loss.has_sigma:
            sigma = SigmaCode.of(self.flat.log_sigma, n, lam)
            bits += float(signed_integer_bits(sigma.centre))
        reach = INTERCEPT_REACH * header.scale
        return PredictorCode(n, unit, header.centre, reach, bits, code_lam, g, sigma, halvings)
