"""A bound on one predictor's expected loss on new data, from a code that is free of the sample.

The selection's own code rests on X, so the predictor is encoded afresh. Its coefficients are sent
coarsely, which names a small box of functions around it. The worst loss within that box is a fixed
function that the code determines, so the bound for it holds for the predictor too.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from mdlprior.codes.integers import integer_bits, signed_integer_bits
from mdlprior.distortions.loss import Loss, Response
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats

CONSTANT_BITS = 64 + 16  # A double, and two bytes to say what it is for.
_PRECISIONS = range(1, 24)  # Bits for each coefficient. More would cost more than they could save.


@dataclass(frozen=True)
class Certificate:
    """With probability 1 − `delta`, the expected loss on new data is at most `bound`."""

    bound: float
    empirical: float
    """The mean loss on the training rows."""
    delta: float
    bits: float
    """The length of the code that the bound rests on."""


def certify(loss: Loss, response: Response, f: Floats, bits: float, delta: float) -> Certificate:
    """For a predictor that so many bits give exactly. f has the offset."""
    empirical = _mean_loss(loss, response, f, f)
    return Certificate(_inverted(loss, response, empirical, bits, delta), empirical, delta, bits)


def certify_line(
    loss: Loss,
    response: Response,
    columns: Floats,
    coefficients: Floats,
    band: tuple[float, float],
    bits: float,
    delta: float,
) -> Certificate:
    """For an intercept and slopes on columns over (column, row), which `bits` name."""

    def held(values: Floats) -> Floats:
        return np.clip(values, *band) + response.offset

    intercept, slopes = coefficients[0], coefficients[1:]
    f = intercept + slopes @ columns
    means = columns @ response.weights / response.weights.sum()
    exponents = np.rint(np.log2(np.sqrt(np.square(columns - means[:, None]).mean(axis=1)) + 1e-300))
    origins = np.rint(means / 2**exponents)
    bits += float(signed_integer_bits(np.append(exponents, origins)).sum())
    scaled = np.vstack([np.ones(len(f)), columns / 2 ** exponents[:, None] - origins[:, None]])
    own = np.append(intercept + slopes @ (origins * 2**exponents), slopes * 2**exponents)
    reach = math.frexp(np.abs(own).max())[1]  # Every one is less than 2^reach in size.
    bits += float(signed_integer_bits(reach))
    found = []
    for precision in _PRECISIONS:
        cell = 2.0 ** (reach + 1 - precision)
        middle = (np.floor(own / cell) + 0.5) * cell @ scaled
        radius = cell / 2 * np.abs(scaled).sum(axis=0)
        total = bits + float(integer_bits(precision)) + precision * len(own)
        worst = _mean_loss(loss, response, held(middle - radius), held(middle + radius))
        found.append((_inverted(loss, response, worst, total, delta), total))
    bound, total = min(found)
    return Certificate(bound, _mean_loss(loss, response, held(f), held(f)), delta, total)


def _mean_loss(loss: Loss, response: Response, lows: Floats, highs: Floats) -> float:
    """The worst for any f between these."""
    misses = np.maximum(*(np.abs(loss.mean(f) - response.values) for f in (lows, highs)))
    return response.mean(loss.of_misses(misses))


def _inverted(loss: Loss, response: Response, empirical: float, bits: float, delta: float) -> float:
    """The largest mean whose binary divergence from the empirical one the code allows."""
    assert loss.width is not None
    most = loss.width if loss.uses_root else loss.width**2
    share, room = empirical / most, (bits * LN2 - math.log(delta)) / response.weights.sum()
    low, high = share, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        divergence = special.rel_entr(share, middle) + special.rel_entr(1 - share, 1 - middle)
        low, high = (middle, high) if divergence < room else (low, middle)
    return most * high
