"""The fit that a chain's model would have after a move, worked out without making the move."""

import numpy as np

from mdlprior.fitting.least_squares import dot
from mdlprior.runtime.jit import inlined, routine
from mdlprior.search.sampling.scratch import Scratch
from mdlprior.search.sampling.state import ALONG, DIAGONAL, MEMBERS, RHO, SIGN, WORK, Chain, Layout

CANCELLED = 1e-6
"""A ρ that subtraction leaves this much smaller has too few digits, and must be measured."""


@inlined
def rho_after(
    layout: Layout, chain: Chain, scratch: Scratch, n_toggled: int, n_leaving: int
) -> float:
    """ρ once the columns in `scratch.toggled` have left or entered; infinite if dependent."""
    block, toggled, size = scratch.block, scratch.toggled, chain.counts[MEMBERS]
    for i in range(n_toggled):
        column = toggled[i]
        block[i, i], block[i, n_toggled] = chain.lines[DIAGONAL, column], chain.lines[ALONG, column]
        for j in range(i + 1, n_toggled):
            if i < n_leaving:
                block[i, j] = chain.swept[chain.places[column], toggled[j]]
            else:
                entry = layout.gram[column, toggled[j]]
                for a in range(size):
                    entry -= chain.member_gram[a, column] * chain.swept[a, toggled[j]]
                block[i, j] = entry
    chain.counts[WORK] += (n_toggled - n_leaving) ** 2 * size // 2 + n_toggled**3 // 16
    rho = peak = chain.values[RHO]
    for i in range(n_toggled):
        if i >= n_leaving and block[i, i] <= layout.resolved:
            return np.inf
        rho -= block[i, n_toggled] ** 2 / block[i, i]
        peak = rho if rho > peak else peak
        for j in range(i + 1, n_toggled):
            multiplier = block[i, j] / block[i, i]
            for k in range(np.uint64(j), np.uint64(n_toggled + 1)):
                block[j, k] -= multiplier * block[i, k]
    return rho if rho > CANCELLED * peak else measure(layout, chain, scratch, n_toggled)


@routine
def measure(layout: Layout, chain: Chain, scratch: Scratch, n_toggled: int) -> float:
    """ρ from the residual itself, which is accurate however small it is.

    With any columns to toggle, `rho_after` must have left their triangular system in the block.
    """
    block, toggled, residual = scratch.block, scratch.toggled, chain.residual
    size, length = chain.counts[MEMBERS], residual.shape[1]
    for i in range(n_toggled - 1, -1, -1):
        for j in range(i + 1, n_toggled):
            block[i, n_toggled] -= block[i, j] * block[j, n_toggled]
        block[i, n_toggled] /= block[i, i]
    for k in range(length):
        residual[0, k] = layout.response[0, k]
    for a in range(size + n_toggled):
        if a < size:
            column = chain.members[a]
            slope = chain.lines[ALONG, column]
            for i in range(n_toggled):
                slope -= chain.swept[a, toggled[i]] * block[i, n_toggled]
        else:
            column = toggled[a - size]
            slope = block[a - size, n_toggled] if chain.lines[SIGN, column] > 0 else 0.0
        for k in range(length):
            residual[0, k] -= slope * layout.vectors[chain.column_ids[column], k]
    chain.counts[WORK] += size * length // 8
    return dot(residual, 0, residual, 0, length)
