"""The code for what a list of densities takes from the data: each variable's quartiles and sign."""

import math

from mdlprior.codes.integers import signed_integer_bits
from mdlprior.codes.predictor import MANTISSA_BITS, rounded
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats


def header_nats(quartiles: list[Floats]) -> float:
    """The two gaps between the quartiles, then the median in units of their sum.

    All keep 32 bits, so that a change of units or of origin changes no weight.
    """
    bits = math.lgamma(len(quartiles) + 1) / LN2  # The order in which the variables are taken.
    for low, middle, high in quartiles:
        bits += rounded(middle - low)[1] + rounded(high - middle)[1] + math.log2(3)
        bits += float(signed_integer_bits(round(middle / (high - low)))) + MANTISSA_BITS
    return bits * LN2
