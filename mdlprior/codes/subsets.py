"""Codes for which of p terms a model holds."""

import numpy as np
from numpy.typing import ArrayLike

from mdlprior.messages import check_integer, check_option
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats

SUBSET_CODES = ("sparse", "beta-binomial", "uniform")


def log_binomials(p: int) -> Floats:
    """ln binomial(p, k) for k = 0, …, p."""
    k = np.arange(1, p + 1)
    logs = np.concatenate(([0.0], np.cumsum(np.log((p + 1 - k) / k))))
    return logs[np.minimum(np.arange(p + 1), np.arange(p, -1, -1))]


def size_costs(code: str, p: int) -> Floats:
    """What one subset of each size 0, …, p costs, in nats, before the code is normalised."""
    if code == "uniform":
        return np.zeros(p + 1)
    costs = log_binomials(p)
    return np.maximum.accumulate(costs) if code == "sparse" else costs


def subset_bits(k: ArrayLike, p: int, code: str = "sparse") -> Floats:
    """The code length of one subset of k out of p terms.

    Its mass is in proportion to 1/binomial(p, min(k, ⌊p/2⌋)) under `"sparse"`, to
    1/binomial(p, k) under `"beta-binomial"`, and to 1 under `"uniform"`.
    """
    check_option("code", code, SUBSET_CODES)
    check_integer("p", p, 0)
    size = np.asarray(k)
    if size.dtype.kind not in "iu" or np.any((size < 0) | (size > p)):
        raise ValueError(f"k must hold whole numbers from 0 to {p}, not {k!r}.")
    costs = size_costs(code, p)
    return (costs[size] + np.logaddexp.reduce(log_binomials(p) - costs)) / LN2
