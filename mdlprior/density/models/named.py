"""A named family, shifted or reflected to fit a variable's support."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mdlprior.codes.normal import NormalCode
from mdlprior.density.data.observations import Observations
from mdlprior.density.data.single import NORMAL_IQR, Variable
from mdlprior.density.models.base import Univariate
from mdlprior.density.models.shapes import SHAPES, Shape
from mdlprior.density.models.warps import Warp
from mdlprior.runtime.arrays import Floats
from mdlprior.storage.group import Group

ESCAPE = 1e-9
"""With no support declared, a base on a half-line leaves this much mass for the other half."""
_PRIOR_SD = 1.5  # The quartiles nearly fix μ and ln σ, but not for a base that is cut off.
_SHARPEST = 1e9  # A peak's height times its place. A sharper one is under 10⁷ floats wide.


@dataclass(frozen=True)
class Named(Univariate):
    """Its parameters are μ and ln σ, from the quartiles and in their units, and any third."""

    family: str
    warp: Warp
    middle: float
    spread: float

    kind = "named"

    @classmethod
    def of(cls, family: str, variable: Variable) -> Named | None:
        """At the centre of its prior; or None, if it does not suit the support."""
        shape = SHAPES[family]
        if (warp := shape.warp.of(variable, shape.is_lopsided)) is None:
            return None
        low, middle, high = warp(variable.quartiles).tolist()
        params = np.zeros(shape.n_params)
        return cls(params, variable, family, warp, middle, abs(high - low) / NORMAL_IQR)

    def saved(self) -> Group:
        return Group.of(
            kind=self.kind,
            family=self.family,
            value=("parameter", self.params),
            origin=self.warp.origin,
            sign=self.warp.sign,
            middle=self.middle,
            spread=self.spread,
        )

    @classmethod
    def loaded(cls, group: Group, variable: Variable) -> Named:
        shape = SHAPES[family := group.text("family")]
        if (warp := shape.warp.of(variable, shape.is_lopsided)) is None:
            raise ValueError(f"A {family} base cannot hold {variable.name!r}.")
        warp = replace(warp, origin=group.number("origin"), sign=int(group.number("sign")))
        params = group.floats("value", "parameter", parameter=shape.n_params)
        return cls(params, variable, family, warp, group.number("middle"), group.number("spread"))

    @property
    def name(self) -> str:
        return self.family

    @property
    def label(self) -> str:
        is_upright = (self.warp.sign > 0) != self.shape.is_lopsided
        return self.family if is_upright else f"reflected {self.family}"

    @property
    def axis_names(self) -> list[str]:
        return ["place", "log(spread)", "log(shape)"][: len(self.params)]

    @property
    def shape(self) -> Shape:
        return SHAPES[self.family]

    @property
    def code(self) -> NormalCode:
        sds = np.array([_PRIOR_SD, _PRIOR_SD, self.shape.latitude])[: len(self.params)]
        return NormalCode(np.zeros(len(sds)), sds)

    @property
    def is_cut(self) -> bool:
        return self.warp.range != self.variable.support and not self._escapes

    @property
    def side_nats(self) -> float:
        """A bit says which way it faces, where the data chose that."""
        low, high = self.variable.support
        chose_end = math.isfinite(high - low) and self.is_cut and not self.warp.is_linear
        return math.log(2) * (self.shape.is_lopsided or chose_end)

    @property
    def _escapes(self) -> bool:
        return not self.warp.is_linear and self.variable.support == (-math.inf, math.inf)

    @property
    def tail_indices(self) -> tuple[float, float]:
        index = self.shape.tail_index(*self._scalars[1:])
        low, high = np.isinf(self.variable.support) & np.isinf(self.warp.range)
        return index if low else math.inf, index if high else math.inf

    def landmarks(self) -> Floats:
        return np.array([end for end in self.warp.range if math.isfinite(end)])

    def started(self, x: Floats, weights: Floats) -> Named:
        """At a guess from these points."""
        guess = self.shape.start(self.warp(x), weights / weights.sum()) if self.n_params else None
        if guess is None:
            return self
        first = (guess[0] - self.middle) / self.spread, math.log(guess[1] / self.spread)
        return self.at(np.array([*first, *self.params[2:]]))

    def estimates(self) -> dict[str, float]:
        values = self.shape.estimates(*self._scalars)
        if self.warp.is_linear:
            place = next(iter(values))
            values[place] = self.warp.origin + self.warp.sign * values[place]
        return values

    def whole_logpdf(self, x: Floats, params: Floats) -> Floats:
        v = self.warp(x)
        return self.shape.logpdf(v, *self._natural(params)) + self.warp.log_slope(v)

    def whole_cdf(self, x: Floats, params: Floats) -> Floats:
        return self._tail(x, params, self.warp.sign)

    def whole_sf(self, x: Floats, params: Floats) -> Floats:
        return self._tail(x, params, -self.warp.sign)

    def logpdf(self, x: Floats) -> Floats:
        values = super().logpdf(x)
        if not self._escapes:
            return values
        beyond = self.warp.sign * x / self.variable.scale
        escaped = beyond + math.log(ESCAPE / self.variable.scale)
        return np.where(beyond > 0, values + math.log1p(-ESCAPE), escaped)

    def log_likelihood(self, observations: Observations) -> float:
        """A peak narrower than rounding would feed on values that only subtraction has tied."""
        if self.warp.is_linear:
            mu, *rest = self._natural(self.params)
            if np.exp(self.shape.logpdf(mu, mu, *rest)) * abs(mu) > _SHARPEST:
                return -math.inf
        return super().log_likelihood(observations)

    def _tail(self, x: Floats, params: Floats, side: int) -> Floats:
        """The chance of a lower v if `side` is 1, and else of a higher one."""
        tail = self.shape.cdf if side > 0 else self.shape.sf
        v = self.warp(x)
        if not self.warp.is_linear:  # At its ends, a warp is only nearly infinite.
            low, high = self.warp.range
            far = np.inf * self.warp.sign
            v = np.where(x <= low, -far, np.where(x >= high, far, v))
        values = tail(v, *self._natural(params))
        if not self._escapes:
            return values
        escaped = np.exp(np.minimum(self.warp.sign * x / self.variable.scale, 0))
        return (1 - ESCAPE) * values + ESCAPE * (escaped if side > 0 else 1 - escaped)

    def _natural(self, params: Floats) -> tuple[Floats, Floats, Floats]:
        if not len(params):
            return (np.zeros(params.shape[1:]),) * 3
        third = self.shape.third(params[2]) if len(params) > 2 else params[0]
        return self.middle + self.spread * params[0], self.spread * np.exp(params[1]), third

    @property
    def _scalars(self) -> tuple[float, float, float]:
        mu, sigma, third = map(float, self._natural(self.params))
        return mu, sigma, third
