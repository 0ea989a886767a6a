"""Universal codes for integers, which need no upper limit."""

import numpy as np
from numpy.typing import ArrayLike

from mdlprior.runtime.arrays import Floats


def integer_bits(k: ArrayLike) -> Floats:
    """The code length of k = 0, 1, 2, …, which has mass 1/((k + 1)(k + 2)). These sum to 1."""
    value = np.asarray(k, dtype=float)
    if np.any((value < 0) | (value != np.floor(value))):
        raise ValueError(f"k must hold whole numbers that are not negative, not {k!r}.")
    return np.log2(value + 1) + np.log2(value + 2)


def signed_integer_bits(k: ArrayLike) -> Floats:
    """The code length of any integer, with mass in proportion to 1/((|k| + 1)(|k| + 2))."""
    return integer_bits(np.abs(k)) + np.log2(1.5)
