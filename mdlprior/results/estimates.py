"""Single fitted functions, and the way from standard units to the user's."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xarray as xr

from mdlprior.data.terms import Terms
from mdlprior.data.variables import Variables
from mdlprior.fitting.reduction import Reduction
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, slices

INTERCEPT = "Intercept"
_BLOCK_CELLS = 2**17


class Line(NamedTuple):
    """A linear function: its slopes in standard units, and its value at the columns' means."""

    slopes: Floats
    level: float


@dataclass(frozen=True)
class Model:
    """One model, with its estimates in the user's units."""

    terms: list[str]
    coefficients: xr.DataArray
    bits: float
    """The description length of the model and the data."""
    _line: Line = field(repr=False)

    def __repr__(self) -> str:
        return f"{equation(self.coefficients)}\n({self.bits:,.2f} bits)"


@dataclass(frozen=True, repr=False)
class GridPoint(Model):
    """One point of a model's grid. `bits` is its loss plus `complexity_bits`."""

    indices: xr.DataArray
    """The integers that stand for the coefficients."""
    complexity_bits: float
    sigma: float
    sigma_index: int
    g: float
    is_proven: bool
    """Whether no point of any model in the list is better."""


@dataclass(frozen=True)
class Units:
    """Names and scales, which the numeric layers do without."""

    terms: Terms
    reduction: Reduction
    kept: Flags
    """Which columns of the design the reduction holds."""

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
        data = self.reduction
        return np.append(
            level + values[-1] * data.response_norm, values[:-1] * (data.response_norm / data.norms)
        )

    def line(self, columns: Ints, slopes: Floats, level: float) -> Line:
        return Line(np.bincount(columns, slopes, len(self.reduction.means)), level)

    def coefficients(self, line: Line, columns: Ints) -> xr.DataArray:
        values = self.rescale(
            np.append(line.slopes, self.reduction.origin @ line.slopes), line.level
        )
        names = self.coefficient_names(columns)
        return xr.DataArray(
            values[np.append(0, columns + 1)], {"coefficient": names}, name="estimate"
        )

    def centred(self, design: Variables, rows: slice) -> Floats:
        """Some rows of the kept columns less their means, over (column, row)."""
        if self.kept.all():
            return design.matrix(rows, self.reduction.means)
        shift = np.zeros(len(self.kept))
        shift[self.kept] = self.reduction.means
        return design.matrix(rows, shift)[self.kept]

    def evaluate(self, line: Line, design: Variables) -> Floats:
        slopes = line.slopes * (self.reduction.response_norm / self.reduction.norms)
        values = np.empty(design.n_rows)
        for rows in slices(design.n_rows, max(_BLOCK_CELLS // (len(self.kept) + 1), 64)):
            values[rows] = slopes @ self.centred(design, rows)
        return values + line.level


def equation(coefficients: xr.DataArray) -> str:
    (_, intercept), *rest = zip(
        coefficients["coefficient"].values, coefficients.values, strict=True
    )
    parts = (f" {'-' if value < 0 else '+'} {abs(value):.4g}·{name}" for name, value in rest)
    return f"{intercept:.4g}" + "".join(parts)
