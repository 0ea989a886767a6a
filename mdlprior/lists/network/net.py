"""One network, with its weights, and the changes that a search makes to it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdlprior.lists.network.passes import Wiring, backward, forward
from mdlprior.runtime.arrays import Flags, Floats, Ints, slices
from mdlprior.runtime.vectors import LANES, new_array

# The kinds of connection. Each has a prior scale of its own, but for the output's intercept.
BIAS, INWARD, BETWEEN, OUTWARD, DIRECT, INTERCEPT = range(6)
_BLOCK = 16 * LANES  # Every node's values on so many rows stay in the cache.


class Trace(NamedTuple):
    """Over (node, row)."""

    units: Floats
    output: Floats
    deltas: Floats
    """The output's slope in each unit's sum, then in its own."""


@dataclass(frozen=True)
class Net:
    """A logistic unit gives 2/(1 + e^−z) − 1 of its sum z, and a polynomial one z²/2 + z³/6."""

    matrix: Floats
    """The weights into each unit and then the output, from a constant, the inputs and the units."""
    links: Flags
    layers: Ints
    """Each unit's, from 1, in order. A unit may draw on the inputs and on all earlier layers."""
    is_polynomial: bool

    @classmethod
    def constant(cls, n_inputs: int, is_polynomial: bool) -> Net:
        links = np.arange(n_inputs + 1)[None] == 0
        return cls(np.zeros(links.shape), links, np.empty(0, dtype=int), is_polynomial)

    @property
    def n_units(self) -> int:
        return len(self.layers)

    @property
    def first_unit(self) -> int:
        """Its column."""
        return self.links.shape[1] - self.n_units

    @property
    def depth(self) -> int:
        return int(self.layers[-1]) if self.n_units else 0

    @property
    def n_connections(self) -> int:
        """Without the biases."""
        return int(self.links[:, 1:].sum())

    @property
    def n_weights(self) -> int:
        return len(self.kinds)

    @cached_property
    def edges(self) -> tuple[Ints, ...]:
        """The target and the source of each weight."""
        return np.nonzero(self.links)

    @property
    def weights(self) -> Floats:
        return self.matrix[self.links]

    @cached_property
    def used(self) -> Ints:
        """The columns of the constant and of the inputs in use."""
        return np.flatnonzero(self.links[:, : self.first_unit].any(axis=0))

    @cached_property
    def kinds(self) -> Ints:
        return self.kinds_of(*self.edges)

    def kinds_of(self, targets: Ints, sources: Ints) -> Ints:
        table = np.array([[BIAS, INWARD, BETWEEN], [INTERCEPT, DIRECT, OUTWARD]])
        is_output, is_unit = targets == self.n_units, sources >= self.first_unit
        return table[1 * is_output, 1 * (sources > 0) + is_unit]

    @cached_property
    def allowed(self) -> Flags:
        """The connections that its layers admit."""
        sources = np.append(np.zeros(self.first_unit, dtype=int), self.layers)
        return np.append(self.layers, self.depth + 1)[:, None] > sources

    @cached_property
    def wiring(self) -> Wiring:
        nodes = np.append(self.used, np.arange(self.first_unit, self.links.shape[1]))
        starts = np.searchsorted(self.edges[0], np.arange(self.n_units + 2))
        return Wiring(self.used, starts, np.searchsorted(nodes, self.edges[1]), self.is_polynomial)

    def direct(self, n_columns: int) -> Ints:
        """Which weights go straight to the output: its bias, then those from the first columns."""
        return np.flatnonzero((self.edges[0] == self.n_units) & (self.edges[1] <= n_columns))

    def at(self, weights: Floats) -> Net:
        matrix = np.zeros(self.links.shape)
        matrix[self.links] = weights
        moved = replace(self, matrix=matrix)
        moved.__dict__.update({**self.__dict__, "matrix": matrix})  # What is cached still holds.
        return moved

    def trace(self, x: Floats) -> Trace:
        """x is over (column, row), led by a constant and padded to whole vectors."""
        length, weights = x.shape[1] // LANES, self.weights
        values = new_array(len(self.used) + self.n_units + 1, x.shape[1])
        slopes, deltas = new_array(2, self.n_units + 1, x.shape[1])
        forward(self.wiring, weights, np.ascontiguousarray(x), 0, length, values, slopes)
        deltas[-1] = 1
        backward(self.wiring, weights, length, slopes, deltas)
        return Trace(values[len(self.used) : -1], values[-1], deltas)

    def jacobian(self, x: Floats, trace: Trace) -> Floats:
        """The output's derivatives, over (weight, row)."""
        nodes = np.vstack([x[self.used], trace.units])
        return nodes[self.wiring.sources] * trace.deltas[self.edges[0]]

    def __call__(self, x: Floats) -> Floats:
        output, weights = np.empty(x.shape[1]), self.weights
        values, slopes = new_array(2, len(self.used) + self.n_units + 1, _BLOCK)
        for rows in slices(x.shape[1], _BLOCK):
            count = rows.stop - rows.start
            forward(self.wiring, weights, x, rows.start // LANES, count // LANES, values, slopes)
            output[rows] = values[-1, :count]
        return output

    def with_unit(self, inward: Floats, outward: float) -> Net:
        """One more unit, in the layer after its deepest source."""
        layer = self.layers[inward[self.first_unit :] != 0].max(initial=0) + 1
        row = int(np.searchsorted(self.layers, layer, "right"))
        column = self.first_unit + row
        matrix = np.insert(np.insert(self.matrix, row, inward, 0), column, 0, 1)
        links = np.insert(np.insert(self.links, row, inward != 0, 0), column, False, 1)
        matrix[-1, column] = outward
        links[-1, column] = links[row, 0] = True
        return Net(matrix, links, np.insert(self.layers, row, layer), self.is_polynomial)

    def relinked(self, links: Flags, matrix: Floats | None = None) -> Net:
        """With these connections, less the units that they leave without a source or a use."""
        matrix, first = (self.matrix if matrix is None else matrix) * links, self.first_unit
        is_idle = ~links[:-1, 1:].any(axis=1) | ~links[:, first:].any(axis=0)
        layers = np.zeros(self.n_units, dtype=int)
        if not is_idle.any() and self.depth <= 1:
            return Net(matrix, links, self.layers, self.is_polynomial)
        for unit in range(self.n_units):
            layers[unit] = layers[links[unit, first:]].max(initial=0) + 1
        kept = np.flatnonzero(~is_idle)[np.argsort(layers[~is_idle], kind="stable")]
        places = np.ix_(np.append(kept, self.n_units), np.append(np.arange(first), first + kept))
        fewer = Net(matrix[places], links[places], layers[kept], self.is_polynomial)
        return fewer.relinked(fewer.links) if is_idle.any() else fewer

    def rewired(self, inputs: Ints) -> Net:
        """With its i-th input moved to the place `inputs[i]`. Any further places stay unused."""
        gap = [self.first_unit] * (len(inputs) - self.first_unit)
        columns = np.append(np.argsort(inputs), len(inputs) + np.arange(self.n_units))
        matrix = np.insert(self.matrix, gap, 0, 1)[:, columns]
        links = np.insert(self.links, gap, 0, 1)[:, columns]
        return Net(matrix, links, self.layers, self.is_polynomial)

    @cached_property
    def key(self) -> tuple:
        """The same for networks that differ only in the order of their units."""
        names: list[object] = list(range(self.first_unit))
        for row in self.links:
            names.append(tuple(sorted((names[i] for i in np.flatnonzero(row)), key=repr)))
        return tuple(sorted(names[self.first_unit :], key=repr))


class NetFunction(NamedTuple):
    """A network, with the distortion's σ if it has one."""

    net: Net
    sigma: float | None


def activation(z: Floats, is_polynomial: bool) -> Floats:
    """For trial units, which are not yet in a network."""
    return z * z * (z / 6 + 0.5) if is_polynomial else np.tanh(z / 2)
