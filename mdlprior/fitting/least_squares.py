"""Least-squares fits of a batch of models, each reusing the columns it shares with the last."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.reduction import DEPENDENT, Reduction
from mdlprior.runtime.arrays import PAD, Floats, Ints
from mdlprior.runtime.jit import kernel, routine


class Fits(NamedTuple):
    """Everything is in standard units, and 0 in the padding."""

    unexplained: Floats
    """ρ = RSS/TSS; infinite where the columns are dependent."""
    projections: Floats
    """The response's coordinates on the orthonormal basis Q, where X = QR."""
    inverses: Floats
    """R⁻¹ transposed, over (model, basis vector, column)."""

    @property
    def slopes(self) -> Floats:
        return np.einsum("kb,kbc->kc", self.projections, self.inverses)


def unexplained(reduction: Reduction, columns: Ints) -> Floats:
    """ρ for each padded row of columns."""
    return _fit(reduction, columns, 0).unexplained


def solve(reduction: Reduction, columns: Ints) -> Fits:
    return _fit(reduction, columns, len(columns))


def _fit(reduction: Reduction, columns: Ints, n_solved: int) -> Fits:
    width, length = columns.shape[1], len(reduction.response)
    fits = Fits(
        np.empty(len(columns)), np.zeros((n_solved, width)), np.zeros((n_solved, width, width))
    )
    residuals = np.empty((width + 1, length))
    residuals[0] = reduction.response
    work = _Work(np.empty((width, length)), residuals, np.empty(width), np.zeros((width, width)))
    _fit_each(reduction.columns, np.ascontiguousarray(columns), work, fits)
    return fits


class _Work(NamedTuple):
    basis: Floats
    residuals: Floats
    """The response's residual after each number of columns."""
    projections: Floats
    inverse: Floats


@routine
def dot(first: Floats, i: int, second: Floats, j: int, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += first[i, k] * second[j, k]
    return total


@kernel
def _fit_each(vectors: Floats, columns: Ints, work: _Work, fits: Fits) -> None:
    """Modified Gram–Schmidt, which is as accurate for least squares as Householder's QR."""
    basis, residuals, projections, inverse = work
    length, width, solving = vectors.shape[1], columns.shape[1], len(fits.inverses) > 0
    ready = 0
    for model in range(len(columns)):
        size = 0
        while size < ready and columns[model, size] == columns[model - 1, size]:
            size += 1
        independent = True
        while size < width and columns[model, size] != PAD:
            column = columns[model, size]
            for k in range(length):
                basis[size, k] = vectors[column, k]
            for c in range(size):
                inverse[size, c] = 0.0
            inverse[size, size] = 1.0
            for earlier in range(size):
                along = dot(basis, size, basis, earlier, length)
                for k in range(length):
                    basis[size, k] -= along * basis[earlier, k]
                for c in range(earlier + 1 if solving else 0):
                    inverse[size, c] -= along * inverse[earlier, c]
            norm = math.sqrt(dot(basis, size, basis, size, length))
            if norm <= DEPENDENT:
                independent = False
                break
            scale = 1 / norm
            projections[size] = along = dot(basis, size, residuals, size, length) * scale
            for k in range(length):
                basis[size, k] *= scale
                residuals[size + 1, k] = residuals[size, k] - along * basis[size, k]
            for c in range(size + 1):
                inverse[size, c] *= scale
            size += 1
        ready = size
        left = dot(residuals, size, residuals, size, length)
        fits.unexplained[model] = left if independent else np.inf
        for b in range(size if solving and independent else 0):
            fits.projections[model, b] = projections[b]
            for c in range(b + 1):
                fits.inverses[model, b, c] = inverse[b, c]
