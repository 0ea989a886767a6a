"""Terms as text, in the user's units."""

import math
from collections import defaultdict
from itertools import product

import numpy as np

from mdlprior.lists.series import factors as kinds
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.factors import Factors


def _number(value: float, axis: Axis) -> str:
    """To the digits that tell it from the variable's nearest other values, and at least four."""
    place = np.searchsorted(axis.values, value)
    near = axis.values[max(place - 2, 0) : place + 3]
    gap = max(np.ptp(near) / len(near), 1e-5 * np.ptp(axis.inlier_ends), 1e-300)
    return f"{value:.{int(np.clip(math.log10(max(abs(value), gap) / gap) + 2, 4, 16))}g}"


def _less(name: str, value: str) -> str:
    sign = "+" if value[0] == "-" else "-"
    return name if float(value) == 0 else f"{name}{sign}{value.lstrip('-')}"


def _raised(text: str, degree: int) -> str:
    return text if degree == 1 else f"{text}^{degree}"


def is_clipped(factor: Factors, axis: Axis) -> bool:
    """Whether it holds far-out training rows at an end of the others' range."""
    ends = factor["low"], factor["high"]
    return factor["kind"] != kinds.RAMP and axis.ends != ends == axis.inlier_ends


def _variable(factor: Factors, axis: Axis) -> str:
    return f"clip({axis.name})" if is_clipped(factor, axis) else axis.name


def factor_name(factor: Factors, axis: Axis, is_alone: bool) -> str:
    kind, degree, name = factor["kind"], int(factor["degree"]), _variable(factor, axis)
    if axis.levels is not None:
        level = axis.levels[int(factor["centre"])]
        if kind == kinds.LEVEL:
            return f"{name}[T.{level}]"
        return f"{name}[T.{axis.levels[0]}]" if len(axis.levels) == 2 else f"{name}[not {level}]"
    if kind == kinds.LEGENDRE:
        return f"P{degree}({name})"
    centre = _number(float(factor["centre"]), axis)
    if kind == kinds.RAMP:
        return f"ramp({name}, {centre}, {_number(float(factor['high']), axis)})"
    gap = _less(name, centre) if factor["scale"] > 0 else f"{centre}-{name}"
    if kind == kinds.HINGE:
        return _raised(f"h({gap})", degree) if degree else f"({name}>{centre})"
    gap = name if gap == name or (is_alone and kind == kinds.LINEAR) else f"({gap})"
    if kind == kinds.LINEAR:
        return gap
    return f"{'cos' if kind == kinds.COSINE else 'sin'}({factor['scale']:.5g}*{gap})"


def monomials(factors: Factors, axes: list[Axis]) -> dict[str, float]:
    """A term with its polynomials multiplied out: the multiple of each named product."""
    parts = [_powers(factor, axes[factor["axis"]], len(factors) == 1) for factor in factors]
    sums: dict[str, float] = defaultdict(float)
    for choice in product(*parts):
        sums["·".join(name for name, _ in choice if name)] += math.prod(size for _, size in choice)
    return sums


def _powers(factor: Factors, axis: Axis, is_alone: bool) -> list[tuple[str, float]]:
    kind, centre = factor["kind"], factor["centre"]
    if kind not in (kinds.LINEAR, kinds.LEGENDRE) or axis.is_discrete:
        return [(factor_name(factor, axis, is_alone), 1.0)]
    # Powers of x itself would cancel badly where x stays far from 0.
    low, high = axis.inlier_ends
    digits = -math.floor(math.log10(high - low))
    origin = 0.0 if min(abs(low), abs(high)) < high - low else round((low + high) / 2, digits)
    name = _variable(factor, axis)
    name = f"({_less(name, f'{origin:.16g}')})" if origin else name
    sizes = [origin - centre * (not is_alone), 1.0]
    if kind == kinds.LEGENDRE:
        legendre = np.polynomial.Legendre.basis(factor["degree"], [low - origin, high - origin])
        sizes = legendre.convert(kind=np.polynomial.Polynomial).coef.tolist()
    return [(_raised(name, k) if k else "", size) for k, size in enumerate(sizes) if size]
