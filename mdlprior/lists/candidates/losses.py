"""The losses of fixed functions, and their fits by maximum likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlprior.distortions.formula import LossFormula
from mdlprior.distortions.loss import FittedValues, Loss
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.newton.sums import Objective
from mdlprior.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Fixed:
    """A distortion on rows whose columns are the functions' values."""

    loss: Loss
    rows: Rows

    @cached_property
    def n(self) -> float:
        return float(self.rows.weights.sum())

    @property
    def count(self) -> int:
        return len(self.rows.columns) - 1

    def params(self, log_sigmas: Floats) -> Floats:
        return np.stack(np.broadcast_arrays(log_sigmas, 0.0, 1.0), axis=-1)

    def losses(self, formula: LossFormula, log_sigmas: Floats, which: Ints | None = None) -> Floats:
        """The total loss over (function, value of ln σ)."""
        which = np.arange(self.count) if which is None else which
        losses = Objective(self.rows, formula).losses(which[:, None], self.params(log_sigmas))
        return np.where(np.isnan(losses), np.inf, losses + self._constant)

    @cached_property
    def _constant(self) -> float:
        return self.loss.constant(self.rows.response)

    @cached_property
    def most_likely(self) -> tuple[Floats, Floats]:
        """Each function's best ln σ, and its log-likelihood."""
        loss, best = self.loss, np.zeros((self.count, 1))
        if loss.has_sigma:
            centre = loss.guess(self.rows.response).log_sigma
            offsets = least(lambda x: self.losses(loss.formula, centre + x), self.count, 1e-8)
            best = centre + offsets
        formula = loss.summed_formula if loss.needs_pilot else loss.formula
        return best, loss.likelihood(self.losses(formula, best)[:, 0], self.n)

    def piloted(self) -> Fixed:
        """With the practical λ of squared or absolute error, from the best function."""
        if not self.loss.needs_pilot:
            return self
        best = self.losses(self.loss.summed_formula, np.zeros((self.count, 1))).argmin()
        response = self.rows.response
        f = self.rows.columns[best, : self.rows.n_rows] + response.offset
        return Fixed(self.loss.piloted(FittedValues(response, f, None, 0)), self.rows)


def least(values_at: Callable[[Floats], Floats], count: int, step: float) -> Floats:
    """Where each function of ln σ is least, on ever finer scans, to about this step."""
    best, reach = np.zeros((count, 1)), Loss.log_sigma_reach
    while reach > step / 2:
        trials = np.clip(
            best + np.linspace(-reach, reach, 9), -Loss.log_sigma_reach, Loss.log_sigma_reach
        )
        best = np.take_along_axis(trials, values_at(trials).argmin(axis=1)[:, None], axis=1)
        reach /= 4
    return best
