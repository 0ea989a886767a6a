"""The quantized parameters of one density: its expansion's coefficients, then its base's."""

import math
from functools import cached_property

import numpy as np

from mdlprior.codes.grids import grid_spacing
from mdlprior.density.data.observations import NOTHING
from mdlprior.density.data.single import CondensedSample
from mdlprior.density.fitting.base_fit import BaseFit
from mdlprior.density.fitting.expansion import ExpansionScorer
from mdlprior.density.models.base import Base
from mdlprior.density.models.distribution import Distribution
from mdlprior.fitting.grid_sum import sum_grid
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints

# Each sweep costs two likelihoods an axis, and gains little over the rounded mode.
_DESCENDED_AXES, _SWEEPS = 32, 8
_DIFFERENCED_AXES = 200  # Each axis costs a likelihood. With more, the covariance is diagonal.
MOST_SUMMED_AXES = 4  # The number of points that matter grows tenfold with each.
# A score's difference is a small part of a grid step, and no far point's may swamp the rest.
_STEP, _MOST_SCORE = 0.05, 1e3


class DensityGrid:
    """A point's indices need not be whole, except where its code length is asked for."""

    def __init__(
        self,
        fitted: BaseFit,
        expansion: ExpansionScorer | None,
        model: Ints,
        data: CondensedSample,
        cost: float,
    ) -> None:
        """`cost` is the code length of the model, with the header's."""
        self.fitted, self.expansion, self.model = fitted, expansion, model
        self.data, self.cost = data, cost
        self.spacings, self.spacing_nats = fitted.code.spacings(fitted.information, data.fine.n)
        self.products = expansion.catalogue.some(model) if expansion else None
        self.steps: Floats
        self.steps, slopes = expansion.frame(model) if expansion else (np.empty((0, 0)), NOTHING)
        self.mode = np.append(slopes, (fitted.base.params - fitted.code.centres) / self.spacings)

    def decode(self, point: Floats) -> tuple[Base, Floats]:
        """The base, and the coefficients of the catalogue's terms."""
        slopes, rest = np.split(point, [len(self.model)])
        base = self.fitted.base.at(self.fitted.code.centres + rest * self.spacings)
        return base, slopes @ self.steps

    def distribution(self, point: Floats) -> Distribution:
        return Distribution.of_model(*self.decode(point), self.products)

    def bits(self, points: Ints) -> tuple[Floats, Floats]:
        """The points' criterion, and their code length with the model's."""
        flat = points.reshape(math.prod(points.shape[:-1]), points.shape[-1])
        code = self._base_nats(flat[:, len(self.model) :]) + self.cost
        if self.expansion:
            code += self._slope_bits(flat)[..., self._g_index] * LN2
        values = (code + [self._loss(point) for point in flat]) / LN2
        return values.reshape(points.shape[:-1]), (code / LN2).reshape(points.shape[:-1])

    @property
    def spacing(self) -> float:
        return self.expansion.code.spacing if self.expansion else grid_spacing()

    @property
    def g(self) -> float:
        return float(self.expansion.code.g_code[0][self._g_index]) if self.expansion else math.nan

    @cached_property
    def best(self) -> Ints:
        """The mode's rounding, and in a small model any steps that improve on it."""
        point, moves = np.rint(self.mode).astype(int), np.eye(len(self.mode), dtype=int)
        least = self.bits(point)[0]
        for _ in range(_SWEEPS * (len(point) <= _DESCENDED_AXES)):
            before = least
            for move in [*moves, *-moves]:
                if (bits := self.bits(point + move)[0]) < least - 1e-9:
                    point, least = point + move, bits
            if least == before:
                break
        return point

    def deviations(self) -> Floats:
        """Rows whose outer products add up to the posterior covariance of what `decode` gives."""
        rows = self._deviations_in_steps()
        size = len(self.model)
        rows[:, :size] = rows[:, :size] @ self.steps
        rows[:, size:] *= self.spacings
        return rows

    def _deviations_in_steps(self) -> Floats:
        """The base and the terms can stand in for each other, so they are taken together."""
        fitted, observations, size = self.fitted, self.data.coarse, len(self.model)
        own = fitted.information * self.spacings**2
        if len(self.mode) > _DIFFERENCED_AXES:
            return np.diag(np.append(np.full(size, 0.5), own**-0.5))
        here = self.distribution(self.mode).contributions(observations)
        moved = [
            self.distribution(self.mode + step).contributions(observations)
            for step in _STEP * np.eye(len(self.mode))
        ]
        scores = (np.reshape(moved, (-1, len(here))) - here) / _STEP
        scores = np.nan_to_num(scores, posinf=0, neginf=0).clip(-_MOST_SCORE, _MOST_SCORE)
        information = (scores * np.append(observations.weights, observations.counts)) @ scores.T
        slopes = np.full(size, self.spacing**2 / self.g)
        prior = np.append(slopes, (self.spacings / fitted.code.sds) ** 2 + own / observations.n)
        return np.linalg.inv(np.linalg.cholesky(information + np.diag(prior)))

    def summed(self) -> float:
        """ln of the sum of the likelihood over the grid of a base alone."""
        return sum_grid(
            lambda points: self.cost + self.spacing_nats - self.bits(points)[0] * LN2,
            self.best,
            len(self.mode),
        )

    def _loss(self, point: Floats) -> float:
        with np.errstate(all="ignore"):
            density = self.distribution(point) if self.expansion else self.decode(point)[0]
            value = -density.log_likelihood(self.data.fine)
        return value if value > -np.inf else np.inf

    def _base_nats(self, indices: Ints) -> Floats:
        return self.fitted.code.nats(indices, self.spacings) + self.spacing_nats

    def _slope_bits(self, points: Floats) -> Floats:
        assert self.expansion
        squares = np.square(points[..., : len(self.model)], dtype=float).sum(axis=-1)
        return self.expansion.code.slope_bits(len(self.model), squares)

    @cached_property
    def _g_index(self) -> int:
        return int(self._slope_bits(np.rint(self.mode)).argmin())
