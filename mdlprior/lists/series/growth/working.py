"""The weighted least-squares problem that stands for the loss near one model."""

from typing import NamedTuple

import numpy as np

from mdlprior.data.table import Table
from mdlprior.distortions.loss import Loss, Response
from mdlprior.fitting.gaussian.grams import Gram
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.reduction import independent, reduce_table
from mdlprior.lists.series.dictionary import Dictionary
from mdlprior.lists.series.factors import Products
from mdlprior.lists.series.pool import Pool
from mdlprior.runtime.arrays import Floats, Ints, slices
from mdlprior.runtime.workers import QUIET

BLOCK_CELLS = 2**18


class Working(NamedTuple):
    x: Floats
    """Over (axis, row)."""
    counts: Floats
    response: Floats
    weights: Floats
    has_known_variance: bool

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


class Linearisation(NamedTuple):
    table: Table
    loss: Loss
    x: Floats
    response: Response

    @classmethod
    def of(cls, table: Table, loss: Loss) -> Linearisation:
        return cls(table, loss, np.ascontiguousarray(table.columns.values), Response.of(table))

    def at(self, dictionary: Dictionary, model: Ints) -> Working:
        """Newton's working response and weights, at a model's mode."""
        values, counts, offset = self.response
        if self.loss.is_least_squares:
            return Working(
                self.x, counts, (values - offset) / np.ptp(values - offset), counts, False
            )
        table = Pool(dictionary, model).table(self.table)
        reduction = reduce_table(table, QUIET)
        kept = reduction.norms > 0
        reduction = reduction.keeping(kept)
        pilot = np.flatnonzero(independent(reduction.columns))
        regression = Regression.of(table, kept, reduction, self.loss, pilot)
        columns, params = regression.reference
        slopes, curvatures = regression.objective(regression.loss.formula).derivatives(
            columns, params
        )
        typical = max(self.response.mean(np.abs(curvatures)), 1e-100)
        if self.loss.needs_pilot or not self.loss.has_one_minimum:
            curvatures = np.full(len(curvatures), typical)  # Row by row, they are erratic.
        curvatures = np.maximum(curvatures, 1e-3 * typical)
        f = regression.rows.predictor(columns, params) - offset
        return Working(
            self.x, counts, f - slopes / curvatures, counts * curvatures / regression.flat.lam, True
        )
