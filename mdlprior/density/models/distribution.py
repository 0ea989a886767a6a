"""A weighted average of bases and their expansions, as one distribution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Final, cast

import numpy as np
from scipy import special

from mdlprior.density.data.observations import Observations
from mdlprior.density.data.single import Variable
from mdlprior.density.models.base import Base, Univariate
from mdlprior.density.models.cube import gauss
from mdlprior.density.models.joint import Joint
from mdlprior.density.models.named import Named
from mdlprior.density.models.relative import Exponents, RelativeDensity
from mdlprior.lists.series.factors import Products
from mdlprior.runtime.arrays import Floats, log_sum, slices
from mdlprior.runtime.interpolant import Interpolant

_MOST_ODDS = 745.0  # Past these log-odds, a chance underflows.
_FARTHEST = 1e140  # In units of the scale, for moments.
_NODES, _JOINT_NODES = 1024, 4096  # Each posterior draw is seen at all. Random ones must be more.


class Distribution[AnyBase: Base = Base](ABC):
    """Each base comes with a relative density, whose integral is that base's weight."""

    def __init__(self, parts: Sequence[tuple[AnyBase, RelativeDensity]]) -> None:
        self.parts: Final = parts
        self.variables = parts[0][0].variables

    @staticmethod
    def of(parts: list[tuple[Base, RelativeDensity]]) -> Distribution:
        """Bases of one variable are `Univariate`, and the others are `Joint`."""
        if len(parts[0][0].variables) > 1:
            return JointDistribution(cast(list[tuple[Joint, RelativeDensity]], parts))
        return UnivariateDistribution(cast(list[tuple[Univariate, RelativeDensity]], parts))

    @staticmethod
    def of_model(base: Base, coefficients: Floats, products: Products | None) -> Distribution:
        if products is None:
            return Distribution.of([(base, RelativeDensity([], 1.0, 1.0))])
        exponents = Exponents.of(products, len(base.variables), coefficients[None], np.ones(1))
        return Distribution.of([(base, RelativeDensity([exponents], 0.0, 1.0))])

    @property
    def univariate(self) -> UnivariateDistribution:
        """Itself, for what only one variable has."""
        raise ValueError(
            f"That is for one variable, and this density has {len(self.variables)}. It has pdf, "
            "logpdf and rvs."
        )

    def logpdf(self, x: Floats) -> Floats:
        rows = np.atleast_2d(x)
        lows, highs = np.array([each.support for each in self.variables]).T[..., None]
        is_inside = ((lows <= rows) & (rows <= highs) & np.isfinite(rows)).all(axis=0)
        values = np.where(np.isnan(rows).any(axis=0), np.nan, -np.inf)
        inside = x[..., is_inside]
        with np.errstate(all="ignore"):
            logs = [
                base.logpdf(inside)
                + (own.log_density(base.uniforms(inside)) if own.parts else np.log(own.plain))
                for base, own in self.parts
            ]
            values[is_inside] = log_sum(np.fmax(logs, -np.inf))
        return values

    def inside(self, x: Floats) -> Floats:
        """With each value on a bound moved a little in."""
        x = x.copy()
        for values, variable in zip(np.atleast_2d(x), self.variables, strict=True):
            for place, low, high in variable.rims:
                values[values == place] = (low + high) / 2 or high * variable.sign / 2
        return x

    @abstractmethod
    def log_heights(self, x: Floats) -> Floats:
        """`logpdf` as users get it: for any number of points, and finite on a bound."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def nodes(self, rng: np.random.Generator) -> Floats:
        """Points that each stand for an equal share of it."""

    def contributions(self, observations: Observations) -> Floats:
        """The log-likelihood of each point, then of each interval."""
        return self.logpdf(observations.points)

    def log_likelihood(self, observations: Observations) -> float:
        weights = np.append(observations.weights, observations.counts)
        return float(self.contributions(observations) @ weights) + observations.constant


class UnivariateDistribution(Distribution[Univariate]):
    @property
    def univariate(self) -> UnivariateDistribution:
        return self

    @property
    def variable(self) -> Variable:
        return self.variables[0]

    def tail(self, x: Floats, is_upper: bool) -> Floats:
        """The cdf or the sf, with its relative precision where it is small."""
        low, high = self.variable.support
        values = np.where(np.isnan(x), np.nan, (x <= low) == is_upper)
        is_inside = (low < x) & (x < high)
        inside = x[is_inside]
        with np.errstate(all="ignore"):
            tails = (
                relative.tail(base.sf(inside) if is_upper else base.cdf(inside), is_upper)
                for base, relative in self.parts
            )
            values[is_inside] = np.clip(sum(tails), 0, 1)
        return values

    def between(self, lows: Floats, highs: Floats) -> Floats:
        ends = np.append(lows, highs)
        below, above = (self.tail(ends, side).reshape(2, -1) for side in (False, True))
        return np.where(below[0] < above[1], below[1] - below[0], above[0] - above[1]).clip(0)

    def contributions(self, observations: Observations) -> Floats:
        values = self.logpdf(observations.points)
        if not len(observations.counts):
            return values
        return np.append(values, np.log(self.between(*observations[2:4]) + 1e-300))

    def log_heights(self, x: Floats) -> Floats:
        """On a bound, it is the mean density nearby."""
        values = self._logpdf(x)
        for place, low, high in self.variable.rims:
            if (is_on := x == place).any():
                chance = self.between(np.array([low]), np.array([high]))[0]
                values[is_on] = math.log(chance / (high - low)) if chance else values[is_on]
        return values

    @cached_property
    def _logpdf(self) -> Interpolant:
        return Interpolant(self.logpdf, self._mesh, 1e-10)

    @cached_property
    def log_odds(self) -> Interpolant:
        """ln(cdf/sf)."""
        return Interpolant(self._log_odds, self._mesh, 1e-11)

    def _log_odds(self, x: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.tail(x, False)) - np.log(self.tail(x, True))

    @cached_property
    def quantiles(self) -> Interpolant:
        """At log-odds."""
        return Interpolant(self._solve, np.linspace(-16, 16, 129), 1e-9, is_inverse=True)

    def _solve(self, targets: Floats) -> Floats:
        from scipy.optimize.elementwise import find_root

        places, odds = self._brackets
        cells = np.searchsorted(odds, targets)
        values = np.where(np.isnan(targets), np.nan, np.where(targets < 0, *self.variable.support))
        is_open = (cells > 0) & (cells < len(odds))
        ends = places[cells[is_open] - 1], places[cells[is_open]]
        found = find_root(
            lambda x, target: (
                self.log_odds(x.ravel()).reshape(x.shape).clip(-_MOST_ODDS, _MOST_ODDS) - target
            ),
            ends,
            args=(targets[is_open],),
            tolerances={"fatol": 1e-14, "xatol": 0, "xrtol": 4e-16},
            maxiter=80,
        )
        # Rounding may leave a root on the very end of its bracket, and so without a change of sign.
        nearer = np.where(np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), *found.bracket)
        values[is_open] = np.where(np.isnan(found.x), nearer, found.x)
        return values

    @cached_property
    def _brackets(self) -> tuple[Floats, Floats]:
        places = self._places(np.arange(-700.0, 701), 2.0 ** -np.arange(0, 1070, 4.0), self._mesh)
        return places, np.maximum.accumulate(self._log_odds(places).clip(-_MOST_ODDS, _MOST_ODDS))

    @cached_property
    def _mesh(self) -> Floats:
        marks = np.concatenate([base.landmarks() for base, _ in self.parts])
        marks = marks[:: len(marks) // 200 + 1]
        return self._places(np.arange(-14, 14.1, 0.125), 2.0 ** -np.arange(0, 40.0), marks)

    def _places(self, outwards: Floats, inwards: Floats, others: Floats) -> Floats:
        """Places in the support that spread out from the centre, and close in on each edge."""
        variable, (low, high) = self.variable, self.variable.support
        edges = np.array(variable.edges)
        with np.errstate(all="ignore"):
            near = edges[:, None] + variable.scale * np.concatenate([inwards, -inwards, [0]])
            far = variable.centre + variable.scale * np.sinh(outwards)
        places = np.concatenate([far, near.ravel(), others])
        return np.unique(places[(low <= places) & (places <= high) & (np.abs(places) < 1e307)])

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and the variance. As in SciPy, one that diverges is infinite, or else NaN."""
        left, right = np.min([base.tail_indices for base, _ in self.parts], axis=0)
        if min(left, right) <= 1:
            return math.inf * (float(right <= 1) - float(left <= 1)), math.nan
        centre, scale = self.variable.centre, self.variable.scale
        places = self._brackets[0]
        places = places[np.abs(places - centre) < _FARTHEST * scale]
        edges = np.linspace(places[:-1], places[1:], 3)
        lows, highs, (nodes, weights) = edges[:-1].ravel(), edges[1:].ravel(), gauss(6)
        masses = self.between(lows, highs)
        x = (lows[:, None] + (highs - lows)[:, None] * nodes)[masses > 0]
        logs = self.logpdf(x.ravel()).reshape(x.shape).clip(-1e300, 1e300) + np.log(weights)
        shares = (special.softmax(logs, axis=1) * masses[masses > 0, None]).ravel()
        z = (x.ravel() - centre) / scale
        mean = float(shares @ z)
        variance = float(shares @ (z - mean) ** 2) if min(left, right) > 2 else math.inf
        return centre + scale * mean, scale * scale * variance

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.quantiles(rng.logistic(size=count))

    def nodes(self, rng: np.random.Generator) -> Floats:
        return self.quantiles(special.logit((np.arange(_NODES) + 0.5) / _NODES))


class JointDistribution(Distribution[Joint]):
    def nodes(self, rng: np.random.Generator) -> Floats:
        return self.draw(_JOINT_NODES, rng)

    def log_heights(self, x: Floats) -> Floats:
        x = self.inside(x)
        blocks = (self.logpdf(x[:, rows]) for rows in slices(x.shape[1], 2**14))
        return np.concatenate([x[0, :0], *blocks])

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        weights = [relative.weight for _, relative in self.parts]
        counts = rng.multinomial(count, np.divide(weights, sum(weights)))
        pairs = zip(self.parts, counts, strict=True)
        x = [self._draw(*part, some, rng) for part, some in pairs if some]
        return rng.permutation(np.hstack([np.empty((len(self.variables), 0)), *x]), axis=1)

    def _draw(
        self, base: Joint, relative: RelativeDensity, count: int, rng: np.random.Generator
    ) -> Floats:
        if relative.parts:
            z = base.scores_at(relative.draw(len(self.variables), count, rng))
        else:
            z = base.ellipses.draw(count, rng)
        return base.standardiser.inverse(z, _quantiles_of)


def _quantiles_of(margin: Named, log_odds: Floats) -> Floats:
    return UnivariateDistribution([(margin, RelativeDensity([], 1.0, 1.0))]).quantiles(log_odds)
