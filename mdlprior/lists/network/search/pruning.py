"""Which connections and units a network can do without."""

import math

import numpy as np

from mdlprior.lists.network.code import choices, set_nats
from mdlprior.lists.network.net import BIAS, INTERCEPT, Net
from mdlprior.lists.network.training import NetFit


def pruned(fit: NetFit, most: int) -> tuple[Net, int]:
    """Less up to so many connections whose code outweighs their gain, and how many went.

    As each goes, the other weights move to make up for it, as the loss's quadratic says.
    """
    assert fit.root is not None
    net, covariance = fit.net, fit.root.T @ fit.root
    (targets, sources), weights, sds = net.edges, net.weights, fit.sds[net.kinds]
    sizes, counts = (each.tolist() for each in choices(net))
    uses = np.bincount(sources, minlength=net.links.shape[1])
    is_input, is_open = sources < net.first_unit, (net.kinds != BIAS) & (net.kinds != INTERCEPT)
    naming = set_nats(net.first_unit - 1, 0)
    last_use = naming[len(net.used) - 1] - naming[max(len(net.used) - 2, 0)] + net.n_units / 3
    links, n_gone = net.links.copy(), 0
    savings = np.array([*map(_saving, sizes, counts, strict=True)])
    while n_gone < most:
        variances = np.maximum(covariance.diagonal(), 1e-300)
        gains = np.log(sds) - (np.log(variances) + weights**2 / variances) / 2 + savings[targets]
        gains += (uses[sources] == 1) * is_input * last_use
        # A unit's last connection on either side goes only with the unit.
        has_other_source = (np.array(counts) > 1)[targets] | (targets == net.n_units)
        is_spare = is_open & (is_input | (uses[sources] > 1)) & has_other_source
        e = int(np.where(is_spare, gains, -np.inf).argmax())
        if not (is_spare[e] and gains[e] > 0):
            break
        along = covariance[e] / variances[e]
        weights -= along * weights[e]
        covariance -= np.outer(along, covariance[e])
        row = targets[e]
        links[row, sources[e]] = is_open[e] = False
        uses[sources[e]], counts[row], n_gone = uses[sources[e]] - 1, counts[row] - 1, n_gone + 1
        savings[row] = _saving(sizes[row], counts[row])
    return net.relinked(links, net.at(weights).matrix), n_gone


def _saving(size: int, count: int) -> float:
    """Leaving out the first of a nearly full set costs nats, which later ones earn back."""
    nats = set_nats(size, 0)
    return max(nats[count] - nats[count - 1], -0.5) if count > 0 else -math.inf


def without_unit(fit: NetFit, unit: int) -> Net:
    """The other connections into each of its targets take over what they can."""
    assert fit.hessian is not None
    net, links = fit.net, fit.net.links.copy()
    weights, starts = net.weights, net.wiring.starts
    for e in np.flatnonzero(net.edges[1] == net.first_unit + unit):
        own = slice(starts[net.edges[0][e]], starts[net.edges[0][e] + 1])
        along = np.linalg.inv(fit.hessian[own, own])[e - own.start]
        weights[own] -= along * weights[e] / along[e - own.start]
    links[:, net.first_unit + unit] = False
    return net.relinked(links, net.at(weights).matrix)
