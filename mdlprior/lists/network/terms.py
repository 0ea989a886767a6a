"""Networks as terms, each of which is a model by itself."""

from dataclasses import replace

import numpy as np

from mdlprior.data.terms import Terms
from mdlprior.lists.network.inputs import Inputs
from mdlprior.lists.network.net import Net
from mdlprior.lists.series.pool import distinct
from mdlprior.messages import counted
from mdlprior.runtime.arrays import Ragged


def network_terms(nets: list[Net], linear: Terms, inputs: Inputs) -> Terms:
    """A network's columns are those of its direct path."""
    count, owners = len(inputs.means), np.zeros(len(inputs.means), dtype=int)
    owners[linear.columns.items] = linear.columns.owners
    used = (linear.inputs.take(owners[inputs.columns[net.used[1:] - 1]]).items for net in nets)
    variables = Ragged.of(map(np.unique, used))
    is_used = np.bincount(variables.items, minlength=len(linear.input_names)) > 0
    nothing = Ragged.runs(np.zeros(len(nets), dtype=int))
    return replace(
        linear,
        names=distinct([*map(_name, nets)]),
        input_names=[
            name for name, stays in zip(linear.input_names, is_used, strict=True) if stays
        ],
        columns=Ragged.of(np.flatnonzero(net.links[-1, 1 : 1 + count]) for net in nets),
        borrowed=nothing,
        parents=nothing,
        inputs=variables.among(is_used),
    )


def _name(net: Net) -> str:
    """Such as 'network 5-6-1, 19 connections': its inputs, each layer's units, and its output."""
    widths = "-".join(map(str, [len(net.used) - 1, *np.bincount(net.layers)[1:], 1]))
    kind = "polynomial network" if net.is_polynomial else "network"
    return f"{kind} {widths}, {counted(net.n_connections, 'connection')}"
