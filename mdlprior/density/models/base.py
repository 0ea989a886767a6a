"""What every base density offers, and what those of one variable share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mdlprior.density.data.observations import Observations
from mdlprior.density.data.single import Variable
from mdlprior.runtime.arrays import Floats
from mdlprior.storage.group import Group

_UNDERFLOW = 1e-290  # A smaller chance is near the least float, and has lost its digits.


@dataclass(frozen=True)
class Base(ABC):
    """A parametric density. Its parameters are free of constraints, and of the user's units."""

    params: Floats

    kind: ClassVar[str]
    """Its name in a file."""

    @property
    @abstractmethod
    def name(self) -> str:
        """As the argument `bases` has it."""

    @property
    @abstractmethod
    def variables(self) -> list[Variable]: ...

    @property
    def is_cut(self) -> bool:
        """Whether it would reach past a bound."""
        return False

    @property
    def side_nats(self) -> float:
        """The code for which way it faces."""
        return 0.0

    @property
    def label(self) -> str:
        return self.name

    @property
    def n_params(self) -> int:
        return len(self.params)

    @property
    def axis_names(self) -> list[str]:
        return [f"base[{i}]" for i in range(len(self.params))]

    @property
    def has_uniforms(self) -> bool:
        """Whether it can carry an expansion."""
        return True

    def at(self, params: Floats) -> Self:
        return replace(self, params=params)

    @abstractmethod
    def saved(self) -> Group: ...

    @abstractmethod
    def estimates(self) -> dict[str, float]:
        """The parameters under their usual names, in the user's units."""

    @abstractmethod
    def logpdf(self, x: Floats) -> Floats:
        """Within the support."""

    @abstractmethod
    def uniforms(self, x: Floats) -> Floats:
        """F₀(x) over (variable, row), which is uniform on the unit cube."""

    def log_likelihood(self, observations: Observations) -> float:
        return float(self.logpdf(observations.points) @ observations.weights)


@dataclass(frozen=True)
class Univariate(Base):
    """A density that is cut off at the support's bounds, if it would reach past them.

    The `whole` methods are before that cut, and take parameters over (parameter, point, 1).
    """

    variable: Variable

    @abstractmethod
    def whole_logpdf(self, x: Floats, params: Floats) -> Floats: ...

    @abstractmethod
    def whole_cdf(self, x: Floats, params: Floats) -> Floats: ...

    @abstractmethod
    def whole_sf(self, x: Floats, params: Floats) -> Floats: ...

    @property
    def variables(self) -> list[Variable]:
        return [self.variable]

    @property
    def is_cut(self) -> bool:
        return self.variable.support != (-math.inf, math.inf)

    @property
    def tail_indices(self) -> tuple[float, float]:
        """On each side, the moments of lower orders than this exist."""
        return math.inf, math.inf

    def landmarks(self) -> Floats:
        """Places where the density may change too quickly for an even mesh to see."""
        return np.empty(0)

    def logpdf(self, x: Floats) -> Floats:
        return self.whole_logpdf(x, self._column)[0] - np.log(self._kept(self._column))[0]

    def cdf(self, x: Floats) -> Floats:
        if not self.is_cut:
            return self.whole_cdf(x, self._column)[0]
        return self._share(np.array(self.variable.support[:1]), x)

    def sf(self, x: Floats) -> Floats:
        if not self.is_cut:
            return self.whole_sf(x, self._column)[0]
        return self._share(x, np.array(self.variable.support[1:]))

    def uniforms(self, x: Floats) -> Floats:
        return self.cdf(x)[None]

    def log_likelihood(self, observations: Observations) -> float:
        return float(self.log_likelihoods(observations, self.params[None])[0])

    def log_likelihoods(self, observations: Observations, points: Floats) -> Floats:
        """At each of these rows of parameters."""
        x, weights, lows, highs, counts, constant = observations
        params = points.T[..., None]
        values = self.whole_logpdf(x, params) @ weights + constant
        if len(counts):
            chances = self._between(lows, highs, params)
            logs = np.log(np.maximum(chances, _UNDERFLOW))
            if not chances.min() > _UNDERFLOW:  # So far out, the nearer end's density says enough.
                nearest = np.clip(self.variable.centre, lows, highs)
                widths = np.minimum(highs - lows, self.variable.scale)
                far = self.whole_logpdf(nearest, params) + np.log(widths)
                logs = np.where(chances > _UNDERFLOW, logs, far)
            values += logs @ counts
        if self.is_cut:
            values -= observations.n * np.log(self._kept(params))[:, 0]
        return np.where(values < np.inf, values, -np.inf)

    @property
    def _column(self) -> Floats:
        return self.params[:, None, None]

    def _share(self, lows: Floats, highs: Floats) -> Floats:
        return (self._between(lows, highs, self._column) / self._kept(self._column))[0].clip(0, 1)

    def _kept(self, params: Floats) -> Floats:
        if not self.is_cut:
            return np.ones((1, 1))
        low, high = np.array(self.variable.support)[:, None]
        return self._between(low, high, params)

    def _between(self, lows: Floats, highs: Floats, params: Floats) -> Floats:
        """From whichever tail loses less to rounding."""
        ends, count = np.concatenate([lows, highs]), len(lows)
        below, above = self.whole_cdf(ends, params), self.whole_sf(ends, params)
        return np.where(
            below[:, :count] < above[:, count:],
            below[:, count:] - below[:, :count],
            above[:, :count] - above[:, count:],
        )
