"""A distortion on the training rows: what every criterion and model list builds on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdlprior.codes.grids import INTERCEPT_REACH, Header
from mdlprior.codes.integers import signed_integer_bits
from mdlprior.codes.predictor import PredictorCode, SigmaCode, rounded
from mdlprior.data.table import Table
from mdlprior.distortions.formula import LossFormula, layout_of
from mdlprior.distortions.loss import SHARPENING, FittedValues, Guess, Loss, Response
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.rows import INTERCEPT, LOG_SIGMA, SLOPES, Rows
from mdlprior.fitting.newton.solver import NO_PRIOR, Solver, TaylorExpansion, g_prior
from mdlprior.fitting.newton.step import NewtonFits, Penalty
from mdlprior.fitting.newton.sums import Objective
from mdlprior.fitting.problem import Scales
from mdlprior.fitting.reduction import Reduction, independent
from mdlprior.runtime.arrays import Flags, Floats, Ints

NO_COLUMNS = np.empty((1, 0), dtype=int)
_MOST_FULL_COLUMNS = 300  # A fit on them all costs their square for each row.
_MOST_PILOTS, _SETTLED = 12, 0.98  # Each pilot fit lowers λ, until it keeps this share of the last.
_LINK_SCALE = 64.0  # The header's scale for a likelihood's intercept, in units of f or more.
_CLASS_REACH = 16.0  # A vote's intercept, in log-odds: enough for one row in nine million.
_HALVING_BITS = 5  # The header sends up to 31 halvings of the spacing.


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
        return regression.piloted() if loss.needs_pilot else regression

    def piloted(self) -> Regression:
        """With the practical λ of squared or absolute error."""
        columns = self.pilot
        response, params = self.rows.response, np.zeros((1, SLOPES + len(columns)))
        params[0, INTERCEPT] = self.guess.intercept
        f = response.offset + self.guess.intercept
        loss = self.loss.piloted(FittedValues(response, f, None, 1))
        for _ in range(_MOST_PILOTS):
            regression, before = replace(self, loss=loss), loss.practical_lam
            solver = Solver(regression.objective(loss.formula), self.reduction, params[0, :SLOPES])
            params = solver.fit(columns[None], regression.flat, params).params
            f = self.rows.predictors(columns[None], params[None])[0, 0]
            loss = loss.piloted(FittedValues(response, f, None, len(columns) + 1))
            if loss.practical_lam > _SETTLED * before:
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

    def objective(self, formula: LossFormula) -> Objective:
        return Objective(self.rows, formula, self.loss.has_sigma)

    @cached_property
    def _constant_fit(self) -> tuple[Solver, float]:
        """A solver that starts from the best constant, and 1/√(the information in a row there)."""
        loss, lam, start = self.loss, self.loss.practical_lam, self.loss.constant_params(self.guess)
        solver = Solver(self.objective(loss.formula), self.reduction, start)
        prior, unit = (
            g_prior(PredictorCode(self.n, 1, 0, 1, g=1)),
            loss.unit(lam) or self.guess.unit,
        )
        fits = solver.fit(NO_COLUMNS, Penalty(self.n, lam, unit, self._centres, prior))
        solver.objective.measure(NO_COLUMNS, fits.params, np.zeros(1, dtype=int), fits.sums)
        information = fits.sums.hessian[0].diagonal()[len(self._centres) :].mean()
        unit = loss.unit(lam) or math.sqrt(self.n / information)
        return replace(solver, null=fits.params[0], null_loss=float(fits.sums.loss[0])), unit

    @cached_property
    def _centres(self) -> Floats:
        """For the other parameters. Whole numbers are cheap for a header to send."""
        n_others = len(layout_of(self.loss.formula).others)
        return np.rint(self.loss.constant_params(self.guess)[:n_others])

    @cached_property
    def flat(self) -> Penalty:
        """For fits by maximum likelihood."""
        lam = self.loss.practical_lam
        unit = self.loss.unit(lam) or rounded(self._constant_fit[1])[0]
        return Penalty(self.n, lam, unit, self._centres, NO_PRIOR, self.loss.log_sigma_reach)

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
        (columns, params), shared = self.reference, len(solver.null)
        slopes = np.zeros((len(self.reduction.means), len(solver.layout.intercepts)))
        slopes[columns] = params[shared:].reshape(-1, slopes.shape[1])
        mode = np.append(params[:shared], slopes)
        expansion = TaylorExpansion.of(solver.objective, mode) if self.is_narrow else None
        return replace(solver, guide=mode, expansion=expansion)

    def most_likely(self, columns: Ints) -> tuple[NewtonFits, Floats]:
        """Fits by maximum likelihood, and their log-likelihoods."""
        fits, loss = self.solver.fit(columns, self.flat), self.loss
        total = fits.values[:, step.LEAST_LOSS]
        if formulas := loss.sharper():
            before = fits.params.copy()
            for formula in formulas:  # The fit moves about in proportion to the blur.
                start = fits.params + (fits.params - before) / SHARPENING
                before = fits.params.copy()
                fits.params[:] = (
                    self.solver.of_formula(formula).fit(columns, self.flat, start).params
                )
            exact = self.objective(loss.summed_formula).losses(columns, fits.params[:, None])
            total = np.where(total < np.inf, exact[:, 0], np.inf)
        return fits, loss.likelihood(total + self.constant, self.n)

    def code(self, lam: float, g: str | float) -> PredictorCode:
        """The code for the parameters. What it takes from the response, its header pays for."""
        loss, n, unit = self.loss, self.n, self.loss.unit(lam)
        if loss.is_vote:
            return PredictorCode(n, 2.0, 0.0, _CLASS_REACH, g=g)
        if unit and loss.width:
            centre = sum(loss.ends) / 2 - self.rows.response.mean(self.rows.response.offset)
            unit = loss.width / 4 if loss.uses_root else unit
            return PredictorCode(n, unit, centre, loss.width, g=g)
        if unit:
            scale, code_lam = self.guess.unit, 1.0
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
            sigma = SigmaCode.of(float(self._centres[LOG_SIGMA]), n, lam)
            bits += float(signed_integer_bits(sigma.centre))
        reach = INTERCEPT_REACH * header.scale
        return PredictorCode(n, unit, header.centre, reach, bits, code_lam, g, sigma, halvings)
