"""Whole networks to start from, since depth may pay only when all of it is there."""

import numpy as np

from mdlprior.lists.network.net import Net, activation
from mdlprior.lists.network.training_set import TrainingSet

_MOST_INPUTS, _DEEP_UNITS = 12, 4  # These starts are dense, so larger ones are slow to train.
_SLOPE, _BIAS = 0.4, 1.3  # A logistic unit curves most where its sum is 1.3.


def has_room(net: Net, most_units: int) -> bool:
    return 2 <= net.first_unit - 1 <= min(_MOST_INPUTS, most_units - _DEEP_UNITS)


def dense(net: Net, most_units: int, rng: np.random.Generator) -> Net:
    """Two dense layers of random weights."""
    count = net.first_unit - 1
    width = min(2 * count, _MOST_INPUTS, most_units - _DEEP_UNITS)
    for unit in range(width + _DEEP_UNITS):
        inward = rng.standard_normal(net.links.shape[1:]) * (0.4 if net.is_polynomial else 1)
        inward[slice(count + 1, None) if unit < width else slice(1, count + 1)] = 0
        inward[count + 1 + width :] = 0
        net = net.with_unit(inward, 0.1 * rng.normal())
    return net


def radial(net: Net, data: TrainingSet) -> Net:
    """A unit for each input, less its slope, is near a square. Deeper units take their sum."""
    x, first = data.x[1:, : min(data.n_rows, 2048)], net.first_unit
    bias = 1e-3 if net.is_polynomial else _BIAS
    for j in range(1, first):
        net = net.with_unit(np.bincount([0, j], [bias, _SLOPE], net.links.shape[1]), 0.01)
    curves = activation(_SLOPE * x + bias, net.is_polynomial)
    slopes = (curves * x).mean(axis=1)
    radii = curves.sum(axis=0) - slopes @ x
    steepness = (0.5 if net.is_polynomial else 3) / radii.std()
    for knot in np.quantile(radii, (np.arange(_DEEP_UNITS) + 0.5) / _DEEP_UNITS):
        inward = steepness * np.concatenate([[-knot], -slopes, np.ones(first - 1)])
        net = net.with_unit(np.pad(inward, (0, net.links.shape[1] - len(inward))), 0.01)
    return net
