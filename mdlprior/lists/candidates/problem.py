"""Fixed functions as a problem for the searches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdlprior.codes.integers import signed_integer_bits
from mdlprior.codes.predictor import SigmaCode
from mdlprior.criteria import Criterion
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.least_squares import SLOPES
from mdlprior.fitting.newton.posterior import NormalPosteriors
from mdlprior.fitting.problem import Assessment, LinearFunction, LinearProblem, Scales
from mdlprior.fitting.space import Space
from mdlprior.lists.candidates.losses import Fixed, least
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints

_NEGLIGIBLE = 30.0  # In nats below the sum so far, where the sum over σ stops: 1e-13 of it.


@dataclass(frozen=True)
class FixedProblem(LinearProblem):
    """Weighed by description length. The only axis of a function's grid is σ, if that."""

    space: Space
    functions: Fixed
    criterion: Criterion

    @property
    def n(self) -> float:
        return self.functions.n

    @property
    def scales(self) -> Scales:
        return Scales(np.zeros(self.functions.count), np.ones(self.functions.count))

    @property
    def constant(self) -> float:
        return 0.0

    @property
    def max_columns(self) -> int:
        return 1

    def work(self, width: float) -> float:
        return 1.0

    def batch_size(self, width: int) -> int:
        return self.functions.count

    @cached_property
    def sigma_code(self) -> SigmaCode | None:
        if not self.functions.loss.has_sigma:
            return None
        log_sigmas, likelihoods = self.functions.most_likely
        centre = self.functions.loss.guess(self.functions.rows.response).log_sigma
        centre += np.clip(log_sigmas[likelihoods.argmax(), 0] - centre, -8, 8)
        return SigmaCode.of(round(centre), self.n, self.criterion.lam)

    def score(self, which: Ints, indices: Ints) -> tuple[Floats, Floats]:
        """The total loss and the code length, over (function, index of σ)."""
        code, costs = self.sigma_code, self.space.costs(which[:, None])[:, None] + 0 * indices
        log_sigmas = np.zeros(indices.shape)
        if code is not None:
            log_sigmas = code.log_sigma(indices)
            costs += (code.bits(indices) + signed_integer_bits(code.centre)) * LN2
        return self.functions.losses(self.functions.loss.point_formula, log_sigmas, which), costs

    @property
    def uses_root(self) -> bool:
        return self.criterion.uses_root

    def root_cost(self, model: Ints) -> float:
        return float(self.space.costs(model[None])[0])

    def priced_at(self, cost: float) -> FixedProblem:
        criterion = self.criterion.priced_at(cost)
        return self if criterion == self.criterion else replace(self, criterion=criterion)

    @property
    def _all(self) -> Ints:
        return np.arange(self.functions.count)

    @cached_property
    def best_indices(self) -> Ints:
        code, count = self.sigma_code, self.functions.count
        if code is None:
            return np.zeros((count, 1), dtype=int)

        def values_at(offsets: Floats) -> Floats:
            return self.criterion.nats(*self.score(self._all, np.rint(offsets / code.step)))

        return np.rint(least(values_at, count, code.step) / code.step).astype(int)

    @property
    def best_function(self) -> Ints:
        """The one with the best grid point."""
        return self.criterion.nats(*self.score(self._all, self.best_indices)).argmin(axis=0)

    @cached_property
    def _log_weights(self) -> Floats:
        total = -self.criterion.nats(*self.score(self._all, self.best_indices))[:, 0]
        active = self._all[(total > -np.inf) & (self.sigma_code is not None)]
        steps = np.arange(1, 9)
        while (
            self.sigma_code
            and len(active)
            and steps[0] * self.sigma_code.step < Loss.log_sigma_reach
        ):
            masses = -self.criterion.nats(
                *self.score(active, self.best_indices[active] + [*steps, *-steps])
            )
            total[active] = np.logaddexp(total[active], np.logaddexp.reduce(masses, axis=1))
            active, steps = active[masses.max(axis=1) > total[active] - _NEGLIGIBLE], steps + 8
        return total

    def log_weights(self, models: Ints) -> Floats:
        return self._log_weights[models[:, 0]]

    @property
    def _n_params(self) -> int:
        return int(self.functions.loss.has_scale)

    def assess(self, models: Ints) -> Assessment:
        which = models[:, 0]
        likelihoods = self.functions.most_likely[1][which]
        return Assessment(np.full(len(which), self._n_params), self._losses(which), likelihoods)

    def _losses(self, which: Ints) -> Floats:
        totals = self.score(which, self.best_indices[which])[0][:, 0]
        return self.criterion.nats(totals, np.zeros(len(which)))

    def posteriors(
        self, models: Ints, detail: int = SLOPES
    ) -> Iterator[tuple[Ints, NormalPosteriors]]:
        functions, models = self.functions, models[:, :1]
        params = functions.params(functions.most_likely[0][models[:, 0], 0])
        has_sigma = functions.loss.has_sigma
        blur = 1e-12 * float(np.abs(functions.rows.columns[:-1]).mean(axis=1).min() or 1e-100)
        points = NormalPosteriors.of_points(
            models, params, min(blur, 1e-12), self.scales, has_sigma
        )
        yield np.arange(len(models)), points

    def grid(self, model: Ints) -> FixedGrid:
        return FixedGrid(self, model[:1])


class PenalisedFixedProblem(FixedProblem):
    @cached_property
    def _log_weights(self) -> Floats:
        price = self.criterion.parameter_nats * self._n_params
        return self.functions.most_likely[1] - price - self.space.costs(self._all[:, None])

    def _losses(self, which: Ints) -> Floats:
        return -self.functions.most_likely[1][which]


class FixedGrid:
    """One function's `Grid`, whose only axis is σ, if that."""

    g, columns = math.nan, np.empty(0, dtype=int)

    def __init__(self, problem: FixedProblem, which: Ints) -> None:
        self.problem, self.which, code = problem, which, problem.sigma_code
        self.shared = () if code is None else ("sigma",)
        self.best = problem.best_indices[which[0], : len(self.shared)]
        self.spacing = math.nan if code is None else code.step

    def decode(self, point: Ints) -> LinearFunction:
        code = self.problem.sigma_code
        sigma = None if code is None else math.exp(code.log_sigma(point[0]))
        return LinearFunction(self.which, np.ones(1), 0.0, sigma)

    def bits(self, points: Ints) -> tuple[Floats, Floats]:
        losses, costs = self.problem.score(self.which, np.sum(points, axis=-1).reshape(1, -1))
        parts = self.problem.criterion.nats(losses, costs), costs
        return parts[0].reshape(points.shape[:-1]) / LN2, parts[1].reshape(points.shape[:-1]) / LN2
