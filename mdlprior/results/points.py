"""Grid points and grids, with their labels."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mdlprior.fitting.grid import ModelGrid
from mdlprior.messages import check_integer, counted, quoted, suggestion
from mdlprior.results.estimates import GridPoint, Units

LOG_SIGMA = "log(sigma)"
_REACH = 5


def best_point(
    grid: ModelGrid, terms: list[str], model_bits: float, units: Units, is_proven: bool
) -> GridPoint:
    slopes, level, sigma = grid.decode(grid.best)
    line = units.line(grid.columns, slopes, level)
    coefficients = units.coefficients(line, grid.columns)
    complexity_bits = float(grid.code_bits(grid.best)) + model_bits
    return GridPoint(
        terms,
        coefficients,
        float(grid.loss_bits(grid.best)) + complexity_bits,
        line,
        indices=coefficients.copy(data=np.roll(grid.best[:-1], 1)).rename("index"),
        complexity_bits=complexity_bits,
        sigma=sigma,
        sigma_index=int(grid.best[-1]),
        g=grid.g,
        is_proven=is_proven,
    )


def neighbourhood(
    grid: ModelGrid, axes: Sequence[int | str] | int | str, model_bits: float, units: Units
) -> xr.DataArray:
    """The bits of the points near the best one, with every other index held at its best."""
    intercept, *slopes = units.coefficient_names(grid.columns)
    names = [*slopes, intercept, LOG_SIGMA]
    chosen = [_position(axis, names) for axis in ([axes] if isinstance(axes, int | str) else axes)]
    if not 1 <= len(chosen) <= 4 or len(set(chosen)) < len(chosen):
        raise ValueError(f"axes must name from 1 to 4 different axes, not {axes!r}.")
    steps = np.arange(-_REACH, _REACH + 1)
    points = np.tile(grid.best, (*[len(steps)] * len(chosen), 1))
    points[..., chosen] += np.stack(np.meshgrid(*[steps] * len(chosen), indexing="ij"), axis=-1)
    return xr.DataArray(
        grid.loss_bits(points) + grid.code_bits(points) + model_bits,
        [(names[axis], grid.best[axis] + steps) for axis in chosen],
        name="bits",
        attrs={"g": grid.g, "spacing": grid.code.spacing},
    )


def _position(axis: int | str, names: list[str]) -> int:
    if isinstance(axis, str):
        if axis not in names:
            raise ValueError(f"This model's grid has no axis {axis!r}. {suggestion(axis, names)}")
        return names.index(axis)
    check_integer("Each of axes", axis, 0)
    if axis >= len(names):
        raise ValueError(
            f"axes asks for position {axis}, but this model's grid has "
            f"{counted(len(names), 'parameter')}: {quoted(names)}."
        )
    return axis
