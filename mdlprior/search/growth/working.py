"""The weighted least-squares problem that stands for the loss near one model."""

from typing import NamedTuple

import numpy as np

from mdlprior.fitting.gaussian.grams import Gram
from mdlprior.models.series.factors import Products
from mdlprior.runtime.arrays import Floats, slices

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
