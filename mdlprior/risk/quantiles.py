"""Quantiles from a cdf alone, for many rows at once."""

from collections.abc import Callable

import numpy as np

from mdlprior.runtime.arrays import Floats

_PRECISION = 1e-7  # As a share of the distance from the start. Each digit costs three more steps.


def quantiles(
    below: Callable[[Floats, Floats], Floats], chance: float, start: Floats, is_discrete: bool
) -> Floats:
    """For each row, the least y that has this chance at or below it. Brackets grow, then halve."""
    trials, strides = start.copy(), 1e-3 * np.abs(start) + 1e-12 * (start == 0)
    if is_discrete:
        trials, strides = np.floor(start), np.ceil(np.sqrt(np.abs(start)) + 1e-9)
    low, high = np.full(len(start), -np.inf), np.full(len(start), np.inf)
    active = np.arange(len(start))
    while len(active):
        is_enough = below(trials[active], active) >= chance
        over, under = active[is_enough], active[~is_enough]
        high[over], low[under] = trials[over], trials[under]
        with np.errstate(all="ignore"):
            trials = np.where(low == -np.inf, high - strides, (low + high) / 2)
            trials = np.where(high == np.inf, low + strides, trials)
            trials = np.floor(trials) if is_discrete else trials
            is_open = (low < trials) & (trials < high) & (np.abs(trials) < 1e300)
            is_open &= is_discrete | (high - low >= _PRECISION * np.abs(high - start))
        active, strides = np.flatnonzero(is_open), np.minimum(4 * strides, 1e300)
    whole = np.floor(high)
    return np.where(whole > low, whole, high) + 0.0  # A user's own counts jump at whole numbers.
