"""BIC and AIC, with fits by maximum likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.problem import NewtonProblem
from mdlprior.fitting.newton.step import Fits, Penalty
from mdlprior.fitting.penalties import penalty
from mdlprior.fitting.problem import Grid
from mdlprior.runtime.arrays import PAD, Floats, Ints


@dataclass(frozen=True)
class LikelihoodProblem(NewtonProblem):
    criterion: str
    cap: int | None
    is_rough: bool = False

    @property
    def penalty(self) -> Penalty:
        return self.setting.flat

    @property
    def size_cap(self) -> int | None:
        return self.cap

    @property
    def column_price(self) -> float:
        return penalty(self.criterion, self.n) / 2

    @property
    def constant(self) -> float:
        return -self.column_price * float(self.n_params(np.empty((1, 0)))[0])

    def work(self, width: float) -> float:
        loss = self.setting.loss
        rounds = 1 + 3 * len(loss.sharper()) if isinstance(loss, ResidualLoss) else 1
        return self.rough_work(width) if self.is_rough else rounds * super().work(width)

    def rough(self) -> "LikelihoodProblem | None":
        return None if self.setting.full_columns is None else replace(self, is_rough=True)

    def fit(self, columns: Ints) -> Fits:
        return self.setting.most_likely(columns)[0]

    def log_weights(self, models: Ints) -> Floats:
        sizes = (self.space.model_columns(models) != PAD).sum(axis=1)
        values = self._likelihoods(models) - self.column_price * sizes - self.space.costs(models)
        return np.where(sizes <= self.max_columns, values, -np.inf)

    @property
    def has_ceilings(self) -> bool:
        return self.setting.loss.has_one_minimum and self.setting.full_columns is not None

    def ceilings(self, models: Ints) -> Floats:
        values = self._likelihoods(models)
        return np.where(values > -np.inf, values + 1e-3, np.inf)

    def _likelihoods(self, models: Ints) -> Floats:
        setting, values = self.setting, np.empty(len(models))
        for rows, columns in self.batches(models):
            if self.is_rough:
                least = setting.solver.rough(columns, self.penalty).values[:, step.LEAST_LOSS]
                values[rows] = setting.likelihood(least)
            else:
                values[rows] = setting.most_likely(columns)[1]
        return values

    def _losses(self, models: Ints, columns: Ints, likelihoods: Floats) -> Floats:
        return -likelihoods

    def grid(self, model: Ints) -> Grid:
        raise AssertionError("Only description lengths have grids.")
