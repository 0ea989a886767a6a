"""The grid around a model's best point, with its labels."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mdlprior.fitting.problem import Grid
from mdlprior.messages import check_integer, counted, quoted, suggestion

Axes = Sequence[int | str] | int | str
_REACH = 5  # In grid steps, which is some ten standard errors.


def neighbourhood(grid: Grid, names: list[str], axes: Axes) -> xr.DataArray:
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
