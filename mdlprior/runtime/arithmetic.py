"""`exp` and `log` as branch-free arithmetic, which the compiler can vectorise."""

import math

import numpy as np

from mdlprior.runtime.jit import inlined

LN2 = math.log(2)
MANTISSA_BITS = 52
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_VANISHING = -300.0


@inlined
def log(x: float) -> float:
    """The logarithm of a positive, normal number."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << MANTISSA_BITS)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square, series = ratio * ratio, 0.0
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return np.int32(exponent) * LN2 + ratio * series


@inlined
def exp(x: float) -> float:
    """e^x for x below 700. It is 0 below −300, which keeps slow subnormals out of products."""
    clipped = x if x > _VANISHING else _VANISHING
    exponent = np.floor(clipped * (1 / LN2) + 0.5)
    rest, series = clipped - exponent * LN2, 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    power = np.int64((np.int64(np.int32(exponent)) + 1023) << MANTISSA_BITS).view(np.float64)
    return series * power if x > _VANISHING else 0.0
