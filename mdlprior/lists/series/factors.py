"""Functions of one variable, as rows of a table, and the kernel that multiplies them out."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlprior.lists.series.axes import Axis
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, renumbered
from mdlprior.runtime.jit import inlined, kernel

LINEAR, LEGENDRE, HINGE, RAMP, COSINE, SINE, LEVEL, OTHER_LEVELS = range(8)

# A factor is a function, of its kind and degree, of t = (x − centre)·scale, where x is first
# clipped to the range from low to high. In the user's units it is `size` times as large.
FACTOR = np.dtype(
    [(name, np.int64) for name in ("axis", "kind", "degree")]
    + [(name, float) for name in ("centre", "scale", "low", "high", "size", "mass")]
)
Factors = NDArray[Any]
_BLOCK = 256  # Every factor's values on so many rows stay in the cache.
# Taylor's series, to the power that is exact in double precision within a quarter turn of 0.
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))


def table(kind: Any, ends: tuple[Any, Any], **fields: Any) -> Factors:
    """Rows from fields that broadcast."""
    fields = {"degree": 1, "scale": 1, "size": 1, "low": ends[0], "high": ends[1]} | fields
    columns = np.broadcast_arrays(np.atleast_1d(kind), *fields.values())
    rows = np.zeros(columns[0].size, FACTOR)
    for name, column in zip(["kind", *fields], columns, strict=True):
        rows[name] = column.ravel()
    return rows


def powers(axis: Axis, masses: Floats, ends: tuple[float, float]) -> Factors:
    """x less its centre, within these ends, then Legendre polynomials over the inliers' range."""
    (low, high), masses = axis.inlier_ends, masses[: len(axis.values) - 1]
    half = (high - low) / 2
    first = table(LINEAR, ends, centre=axis.centre, scale=1 / half, size=half, mass=masses[0])
    degrees, middle = np.arange(2, len(masses) + 1), low + half
    rest = table(LEGENDRE, (low, high), degree=degrees, centre=middle, scale=1 / half)
    rest["mass"] = masses[1:]
    return np.append(first, rest)


def indicators(axis: Axis, with_complements: bool) -> Factors:
    """For a factor or a pair of values. Complements let a product hold outside a level."""
    (low, high), count = axis.ends, 1 + with_complements
    if axis.levels is None:
        centres, scales = [low, high][:count], np.array([1, -1])[:count] / (high - low)
        return table(LINEAR, axis.ends, centre=centres, scale=scales, size=high - low, mass=1)
    if len(axis.levels) == 2:
        return table([LEVEL, OTHER_LEVELS][:count], axis.ends, centre=1, mass=1)
    kinds = np.array([LEVEL, OTHER_LEVELS])[:count, None]
    return table(kinds, axis.ends, centre=axis.values, mass=1)


def is_complement(factors: Factors) -> Flags:
    """Alone, such a factor would only repeat another."""
    return (factors["kind"] == OTHER_LEVELS) | (factors["kind"] == LINEAR) & (factors["scale"] < 0)


class Products:
    """Terms, as padded rows of factors, made ready to evaluate."""

    def __init__(self, factors: Factors, terms: Ints) -> None:
        used, self.terms = renumbered(terms)
        self.factors = factors[used]

    def __call__(self, x: Floats, out: Floats | None = None, dtype: type = float) -> Floats:
        """The values over (term, row), from the variables over (axis, row)."""
        out = np.empty((len(self.terms), x.shape[1]), dtype) if out is None else out
        work = np.empty((len(self.factors) + 3, _BLOCK))
        _multiply(self.factors, self.terms, np.ascontiguousarray(x), work, out)
        return out


@kernel
def _multiply(factors: Factors, terms: Ints, x: Floats, work: Floats, out: Floats) -> None:
    for start in range(0, x.shape[1], _BLOCK):
        rows = range(np.uint64(min(_BLOCK, x.shape[1] - start)))
        for f in range(len(factors)):
            _evaluate(factors[f], x[factors[f]["axis"], start:], rows, work[f], work[-1], work[-2])
        product = work[-3]
        for term in range(len(terms)):
            for i in rows:
                product[i] = 1.0
            for f in terms[term]:
                if f != PAD:
                    for i in rows:
                        product[i] *= work[f, i]
            target = out[term, start:]
            for i in rows:
                target[i] = product[i]


@inlined
def _evaluate(factor: Factors, x: Floats, rows: Any, out: Floats, t: Floats, last: Floats) -> None:
    kind, degree = factor["kind"], factor["degree"]
    centre, scale = factor["centre"], factor["scale"]
    low, high = factor["low"], factor["high"]
    for i in rows:
        out[i] = t[i] = (min(max(x[i], low), high) - centre) * scale
    if kind == LEGENDRE:
        for i in rows:
            last[i] = 1.0
        for k in range(1, degree):
            rise, fall = (2 * k + 1) / (k + 1), k / (k + 1)
            for i in rows:
                last[i], out[i] = out[i], rise * t[i] * out[i] - fall * last[i]
    elif kind == HINGE:
        for i in rows:
            out[i] = t[i] > 0
        for _ in range(degree):
            for i in rows:
                out[i] *= t[i]
    elif kind in (COSINE, SINE):
        for i in rows:  # The library's sine is not vectorised, and takes ten times as long.
            halves = t[i] * (1 / math.pi) + (0.5 if kind == COSINE else 0.0)
            nearest = np.floor(halves + 0.5)
            angle = (halves - nearest) * math.pi * (1 - 2 * nearest + 4 * np.floor(nearest / 2))
            value = 0.0
            for coefficient in _SINE_SERIES:
                value = value * (angle * angle) + coefficient
            out[i] = value * angle
    elif kind >= LEVEL:
        for i in rows:
            out[i] = (t[i] == 0) == (kind == LEVEL)
