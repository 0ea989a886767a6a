"""Gauss's rule on the unit cube, in cells that narrow towards its faces."""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from mdlprior.runtime.arrays import Floats

_CROWDING = 0.8  # The end cells are a fifth of the mean width, since a base's tails lie in them.


@cache
def cell_edges(count: int) -> Floats:
    """Those of fewer cells, by a power of 2, are among them."""
    even = np.arange(count + 1) / count
    return (even - _CROWDING * np.sin(2 * np.pi * even) / (2 * np.pi)).round(14)


@cache
def gauss(order: int) -> tuple[Floats, Floats]:
    """The nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def node_counts(u: Floats, weights: Floats, n_cells: int, order: int) -> Floats:
    """Counts at a rule's nodes on a line, whose sums agree with the points' for every function that
    is a polynomial of lower degree than `order` in each cell."""
    edges = cell_edges(n_cells)
    cells = np.searchsorted(edges[1:-1], u)
    places = (u - edges[cells]) / (edges[cells + 1] - edges[cells]) - 0.5
    moments = np.empty((n_cells, order))
    for power in range(order):
        moments[:, power], weights = np.bincount(cells, weights, n_cells), weights * places
    return (moments @ _from_moments(order)).ravel()


@cache
def _from_moments(order: int) -> Floats:
    return np.linalg.inv(np.vander(gauss(order)[0] - 0.5, increasing=True))


class Rule(NamedTuple):
    nodes: Floats
    """Over (variable, node)."""
    weights: Floats

    @classmethod
    def of(cls, n_variables: int, n_cells: int, order: int) -> Rule:
        edges, (nodes, weights) = cell_edges(n_cells), gauss(order)
        widths = np.diff(edges)[:, None]
        line, masses = (edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()
        grid = np.meshgrid(*[line] * n_variables, indexing="ij")
        products = reduce(np.multiply.outer, [masses] * n_variables)
        return cls(np.reshape(grid, (n_variables, -1)), products.ravel())
