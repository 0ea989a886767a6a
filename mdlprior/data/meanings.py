"""The functions that a formula knows: formulaic's, with its faults put right, and some of R's."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, stateful_transform
from numpy.typing import ArrayLike

from mdlprior.runtime.arrays import Floats

_ELEMENTARY = ("log2", "log10", "log1p", "exp", "exp2", "sqrt", "sin", "cos", "tan", "floor")
_FEWEST_CYCLIC_KNOTS = 4  # With fewer, formulaic's pieces do not join smoothly.


def _of_one_argument(name: str) -> Callable[[ArrayLike], Floats]:
    """NumPy would take a second argument as the place for its result."""

    def function(x: ArrayLike) -> Floats:
        return getattr(np, name)(x)

    function.__qualname__ = name
    return function


def log(x: ArrayLike, base: ArrayLike = np.e) -> Floats:
    return np.log(x) / np.log(base)


@stateful_transform
def _continued_bs(x: ArrayLike, *options: Any, _state: dict[str, Any], **named: Any) -> Any:
    """formulaic's B-splines, which go on as straight lines beyond their bounds."""
    if "extrapolation" in named:
        return TRANSFORMS["bs"](x, *options, _state=_state, **named)

    def basis(places: ArrayLike) -> Any:
        return TRANSFORMS["bs"](places, *options, _state=_state, extrapolation="clip", **named)

    columns, x = basis(x), np.asarray(x)
    low, high, knots = _state["lower_bound"], _state["upper_bound"], np.array(_state["knots"])
    if low == high:
        return columns
    degree = max(len(knots) - max(columns, default=0) - 2, 1)
    steps = np.linspace(0, 1, degree + 3)[1:-1]
    for end, neighbour, beyond in (
        (low, knots[knots > low].min(), np.minimum(x - low, 0)),
        (high, knots[knots < high].max(), np.maximum(x - high, 0)),
    ):
        if beyond.any():  # Each column is a polynomial up to the next knot, which gives its slope.
            for key, values in basis(end + steps * (neighbour - end)).items():
                slope = np.polynomial.polynomial.polyfit(steps, values, degree)[1]
                columns[key] = columns[key] + slope / (neighbour - end) * beyond
    return columns


@stateful_transform
def bs(
    x: ArrayLike,
    df: int | None = None,
    knots: Iterable[float] | None = None,
    *options: Any,
    _state: dict[str, Any],
    **named: Any,
) -> Any:
    """formulaic takes the knots to be in order."""
    knots = None if knots is None else sorted(knots)
    return _continued_bs(x, df, knots, *options, _state=_state, **named)


@stateful_transform
def cc(x: ArrayLike, *options: Any, _state: dict[str, Any], **named: Any) -> Any:
    columns = TRANSFORMS["cc"](x, *options, _state=_state, **named)
    if len(_state["knots"]) < _FEWEST_CYCLIC_KNOTS:
        raise ValueError("cc needs at least 2 inner knots. Raise df, or give more knots.")
    return columns


def _categorical(data: ArrayLike, contrasts: Any = None, **named: Any) -> Any:
    """formulaic takes every contrast without parentheses but `Treatment`."""
    is_bare = contrasts is TRANSFORMS["Treatment"]
    return TRANSFORMS["C"](data, contrasts() if is_bare else contrasts, **named)


_FIRST = {
    **TRANSFORMS,
    **{name: getattr(np, name) for name in _ELEMENTARY},
    "abs": abs,
    "pmin": lambda first, second, out=None: np.minimum(first, second, out=out),
    "pmax": lambda first, second, out=None: np.maximum(first, second, out=out),
    "exp10": lambda x: np.power(x, 10),
    "bs": _continued_bs,
}
_SECOND = {
    **_FIRST,
    **{name: _of_one_argument(name) for name in _ELEMENTARY},
    "log": log,
    "pmin": lambda *values: reduce(np.minimum, values),
    "pmax": lambda *values: reduce(np.maximum, values),
    "exp10": lambda x: np.power(10.0, x),
    "bs": bs,
    "cc": cc,
    "C": _categorical,
}
MEANINGS: dict[int, dict[str, Any]] = {1: _FIRST, 2: _SECOND}
"""By version. A saved formula keeps the meanings that it was fitted with."""
