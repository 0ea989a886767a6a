"""Least-squares fits of many models, each reusing the leading columns it shares with the last."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.reduction import DEPENDENT, Reduction
from mdlprior.runtime.arrays import PAD, Floats, Ints, lookup, tidy
from mdlprior.runtime.jit import kernel, routine

RHO_ONLY, SLOPES, INVERSES = range(3)
"""How much of each fit to work out."""

_WORTH_ARRANGING = 20  # With fewer columns, sorting the models costs more than sharing saves.
_HOPELESS = 1e-13  # What is left of a column so near the span of others is rounding alone.


class LeastSquaresFits(NamedTuple):
    """Everything is in standard units, and 0 in the padding."""

    unexplained: Floats
    """ρ = RSS/TSS; infinite where the columns are dependent."""
    slopes: Floats
    """Over (model, column), with the fit at x = 0 as a last column."""
    leverages: Floats
    """For each of those, the variance over σ²."""
    projections: Floats
    """The response's coordinates on the orthonormal basis Q, where X = QR."""
    inverses: Floats
    """R⁻¹ transposed, over (model, basis vector, column)."""


class Fitter(NamedTuple):
    """The last model's fit, kept for each number of its leading columns."""

    vectors: Floats
    origin: Floats
    columns: Ints
    basis: Floats
    inverse: Floats
    projections: Floats
    residuals: Floats
    slopes: Floats
    leverages: Floats
    detail: int
    dependent: float

    @classmethod
    def of(cls, reduction: Reduction, width: int, detail: int, judging: bool = False) -> Fitter:
        """Dependence hangs a little on the columns' order. So only a fit for ρ alone, or one
        that is `judging`, is strict, and a model that has passed can be fitted again in any order.
        """
        length = len(reduction.response)
        residuals = np.empty((width + 1, length))
        residuals[0] = reduction.response
        return cls(
            reduction.columns,
            reduction.origin,
            np.full(width + 1, PAD),
            np.empty((width, length)),
            np.zeros((width, width)),
            np.empty(width),
            residuals,
            np.zeros((width + 1, width + 1)),
            np.zeros((width + 1, width + 1)),
            detail,
            DEPENDENT if judging or detail == RHO_ONLY else _HOPELESS,
        )

    def fit(self, columns: Ints) -> LeastSquaresFits:
        """Fit each padded row of columns."""
        count, width = columns.shape
        solved, inverted = count * (self.detail >= SLOPES), count * (self.detail >= INVERSES)
        fits = LeastSquaresFits(
            np.empty(count),
            np.zeros((solved, width + 1)),
            np.zeros((solved, width + 1)),
            np.zeros((inverted, width)),
            np.zeros((inverted, width, width)),
        )
        _fit_each(self, np.ascontiguousarray(columns), fits)
        return fits


def solve(reduction: Reduction, columns: Ints, judging: bool = False) -> LeastSquaresFits:
    return Fitter.of(reduction, columns.shape[1], INVERSES, judging).fit(columns)


def symmetric_roots(inverses: Floats) -> tuple[Floats, Floats]:
    """The rotations from each fit's basis Q to Löwdin's X(XᵀX)^−½, and (XᵀX)^−½ itself."""
    is_padding = np.diagonal(inverses, axis1=1, axis2=2) == 0
    padded = inverses + np.eye(inverses.shape[1]) * is_padding[..., None]
    left, values, right = np.linalg.svd(padded)
    return left @ right, (right.transpose(0, 2, 1) * values[:, None, :]) @ right


def arrange(columns: Ints) -> tuple[Ints, Ints]:
    """An order for the models, and their columns in that order, under which fits share the most."""
    if columns.shape[1] < _WORTH_ARRANGING or len(columns) == 1:
        return np.arange(len(columns)), columns
    commonest = np.argsort(-np.bincount(columns[columns != PAD]), kind="stable")
    ranks = tidy(lookup(np.argsort(commonest), columns, PAD))
    order = np.argsort(ranks.astype(">u4").view(f"V{4 * ranks.shape[1]}").ravel())
    return order, lookup(commonest, ranks[order], PAD)


@routine
def dot(first: Floats, i: int, second: Floats, j: int, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += first[i, k] * second[j, k]
    return total


@kernel
def _fit_each(fitter: Fitter, columns: Ints, fits: LeastSquaresFits) -> None:
    """Modified Gram–Schmidt, which is as accurate for least squares as Householder's QR."""
    vectors, origin, held, basis, inverse, projections, residuals, slopes, leverages, detail = (
        fitter[:-1]
    )
    length, width = vectors.shape[1], columns.shape[1]
    for model in range(len(columns)):
        size, is_independent = 0, True
        while size < width and held[size] != PAD and columns[model, size] == held[size]:
            size += 1
        while size < width and columns[model, size] != PAD:
            column, held[size] = columns[model, size], PAD
            for k in range(length):
                basis[size, k] = vectors[column, k]
            for c in range(size + 1):
                inverse[size, c] = c == size
            for earlier in range(size):
                along = dot(basis, size, basis, earlier, length)
                for k in range(length):
                    basis[size, k] -= along * basis[earlier, k]
                for c in range(earlier + 1 if detail >= SLOPES else 0):
                    inverse[size, c] -= along * inverse[earlier, c]
            norm = math.sqrt(dot(basis, size, basis, size, length))
            if norm <= fitter.dependent:
                is_independent = False
                break
            held[size], held[size + 1], scale = column, PAD, 1 / norm
            projections[size] = along = dot(basis, size, residuals, size, length) * scale
            for k in range(length):
                basis[size, k] *= scale
                residuals[size + 1, k] = residuals[size, k] - along * basis[size, k]
            at_origin = 0.0
            for c in range(size + 1 if detail >= SLOPES else 0):
                inverse[size, c] = entry = inverse[size, c] * scale
                at_origin += entry * origin[held[c]]
                slopes[size + 1, c] = slopes[size, c] + entry * along
                leverages[size + 1, c] = leverages[size, c] + entry * entry
            slopes[size + 1, -1] = slopes[size, -1] + at_origin * along
            leverages[size + 1, -1] = leverages[size, -1] + at_origin * at_origin
            size += 1

        left = dot(residuals, size, residuals, size, length)
        fits.unexplained[model] = left if is_independent else np.inf
        for c in range(-1, size if is_independent and detail >= SLOPES else -1):
            fits.slopes[model, c], fits.leverages[model, c] = slopes[size, c], leverages[size, c]
        for b in range(size if is_independent and detail >= INVERSES else 0):
            fits.projections[model, b] = projections[b]
            for c in range(b + 1):
                fits.inverses[model, b, c] = inverse[b, c]
