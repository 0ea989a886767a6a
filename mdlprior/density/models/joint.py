"""A base for several variables: each is standardised, and a core joins them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from mdlprior.density.data.single import Variable
from mdlprior.density.models.base import Base
from mdlprior.density.models.cores import Copula, Core, Ellipses, Elliptical
from mdlprior.density.models.named import Named
from mdlprior.density.models.shear import MOST_DEGREE, Shear
from mdlprior.runtime.arithmetic import LOG_ROOT_TAU
from mdlprior.runtime.arrays import Floats
from mdlprior.storage.group import Group

_LEAST_TAIL, _MOST_SCORE = 1e-300, 37.0  # A tail near the least float, and its normal score.


class Standardiser(NamedTuple):
    """To normal scores under the margins, or else to standard units, less any shear."""

    variables: list[Variable]
    margins: tuple[Named, ...] = ()
    shear: Shear | None = None

    @property
    def params(self) -> Floats:
        parts = filter(None, [*self.margins, self.shear])
        return np.concatenate([[], *(each.params for each in parts)])

    @property
    def units(self) -> Floats:
        """The centres and the scales, as columns."""
        return np.array([(each.centre, each.scale) for each in self.variables]).T[..., None]

    def at(self, params: Floats) -> Standardiser:
        ends = np.cumsum([each.n_params for each in self.margins], dtype=int)
        *own, rest = np.split(params, ends)
        margins = tuple(map(Named.at, self.margins, own, strict=True))
        return Standardiser(self.variables, margins, self.shear and self.shear.at(rest))

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Also ln of the Jacobian."""
        if not self.margins:
            centres, scales = self.units
            z = (x - centres) / scales
            z = z - self.shear.shifts(z) if self.shear else z
            return z, np.full(x.shape[1], -np.log(scales).sum())
        z, slopes = np.empty(x.shape), np.full(x.shape[1], len(x) * LOG_ROOT_TAU)
        for margin, values, scores in zip(self.margins, x, z, strict=True):
            is_low = values < margin.variable.centre
            scores[is_low] = special.ndtri(np.maximum(margin.cdf(values[is_low]), _LEAST_TAIL))
            scores[~is_low] = -special.ndtri(np.maximum(margin.sf(values[~is_low]), _LEAST_TAIL))
            scores.clip(-_MOST_SCORE, _MOST_SCORE, out=scores)
            slopes += margin.logpdf(values) + scores**2 / 2
        return z, slopes

    def inverse(self, z: Floats, quantiles: Callable[[Named, Floats], Floats]) -> Floats:
        """`quantiles` gives a margin's at log-odds."""
        if not self.margins:
            centres, scales = self.units
            return centres + scales * (z + self.shear.shifts(z) if self.shear else z)
        log_odds = special.log_ndtr(z) - special.log_ndtr(-z)
        return np.array([*map(quantiles, self.margins, log_odds, strict=True)])


@dataclass(frozen=True)
class Joint(Base):
    """Its parameters are the core's, then the standardiser's."""

    standardiser: Standardiser
    core: Core

    kind = "joint"

    def at(self, params: Floats) -> Self:
        standardiser = self.standardiser.at(params[self.core.n_params :])
        return replace(self, params=params, standardiser=standardiser)

    def saved(self) -> Group:
        _, margins, shear = self.standardiser
        return Group.of(
            kind=self.kind,
            core=Group.of(**vars(self.core), kind=self.core.kind),
            core_value=("core_parameter", self.params[: self.core.n_params]),
            margins=[each.saved() for each in margins],
            shear_axis=shear and ("variable", shear.axis),
            shear_coefficient=shear and ("degree direction", shear.coefficients),
        )

    @classmethod
    def loaded(cls, group: Group, variables: list[Variable]) -> Joint:
        fields = {name: int(each) for name, each in group["core"].attrs.items() if name != "kind"}
        kinds: dict[str, Callable[..., Core]] = {Copula.kind: Copula, Elliptical.kind: Elliptical}
        core, count, shear = kinds[group["core"].text("kind")](**fields), len(variables), None
        own = group.floats("core_value", "core_parameter", core_parameter=core.n_params)
        if "shear_axis" in group:
            axis = group.floats("shear_axis", "variable", variable=count, direction=count - 1)
            shear = Shear(axis, group.floats("shear_coefficient", "degree direction"))
        if core.n_variables != count or (shear and not 2 <= shear.degree <= MOST_DEGREE):
            raise ValueError("A base does not suit its variables.")
        groups = group.numbered("margins")
        margins = tuple(map(Named.loaded, groups, variables, strict=True)) if groups else ()
        standardiser = Standardiser(variables, margins, shear)
        return cls(np.append(own, standardiser.params), standardiser, core)

    @property
    def variables(self) -> list[Variable]:
        return self.standardiser.variables

    @cached_property
    def ellipses(self) -> Ellipses:
        return self.core.ellipses(self.params[: self.core.n_params])

    @property
    def is_mixture(self) -> bool:
        return len(self.ellipses.means) > 1

    @property
    def has_uniforms(self) -> bool:
        return not self.is_mixture and self.ellipses.df == math.inf

    @property
    def n_params(self) -> int:
        return len(self.params) - self.is_mixture - bool(self.standardiser.shear)

    @property
    def name(self) -> str:
        return self.core.name

    @property
    def label(self) -> str:
        core = self.core.label
        if not self.standardiser.margins:
            return f"bent {core}" if self.standardiser.shear else core
        by_name = sorted(self.standardiser.margins, key=lambda margin: margin.variable.name)
        labels = [f"{margin.label} {margin.variable.name}" for margin in by_name]
        margins = ", ".join(labels) if len(labels) <= 3 else "named margins"
        return f"{core} on ({margins})" if self.core.has_correlations else f"{core} ({margins})"

    def estimates(self) -> dict[str, float]:
        """The core's are those of any normal scores, or of the points without its shear."""
        log_weights, means, factors, df = self.ellipses
        covariances = factors @ factors.transpose(0, 2, 1)
        sds = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
        correlations = covariances / sds[:, None] / sds[..., None]
        if not self.standardiser.margins:
            centres, scales = self.standardiser.units[..., 0]
            means, sds = centres + scales * means, scales * sds
        names = sorted((each.name, j) for j, each in enumerate(self.variables))
        values = {} if df == math.inf else {"df": df}
        for rank, k in enumerate(np.argsort(means[:, names[0][1]]), start=1):
            own, tag = k % len(factors), f"{rank}, " * self.is_mixture
            if self.is_mixture:
                values[f"weight[{rank}]"] = math.exp(log_weights[k])
            if self.core.has_margins:
                place, spread = ("mean", "sd") if df == math.inf else ("location", "scale")
                values |= {f"{place}[{tag}{name}]": means[k, j] for name, j in names}
                values |= {f"{spread}[{tag}{name}]": sds[own, j] for name, j in names}
            for (a, i), (b, j) in combinations(names * self.core.has_correlations, 2):
                values[f"correlation[{tag}{a}, {b}]"] = correlations[own, i, j]
        for margin in self.standardiser.margins:
            for name, value in margin.estimates().items():
                values[f"{margin.family} {name}[{margin.variable.name}]"] = value
        return values

    def logpdf(self, x: Floats) -> Floats:
        z, slopes = self.standardiser(x)
        return self.ellipses.logpdf(z) + slopes

    def uniforms(self, x: Floats) -> Floats:
        """Each variable's cdf, given those before it."""
        z = self.standardiser(x)[0] - self.ellipses.means[0][:, None]
        return special.ndtr(np.linalg.inv(self.ellipses.factors[0]) @ z)

    def scores_at(self, uniforms: Floats) -> Floats:
        return self.ellipses.factors[0] @ special.ndtri(uniforms) + self.ellipses.means[0][:, None]
