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
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.least_squares import SLOPES
from mdlprior.fitting.newton.posterior import NormalPosteriors
from mdlprior.fitting.problem import Assessment, Problem, Scales
from mdlprior.fitting.space import Space
from mdlprior.lists.network.grid import NetGrid, log_density
from mdlprior.lists.network.inputs import Inputs
from mdlprior.lists.network.net import NetFunction
from mdlprior.lists.network.search.multistart import NetworkPool
from mdlprior.lists.network.training import NetFit, best_sigma, train
from mdlprior.lists.network.training_set import TrainingSet
from mdlprior.runtime.arrays import Floats, Ints

# A pooled network starts near its mode, and its weight is reported, so it gets fewer steps than in
# the search, but a finer tolerance.
_STEPS, _TOLERANCE = 15, 0.01
_TEMPERATURE = 6.0  # Lower trusts the best network more, and higher averages in worse ones.
_LOOSENING = 10.0  # A prior so many times as wide hardly moves a peak, but still keeps it finite.


@dataclass(frozen=True)
class NetworkProblem(Problem):
    """What the three ways to weigh networks share."""

    space: Space
    loss: Loss
    inputs: Inputs
    pool: NetworkPool
    criterion: Criterion
    code: InterceptCode | None
    """The linear models' own, so as to be on their scale."""
    known: dict = field(default_factory=dict, repr=False)
    """The fits and grids so far, which do not depend on the criterion's τ."""

    constant = 0.0
    coarsenesses: ClassVar[tuple[int, ...]] = 1, 0, -1, -2, -4
    """The powers of 2 by which a grid's steps may differ from their usual size."""

    @property
    def n(self) -> float:
        return self.pool.data.n

    @property
    def scales(self) -> Scales:
        guess = self.data.guess
        return Scales(self.inputs.means, self.inputs.sds, guess.intercept, guess.unit)

    @property
    def max_columns(self) -> int:
        return len(self.scales.means)

    def work(self, width: float) -> float:
        return 1.0

    def batch_size(self, width: int) -> int:
        return self.space.n_models

    @cached_property
    def data(self) -> TrainingSet:
        return self.pool.data

    def trained(self, i: int) -> NetFit:
        """A network of the pool, trained on to its mode under this criterion."""
        if ("fit", i) not in self.known:
            assert self.code
            fit = self.pool.fits[i]
            is_settled = self.loss.is_likelihood and self.criterion.lam == 1
            for n_steps in [1] if is_settled else [_STEPS] * 2:
                refit = train(self.data, fit.net, fit, n_steps, _TOLERANCE, self.code.noise_unit)
                fit = refit if refit.hessian is not None else replace(fit, log_evidence=-math.inf)
            self.known["fit", i] = fit
        return self.known["fit", i]

    def _likeliest(self, i: int) -> tuple[NetFit, float]:
        if ("peak", i) not in self.known:
            data, loss, fit = self.pool.data, self.loss, self.pool.fits[i]
            peak = train(data, fit.net, replace(fit, sds=fit.sds * _LOOSENING), _STEPS, _TOLERANCE)
            peak = fit if peak.hessian is None else peak
            f = data.predictor(peak.net)
            if loss.needs_pilot:
                total = data.loss(f, 0, loss.summed_formula)
                value = float(loss.likelihood(np.array(total), data.n))
            else:
                total = best_sigma(data, f, peak.log_sigma, 0)[1] if data.has_sigma else peak.loss
                value = -total - self._loss_constant
            self.known["peak", i] = peak, value
        return self.known["peak", i]

    @cached_property
    def _loss_constant(self) -> float:
        return self.loss.constant(self.data.response)

    def _n_params(self, i: int) -> int:
        return self.pool.fits[i].net.n_weights + self.loss.has_scale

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
        ids = models[:, 0].tolist()
        rows = [(self._n_params(i), self._loss(i), self._likeliest(i)[1]) for i in ids]
        return Assessment(*map(np.array, zip(*rows, strict=True)))

    def _point(self, i: int) -> tuple[int, tuple[float, float]]:
        """The best coarseness, and its point's loss and code length."""
        if ("point", i) not in self.known:
            grids = {each: self._grid(i, each) for each in self.coarsenesses}
            bits = {each: grid.bits(grid.best)[0] for each, grid in grids.items()}
            best = min(bits, key=lambda each: np.nan_to_num(bits[each], nan=np.inf))
            self.known["point", i] = best, grids[best].score(grids[best].best)
        return self.known["point", i]

    def _grid(self, i: int, coarseness: int) -> NetGrid:
        assert self.code
        # A single point is one ordering of its units, so it earns nothing for their copies.
        cost = self._cost(i) + self.pool.fits[i].log_copies
        fit = self.trained(i)
        return NetGrid(self.data, self.loss, fit, self.code, self.criterion, cost, coarseness)

    def grid(self, model: Ints) -> NetGrid:
        return self._grid(int(model[0]), self._point(int(model[0]))[0])

    def function(self, model: Ints) -> NetFunction:
        fit = self.trained(int(model[0]))
        return NetFunction(fit.net, math.exp(fit.log_sigma) if self.loss.has_sigma else None)

    def posteriors(
        self, models: Ints, detail: int = SLOPES
    ) -> Iterator[tuple[Ints, NormalPosteriors]]:
        """Those of the intercept and the direct path."""
        for row, model in enumerate(models):
            net = self.function(model).net
            root = self.trained(int(model[0])).root
            assert root is not None
            own = net.direct(self.max_columns)
            roots = np.pad(root[:, own], [(0, 0), (1, 0)])[None]
            params, columns = np.append(0, net.weights[own]), net.edges[1][own[1:]] - 1
            normal = NormalPosteriors.of(columns[None], params[None], roots, self.scales, False)
            yield np.array([row]), normal


class SummedNetworkProblem(NetworkProblem):
    """By Laplace's sum over the weights."""

    @cached_property
    def data(self) -> TrainingSet:
        return self.pool.data.under(self.loss, self.criterion.lam)

    @property
    def temperature(self) -> float:
        """Laplace's sum errs along each weight, and the pool lacks most of the modes."""
        return _TEMPERATURE * math.sqrt(self.pool.fits[0].net.n_weights)

    def _log_weight(self, i: int) -> float:
        assert self.code
        fit = self.trained(i)
        shift = (self.loss.rounding - self._loss_constant) / self.criterion.lam
        return fit.log_evidence + log_density(self.code, fit.log_sigma) + shift - self._cost(i)

    def _loss(self, i: int) -> float:
        fit, formula = self.trained(i), self.loss.summed_formula
        total = self.data.loss(self.data.predictor(fit.net), fit.log_sigma, formula)
        return total + self._loss_constant / self.criterion.lam


class RootNetworkProblem(NetworkProblem):
    """Under criterion [11], weights are fitted as the search fitted them, and then rounded."""

    uses_root = True
    coarsenesses = 5, 4, 3, 2, 1, 0, -1  # A bit costs far more here, so coarser grids pay.

    @cached_property
    def data(self) -> TrainingSet:
        data, loss = self.pool.data, self.loss
        return data.under(loss, loss.practical_lam) if loss.needs_pilot else data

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

    def trained(self, i: int) -> NetFit:
        return self._likeliest(i)[0]

    def _log_weight(self, i: int) -> float:
        return -self._loss(i) - self.criterion.parameter_nats * self._n_params(i) - self._cost(i)

    def _loss(self, i: int) -> float:
        return -self._likeliest(i)[1]
