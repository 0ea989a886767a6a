"""The code for a network's architecture.

It sends the number of layers and of units in each, then which inputs are used at all, and then the
sources of each unit and of the output among those inputs and the earlier units.
"""

import math
from functools import cache

import numpy as np

from mdlprior.codes.subsets import log_binomials
from mdlprior.lists.network.net import Net
from mdlprior.runtime.arrays import Floats, Ints


@cache
def set_nats(size: int, least: int) -> Floats:
    """For a set of each count among `size`. Counts from `least` are the likelier near both ends."""
    counts = np.arange(size + 1)
    masses = np.where(counts >= least, 1 / np.maximum(counts, 1) + 0.5 / (size + 1 - counts), 0)
    with np.errstate(divide="ignore"):
        return log_binomials(size) - np.log(masses / masses.sum())


def _count_nats(count: int) -> float:
    """For 1, 2, …"""
    return math.log(count * (count + 1))


def choices(net: Net) -> tuple[Ints, Ints]:
    """For each unit and the output: how many sources it could have, and how many it has.

    The last layer must feed the output, so that is not a choice.
    """
    earlier = np.searchsorted(net.layers, np.append(net.layers, net.depth))
    counts = net.links[:, 1:].sum(axis=1)
    counts[-1] -= net.n_units - earlier[-1]
    return len(net.used) - 1 + earlier, counts


def architecture_nats(net: Net) -> float:
    """With its units in their order. It is 0 for the lone constant, from which a search starts."""
    if not net.n_units:
        return 0.0
    nats = net.depth * math.log(2) + sum(map(_count_nats, np.bincount(net.layers)[1:].tolist()))
    nats += set_nats(net.first_unit - 1, 1)[len(net.used) - 1]
    sizes, counts = (each.tolist() for each in choices(net))
    nats += sum(set_nats(size, 1)[count] for size, count in zip(sizes[:-1], counts, strict=False))
    return float(nats + set_nats(sizes[-1], 0)[counts[-1]])
