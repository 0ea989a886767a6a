"""A normal quantile plot."""

from typing import Any

import numpy as np
from scipy import special

from mdlprior.plots.canvas import BLUE, GREY, SQUARE, axes

_MOST_POINTS = 2000  # More would only overlap.


def normal_qq(scores: Any, ax: Any, name: str) -> Any:
    count, ax = len(scores), axes(ax, size=SQUARE)
    ranks = np.arange(count)
    if count > _MOST_POINTS:  # The tails keep nearly all of theirs.
        shares = np.sin(np.linspace(0, np.pi / 2, _MOST_POINTS)) ** 2
        ranks = np.unique(np.rint((count - 1) * shares).astype(int))
    x = special.ndtri((ranks + 0.5) / count)
    ends = special.ndtri(special.betaincinv(ranks + 1, count - ranks, np.array([[0.025], [0.975]])))
    ax.fill_between(x, *ends, color=BLUE, alpha=0.15, lw=0)
    ax.axline((0, 0), slope=1, color=GREY, lw=0.8)
    ax.plot(x, np.sort(scores)[ranks], ".", color=BLUE)
    ax.set(xlabel="Normal quantile, with a pointwise 95% band", ylabel=name)
    return ax
