"""A network with integer weights. Each kind of connection has a step of its own."""

import math
from dataclasses import dataclass

import numpy as np

from mdlprior.codes.grids import InterceptCode, grid_bits
from mdlprior.codes.integers import integer_bits
from mdlprior.criteria import Criterion
from mdlprior.distortions.loss import Loss
from mdlprior.lists.network.net import DIRECT, INTERCEPT, OUTWARD, NetFunction
from mdlprior.lists.network.training import NetFit
from mdlprior.lists.network.training_set import TrainingSet
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints


def sigma_index(code: InterceptCode, log_sigma: float) -> int:
    return round((log_sigma - code.sigma_axis[0]) / code.sigma_axis[1]) if code.sigma_axis else 0


def log_density(code: InterceptCode, log_sigma: float) -> float:
    """The code's, over the intercept and ln σ."""
    index, (origin, step) = sigma_index(code, log_sigma), code.sigma_axis or (0.0, 1.0)
    cell = code.intercept_axis(origin + index * step)[1] * step
    return -float(code.shared_bits(0, index)) * LN2 - math.log(cell)


@dataclass
class NetGrid:
    """A point's indices are the weights', in the network's order, and then any σ's."""

    data: TrainingSet
    loss: Loss
    fit: NetFit
    code: InterceptCode
    criterion: Criterion
    architecture_nats: float
    coarseness: int
    """Steps are 2^coarseness times their usual size."""

    g = spacing = math.nan

    def __post_init__(self) -> None:
        assert self.fit.root is not None
        self.net, kinds = self.fit.net, self.fit.net.kinds
        self.shared = ("sigma",) * bool(self.code.sigma_axis)
        self.factor = np.linalg.inv(self.fit.root).T
        counts = np.bincount(kinds, minlength=INTERCEPT + 1)[:INTERCEPT]
        sums = np.bincount(kinds, self.factor.diagonal() ** 2, INTERCEPT + 1)[:INTERCEPT]
        precisions = sums / np.maximum(counts, 1)
        wanted = np.log2(self.fit.sds[:INTERCEPT] * np.sqrt(precisions / 12) + 1e-300)
        self.halvings = np.maximum(np.rint(wanted) - self.coarseness, 0)
        halving_nats = float(integer_bits(self.halvings) @ (counts > 0)) * LN2
        self.cost = self.architecture_nats + self.fit.scale_nats + halving_nats
        self.best = self._rounded()

    def _axes(self, index: int) -> tuple[Floats, Floats, float]:
        """Each weight's origin and step, and ln σ."""
        data, is_intercept = self.data, self.net.kinds == INTERCEPT
        origin, step = self.code.sigma_axis or (0.0, 0.0)
        log_sigma = origin + index * step
        centre, intercept_step, _ = self.code.intercept_axis(log_sigma)
        steps = self.fit.sds[:INTERCEPT] / 2**self.halvings
        steps = np.append(steps, intercept_step / data.guess.unit)
        steps[[OUTWARD, DIRECT]] *= math.exp(data.is_scale * (log_sigma - self.fit.log_sigma))
        origins = is_intercept * (centre - data.guess.intercept) / data.guess.unit
        return origins, steps[self.net.kinds], log_sigma

    def _rounded(self) -> Ints:
        """From the last weight to the first. Each makes up for the rounding of those after it."""
        index = sigma_index(self.code, self.fit.log_sigma)
        (origins, steps, log_sigma), weights = self._axes(index), self.net.weights
        indices, errors = np.zeros(len(weights), dtype=int), np.zeros(len(weights))
        reach = min(self.code.intercept_axis(log_sigma)[2], 2**62)
        most = np.where(self.net.kinds == INTERCEPT, reach, 2**62)
        for i in reversed(range(len(weights))):
            wanted = weights[i] - self.factor[i] @ errors / self.factor[i, i]
            indices[i] = min(max(round((wanted - origins[i]) / steps[i]), -most[i]), most[i])
            errors[i] = origins[i] + indices[i] * steps[i] - weights[i]
        return np.append(indices, [index] * len(self.shared)).astype(int)

    def decode(self, point: Ints) -> NetFunction:
        indices, rest = np.split(point, [self.net.n_weights])
        origins, steps, log_sigma = self._axes(int(rest.sum()))
        sigma = math.exp(log_sigma) if len(rest) else None
        return NetFunction(self.net.at(origins + indices * steps), sigma)

    def score(self, point: Ints) -> tuple[float, float]:
        """The total loss, and the code length in nats."""
        indices, rest = np.split(point, [self.net.n_weights])
        (net, sigma), data = self.decode(point), self.data
        is_intercept = net.kinds == INTERCEPT
        variances = 4.0 ** self.halvings[net.kinds[~is_intercept]]
        bits = grid_bits(indices[~is_intercept], variances, 1.0).sum()
        bits += self.code.shared_bits(indices[is_intercept][0], rest.sum())
        total = data.loss(data.predictor(net), math.log(sigma or 1), self.loss.point_formula)
        return total * data.lam + self.loss.constant(data.response), float(bits) * LN2 + self.cost

    def bits(self, points: Ints) -> tuple[Floats, Floats]:
        scores = np.array([*map(self.score, points.reshape(-1, points.shape[-1]))])
        losses, costs = scores.T.reshape(2, *points.shape[:-1])
        return self.criterion.nats(losses, costs) / LN2, costs / LN2
