"""Single fitted functions, and the way from standard units to the user's."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from mdlprior.data.terms import Terms
from mdlprior.fitting.problem import Line, Scales
from mdlprior.lists.series.pool import Pool
from mdlprior.runtime.arrays import PAD, Flags, Ints

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Model:
    """One model, with its estimates in the user's units."""

    terms: list[str]
    coefficients: xr.DataArray
    bits: float
    """The description length of the model and the data."""
    equation: str
    _line: Line = field(repr=False)
    _part: int = field(repr=False)

    @property
    def sigma(self) -> float | None:
        """The distortion's own parameter: a Gaussian's sd, or a negative binomial's dispersion."""
        return self._line.sigma

    def __repr__(self) -> str:
        return f"{self.equation}\n({self.bits:,.2f} bits)"


@dataclass(frozen=True, repr=False)
class GridPoint(Model):
    """One point of a model's grid. `bits` is its criterion, and `complexity_bits` its code."""

    indices: xr.DataArray
    """The integers that stand for the coefficients."""
    complexity_bits: float
    sigma_index: int | None
    g: float
    is_proven: bool
    """Whether no point of any model in the list is better."""


@dataclass(frozen=True)
class Units:
    """Names and scales, which the numeric layers do without."""

    terms: Terms
    scales: Scales
    kept: Flags
    """Which columns of the design the scales are for."""
    pool: Pool | None = None
    band: tuple[float, float] = (-np.inf, np.inf)
    """What f, less any offset, is held within."""

    def term_names(self, model: Ints) -> list[str]:
        return [self.terms.names[t] for t in model[model != PAD].tolist()]

    def coefficient_names(self, columns: Ints) -> list[str]:
        return [
            intercept_name(self.terms.column_names),
            *(self.terms.column_names[c] for c in columns.tolist()),
        ]

    def coefficients(self, line: Line) -> xr.DataArray:
        means, norms, centre, unit = self.scales
        slopes = line.slopes * unit / norms[line.columns]
        intercept = centre + unit * line.intercept - slopes @ means[line.columns]
        names = self.coefficient_names(line.columns)
        return xr.DataArray(np.append(intercept, slopes), {"coefficient": names}, name="estimate")

    def equation(self, coefficients: xr.DataArray, line: Line) -> str:
        """The function as text, with a series' polynomials multiplied out."""
        sums, digits = {"": float(coefficients.values[0])}, 4
        for column, value in zip(
            line.columns.tolist(), coefficients.values[1:].tolist(), strict=True
        ):
            parts = (
                {self.terms.column_names[column]: 1.0}
                if self.pool is None
                else self.pool.monomials(column)
            )
            digits = max(digits, min(3 + len(parts), 12))  # Powers cancel each other.
            for name, size in parts.items():
                sums[name] = sums.get(name, 0.0) + value * size
        intercept = sums.pop("")
        rest = (
            f" {'-' if value < 0 else '+'} {abs(value):.{digits}g}·{name}"
            for name, value in sums.items()
        )
        return f"{intercept:.{digits}g}" + "".join(rest)


def intercept_name(column_names: list[str]) -> str:
    name = INTERCEPT
    while name in column_names:
        name = f"({name})"
    return name
