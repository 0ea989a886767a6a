"""A pool of networks as a problem for the searches. Each network is one term and one model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.least_squares import SLOPES
from mdlprior.fitting.newton.posterior import NormalPosteriors
from mdlprior.fitting.penalties import RootCriterion, penalty
from mdlprior.fitting.problem import Assessment, Line, Problem, Scales
from mdlprior.fitting.space import Space
from mdlprior.lists.network.fitting.grid import NetGrid, Shared
from mdlprior.lists.network.fitting.pool import Networks
from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.fitting.training import Trained, best_sigma, train
from mdlprior.lists.network.net import Net
from mdlprior.runtime.arrays import Floats, Ints

_STEPS, _TOLERANCE = 15, 0.01
_TEMPERATURE = 6.0
_LOOSENING = 10.0  # A likelihood's nearest peak is sought under a prior so many times as wide.
_COARSENESSES, _ROOT_COARSENESSES = (1, 0, -1, -2, -4), (5, 4, 3, 2, 1, 0, -1)


@dataclass(frozen=True)
class NetworkProblem(Problem):
    space: Space
    data: Networks
    criterion: str
    lam: float
    shared: Shared | None
    root: RootCriterion | None
    known: dict = field(default_factory=dict, repr=False)
    """The fits and grids so far, which do not depend on the criterion's τ."""

    constant = 0.0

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
        """Under criterion [11], weights are fitted as the search fitted them, and then rounded."""
        task, loss = self.data.pool.task, self.data.loss
        if self.criterion != "mdl" or not (self.root and isinstance(loss, ResidualLoss)):
            return task if self.criterion != "mdl" or self.root else task.under(loss, self.lam)
        return task.under(loss, loss.practical_lam)

    def trained(self, i: int) -> Trained:
        """Under this criterion."""
        if self.criterion != "mdl":
            return self._likeliest(i)[0]
        if ("fit", i) not in self.known:
            assert self.shared
            fit, noise = self.data.pool.networks[i], getattr(self.shared.code, "unit", None)
            is_settled = self.data.loss.is_likelihood and self.lam == 1
            for n_steps in [1] if is_settled else [_STEPS] * 2:
                refit = train(self.task, fit.net, fit, n_steps, _TOLERANCE, noise)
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

    def _log_weight(self, i: int) -> float:
        cost = self.space.costs(np.array([[i]]))[0]
        if self.criterion != "mdl":
            return (
                self._likeliest(i)[1]
                - penalty(self.criterion, self.n) / 2 * self._n_params(i)
                - cost
            )
        if self.root:
            return -float(self.root(*map(np.array, self._point(i)[1])))
        fit = self.trained(i)
        assert self.shared
        shift = (self.data.loss.rounding - self._constant) / self.lam
        return fit.log_evidence + self.shared.log_density(fit.log_sigma) + shift - cost

    def assess(self, models: Ints) -> Assessment:
        which = models[:, 0].tolist()
        likelihoods = np.array([self._likeliest(i)[1] for i in which])
        losses = -likelihoods
        if self.root:
            losses = self.root(
                np.array([self._point(i)[1][0] for i in which]), np.zeros(len(which))
            )
        elif self.criterion == "mdl":
            fits, formula = map(self.trained, which), self.data.loss.summed_formula
            totals = [
                self.task.loss(self.task.predictor(fit.net), fit.log_sigma, formula) for fit in fits
            ]
            losses = np.array(totals) + self._constant / self.lam
        return Assessment(np.array([*map(self._n_params, which)]), losses, likelihoods)

    @property
    def uses_root(self) -> bool:
        return self.root is not None

    @property
    def temperature(self) -> float:
        """Laplace's sum errs along each weight, and the pool lacks most of the modes."""
        size = len(self.data.pool.networks[0].net.kinds)
        return 1.0 if self.root or self.criterion != "mdl" else _TEMPERATURE * math.sqrt(size)

    def root_cost(self, model: Ints) -> float:
        return self._point(int(model[0]))[1][1]

    def priced_at(self, cost: float) -> NetworkProblem:
        root = self.root and self.root.at(cost)
        return self if root == self.root else replace(self, root=root)

    def _point(self, i: int) -> tuple[int, tuple[float, float]]:
        """The best coarseness, and its point's loss and code length."""
        if ("point", i) not in self.known:
            grids = {
                each: self._grid(i, each)
                for each in (_ROOT_COARSENESSES if self.root else _COARSENESSES)
            }
            best = min(
                grids,
                key=lambda each: np.nan_to_num(grids[each].bits(grids[each].best)[0], nan=np.inf),
            )
            self.known["point", i] = best, grids[best].score(grids[best].best)
        return self.known["point", i]

    def _grid(self, i: int, coarseness: int) -> NetGrid:
        assert self.shared
        # A single point is one ordering of its units, so it earns nothing for their copies.
        cost = self.space.costs(np.array([[i]]))[0] + self.data.pool.networks[i].log_copies
        return NetGrid(
            self.task, self.data.loss, self.trained(i), self.shared, cost, self.root, coarseness
        )

    def grid(self, model: Ints) -> NetGrid:
        return self._grid(int(model[0]), self._point(int(model[0]))[0])

    def line(self, model: Ints) -> Line:
        if self.root:
            return (grid := self.grid(model)).decode(grid.best)
        fit = self.trained(int(model[0]))
        sigma = math.exp(fit.log_sigma) if self.data.loss.has_sigma else None
        return Line(model[:0], np.empty(0), 0.0, sigma, fit.net)

    def posteriors(
        self, models: Ints, detail: int = SLOPES
    ) -> Iterator[tuple[Ints, NormalPosteriors]]:
        """Those of the intercept and the direct path."""
        for row, model in enumerate(models):
            net: Net = self.line(model).net
            root = self.trained(int(model[0])).root
            assert root is not None
            own = np.flatnonzero((net.edges[0] == net.n_units) & (net.edges[1] <= self.max_columns))
            roots = np.pad(root[:, own], [(0, 0), (1, 0)])
            params, columns = np.append(0, net.weights[own]), net.edges[1][own[1:]] - 1
            yield (
                np.array([row]),
                NormalPosteriors.of(columns[None], params[None], roots[None], self.scales, False),
            )
