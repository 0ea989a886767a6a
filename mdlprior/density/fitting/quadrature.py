"""A catalogue's terms at the nodes of its quadrature. Every base and sample shares them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mdlprior.density.fitting.poisson import Statistics
from mdlprior.density.models.catalogue import Catalogue
from mdlprior.density.models.cube import Rule, node_counts
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.reduction import Reduction
from mdlprior.runtime.arrays import Floats, slices
from mdlprior.runtime.vectors import new_array, whole_vectors

_CHECK = (1.5, 1.5, 1.25)  # How much finer the rule is that checks each fit.
# The kernel needs these types even where they are empty.
_NO_INTERVALS = np.empty(0), np.empty(0), np.empty((2, 0), dtype=int), np.empty((2, 0))


@dataclass(frozen=True)
class Uniforms:
    """Observations after the base's cdf. An interval too narrow for a quadrature is a point."""

    points: Floats
    weights: Floats
    ends: Floats
    counts: Floats


@dataclass(frozen=True)
class Quadrature:
    """Under the uniform density, each column has mean 0 and mean square 1/`size`."""

    catalogue: Catalogue
    size: float
    rules: tuple[Rows, Rows]
    reduction: Reduction

    def statistics(self, uniforms: Uniforms) -> Statistics:
        sums = self._sums(uniforms.points, uniforms.weights)
        if not len(uniforms.counts):
            return Statistics(sums, *_NO_INTERVALS)
        # Each of Gauss's nodes lies within its own share of the running total of the weights.
        shares = self.rules[0].weights[: self.rules[0].n_rows]
        starts = np.cumsum(shares) - shares
        nodes = np.searchsorted(starts[1:], uniforms.ends)
        fractions = (uniforms.ends - starts[nodes]) / shares[nodes]
        widths = (uniforms.ends[1] - uniforms.ends[0]) * (sums[-1] + uniforms.counts.sum())
        return Statistics(sums, uniforms.counts, widths, nodes, fractions)

    def _sums(self, u: Floats, weights: Floats) -> Floats:
        catalogue, data, rows = self.catalogue, self.reduction, self.rules[1]
        if len(u) == 1:
            counts = node_counts(u[0], weights, catalogue.n_cells, rows.n_rows // catalogue.n_cells)
            return rows.columns[:, : rows.n_rows] @ counts
        sums, count = np.zeros(len(data.means)), weights.sum()
        for some in slices(len(weights), 256):
            sums += catalogue.products(u[:, some]) @ weights[some]
        return np.append((sums - count * data.means) / data.norms, count)


@lru_cache(maxsize=8)
def quadrature(catalogue: Catalogue, size: float) -> Quadrature:
    rule = catalogue.rule()
    values = catalogue.products(rule.nodes)
    means = values @ rule.weights
    vectors = (values - means[:, None]) * np.sqrt(rule.weights)
    sds = np.maximum(np.linalg.norm(vectors, axis=1), 1e-150)
    response, norms = np.zeros(len(rule.weights)), sds * np.sqrt(size)
    reduction = Reduction(vectors / sds[:, None], response, means, norms, 0, 1, 1e18, False)
    rules = rule, catalogue.rule(_CHECK[len(rule.nodes) - 1])
    first, second = (_rows(catalogue, each, reduction) for each in rules)
    return Quadrature(catalogue, size, (first, second), reduction)


def _rows(catalogue: Catalogue, rule: Rule, reduction: Reduction) -> Rows:
    count = len(rule.weights)
    columns = new_array(len(reduction.means) + 1, whole_vectors(count), zeroed=True)
    columns[:-1, :count] = catalogue.products(rule.nodes) - reduction.means[:, None]
    columns[:-1] /= reduction.norms[:, None]
    columns[-1] = 1
    zeros, weights = new_array(2, whole_vectors(count), zeroed=True)
    weights[:count] = rule.weights
    return Rows(columns, zeros, weights, zeros, count)
