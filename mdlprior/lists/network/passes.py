"""The kernels that take rows forward through a network, and their derivatives back."""

from typing import NamedTuple

from mdlprior.runtime.arithmetic import exp
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import kernel
from mdlprior.runtime.vectors import LANES, load, store, where

_LARGEST = 1e30  # A cubic unit's sum is held within this, so that a second layer cannot overflow.


class Wiring(NamedTuple):
    """The nodes are the inputs in use, led by a constant; then the hidden units and the output."""

    inputs: Ints
    starts: Ints
    """Where each later node's connections begin."""
    sources: Ints
    is_polynomial: bool


@kernel
def forward(
    wiring: Wiring,
    weights: Floats,
    x: Floats,
    first: int,
    length: int,
    values: Floats,
    slopes: Floats,
) -> None:
    """For so many vectors of rows from `first`: each node's value, and each unit's slope."""
    n_inputs, n_units = len(wiring.inputs), len(wiring.starts) - 2
    stride = values.shape[1] // LANES
    for b in range(length):
        for i in range(n_inputs):
            store(values, i * stride + b, load(x[wiring.inputs[i]], first + b))
        for unit in range(n_units + 1):
            z = load(values, b) * 0.0
            for e in range(wiring.starts[unit], wiring.starts[unit + 1]):
                z = z + load(values, wiring.sources[e] * stride + b) * weights[e]
            value, slope = z, z * 0.0 + 1.0
            if unit < n_units and wiring.is_polynomial:
                z = where(abs(z) < _LARGEST, z, _LARGEST)
                value, slope = z * z * (z * (1 / 6) + 0.5), z * (z * 0.5 + 1.0)
            elif unit < n_units:
                odds = exp(0.0 - abs(z))
                inverse = 1.0 / (odds + 1.0)
                value = where(z > 0.0, 1.0 - odds, odds - 1.0) * inverse
                slope = odds * inverse * inverse * 2.0
            store(values, (n_inputs + unit) * stride + b, value)
            store(slopes, unit * stride + b, slope)


@kernel
def backward(wiring: Wiring, weights: Floats, length: int, slopes: Floats, deltas: Floats) -> None:
    """`deltas` comes with its last row, and gets that times the output's slope in each sum."""
    n_inputs, n_units = len(wiring.inputs), len(wiring.starts) - 2
    stride = deltas.shape[1] // LANES
    for b in range(length):
        for unit in range(n_units):
            store(deltas, unit * stride + b, load(slopes, b) * 0.0)
        for unit in range(n_units, -1, -1):
            delta = load(deltas, unit * stride + b) * load(slopes, unit * stride + b)
            store(deltas, unit * stride + b, delta)
            for e in range(wiring.starts[unit], wiring.starts[unit + 1]):
                place = (wiring.sources[e] - n_inputs) * stride + b
                if wiring.sources[e] >= n_inputs:
                    store(deltas, place, load(deltas, place) + delta * weights[e])
