"""A network with integer weights. Each kind of connection has a step of its own."""

import math

import numpy as np

from mdlprior.codes.grids import InterceptCode, grid_bits
from mdlprior.codes.integers import integer_bits
from mdlprior.criteria import Criterion
from mdlprior.distortions.loss import Loss
from mdlprior.lists.network.fitting.pool import NetFunction
from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.fitting.training import Trained
from mdlprior.lists.network.net import DIRECT, INTERCEPT, OUTWARD
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints


def sigma_index(code: InterceptCode, log_sigma: float) -> int:
    return round((log_sigma - code.sigma_axis[0]) / code.sigma_axis[1]) if code.sigma_axis else 0


def log_density(code: InterceptCode, log_sigma: float) -> float:
    """The code's, over the intercept and ln σ."""
    index, (origin, step) = sigma_index(code, log_sigma), code.sigma_axis or (0.0, 1.0)
    cell = code.intercept_axis(origin + index * step)[1] * step
    return -float(code.shared_bits(0, index)) * LN2 - math.log(cell)


class NetGrid:
    """A point's indices are the weights', in the network's order, and then any σ's."""

    g = spacing = math.nan

    def __init__(
        self,
        task: TrainingSet,
        loss: Loss,
        trained: Trained,
        code: InterceptCode,
        cost: float,
        criterion: Criterion,
        coarseness: int,
    ) -> None:
        """`cost` is the architecture's code. Steps are 2^coarseness times their usual size."""
        assert trained.root is not None
        self.task, self.loss, self.trained, self.code = task, loss, trained, code
        self.criterion = criterion
        self.shared = ("sigma",) * bool(code.sigma_axis)
        self.net, kinds = trained.net, trained.net.kinds
        self.factor = np.linalg.inv(trained.root).T
        counts = np.bincount(kinds, minlength=INTERCEPT + 1)[:INTERCEPT]
        sharpness = np.bincount(kinds, self.factor.diagonal() ** 2, INTERCEPT + 1)[
            :INTERCEPT
        ] / np.maximum(counts, 1)
        wanted = np.log2(trained.sds[:INTERCEPT] * np.sqrt(sharpness / 12) + 1e-300)
        self.halvings = np.maximum(np.rint(wanted) - coarseness, 0)
        self.cost = (
            cost + trained.scale_nats + float(integer_bits(self.halvings) @ (counts > 0)) * LN2
        )
        self.best = self._rounded()

    def _axes(self, index: int) -> tuple[Floats, Floats, float]:
        """Each weight's origin and step, and ln σ."""
        task, is_intercept = self.task, self.net.kinds == INTERCEPT
        origin, step = self.code.sigma_axis or (0.0, 0.0)
        log_sigma = origin + index * step
        centre, level_step, _ = self.code.intercept_axis(log_sigma)
        steps = np.append(
            self.trained.sds[:INTERCEPT] / 2**self.halvings, level_step / task.guess.unit
        )
        steps[[OUTWARD, DIRECT]] *= math.exp(task.is_scale * (log_sigma - self.trained.log_sigma))
        return (
            is_intercept * (centre - task.guess.intercept) / task.guess.unit,
            steps[self.net.kinds],
            log_sigma,
        )

    def _rounded(self) -> Ints:
        """From the last weight to the first. Each makes up for the rounding of those after it."""
        index = sigma_index(self.code, self.trained.log_sigma)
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
        indices, rest = np.split(point, [len(self.net.kinds)])
        origins, steps, log_sigma = self._axes(int(rest.sum()))
        sigma = math.exp(log_sigma) if len(rest) else None
        return NetFunction(self.net.at(origins + indices * steps), sigma)

    def score(self, point: Ints) -> tuple[float, float]:
        """The total loss, and the code length in nats."""
        (indices, rest), kinds, line = (
            np.split(point, [len(self.net.kinds)]),
            self.net.kinds,
            self.decode(point),
        )
        is_intercept = kinds == INTERCEPT
        bits = grid_bits(
            indices[~is_intercept], 4.0 ** self.halvings[kinds[~is_intercept]], 1.0
        ).sum()
        bits += self.code.shared_bits(indices[is_intercept][0], rest.sum())
        total = self.task.loss(
            self.task.predictor(line.net), math.log(line.sigma or 1), self.loss.point_formula
        )
        return total * self.task.lam + self.loss.constant(self.task.response), float(
            bits
        ) * LN2 + self.cost

    def bits(self, points: Ints) -> tuple[Floats, Floats]:
        scores = np.array([*map(self.score, points.reshape(-1, points.shape[-1]))])
        losses, costs = scores.T.reshape(2, *points.shape[:-1])
        return self.criterion.nats(losses, costs) / LN2, costs / LN2
