"""Grid points and grids, with their labels."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mdlprior.density.fitting.grid import DensityGrid
from mdlprior.fitting.problem import Grid, Line
from mdlprior.lists.network.fitting.problem import NetworkProblem
from mdlprior.messages import check_integer, counted, quoted, suggestion
from mdlprior.results import networks
from mdlprior.results.estimates import GridPoint
from mdlprior.results.union import Part

LOG_SIGMA = "log(sigma)"
_REACH = 5


def described(part: Part, line: Line) -> tuple[xr.DataArray, str]:
    """A function's coefficients and its equation."""
    if isinstance(problem := part.findings.problem, NetworkProblem):
        coefficients = networks.weights(line.net, problem, part.units)
        return coefficients, networks.equation(line.net, coefficients)
    coefficients = part.units.coefficients(line)
    return coefficients, part.units.equation(coefficients, line)


def best_point(grid: Grid, terms: list[str], part: Part, owner: int, is_proven: bool) -> GridPoint:
    line = grid.decode(grid.best)
    coefficients, equation = described(part, line)
    count = len(grid.best) - len(grid.shared)
    shared = dict(zip(grid.shared, grid.best[count:].tolist(), strict=True))
    indices = (
        grid.best[:count] if line.net else np.append(shared.get("intercept", 0), grid.best[:count])
    )
    indices = np.pad(indices, (0, len(coefficients) - len(indices)))
    bits, complexity_bits = grid.bits(grid.best)
    return GridPoint(
        terms,
        coefficients,
        float(bits),
        equation,
        line,
        owner,
        indices=coefficients.copy(data=indices).rename("index"),
        complexity_bits=float(complexity_bits),
        sigma_index=shared.get("sigma"),
        g=grid.g,
        is_proven=is_proven,
    )


def axis_names(grid: Grid, part: Part) -> list[str]:
    if isinstance(problem := part.findings.problem, NetworkProblem):
        names = networks.connection_names(grid.decode(grid.best).net, problem, part.units)
        return names + [LOG_SIGMA] * len(grid.shared)
    intercept, *slopes = part.units.coefficient_names(grid.columns)
    return [*slopes, *({"intercept": intercept, "sigma": LOG_SIGMA}[axis] for axis in grid.shared)]


def neighbourhood(
    grid: Grid | DensityGrid, names: list[str], axes: Sequence[int | str] | int | str
) -> xr.DataArray:
    """The bits of the points near the best one, with every other index held at its best."""
    wanted = [axes] if isinstance(axes, int | str) else list(axes)
    if wanted == [0, 1]:  # The default suits a grid with fewer axes too.
        chosen = list(range(len(names)))[:2]
    else:
        chosen = [_position(axis, names) for axis in wanted]
        if not 1 <= len(chosen) <= 4 or len(set(chosen)) < len(chosen):
            raise ValueError(f"axes must name from 1 to 4 different axes, not {axes!r}.")
    steps = np.arange(-_REACH, _REACH + 1)
    points = np.tile(grid.best, (*[len(steps)] * len(chosen), 1))
    points[..., chosen] += np.moveaxis(np.indices([len(steps)] * len(chosen)), 0, -1) - _REACH
    return xr.DataArray(
        grid.bits(points)[0],
        [(names[axis], grid.best[axis] + steps) for axis in chosen],
        name="bits",
        attrs={"g": grid.g, "spacing": grid.spacing},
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
