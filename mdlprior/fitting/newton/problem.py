"""What the problems that Newton's method solves have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlprior.codes.predictor import PredictorCode
from mdlprior.criteria import Criterion
from mdlprior.fitting import least_squares
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.posterior import NormalPosteriors
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.newton.screen import WorkingScreen
from mdlprior.fitting.newton.solver import covariance_roots
from mdlprior.fitting.newton.step import NewtonFits, Penalty
from mdlprior.fitting.problem import Assessment, LinearProblem, Scales
from mdlprior.fitting.space import Space
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, slices, tidy

_BATCH_WORK = 2e7  # In nanoseconds: it hides the cost of a call, yet threads can share the work.
_BATCH_CELLS = 2**17  # A batch's Hessians then take a megabyte.


@dataclass(frozen=True)
class NewtonProblem(LinearProblem):
    space: Space
    regression: Regression
    criterion: Criterion
    size_cap: int | None = None

    @property
    @abstractmethod
    def penalty(self) -> Penalty: ...

    @cached_property
    def code(self) -> PredictorCode:
        return self.regression.code(self.criterion.lam, self.criterion.prior.g)

    @property
    def intercept_code(self) -> PredictorCode | None:
        return self.code if self.criterion.codes_parameters else None

    @property
    def n(self) -> float:
        return self.regression.n

    @property
    def scales(self) -> Scales:
        return Scales(self.regression.reduction.means, self.regression.reduction.norms)

    @property
    def max_columns(self) -> int:
        return min(self.regression.reduction.max_columns, self.size_cap or len(self.scales.means))

    def work(self, width: float) -> float:
        regression, size = self.regression, width + 2
        rows = len(regression.rows.values) * (regression.loss.row_work + size / 10 + size**2 / 60)
        passes = regression.loss.passes * (1 if regression.is_narrow else 2)
        return passes * (rows + 500 + 15 * width**2 + width**3 / 4)

    def batch_size(self, width: int) -> int:
        return max(int(min(_BATCH_WORK / self.work(width), _BATCH_CELLS / (width + 2) ** 2)), 1)

    def screen(self) -> WorkingScreen:
        return WorkingScreen(self.space, self.regression)

    def batches(self, models: Ints) -> Iterator[tuple[slice, Ints]]:
        """Short, small pieces of these models, each with their columns."""
        columns = self.space.model_columns(models)
        for rows in slices(len(models), self.batch_size(columns.shape[1])):
            yield rows, columns if len(columns) == rows.stop - rows.start else tidy(columns[rows])

    def fit(self, columns: Ints) -> NewtonFits:
        return self.regression.solver.fit(columns, self.penalty)

    def can_fit(self, models: Ints) -> Flags:
        columns = self.space.model_columns(models)
        reduction = self.regression.reduction
        fitter = least_squares.Fitter.of(reduction, columns.shape[1], least_squares.RHO_ONLY)
        is_independent = fitter.fit(columns).unexplained < np.inf
        return is_independent & ((columns != PAD).sum(axis=1) <= self.max_columns)

    def posteriors(
        self, models: Ints, detail: int = least_squares.SLOPES
    ) -> Iterator[tuple[Ints, NormalPosteriors]]:
        for rows, columns in self.batches(models):
            fits, has_sigma = self.fit(columns), self.regression.loss.has_sigma
            roots = covariance_roots(fits, self.penalty)
            posteriors = NormalPosteriors.of(columns, fits.params, roots, self.scales, has_sigma)
            yield np.arange(rows.start, rows.stop), posteriors

    def n_params(self, columns: Ints) -> Ints:
        """With the intercept, and with any σ or scale that the likelihood has."""
        return (columns != PAD).sum(axis=1) + 1 + self.regression.loss.has_scale

    def assess(self, models: Ints) -> Assessment:
        parts = []
        for rows, columns in self.batches(models):
            likelihoods = self.regression.most_likely(columns)[1]
            losses = self._losses(models[rows], columns, likelihoods)
            parts.append((self.n_params(columns), losses, likelihoods))
        return Assessment(*map(np.concatenate, zip(*parts, strict=True)))

    @abstractmethod
    def _losses(self, models: Ints, columns: Ints, likelihoods: Floats) -> Floats: ...

    def separates(self, models: Ints) -> Flags:
        if not self.regression.loss.is_discrete:
            return super().separates(models)
        solver, flat = self.regression.solver, self.regression.flat
        states = [solver.fit(columns, flat).states for _, columns in self.batches(models)]
        return np.concatenate([np.empty(0), *states]) == step.SEPARATED
