"""BIC and AIC, with fits by maximum likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.least_squares import INVERSES, SLOPES
from mdlprior.fitting.newton.posterior import NormalPosteriors
from mdlprior.fitting.newton.problem import NewtonProblem
from mdlprior.fitting.newton.quadratic import quadratic_gram
from mdlprior.fitting.newton.solver import covariance_roots
from mdlprior.fitting.newton.step import SEPARATED, NewtonFits, Penalty
from mdlprior.runtime.arrays import PAD, Floats, Ints


@dataclass(frozen=True)
class LikelihoodProblem(NewtonProblem):
    @property
    def penalty(self) -> Penalty:
        return self.regression.flat

    @property
    def column_price(self) -> float:
        return self.criterion.parameter_nats

    @property
    def constant(self) -> float:
        return -self.column_price * float(self.n_params(np.empty((1, 0)))[0])

    def work(self, width: float) -> float:
        return (1 + 3 * len(self.regression.loss.sharper())) * super().work(width)

    def fit(self, columns: Ints) -> NewtonFits:
        return self.regression.most_likely(columns)[0]

    def posteriors(
        self, models: Ints, detail: int = SLOPES
    ) -> Iterator[tuple[Ints, NormalPosteriors]]:
        """Wald's intervals for predictions are boundless under separation, so a prior steps in."""
        for rows, posteriors in super().posteriors(models):
            loose = np.flatnonzero(self.separates(models[rows])) if detail == INVERSES else ()
            if len(loose):
                fits = self.regression.solver.fit(
                    posteriors.places[loose, :-1], self.regression.mild
                )
                posteriors.params[loose] = fits.params
                posteriors.roots[loose] = covariance_roots(fits, self.regression.mild)
            yield rows, posteriors

    def log_weights(self, models: Ints) -> Floats:
        sizes = (self.space.model_columns(models) != PAD).sum(axis=1)
        values = self._likelihoods(models) - self.column_price * sizes - self.space.costs(models)
        return np.where(sizes <= self.max_columns, values, -np.inf)

    @property
    def has_ceilings(self) -> bool:
        return self.regression.loss.has_one_minimum and self.regression.is_narrow

    def ceilings(self, models: Ints) -> Floats:
        values = self._likelihoods(models)
        return np.where(values > -np.inf, values + 1e-3, np.inf)

    def stand_in(self) -> GaussianProblem | None:
        regression = self.regression
        gram = quadratic_gram(regression, self.penalty.lam, self.space.is_redundant)
        if gram is None:
            return None
        if not self.space.is_redundant:
            states = regression.solver.fit(regression.pilot[None], regression.flat).states
            if states[0] == SEPARATED:  # Then many models may have a likelihood of nearly 1.
                return None
        no_prior = np.zeros(1), np.full(1, np.inf)
        return gram.problem(self.space, *no_prior, self.max_columns, self.column_price)

    def _likelihoods(self, models: Ints) -> Floats:
        batches = (self.regression.most_likely(columns)[1] for _, columns in self.batches(models))
        return np.concatenate([np.empty(0), *batches])

    def _losses(self, models: Ints, columns: Ints, likelihoods: Floats) -> Floats:
        return -likelihoods
