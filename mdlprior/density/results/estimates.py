"""Single densities, with their parameters in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from mdlprior.density.fitting.grid import DensityGrid
from mdlprior.density.models.law import Law
from mdlprior.density.results.members import Member, Members
from mdlprior.results import points
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats

_SHORTLIST = 12
_MOST_SHOWN = 12


@dataclass(frozen=True)
class DensityModel:
    """One density. `coefficients` holds its base's parameters, then its terms'."""

    label: str
    base: str
    terms: list[str]
    coefficients: xr.DataArray
    bits: float
    """The description length of the model and the data."""
    _law: Law = field(repr=False)

    @property
    def is_cut(self) -> bool:
        """Whether its base would reach past a bound."""
        return getattr(self._law.parts[0][0], "is_cut", False)

    @property
    def equation(self) -> str:
        names, values = self.coefficients["coefficient"].values, self.coefficients.values
        pairs, count = list(zip(names, values, strict=True)), len(names) - len(self.terms)
        own = [f"{name} = {value:.5g}" for name, value in pairs[:count]]
        own = own if count <= _MOST_SHOWN else [f"{count} parameters"]
        text = self.label.split(" × ")[0] + f" ({', '.join(own)})" * bool(own)
        terms = "".join(
            f" {'-' if value < 0 else '+'} {abs(value):.4g}·{name}" for name, value in pairs[count:]
        )
        return f"{text} × exp({terms.removeprefix(' +').strip()} - ψ)" if terms else text

    def __repr__(self) -> str:
        return f"{self.equation}\n({self.bits:,.2f} bits)"


@dataclass(frozen=True, repr=False)
class DensityPoint(DensityModel):
    """One point of a model's grid. `bits` is its criterion, and `complexity_bits` its code."""

    indices: xr.DataArray
    """The integers that stand for the terms' coefficients, then for the base's parameters."""
    complexity_bits: float
    g: float
    is_proven: bool = False


def values_at(member: Member, grid: DensityGrid, point: Floats) -> tuple[dict[str, float], Floats]:
    """The base's parameters, and the coefficients of the terms as they are named."""
    base, coefficients = grid.decode(point)
    sizes = member.catalogue.sizes(member.model) if member.catalogue else 1
    is_dust = np.abs(coefficients) < 1e-13 * np.abs(coefficients).max(initial=0)
    return base.estimates(), coefficients * ~is_dust / sizes


def _fields(member: Member, grid: DensityGrid, point: Floats, bits: float) -> tuple[Any, ...]:
    (own, slopes), terms = values_at(member, grid, point), member.term_names(grid.summary)
    names = np.array([*own, *terms], dtype=str)
    coefficients = xr.DataArray(
        np.append([*own.values()], slopes), {"coefficient": names}, name="estimate"
    )
    return member.label, member.base.name, terms, coefficients, bits, grid.law(point)


def heaviest(members: Members) -> DensityModel:
    member = members.heaviest(1)[0]
    grid = member.grid(members.summary)
    return DensityModel(*_fields(member, grid, grid.mode, -member.log_mass / LN2))


def best_point(members: Members) -> DensityPoint:
    """No point has more mass than its model, so the light models need no look."""
    found: list[tuple[float, Member, DensityGrid]] = []
    ranked = members.heaviest(10**6)
    for member in [
        *ranked[:_SHORTLIST],
        *(each for each in ranked[_SHORTLIST:] if not each.catalogue),
    ]:
        if not found or -member.log_mass / LN2 < min(each[0] for each in found):
            grid = member.grid(members.summary)
            found.append((float(grid.bits(grid.best)[0]), member, grid))
    bits, member, grid = min(found, key=lambda each: each[0])
    indices = xr.DataArray(
        grid.best, {"axis": np.array(_axes(member, grid), dtype=str)}, name="index"
    )
    complexity_bits = float(grid.bits(grid.best)[1])
    return DensityPoint(*_fields(member, grid, grid.best, bits), indices, complexity_bits, grid.g)  # type: ignore[call-arg]


def neighbourhood(member: Member, grid: DensityGrid, axes: Sequence[int | str]) -> xr.DataArray:
    return points.neighbourhood(grid, _axes(member, grid), axes)


def _axes(member: Member, grid: DensityGrid) -> list[str]:
    return [*member.term_names(grid.summary), *member.base.axis_names]
