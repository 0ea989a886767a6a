"""A costly function of one variable, tabulated for calls on many points."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import kernel

MANY_POINTS = 2**14  # A table costs thousands of values, so fewer points would not repay it.
_NODES = (1 - 1e-9) * chebyshev.chebpts2(10)  # Just inside, as the function may jump at a break.
_TO_POWERS = np.linalg.inv(polynomial.polyvander(_NODES, len(_NODES) - 1)).T
_TO_LAST_TERMS = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1)).T[:, -2:]
# A bad cell is cut in so many parts, so many times, which bounds the cost of a kink or a pole.
_PARTS, _ROUNDS, _MOST_CELLS = 4, 6, 2**12
_BLOCK = 2**14  # Points in one call of the function, which bounds its temporary arrays.


class Interpolant:
    """Polynomials in cells that are cut until they suffice. Elsewhere the function serves."""

    def __init__(
        self,
        function: Callable[[Floats], Floats],
        breaks: Floats,
        tolerance: float,
        is_inverse: bool = False,
    ) -> None:
        """The tolerance is relative to values above 1; or for an inverse, to a cell's range."""
        self.function, self.breaks = function, breaks
        self.tolerance, self.is_inverse = tolerance, is_inverse

    def __call__(self, x: Floats) -> Floats:
        if len(x) < MANY_POINTS:
            return self.function(x)
        values = np.empty(len(x))
        _evaluate(*self._table, np.ascontiguousarray(x), values)
        missed = np.flatnonzero(np.isnan(values))
        values[missed] = self._exact(x[missed])
        return values

    def _exact(self, x: Floats) -> Floats:
        blocks = (self.function(x[start : start + _BLOCK]) for start in range(0, len(x), _BLOCK))
        return np.concatenate([x[:0], *blocks])

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        """Each cell's start; and its middle, its scale and its coefficients, which may be NaN."""
        lows, highs, starts, rows = self.breaks[:-1], self.breaks[1:], [], []
        for turn in range(_ROUNDS + 1):
            middles, halves = (lows + highs) / 2, (highs - lows) / 2
            values = self._exact((middles[:, None] + halves[:, None] * _NODES).ravel())
            values = values.reshape(len(lows), len(_NODES))
            with np.errstate(all="ignore"):
                first = values[:, :1]
                errors = np.abs((values - first) @ _TO_LAST_TERMS).sum(axis=1)
                sizes = np.abs(values).min(axis=1)
                scales = np.ptp(values, axis=1) if self.is_inverse else np.maximum(sizes, 1)
                is_good = (errors <= self.tolerance * scales + 2e-15 * sizes) & (errors < np.inf)
                table = np.column_stack([middles, 1 / halves, (values - first) @ _TO_POWERS])
                table[:, 2] += np.where(is_good, first[:, 0], np.nan)
            is_cut = ~is_good & np.isfinite(values).any(axis=1)
            is_cut &= turn < _ROUNDS and _PARTS * is_cut.sum() <= _MOST_CELLS
            starts.append(lows[~is_cut])
            rows.append(table[~is_cut])
            if not is_cut.any():
                break
            edges = np.linspace(lows[is_cut], highs[is_cut], _PARTS + 1)
            lows, highs = edges[:-1].ravel(), edges[1:].ravel()
        ends = np.array([-np.inf, self.breaks[-1]])
        edges = np.concatenate([ends, *starts])
        table = np.vstack([np.full((2, table.shape[1]), np.nan), *rows])
        order = np.argsort(edges, kind="stable")
        padding = np.full(2 ** len(edges).bit_length() - len(edges), np.nan)
        return np.append(edges[order], padding), table[order]


@kernel
def _evaluate(starts: Floats, table: Floats, x: Floats, out: Floats) -> None:
    """A block's binary searches go in step, so that none waits on memory or on a branch."""
    for first in range(0, len(x), 256):
        points, cells = x[first : first + 256], out[first : first + 256].view(np.uint64)
        for i in range(len(points)):
            cells[i] = 0
        step = np.uint64(len(starts) // 2)
        while step:
            for i in range(len(points)):
                cells[i] += step * np.uint64(starts[cells[i] + step] <= points[i])
            step >>= np.uint64(1)
        for i in range(len(points)):
            row = table[cells[i]]
            t, value = (points[i] - row[0]) * row[1], row[11]
            for k in range(10, 1, -1):
                value = value * t + row[k]
            out[first + i] = value
