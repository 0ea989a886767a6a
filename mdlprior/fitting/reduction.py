"""Reduces the training rows to the few numbers that every least-squares fit needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from mdlprior.data.limits import check_reducible
from mdlprior.data.table import Table
from mdlprior.data.terms import Terms
from mdlprior.runtime.arrays import Flags, Floats, slices
from mdlprior.runtime.jit import kernel
from mdlprior.runtime.workers import Workers

DEPENDENT = 1e-7
"""A unit column this close to the span of others depends on them, as in R's `lm`."""

RESOLVED = 1e-12
"""A Gram matrix cannot tell a smaller squared distance from dependence."""

_EPS = float(np.finfo(float).eps)
ONLY_ROUNDING = 1e-13  # A column whose sd is a smaller share of its mean varies only by rounding.
_BLOCK_CELLS = 2**16  # A block of rows stays in cache.
_CHUNK_CELLS = 2**22  # A thread's piece of the rows: long enough to repay it, and short for Ctrl-C.
_GRAM_RCOND = 1e-6  # A Gram matrix squares the condition number; past this, QR takes over.


@dataclass(frozen=True)
class Reduction:
    """Vectors with the inner products of the centred columns and response, scaled to length 1.

    They are a triangular factor when there are many rows, and else the rows themselves.
    """

    columns: Floats
    """Over (column, dimension)."""
    response: Floats
    means: Floats
    norms: Floats
    """The centred columns' lengths, which are 0 for constants."""
    response_mean: float
    response_norm: float
    n: float
    is_triangular: bool

    def keeping(self, kept: Flags) -> Reduction:
        if kept.all():
            return self
        return replace(
            self, columns=self.columns[kept], means=self.means[kept], norms=self.norms[kept]
        )

    @cached_property
    def origin(self) -> Floats:
        """Where x = 0 lies, in standard units."""
        return -self.means / self.norms

    @cached_property
    def correlations(self) -> Floats:
        return self.columns @ self.response

    @property
    def max_columns(self) -> int:
        """The most that a model may have. With weights, the distinct rows may be fewer than n."""
        return min(math.floor(self.n - 2 + 1e-9), len(self.response) - 1)

    @property
    def least_rho(self) -> float:
        """No model leaves a smaller share of the variance than this."""
        return float(self.response[-1] ** 2) if self.is_triangular else 0.0

    @cached_property
    def floor(self) -> float:
        """The share of variance that rounding alone leaves, in the data and in the arithmetic."""
        if self.least_rho > 1e-8:  # No fit is near exact.
            slopes = np.zeros(len(self.means))
        elif self.is_triangular or self.columns.size <= 20_000:
            slopes = np.linalg.lstsq(self.columns.T, self.response, rcond=DEPENDENT)[0]
        else:
            slopes = self.correlations
        intercept = self.response_mean / self.response_norm
        stored = self.n * (intercept**2 + np.square(slopes * self.origin).sum())
        return float((64 * _EPS) ** 2 * (1 + slopes @ slopes) + (4 * _EPS) ** 2 * stored)


def reduce_table(table: Table, workers: Workers) -> Reduction:
    n_rows, n_columns = table.columns.n_rows, len(table.terms.column_names)
    is_tall = n_rows > (n_columns + 2 if n_columns < 500 else 2 * n_columns)
    check_reducible(n_rows, n_columns)
    rows = Blocks(table, centre_of(table))
    if is_tall:
        return of_triangle(rows.triangle(workers), rows.shift, table.n)
    with np.errstate(all="ignore"):
        block = rows.block(slice(0, rows.count))
    return _standardised(block[1:], block[0], rows.shift, table.n, is_triangular=False)


def of_triangle(factor: Floats, shift: Floats, n: float) -> Reduction:
    """From the upper factor of `Blocks`' rows."""
    vectors = np.ascontiguousarray(factor[:, 1:].T)
    return _standardised(vectors, factor[:, 0].copy(), shift, n, is_triangular=True)


def informative_columns(reduction: Reduction, terms: Terms, with_parents: bool) -> Flags:
    """The columns that vary, and that their own term does not already span.

    An interaction with an empty cell so keeps the columns that can be estimated.
    """
    kept = reduction.norms > 0
    spans_more = terms.columns.lengths + terms.borrowed.lengths + terms.parents.lengths > 1
    for t in np.flatnonzero(spans_more):
        beneath = terms.borrowed.row(t)
        if with_parents:
            beneath = np.union1d(beneath, terms.columns.take(terms.parents.row(t)).items)
        if not len(beneath) and terms.columns.lengths[t] == 1:
            continue
        ordered = np.concatenate([beneath, terms.columns.row(t)])
        adds = independent(reduction.columns[ordered])
        kept[ordered[len(beneath) :]] = adds[len(beneath) :]
    return kept


def independent(vectors: Floats) -> Flags:
    """Whether each vector adds to the span of those before it."""
    basis, flags = np.empty_like(vectors), np.zeros(len(vectors), dtype=bool)
    for i, vector in enumerate(vectors):
        earlier = basis[: flags.sum()]
        for _ in range(2):  # The second pass restores orthogonality.
            vector = vector - (earlier @ vector) @ earlier
        if (length := np.linalg.norm(vector)) > DEPENDENT:
            basis[len(earlier)], flags[i] = vector / length, True
    return flags


def centre_of(table: Table) -> Floats:
    """Values from the columns and the response. Shifting by them turns a constant into zeros."""
    spread = slice(0, None, max(table.columns.n_rows // 3, 1))
    probes = table.columns.matrix(spread, np.zeros(len(table.terms.column_names)))
    response = table.response[spread] - (0 if table.offset is None else table.offset[spread])
    first, second, third = np.vstack([probes, response]).T[[0, len(response) // 2, -1]]
    return np.clip(first, np.minimum(second, third), np.maximum(second, third))


class Blocks:
    """Blocks of [1, columns, response], shifted to near their centre and weighted."""

    def __init__(self, table: Table, shift: Floats) -> None:
        self.table, self.shift = table, shift
        self.count, self.width = table.columns.n_rows, len(shift) + 1
        self.response = table.response if table.offset is None else table.response - table.offset

    def block(self, rows: slice) -> Floats:
        block = np.empty((self.width, rows.stop - rows.start))
        block[0] = 1
        self.table.columns.subtract(rows, self.shift[:-1], block[1:-1])
        np.subtract(self.response[rows], self.shift[-1], out=block[-1])
        if self.table.weights is not None:
            block *= np.sqrt(self.table.weights[rows])
        return block

    @np.errstate(all="ignore")
    def triangle(self, workers: Workers) -> Floats:
        """The upper factor of all the rows."""
        everything, factor = slice(0, self.count), None
        if self.count * self.width > _BLOCK_CELLS:
            chunks = self._pieces(everything, _CHUNK_CELLS)
            grams = workers.local().map(self._gram, chunks, len(chunks), "Reading rows")
            factor = _cholesky(sum(grams, np.zeros((self.width, self.width))))
        if factor is None:
            factor = np.zeros((self.width, self.width), order="F")
            blocks = self._pieces(everything, _BLOCK_CELLS)
            panel = min(self.width, max(4, self.width // 16), 64)
            for piece in workers.track(iter(blocks), len(blocks), "Reading rows"):
                factor = lapack.dtpqrt(0, panel, factor, self.block(piece).T, 1, 1)[0]
        return factor

    def _pieces(self, rows: slice, cells: int) -> list[slice]:
        parts = slices(rows.stop - rows.start, max(cells // self.width, 512))
        return [slice(rows.start + part.start, rows.start + part.stop) for part in parts]

    def _gram(self, chunk: slice) -> Floats:
        gram = np.zeros((self.width, self.width))
        with np.errstate(all="ignore"):
            for piece in self._pieces(chunk, _BLOCK_CELLS):
                block = self.block(piece)
                gram += block @ block.T
        return gram


def _cholesky(gram: Floats) -> Floats | None:
    """The upper factor, or None where it would not be accurate."""
    scales = np.sqrt(np.diag(gram))
    if not np.all((scales > 1e-140) & (scales < 1e140)):
        return None
    scaled = gram / np.outer(scales, scales)
    factor, failed = lapack.dpotrf(scaled)
    if failed or lapack.dpocon(factor, np.abs(scaled).sum(axis=0).max())[0] < _GRAM_RCOND:
        return None
    return factor * scales


def _standardised(
    vectors: Floats, ones: Floats, shift: Floats, n: float, is_triangular: bool
) -> Reduction:
    """Centre and scale in place, given the vector that stands for the constant 1."""
    means, norms = shift.copy(), np.empty(len(vectors))
    with np.errstate(all="ignore"):
        _centre_and_scale(vectors, ones, n, means, norms)
    if not np.isfinite(norms).all():
        raise ValueError("The data hold numbers too large to add up. Rescale them.")
    vectors = np.ascontiguousarray(vectors[:, int(is_triangular) :])
    return Reduction(
        vectors[:-1], vectors[-1], means[:-1], norms[:-1], means[-1], norms[-1], n, is_triangular
    )


@kernel
def _centre_and_scale(
    vectors: Floats, ones: Floats, n: float, means: Floats, lengths: Floats
) -> None:
    """Add each vector's mean to `means`. A constant gets length 0."""
    for j in range(len(vectors)):
        vector, along, size, squares = vectors[j], 0.0, 0.0, 0.0
        for i in range(len(ones)):
            along += vector[i] * ones[i]
            size += abs(vector[i])
        unit = 1 / size if size > 0 else 0.0  # Squares in this unit neither overflow nor vanish.
        for i in range(len(ones)):
            vector[i] = (vector[i] - along / n * ones[i]) * unit
        for i in range(len(ones)):
            squares += vector[i] * vector[i]
        means[j] += along / n
        is_constant = math.sqrt(squares / n) * size <= ONLY_ROUNDING * abs(means[j])
        lengths[j] = 0.0 if is_constant else math.sqrt(squares) * size
        scale = 0.0 if is_constant else 1 / math.sqrt(squares)
        for i in range(len(ones)):
            vector[i] *= scale
