"""A pool of networks as a problem for the searches. Each network is one term and one model."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from mdlprior.codes.grids import InterceptCode
from mdlprior.criteria import Criterion
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.least_squares import SLOPES
from mdlprior.fitting.newton.posterior import NormalPosteriors
from mdlprior.fitting.problem import Assessment, Problem, Scales
from mdlprior.fitting.space import Space
from mdlprior.lists.network.fitting.grid import NetGrid, log_density
from mdlprior.lists.network.fitting.pool import NetFunction, Networks
from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.fitting.training import Trained, best_sigma, train
from mdlprior.runtime.arrays import Floats, Ints

_STEPS, _TOLERANCE = 15, 0.01
_TEMPERATURE = 6.0
_LOOSENING = 10.0  # A likelihood's nearest peak is sought under a prior so many times as wide.


@dataclass(frozen=True)
class NetworkProblem(Problem):
    """What the three ways to weigh networks share."""

    space: Space
    data: Networks
    criterion: Criterion
    code: InterceptCode | None = None
    """The linear models' own, so as to be on their scale."""
    known: dict = field(default_factory=dict, repr=False)
    """The fits and grids so far, which do not depend on the criterion's τ."""

    constant = 0.0
    coarsenesses: ClassVar[tuple[int, ...]] = 1, 0, -1, -2, -4
    """The powers of 2 by which a grid's steps may differ from their usual size."""

    @property
    def n(self) -> float:
        return self.data.pool.task.n

    @property
    def scales(self) -> Scales:
        inputs, guess = self.data.inputs, self.task.guess
        return Scales(inputs.means, inputs.sds, guess.intercept, guess.unit)

    @property
    def max_columns(self) -> int:
        return len(self.scales.means)

    def work(self, width: float) -> float:
        return 1.0

    def batch_size(self, width: int) -> int:
        return self.space.n_models

    @cached_property
    def task(self) -> TrainingSet:
        return self.data.pool.task

    def trained(self, i: int) -> Trained:
        """A network of the pool, trained on to its mode under this criterion."""
        if ("fit", i) not in self.known:
            assert self.code
            fit = self.data.pool.networks[i]
            is_settled = self.data.loss.is_likelihood and self.criterion.lam == 1
            for n_steps in [1] if is_settled else [_STEPS] * 2:
                refit = train(self.task, fit.net, fit, n_steps, _TOLERANCE, self.code.noise_unit)
                fit = refit if refit.hessian is not None else replace(fit, log_evidence=-math.inf)
            self.known["fit", i] = fit
        return self.known["fit", i]

    def _likeliest(self, i: int) -> tuple[Trained, float]:
        if ("peak", i) not in self.known:
            task, loss, fit = self.data.pool.task, self.data.loss, self.data.pool.networks[i]
            peak = train(task, fit.net, replace(fit, sds=fit.sds * _LOOSENING), _STEPS, _TOLERANCE)
            peak = fit if peak.hessian is None else peak
            f = task.predictor(peak.net)
            if isinstance(loss, ResidualLoss):
                value = float(
                    loss.likelihood(np.array(task.loss(f, 0, loss.summed_formula)), task.n)
                )
            else:
                total = best_sigma(task, f, peak.log_sigma, 0)[1] if task.has_sigma else peak.loss
                value = -total - self._constant
            self.known["peak", i] = peak, value
        return self.known["peak", i]

    @cached_property
    def _constant(self) -> float:
        return self.data.loss.constant(self.task.response)

    def _n_params(self, i: int) -> int:
        return len(self.data.pool.networks[i].net.kinds) + self.data.loss.has_scale

    def log_weights(self, models: Ints) -> Floats:
        return np.array([self._log_weight(i) for i in models[:, 0].tolist()])

    def _cost(self, i: int) -> float:
        return self.space.costs(np.array([[i]]))[0]

    @abstractmethod
    def _log_weight(self, i: int) -> float: ...

    @abstractmethod
    def _loss(self, i: int) -> float:
        """In the nats of its log weight."""

    def assess(self, models: Ints) -> Assessment:
        rows = [
            (self._n_params(i), self._loss(i), self._likeliest(i)[1]) for i in models[:, 0].tolist()
        ]
        return Assessment(*map(np.array, zip(*rows, strict=True)))

    def _point(self, i: int) -> tuple[int, tuple[float, float]]:
        """The best coarseness, and its point's loss and code length."""
        if ("point", i) not in self.known:
            grids = {each: self._grid(i, each) for each in self.coarsenesses}
            best = min(
                grids,
                key=lambda each: np.nan_to_num(grids[each].bits(grids[each].best)[0], nan=np.inf),
            )
            self.known["point", i] = best, grids[best].score(grids[best].best)
        return self.known["point", i]

    def _grid(self, i: int, coarseness: int) -> NetGrid:
        assert self.code
        # A single point is one ordering of its units, so it earns nothing for their copies.
        cost = self._cost(i) + self.data.pool.networks[i].log_copies
        return NetGrid(
            self.task, self.data.loss, self.trained(i), self.code, cost, self.criterion, coarseness
        )

    def grid(self, model: Ints) -> NetGrid:
        return self._grid(int(model[0]), self._point(int(model[0]))[0])

    def function(self, model: Ints) -> NetFunction:
        fit = self.trained(int(model[0]))
        return NetFunction(fit.net, math.exp(fit.log_sigma) if self.data.loss.has_sigma else None)

    def posteriors(
        self, models: Ints, detail: int = SLOPES
    ) -> Iterator[tuple[Ints, NormalPosteriors]]:
        """Those of the intercept and the direct path."""
        for row, model in enumerate(models):
            net = self.function(model).net
            root = self.trained(int(model[0])).root
            assert root is not None
            own = net.direct(self.max_columns)
            roots = np.pad(root[:, own], [(0, 0), (1, 0)])
            params, columns = np.append(0, net.weights[own]), net.edges[1][own[1:]] - 1
            yield (
                np.array([row]),
                NormalPosteriors.of(columns[None], params[None], roots[None], self.scales, False),
            )


class SummedNetworkProblem(NetworkProblem):
    """By Laplace's sum over the weights."""

    @cached_property
    def task(self) -> TrainingSet:
        return self.data.pool.task.under(self.data.loss, self.criterion.lam)

    @property
    def temperature(self) -> float:
        """Laplace's sum errs along each weight, and the pool lacks most of the modes."""
        return _TEMPERATURE * math.sqrt(len(self.data.pool.networks[0].net.kinds))

    def _log_weight(self, i: int) -> float:
        assert self.code
        fit, shift = (
            self.trained(i),
            (self.data.loss.rounding - self._constant) / self.criterion.lam,
        )
        return fit.log_evidence + log_density(self.code, fit.log_sigma) + shift - self._cost(i)

    def _loss(self, i: int) -> float:
        fit, formula = self.trained(i), self.data.loss.summed_formula
        total = self.task.loss(self.task.predictor(fit.net), fit.log_sigma, formula)
        return total + self._constant / self.criterion.lam


class RootNetworkProblem(NetworkProblem):
    """Under criterion [11], weights are fitted as the search fitted them, and then rounded."""

    uses_root = True
    coarsenesses = 5, 4, 3, 2, 1, 0, -1  # A bit costs far more here, so coarser grids pay.

    @cached_property
    def task(self) -> TrainingSet:
        task, loss = self.data.pool.task, self.data.loss
        return task.under(loss, loss.practical_lam) if loss.needs_pilot else task

    def root_cost(self, model: Ints) -> float:
        return self._point(int(model[0]))[1][1]

    def priced_at(self, cost: float) -> NetworkProblem:
        criterion = self.criterion.priced_at(cost)
        return self if criterion == self.criterion else replace(self, criterion=criterion)

    def function(self, model: Ints) -> NetFunction:
        return (grid := self.grid(model)).decode(grid.best)

    def _log_weight(self, i: int) -> float:
        return -float(self.criterion.nats(*map(np.array, self._point(i)[1])))

    def _loss(self, i: int) -> float:
        return float(self.criterion.nats(np.array(self._point(i)[1][0]), np.zeros(())))


class PenalisedNetworkProblem(NetworkProblem):
    """By the nearest peak of the likelihood."""

    def trained(self, i: int) -> Trained:
        return self._likeliest(i)[0]

    def _log_weight(self, i: int) -> float:
        return -self._loss(i) - self.criterion.parameter_nats * self._n_params(i) - self._cost(i)

    def _loss(self, i: int) -> float:
        return -self._likeliest(i)[1]
