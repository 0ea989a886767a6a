"""`exp` and `log` of vectors, to within a few units of rounding."""

import math

import numpy as np

from mdlprior.runtime.jit import inlined
from mdlprior.runtime.vectors import Vector, as_bits, from_bits, to_float, where

LN2 = math.log(2)
LOG_ROOT_TAU = math.log(2 * math.pi) / 2  # ln √(2π), from the normal density.
MANTISSA_BITS = 52  # Of a float.
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2**MANTISSA_BITS  # Adding this leaves the nearest integer in the lowest bits.
# Each series ends where its next term is lost to rounding, over the range that it is given.
_ATANH_SERIES = np.array([2 / k for k in range(19, 0, -2)])
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(12, -1, -1)])
_VANISHING = -300.0  # The product of two such exponentials is still a normal number.


@inlined
def log(x: Vector) -> Vector:
    """The logarithm of positive, normal numbers."""
    exponent = (as_bits(x) - _ROOT_HALF) >> MANTISSA_BITS
    mantissa = from_bits(as_bits(x) - (exponent << MANTISSA_BITS))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return to_float(exponent) * LN2 + ratio * _polynomial(_ATANH_SERIES, ratio * ratio)


@inlined
def log1p(x: Vector) -> Vector:
    """ln(1 + x), with its full precision for tiny x."""
    rounded = x + 1.0
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@inlined
def exp(x: Vector) -> Vector:
    """e^x for x below 700. It is 0 below −300, which keeps slow subnormals out of products."""
    clipped = where(x > _VANISHING, x, _VANISHING)
    shifted = clipped * (1 / LN2) + _ROUNDER
    series = _polynomial(_EXP_SERIES, clipped - (shifted - _ROUNDER) * LN2)
    scaled = from_bits(as_bits(series) + (as_bits(shifted) << MANTISSA_BITS))
    return where(x > _VANISHING, scaled, 0.0)


@inlined
def _polynomial(coefficients: Vector, x: Vector) -> Vector:
    value = x * coefficients[0] + coefficients[1]
    for i in range(2, len(coefficients)):
        value = value * x + coefficients[i]
    return value
