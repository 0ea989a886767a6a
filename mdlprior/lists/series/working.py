"""The weighted least-squares problem that stands for the loss near one model."""

from typing import NamedTuple

import numpy as np

from mdlprior.data.table import Table
from mdlprior.distortions.loss import Loss, Response
from mdlprior.fitting.gaussian.grams import Gram
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.reduction import independent, reduce_table
from mdlprior.lists.series.factors import Products
from mdlprior.lists.series.pool import Pool
from mdlprior.runtime.arrays import Floats, slices
from mdlprior.runtime.workers import QUIET

BLOCK_CELLS = 2**18  # 2 MB, so that a block of terms stays in the cache.


class WorkingResponse(NamedTuple):
    x: Floats
    """Over (axis, row)."""
    counts: Floats
    response: Floats
    weights: Floats
    has_known_variance: bool

    @classmethod
    def at(cls, model: Pool, table: Table, loss: Loss) -> WorkingResponse:
        """Newton's working response and weights, at the mode of a model with all these terms."""
        x, response = np.asarray(table.columns.values), Response.of(table)
        y, counts, offset = response
        if loss.is_least_squares:
            return cls(x, counts, (y - offset) / np.ptp(y - offset), counts, False)
        table = model.table(table)
        reduction = reduce_table(table, QUIET)
        kept = reduction.norms > 0
        reduction = reduction.keeping(kept)
        pilot = np.flatnonzero(independent(reduction.columns))
        regression = Regression.of(table, kept, reduction, loss, pilot)
        objective = regression.objective(regression.loss.formula)
        slopes, curvatures = objective.derivatives(*regression.reference)
        typical = max(response.mean(np.abs(curvatures)), 1e-100)
        if loss.needs_pilot or not loss.has_one_minimum:
            curvatures = np.full(len(curvatures), typical)  # Row by row, they are erratic.
        curvatures = np.maximum(curvatures, 1e-3 * typical)
        f = regression.rows.predictor(*regression.reference) - offset
        weights = counts * curvatures / regression.flat.lam
        return cls(x, counts, f - slopes / curvatures, weights, True)

    def gram(self, products: Products) -> tuple[Gram, Floats]:
        """Also the weighted means of the terms, then of the response."""
        size = len(products.terms) + 2
        sums, shift = np.zeros((size, size)), None
        for rows in slices(len(self.counts), max(BLOCK_CELLS // size, 512)):
            block = np.empty((size, rows.stop - rows.start))
            products(self.x[:, rows], block[1:-1])
            block[-1] = self.response[rows]
            shift = block[1:].mean(axis=1) if shift is None else shift
            block[1:] -= shift[:, None]
            block[0] = 1
            block *= np.sqrt(self.weights[rows])
            sums += block @ block.T
        means = sums[0, 1:] / sums[0, 0]
        centred = sums[1:, 1:] - np.outer(means, sums[0, 1:])
        squares = None if self.has_known_variance else centred[-1, -1]
        return Gram(centred[:-1, :-1], centred[-1, :-1], squares, self.counts.sum()), means + shift
