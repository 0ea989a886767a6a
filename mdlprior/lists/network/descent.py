"""A network's loss, with its gradient and Gauss–Newton matrix, for Marquardt's method."""

import math
from typing import Any, NamedTuple

import numpy as np

from mdlprior.distortions.formula import LossFormula
from mdlprior.distortions.loss import terms
from mdlprior.fitting.marquardt import Curve
from mdlprior.lists.network.net import Net
from mdlprior.lists.network.passes import Wiring, backward, forward
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import inlined, routine
from mdlprior.runtime.vectors import LANES, load, load_eight, new_array, sqrt, store, total, where

_TILE = 4  # In vectors. The Jacobian of so many rows stays in the fastest caches.


class NetLoss(NamedTuple):
    """f is `offset` plus `unit` times the output. The rows' weights include 1/λ."""

    formula: LossFormula
    log_sigma: float
    unit: float
    least_curvature: float
    """A floor on each row's d_ff, by whose root the gradient is divided."""
    x: Floats
    y: Floats
    weights: Floats
    offset: Floats
    wiring: Wiring
    work: Floats
    """The nodes' values, the units' slopes, their deltas, and the Jacobian."""
    products: Floats

    def loss_at(self, params: Floats) -> float:
        n_vectors, values = len(self.y) // LANES, self.work[0]
        output, loss = values[len(self.wiring.inputs) + len(self.wiring.starts) - 2], 0.0
        for first in range(0, n_vectors, _TILE):
            length = min(_TILE, n_vectors - first)
            forward(self.wiring, params, self.x, first, length, values, self.work[1])
            for b in range(first, first + length):
                f = load(output, b - first) * self.unit + load(self.offset, b)
                d = terms(self.formula, load(self.y, b), f, self.log_sigma, b)
                loss += total(load(self.weights, b) * d[0])
        return loss if math.isfinite(loss) else np.inf

    def add_curvature(self, params: Floats, curve: Curve) -> None:
        wiring, size, n_vectors = self.wiring, len(params), len(self.y) // LANES
        values, slopes, deltas, jacobian = self.work[0], self.work[1], self.work[2], self.work[3]
        n_units = len(wiring.starts) - 2
        for i in range(len(self.products)):
            for j in range(len(self.products)):
                self.products[i, j] = 0.0
        for first in range(0, n_vectors, _TILE):
            length = min(_TILE, n_vectors - first)
            forward(wiring, params, self.x, first, length, values, slopes)
            for b in range(length):  # The row after the Jacobian's makes its products the gradient.
                output = load(values[len(wiring.inputs) + n_units], b)
                f = output * self.unit + load(self.offset, first + b)
                d = terms(self.formula, load(self.y, first + b), f, self.log_sigma, first + b)
                root = sqrt(where(d[2] > self.least_curvature, d[2], self.least_curvature))
                share = sqrt(load(self.weights, first + b))
                store(deltas[n_units], b, root * share * self.unit)
                store(jacobian[size], b, d[1] * share / root)
            backward(wiring, params, length, slopes, deltas)
            for unit in range(n_units + 1):
                for e in range(wiring.starts[unit], wiring.starts[unit + 1]):
                    for b in range(length):
                        source = load(values[wiring.sources[e]], b)
                        store(jacobian[e], b, load(deltas[unit], b) * source)
            _add_products(jacobian, length * LANES // 8, self.products)
        for i in range(size):
            curve.gradient[i] = self.products[size, i]
            for j in range(i + 1):
                curve.hessian[i, j] = self.products[i, j]
            curve.scales[i] = 1e-3 * self.products[i, i]


def workspace(net: Net) -> tuple[Wiring, Floats, Floats]:
    """The last three fields of its `NetLoss`."""
    size = (net.n_weights + 4) // 4 * 4
    work = new_array(4, max(size, len(net.used) + net.n_units + 1), _TILE * LANES)
    work[3, net.n_weights : size] = 0
    return net.wiring, work, np.empty((size, size))


@inlined
def _plus(sums: Any, rows: Floats, at: int, right: Any) -> Any:
    left = load_eight(rows, at)
    return (
        sums[0] + left * right[0],
        sums[1] + left * right[1],
        sums[2] + left * right[2],
        sums[3] + left * right[3],
    )


@inlined
def _add_row(products: Floats, i: int, j: int, sums: Any) -> None:
    products[i, j] += total(sums[0])
    products[i, j + 1] += total(sums[1])
    products[i, j + 2] += total(sums[2])
    products[i, j + 3] += total(sums[3])


@routine
def _add_products(rows: Floats, count: int, products: Floats) -> None:
    """The lower triangle, in blocks of 4 × 4 whose sums stay in registers."""
    stride, zero = rows.shape[1] // 8, load_eight(rows, 0) * 0.0
    for i in range(0, len(products), 4):
        for j in range(0, i + 1, 4):
            first = second = third = fourth = (zero, zero, zero, zero)
            for k in range(count):
                at, here = j * stride + k, i * stride + k
                right = (
                    load_eight(rows, at),
                    load_eight(rows, at + stride),
                    load_eight(rows, at + 2 * stride),
                    load_eight(rows, at + 3 * stride),
                )
                first = _plus(first, rows, here, right)
                second = _plus(second, rows, here + stride, right)
                third = _plus(third, rows, here + 2 * stride, right)
                fourth = _plus(fourth, rows, here + 3 * stride, right)
            _add_row(products, i, j, first)
            _add_row(products, i + 1, j, second)
            _add_row(products, i + 2, j, third)
            _add_row(products, i + 3, j, fourth)
