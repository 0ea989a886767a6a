"""Intervals for new observations under any distortion, where f is uncertain."""

from collections.abc import Callable

import numpy as np

from mdlprior.distortions.loss import Cdf, Loss
from mdlprior.runtime.arrays import Floats

# f's distribution is these multiples of its sd with these weights.
_NODES = np.linspace(-3.5, 3.5, 15)
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_PRECISION = 1e-7


def observation_ends(loss: Loss, cdf: Cdf, f: Floats, sds: Floats, chances: list[float]) -> Floats:
    nodes = f[:, None] + sds[:, None] * _NODES

    def below(y: Floats, rows: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return cdf(y[:, None], nodes[rows]) @ _NODE_WEIGHTS

    ends = [quantiles(below, chance, loss.mean(f), loss.is_discrete) for chance in chances]
    return np.clip(ends, *loss.ends)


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
