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

    ends = [_quantiles(below, chance, loss.mean(f), loss.is_discrete) for chance in chances]
    return np.clip(ends, *loss.ends)


def _quantiles(
    below: Callable[[Floats, Floats], Floats], chance: float, start: Floats, is_discrete: bool
) -> Floats:
    """For each row, the least y that has this chance at or below it. Brackets grow, then halve."""
    trials = np.floor(start) if is_discrete else start.copy()
    strides = (
        np.ceil(np.sqrt(np.abs(start)) + 1e-9)
        if is_discrete
        else 1e-3 * np.abs(start) + 1e-12 * (start == 0)
    )
    low, high, active = (
        np.full(len(start), -np.inf),
        np.full(len(start), np.inf),
        np.arange(len(start)),
    )
    while len(active):
        is_enough = below(trials[active], active) >= chance
        high[active[is_enough]], low[active[~is_enough]] = (
            trials[active[is_enough]],
            trials[active[~is_enough]],
        )
        with np.errstate(all="ignore"):
            middle = np.where(
                high == np.inf,
                low + strides,
                np.where(low == -np.inf, high - strides, (low + high) / 2),
            )
            trials, strides = (
                np.floor(middle) if is_discrete else middle,
                np.minimum(4 * strides, 1e300),
            )
            is_open = (low < trials) & (trials < high) & (np.abs(trials) < 1e300)
            is_open &= is_discrete | (high - low >= _PRECISION * np.abs(high - start))
        active = np.flatnonzero(is_open)
    whole = np.floor(high)
    return np.where(whole > low, whole, high) + 0.0  # A user's own counts jump at whole numbers.
