"""Single fitted functions, and the way from standard units to the user's."""

from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from mdlprior.data.terms import Terms
from mdlprior.fitting.problem import Line, Scales
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Model:
    """One model, with its estimates in the user's units."""

    terms: list[str]
    coefficients: xr.DataArray
    bits: float
    """The description length of the model and the data."""
    _line: Line = field(repr=False)

    @property
    def sigma(self) -> float | None:
        """The distortion's own parameter: a Gaussian's sd, or a negative binomial's dispersion."""
        return self._line.sigma

    def __repr__(self) -> str:
        return f"{equation(self.coefficients)}\n({self.bits:,.2f} bits)"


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

    @property
    def intercept_name(self) -> str:
        name = INTERCEPT
        while name in self.terms.column_names:
            name = f"({name})"
        return name

    def term_names(self, model: Ints) -> list[str]:
        return [self.terms.names[t] for t in model[model != PAD].tolist()]

    def coefficient_names(self, columns: Ints) -> list[str]:
        return [self.intercept_name, *(self.terms.column_names[c] for c in columns.tolist())]

    def rescale(self, values: Floats, level: float) -> Floats:
        """From slopes then the fit at x = 0, in standard units, to the intercept then slopes."""
        unit = self.scales.unit
        return np.append(level + values[-1] * unit, values[:-1] * (unit / self.scales.norms))

    def coefficients(self, line: Line) -> xr.DataArray:
        means, norms, centre, unit = self.scales
        slopes = line.slopes * unit / norms[line.columns]
        intercept = centre + unit * line.level - slopes @ means[line.columns]
        names = self.coefficient_names(line.columns)
        return xr.DataArray(np.append(intercept, slopes), {"coefficient": names}, name="estimate")


def equation(coefficients: xr.DataArray) -> str:
    (_, intercept), *rest = zip(
        coefficients["coefficient"].values, coefficients.values, strict=True
    )
    parts = (f" {'-' if value < 0 else '+'} {abs(value):.4g}·{name}" for name, value in rest)
    return f"{intercept:.4g}" + "".join(parts)
