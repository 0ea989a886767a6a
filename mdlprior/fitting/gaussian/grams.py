"""Least-squares problems from Gram matrices, as quick stand-ins for others."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mdlprior.fitting.gaussian.evidence import Evidence
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.gaussian.weights import LikelihoodWeights
from mdlprior.fitting.reduction import RESOLVED, Reduction
from mdlprior.fitting.space import Space
from mdlprior.runtime.arrays import Floats

_SURE = 1000  # So many times more rows than the signal needs make the noise variance a known one.


class Gram(NamedTuple):
    """The products of centred columns with each other, and with the response."""

    products: Floats
    pulls: Floats
    squares: float | None = None
    """The response's own. Without it, the noise variance is known to be 1."""
    n: float = math.inf

    @property
    def lengths(self) -> Floats:
        return np.sqrt(np.maximum(np.diagonal(self.products), 1e-100))

    def problem(
        self, space: Space, log_priors: Floats, gains: Floats, max_columns: int, price: float = 0
    ) -> GaussianProblem:
        """`gains` are prior variances over sampling variances. BIC and AIC give a `price`."""
        lengths, count = self.lengths, len(self.pulls)
        correlations = self.products / np.outer(lengths, lengths)
        factor, order, rank, _ = lapack.dpstrf(correlations, RESOLVED, lower=1)
        factor, order = np.tril(factor[:, :rank]), order - 1
        along = lapack.dtrtrs(factor[:rank], (self.pulls / lengths)[order[:rank]], lower=1)[0]
        explained, columns = along @ along, np.zeros((count, rank + 1))
        norms = np.linalg.norm(factor, axis=1, keepdims=True)
        columns[order, :-1] = factor / np.maximum(norms, 1e-100)
        n = rest = _SURE * (explained + _SURE)
        if self.squares is not None:
            n, rest = self.n, max(self.squares - explained, 0) + 10 * RESOLVED * self.squares
        response = np.append(along, math.sqrt(rest)) / math.sqrt(explained + rest)
        data = Reduction(columns, response, np.zeros(count), np.ones(count), 0, 1, n, True)
        costs = np.log1p(gains) / 2 if price == 0 else np.array([price])
        most = min(max_columns, rank)
        evidence = Evidence((n - 1) / 2, log_priors, costs, 1 / (1 + gains), RESOLVED, most, n, 0.0)
        return GaussianProblem(space, LikelihoodWeights(data, math.log(n) / 2, most), evidence)
