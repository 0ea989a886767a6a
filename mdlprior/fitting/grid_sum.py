"""Sums a grid point by point, spreading from a good one until the rest is nothing."""

import math
from collections.abc import Callable

import numpy as np

from mdlprior.runtime.arrays import Floats, Ints, slices

# About eight parameters' worth. The points on the edge must fit in memory.
_MOST_POINTS = 3 * 10**6
_NEGLIGIBLE = 14.0  # Nats below the peak, about a millionth, besides ½ for each axis.
_CELLS = 2**19  # Indices scored at a time, which keeps each array to 4 MB.


def grid_sum_size(n_axes: float) -> float:
    """About how many points that takes."""
    return (math.pi * 11) ** (n_axes / 2) / math.gamma(min(n_axes / 2 + 1, 100))


def sum_grid(log_masses: Callable[[Ints], Floats], start: Ints, n_axes: int) -> float:
    """ln of the sum over the first `n_axes` indices, given the log masses of rows of points."""
    width = len(start)
    moves = np.vstack([np.eye(n_axes, width, dtype=int), -np.eye(n_axes, width, dtype=int)])
    marks = np.random.default_rng(0).integers(2**63, size=width)
    seen, edge, total, peak = np.array([start @ marks]), start[None], -np.inf, -np.inf
    while len(edge):
        blocks = slices(len(edge), _CELLS // max(width, 1))
        masses = np.concatenate([log_masses(edge[rows]) for rows in blocks])
        peak, total = max(peak, masses.max()), np.logaddexp(total, np.logaddexp.reduce(masses))
        edge = edge[masses > peak - _NEGLIGIBLE - width / 2]
        keys, firsts = np.unique((edge @ marks)[:, None] + moves @ marks, return_index=True)
        is_new = ~np.isin(keys, seen, assume_unique=True)
        parents, steps = np.divmod(firsts[is_new], max(len(moves), 1))
        edge, seen = edge[parents] + moves[steps], np.append(seen, keys[is_new])
        if len(seen) > _MOST_POINTS or np.abs(edge - start).max(initial=0) > 2000:
            raise ValueError(
                f"A model's grid has over {_MOST_POINTS:,} points with weight, or no end to "
                "them, as when classes separate. integration='grid' is for small models: use "
                "integration='auto'."
            )
    return float(total)
