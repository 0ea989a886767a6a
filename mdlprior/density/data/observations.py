"""Weighted points and intervals, and a few that have nearly the likelihood of many."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import kernel
from mdlprior.storage.group import Group

NOTHING = np.empty(0)  # For a sample without points, or without intervals.


class Observations(NamedTuple):
    points: Floats
    """In order, for one variable. For several, over (variable, row)."""
    weights: Floats
    lows: Floats = NOTHING
    highs: Floats = NOTHING
    counts: Floats = NOTHING
    constant: float = 0.0
    """What the log-likelihood has besides the points' densities and the intervals' chances."""

    @property
    def n(self) -> float:
        return float(self.weights.sum() + self.counts.sum())

    def tempered(self, lam: float) -> Observations:
        """Their log-likelihood is these ones' over λ."""
        return self._replace(
            weights=self.weights / lam, counts=self.counts / lam, constant=self.constant / lam
        )

    def as_points(self) -> tuple[Floats, Floats]:
        """With each interval at its middle, or at its one finite end."""
        if not len(self.counts):
            return self.points, self.weights
        lows = np.where(np.isinf(self.lows), self.highs, self.lows)
        highs = np.where(np.isinf(self.highs), self.lows, self.highs)
        return np.append(self.points, (lows + highs) / 2), np.append(self.weights, self.counts)

    def condensed(self, n_cells: int, centre: float, scale: float) -> Observations:
        """For one variable. The two points that stand for a cell have its first four moments."""
        points, weights = self._fewer_points(n_cells, centre, scale)
        return self._with_fewer_intervals(2 * n_cells)._replace(points=points, weights=weights)

    def saved(self) -> Group:
        return Group.of(
            value=("axis point", np.atleast_2d(self.points)),
            weight=("point", self.weights),
            ends=("end interval", [self.lows, self.highs]),
            count=("interval", self.counts),
            constant=self.constant,
        )

    @classmethod
    def loaded(cls, group: Group, n_variables: int) -> Observations:
        points = group.floats("value", "axis point", axis=n_variables)
        lows, highs = group.floats("ends", "end interval", end=2)
        weights, counts = group.floats("weight", "point"), group.floats("count", "interval")
        points = points if n_variables > 1 else points[0]
        return cls(points, weights, lows, highs, counts, group.number("constant"))

    def _fewer_points(self, n_cells: int, centre: float, scale: float) -> tuple[Floats, Floats]:
        points = self.points
        if len(points) <= 2 * n_cells:
            return points, self.weights
        # Cells end at ranks that crowd at the ends, and at lengths that part the clusters.
        by_rank = len(points) * np.sin(np.linspace(0, np.pi / 2, 3 * n_cells // 4)) ** 2
        reach = np.arcsinh((points[[0, -1]] - centre) / scale)
        lengths = centre + scale * np.sinh(np.linspace(reach[0], reach[1], n_cells // 3)[1:-1])
        edges = np.union1d(np.rint(by_rank).astype(int), np.searchsorted(points, lengths))
        pairs = np.empty((2, 2 * len(edges) - 2))
        _gauss_pairs(points, self.weights, edges, pairs)
        kept = pairs[1] > 0
        return pairs[0, kept], pairs[1, kept]

    def _with_fewer_intervals(self, most: int) -> Observations:
        """Intervals whose ends lie in the same cells are merged into their mean."""
        lows, highs, counts = self[2:5]
        if len(counts) <= most:
            return self
        ends, n_cells = np.stack([lows, highs]), most
        finite = np.sort(ends[np.isfinite(ends)])
        ranks = np.searchsorted(finite, ends) / len(finite)
        angles, groups = np.arcsin(np.sqrt(ranks)) * (2 / np.pi), np.arange(len(counts))
        while groups.max() >= most and n_cells > 4:
            cells = np.where(np.isinf(ends), n_cells + 1, angles * n_cells).astype(int)
            groups = np.unique(cells[0] * (n_cells + 2) + cells[1], return_inverse=True)[1]
            n_cells = int(n_cells / max(math.sqrt(groups.max() / most), 1.2))
        totals = np.bincount(groups, counts)
        new_lows, new_highs = (np.bincount(groups, counts * each) / totals for each in ends)
        closed = np.isfinite(highs - lows)
        narrowing = (highs - lows)[closed] / (new_highs - new_lows)[groups[closed]]
        constant = self.constant + counts[closed] @ np.log(narrowing)
        return self._replace(lows=new_lows, highs=new_highs, counts=totals, constant=constant)


@kernel
def _gauss_pairs(points: Floats, weights: Floats, edges: Ints, pairs: Floats) -> None:
    for cell in range(len(edges) - 1):
        x, w = points[edges[cell] : edges[cell + 1]], weights[edges[cell] : edges[cell + 1]]
        low, high, left, right = x[0], x[-1], w[0], w[-1] * (len(x) > 1)
        if len(x) > 2:
            total = mean = variance = third = 0.0
            scale = 1 / (high - low)
            for i in range(len(x)):
                total += w[i]
                mean += w[i] * (x[i] - low)
            mean = low + mean / total
            for i in range(len(x)):
                gap = (x[i] - mean) * scale
                variance += w[i] * gap * gap
                third += w[i] * gap * gap * gap
            lean = third / (2 * variance)
            reach = math.sqrt(lean * lean + variance / total)
            left, right = total * (1 + lean / reach) / 2, total * (1 - lean / reach) / 2
            low = max(mean + (lean - reach) / scale, low)
            high = min(mean + (lean + reach) / scale, high)
        pairs[0, 2 * cell], pairs[0, 2 * cell + 1] = low, high
        pairs[1, 2 * cell], pairs[1, 2 * cell + 1] = left, right
