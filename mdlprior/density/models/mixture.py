"""Mixtures of normal densities in one variable."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from mdlprior.codes.normal import NormalCode, stepped
from mdlprior.density.data.single import Variable
from mdlprior.density.models.base import Univariate
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints, log_sum
from mdlprior.storage.group import Group

MIXTURE = "normal-mixture"
# Under the code, weights differ by a factor of about e, and sds by one of about 2.
LOG_WEIGHT_SD, LOG_SIGMA_SD = 1.0, 0.7
_USUAL_LOG_SD = -0.75  # A component has about half the spread of the whole sample.


def mixture_nats(size: int) -> float:
    """The code for a size from 2 on, and for whether the components share their spread."""
    return math.log((size - 1) * size) + LN2


def mixture_label(size: int, is_pooled: bool) -> str:
    return f"mixture of {size} normals" + (" of equal spread" if is_pooled else "")


def spread_of(values: Floats, least: float) -> tuple[float, float]:
    """A power of 2 to serve as the sd of these values' code, and the nats that send it."""
    mean_square = max(np.vdot(values, values) / values.size, least**2)
    exponent, nats = stepped(math.log(mean_square) / 2, LN2)
    return math.exp(exponent), nats


@dataclass(frozen=True)
class Mixture(Univariate):
    """Its parameters are the log weights, the means and the log sds, in standard units."""

    size: int

    kind = "mixture"

    @classmethod
    def of(cls, variable: Variable, log_weights: Floats, means: Floats, log_sds: Floats) -> Mixture:
        params = np.concatenate([log_weights - log_weights.sum() / len(means), means, log_sds])
        return cls(params, variable, len(means))

    def saved(self) -> Group:
        return Group.of(kind=self.kind, size=self.size, value=("parameter", self.params))

    @classmethod
    def loaded(cls, group: Group, variable: Variable) -> Mixture:
        params, size = group.floats("value", "parameter"), int(group.number("size"))
        if size < 1 or len(params) not in (2 * size + 1, 3 * size):
            raise ValueError("A mixture has the wrong number of parameters.")
        return cls(params, variable, size)

    @property
    def name(self) -> str:
        return MIXTURE

    @property
    def label(self) -> str:
        return mixture_label(self.size, self.is_pooled)

    @property
    def is_pooled(self) -> bool:
        return len(self.params) < 3 * self.size

    @property
    def n_params(self) -> int:
        return len(self.params) - 1  # Only the weights' ratios count.

    @cached_property
    def places(self) -> Ints:
        """Where each component's log weight, mean and log sd stand among the parameters."""
        return np.minimum(np.arange(3 * self.size), len(self.params) - 1).reshape(3, -1)

    def components(self) -> Floats:
        """The log weights, which sum to 1, the means and the log sds."""
        parts = self.params[self.places]
        parts[0] -= np.logaddexp.reduce(parts[0])
        return parts

    @property
    def code(self) -> NormalCode:
        size, log_sds = self.size, self.params[2 * self.size :].tolist()
        reach, reach_nats = spread_of(self.params[size : 2 * size], 1.0)
        shift, shift_nats = stepped(sum(log_sds) / len(log_sds) - _USUAL_LOG_SD, 1.0)
        centres = np.array([0.0] * 2 * size + [_USUAL_LOG_SD + shift] * len(log_sds))
        sds = np.array([LOG_WEIGHT_SD] * size + [reach] * size + [LOG_SIGMA_SD] * len(log_sds))
        return NormalCode(centres, sds, reach_nats + shift_nats)

    def landmarks(self) -> Floats:
        _, means, log_sds = self.components()
        places = means + np.exp(log_sds) * np.arange(-8, 9, 2)[:, None]
        return self.variable.centre + self.variable.scale * places.ravel()

    def estimates(self) -> dict[str, float]:
        log_weights, means, log_sds = self.components()
        centre, scale = self.variable.centre, self.variable.scale
        columns = np.exp(log_weights), centre + scale * means, scale * np.exp(log_sds)
        return {
            f"{name}[{rank}]": float(column[k])
            for rank, k in enumerate(np.argsort(means), start=1)
            for name, column in zip(("weight", "mean", "sd"), columns, strict=True)
        }

    def whole_logpdf(self, x: Floats, params: Floats) -> Floats:
        log_weights, z, log_sds = self._standard(x, params)
        logs = log_weights - log_sds - z * z / 2
        return log_sum(logs) - math.log(self.variable.scale * math.sqrt(2 * math.pi))

    def whole_cdf(self, x: Floats, params: Floats) -> Floats:
        log_weights, z, _ = self._standard(x, params)
        return (np.exp(log_weights) * special.ndtr(z)).sum(axis=0)

    def whole_sf(self, x: Floats, params: Floats) -> Floats:
        log_weights, z, _ = self._standard(x, params)
        return (np.exp(log_weights) * special.ndtr(-z)).sum(axis=0)

    def _standard(self, x: Floats, params: Floats) -> tuple[Floats, Floats, Floats]:
        log_weights, means, log_sds = params[self.places]
        y = (x - self.variable.centre) / self.variable.scale
        z = (y - means) * np.exp(-log_sds)
        return log_weights - np.logaddexp.reduce(log_weights), z, log_sds
