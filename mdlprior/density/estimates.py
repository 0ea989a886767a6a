"""Single densities, with their parameters in the user's units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from mdlprior.density.component import DensityComponent
from mdlprior.density.fitting.grid import DensityGrid
from mdlprior.density.models.base import Base
from mdlprior.density.models.distribution import Distribution
from mdlprior.density.posterior import NUDGE, ModelPosterior, central_intervals
from mdlprior.results.estimates import GridPoint, Model, coefficient_array
from mdlprior.results.tables import COEFFICIENT_LEVEL
from mdlprior.runtime.arrays import Floats, Ints

_MOST_SHOWN = 12  # More of a base's parameters would not fit on a line or two.
Normals = list[tuple[float, float, float]]
"""A mixture, as each part's weight, mean and sd."""


@dataclass(frozen=True, repr=False)
class DensityModel(Model):
    """One density. `coefficients` holds its base's parameters, then its terms'."""

    label: str
    base: str
    is_cut: bool
    """Whether its base would reach past a bound."""


@dataclass(frozen=True, repr=False)
class DensityPoint(DensityModel, GridPoint):
    """One point of a model's grid. `indices` are the terms', then the base's parameters'."""


class DensityEstimate(NamedTuple):
    distribution: Distribution
    model: DensityModel | None = None
    """None for the average."""


class Member(NamedTuple):
    """One model of a component."""

    component: DensityComponent
    model: Ints
    """Its terms, without padding."""

    @property
    def label(self) -> str:
        return self.component.labels(self.model[None])[0]

    @property
    def n_params(self) -> int:
        return self.component.base.n_params + len(self.model)

    @property
    def term_names(self) -> list[str]:
        return [self.component.terms.names[term] for term in self.model]

    @property
    def axis_names(self) -> list[str]:
        return [*self.term_names, *self.component.base.axis_names]

    def grid(self) -> DensityGrid:
        return self.component.grid(self.model)

    def posterior(self, weight: float) -> ModelPosterior:
        grid = self.grid()
        mode = self.component.base, grid.decode(grid.mode)[1]
        return ModelPosterior(weight, *mode, grid.products, grid.deviations())

    def marginals(self) -> Iterator[tuple[str, float, float, bool]]:
        """Each coefficient's name, posterior mean and sd, and whether it is a term's."""
        posterior, base = self.posterior(1.0), self.component.base
        table = np.array([self._values(*each) for each in posterior.nudged()])
        sds = np.hypot.reduce(table[1:] - table[0], axis=0, initial=0) / NUDGE
        own = [f"{base.label}: {name}" for name in base.estimates()]
        are_terms = [False] * len(own) + [True] * len(self.model)
        return zip([*own, *self.term_names], table[0], sds, are_terms, strict=True)

    def at_mode(self, bits: float) -> DensityEstimate:
        grid = self.grid()
        model = DensityModel(bits=bits, **self._description(*grid.decode(grid.mode)))
        return DensityEstimate(grid.distribution(grid.mode), model)

    def at_best_point(self, grid: DensityGrid) -> DensityEstimate:
        bits, complexity_bits = map(float, grid.bits(grid.best))
        point = DensityPoint(
            bits=bits,
            indices=xr.DataArray(grid.best, {"axis": np.array(self.axis_names, str)}, name="index"),
            complexity_bits=complexity_bits,
            sigma_index=None,
            g=grid.g,
            is_proven=False,
            **self._description(*grid.decode(grid.best)),
        )
        return DensityEstimate(grid.distribution(grid.best), point)

    def _values(self, base: Base, coefficients: Floats) -> Floats:
        """The base's parameters, then the coefficients of the terms as they are named."""
        is_dust = np.abs(coefficients) < 1e-13 * np.abs(coefficients).max(initial=0)
        slopes = coefficients * ~is_dust / self.component.term_sizes(self.model)
        return np.append([*base.estimates().values()], slopes)

    def _description(self, base: Base, coefficients: Floats) -> dict[str, Any]:
        values, terms = self._values(base, coefficients), self.term_names
        return {
            "terms": terms,
            "coefficients": coefficient_array(values, [*base.estimates(), *terms]),
            "equation": _equation(base, terms, values[len(values) - len(terms) :]),
            "sigma": None,
            "label": self.label,
            "base": base.name,
            "is_cut": bool(base.is_cut),
        }


def _equation(base: Base, terms: list[str], slopes: Floats) -> str:
    own = [f"{name} = {value:.5g}" for name, value in base.estimates().items()]
    own = own if len(own) <= _MOST_SHOWN else [f"{len(own)} parameters"]
    text = base.label + f" ({', '.join(own)})" * bool(own)
    exponent = "".join(
        f" {'-' if value < 0 else '+'} {abs(value):.4g}·{name}"
        for name, value in zip(terms, slopes, strict=True)
    )
    return f"{text} × exp({exponent.removeprefix(' +').strip()} - ψ)" if terms else text


def summarised(normals: Normals) -> Floats:
    """The mixture's mean, sd and central interval."""
    weights, means, sds = np.array(normals).T
    unit = np.abs([means, sds]).max() or 1
    weights, means, sds = weights / weights.sum(), means / unit, sds / unit
    mean = weights @ means
    sd = np.sqrt(weights @ (sds**2 + (means - mean) ** 2))
    ends = central_intervals(weights, means[:, None], sds[:, None] + 1e-15, COEFFICIENT_LEVEL)[:, 0]
    return unit * np.array([mean, sd, *np.where(np.abs(ends) < 1e-12, 0, ends)])
