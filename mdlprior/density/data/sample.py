"""From the arguments of `select_density` to complete, checked rows."""

import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlprior.data.census import Census
from mdlprior.data.columns import read_numbers
from mdlprior.data.empty import without_empty_columns
from mdlprior.data.frames import as_frame, as_series, has_names, pick_columns
from mdlprior.data.table import amounts, number_columns
from mdlprior.data.variables import Variables
from mdlprior.data.vectors import read_vector
from mdlprior.messages import check_between, check_option, counted, quoted, suggestion
from mdlprior.runtime.arrays import Floats

MOST_VARIABLES = 100  # A covariance then has 5,050 parameters. More suggests a transposed table.
Support = tuple[float, float]


class Column(NamedTuple):
    name: str
    values: Floats
    support: Support
    resolution: float | None
    """The step that the values were rounded to: 0 for none, and None if it is to be found."""


class Sample(NamedTuple):
    columns: list[Column]
    upper: Floats | None
    weights: Floats | None
    n_dropped: int
    times: frozenset[str]
    """The variables that were dates or durations, and are now days."""
    durations: frozenset[str] | None = None
    """As in `Variables`."""
    labels: pd.Index | None = None
    """Those that the rows had in the user's table."""


def read_sample(x: Any, support: Any, resolution: Any, upper: Any, sample_weight: Any) -> Sample:
    if isinstance(x, str):
        raise TypeError(f"x must hold the values themselves, as in table[{x!r}].")
    is_plain = type(x) is np.ndarray and x.ndim == 1 and not has_names(x)
    frame = as_series(x, "x") if is_plain else as_frame(x, "x")  # A frame takes long to build.
    given = {"sample_weight": sample_weight, "upper": upper}
    vectors = {
        name: read_vector(v, name, x, pd.DataFrame(frame))
        for name, v in given.items()
        if v is not None
    }
    reserved = [vector for vector in given.values() if isinstance(vector, str)]
    series = {"x": frame} if is_plain else _variables(frame, reserved, has_names(x))
    names = list(series)
    variables = observed = amounts(series, len(frame))
    values, ends = variables.values, None
    if upper is not None:
        if len(names) > 1:
            raise ValueError(f"upper is for one variable, but x has {len(names)}: {quoted(names)}.")
        ends = read_numbers(vectors.pop("upper"), "upper")
        # The ends of an interval may be infinite, so only their gaps are looked at here.
        variables = Variables([*names, "upper"], [np.sign(values[0]), np.sign(ends)], len(frame))
    extras = number_columns(vectors, len(frame))
    census, used, weights = Census.take([variables], extras)
    census.check()
    supports = map(_support, _for_each("support", support, names, _is_pair(support), (None, None)))
    is_shared = resolution is None or isinstance(resolution, str | numbers.Real)
    steps = map(_resolution, _for_each("resolution", resolution, names, is_shared, "auto"))
    columns = [Column(*parts) for parts in zip(names, values, supports, steps, strict=True)]
    for column in columns:
        _check_within(column, ends, used)
    rows = slice(None) if used.all() else used
    return Sample(
        [column._replace(values=column.values[rows]) for column in columns],
        None if ends is None else ends[rows],
        weights,
        census.n_dropped,
        observed.times,
        observed.durations,
        frame.index[rows],
    )


def _variables(frame: pd.DataFrame, reserved: list[str], is_named: bool) -> dict[str, pd.Series]:
    names = [name for name in frame.columns.tolist() if name not in reserved]
    if len(names) > MOST_VARIABLES or not names:
        raise ValueError(
            f"x has {counted(len(names), 'column')}, and a density takes from 1 to "
            f"{MOST_VARIABLES}. Its rows must be the observations."
        )
    names = without_empty_columns(frame, names) if is_named else names
    series = dict(pick_columns(frame, names, "x").items())
    return series if is_named or len(names) > 1 else {"x": series[names[0]]}


def _for_each(argument: str, value: Any, names: list[str], is_shared: bool, default: Any) -> list:
    """An option for each variable, from one for all, or from one each in order or by name."""
    if is_shared:
        return [value] * len(names)
    if isinstance(value, Mapping):
        by_name = {str(name): each for name, each in value.items()}
        for name in by_name.keys() - names:
            raise ValueError(
                f"{argument} names {name!r}, which is not a variable. {suggestion(name, names)}"
            )
        return [by_name.get(name, default) for name in names]
    if not hasattr(value, "__len__") or len(value) != len(names):
        raise ValueError(
            f"{argument} must be given once, or once for each of {quoted(names)}, not {value!r}."
        )
    return list(value)


def _is_pair(support: Any) -> bool:
    return support is None or (
        isinstance(support, list | tuple | np.ndarray)
        and len(support) == 2
        and all(end is None or isinstance(end, numbers.Real) for end in support)
    )


def _support(pair: Any) -> Support:
    if not _is_pair(pair):
        raise TypeError(f"support must be a pair of numbers or None, as in (0, None): {pair!r}.")
    low, high = (None, None) if pair is None else pair
    ends = float(-math.inf if low is None else low), float(math.inf if high is None else high)
    if not ends[0] < ends[1]:
        raise ValueError(f"support must be (low, high) with low below high, not {pair!r}.")
    return ends


def _resolution(step: Any) -> float | None:
    if isinstance(step, str):
        check_option("resolution", step, ["auto"])
        return None
    if step is None or step == 0:
        return 0.0
    check_between("resolution", step, 0, math.inf)
    return float(step)


def _check_within(column: Column, upper: Floats | None, used: Floats) -> None:
    (low, high), lower = column.support, column.values
    faults = {}
    if upper is None:
        upper = lower
    else:
        faults["lies above upper"] = lower > upper
        faults["is infinite, with an equal upper,"] = (lower == upper) & np.isinf(lower)
    if math.isfinite(low) or math.isfinite(high):
        faults[f"is outside the support ({low:g}, {high:g})"] = (upper < low) | (lower > high)
    for fault, flags in faults.items():
        if len(rows := np.flatnonzero(flags & used)):
            raise ValueError(
                f"{column.name!r} {fault} in {counted(len(rows), 'row')}, at position "
                f"{quoted(rows[:4], 3) if len(rows) < 4 else quoted(rows[:3]) + ' and later'}. "
                f"The first such value is {lower[rows[0]]:g}."
            )
