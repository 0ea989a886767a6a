"""Sums over the rows, for many models at once: the loss, its gradient and its Hessian."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdlprior.distortions.custom import Callback, Given
from mdlprior.distortions.loss import Formula, terms
from mdlprior.fitting.newton.rows import INTERCEPT, LOG_SIGMA, SLOPES, Rows
from mdlprior.runtime.arrays import PAD, Floats, Ints, slices
from mdlprior.runtime.jit import inlined, kernel
from mdlprior.runtime.vectors import LANES, Vector, load, new_array, store, total

_TILE = 16  # So many vectors of rows stay in cache, while every model of a batch reads them.
_SLOPE, _CURVATURE, _CROSS, _WEIGHTED = range(
    0, 4 * _TILE, _TILE
)  # Where each starts in the work array.
_CALLBACK_CELLS = 2**14


class Sums(NamedTuple):
    """Over the models, then their parameters. Only the Hessians' lower triangles are filled."""

    loss: Floats
    gradient: Floats
    hessian: Floats

    @classmethod
    def empty(cls, count: int, width: int) -> Sums:
        size = SLOPES + width
        return cls(np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size)))


@dataclass(frozen=True)
class Objective:
    """One loss on the training rows. Models are padded rows of columns."""

    rows: Rows
    formula: Formula
    has_sigma: bool = False

    def measure(self, columns: Ints, params: Floats, active: Ints, sums: Sums) -> None:
        """Fill in the sums of the active models."""
        work = sums_work()
        if not isinstance(self.formula, Callback):
            add_sums(self.formula, self.rows, columns, params, active, self.has_sigma, sums, work)
            return
        for part in slices(len(active), _CALLBACK_CELLS // self.rows.n_rows):
            given = self._given(columns[active[part]], params[active[part]])
            add_sums(given, self.rows, columns, params, active[part], self.has_sigma, sums, work)

    def losses(self, columns: Ints, params: Floats) -> Floats:
        """The loss over (model, point), from parameters over (model, point, parameter)."""
        losses = np.zeros(params.shape[:2])
        if not isinstance(self.formula, Callback):
            add_losses(self.formula, self.rows, columns, np.ascontiguousarray(params), losses)
            return losses
        (values, weights, _), room = self.rows.response, 8 * _CALLBACK_CELLS // self.rows.n_rows
        for models in slices(len(params), room // params.shape[1]):
            for points in slices(params.shape[1], room):
                some = params[models, points]
                f = self.rows.predictors(columns[models], some)
                losses[models, points] = self.formula.values(values, f, some[..., :1]) @ weights
        return losses

    def derivatives(self, columns: Ints, params: Floats) -> Floats:
        """For one model, each row's d_f and d_ff."""
        formula, out = self.formula, np.empty((2, len(self.rows.values)))
        if isinstance(formula, Callback):
            formula = self._given(columns[None], params[None])
        _derivatives(formula, self.rows, columns[None], params, out)
        return out[:, : self.rows.n_rows]

    def _given(self, columns: Ints, params: Floats) -> Given:
        f = self.rows.predictors(columns, params[:, None])[:, 0]
        found = self.formula.derivatives(self.rows.response.values, f, params[:, :1])
        parts = np.zeros((6, len(params), len(self.rows.values)))
        parts[: len(found), :, : self.rows.n_rows] = found
        return Given(parts)


def sums_work() -> Floats:
    return new_array(4 * _TILE, LANES)


@inlined
def _size(columns: Ints, model: int) -> int:
    size = 0
    for c in range(columns.shape[1]):
        size += columns[model, c] != PAD
    return size


@inlined
def _start(rows: Rows, columns: Ints, model: int, parameter: int) -> int:
    """Where a parameter's column starts, in vectors."""
    column = len(rows.columns) - 1 if parameter == INTERCEPT else columns[model, parameter - SLOPES]
    return column * (rows.columns.shape[1] // LANES)


@inlined
def _predictor(rows: Rows, columns: Ints, model: int, size: int, params: Floats, b: int) -> Vector:
    f, stride = load(rows.offset, b) + params[INTERCEPT], rows.columns.shape[1] // LANES
    for c in range(size):
        f = f + load(rows.columns, columns[model, c] * stride + b) * params[SLOPES + c]
    return f


@kernel
def add_sums(
    formula: Formula,
    rows: Rows,
    columns: Ints,
    params: Floats,
    active: Ints,
    has_sigma: bool,
    sums: Sums,
    work: Floats,
) -> None:
    n_vectors, zero = len(rows.values) // LANES, load(rows.weights, 0) * 0.0
    for first in range(0, n_vectors, _TILE):
        length = min(_TILE, n_vectors - first)
        for turn in range(len(active)):
            model = active[turn]
            size, own = _size(columns, model), params[model]
            gradient, hessian = sums.gradient[model], sums.hessian[model]
            if first == 0:
                sums.loss[model] = 0.0
                for i in range(SLOPES + size):
                    gradient[i] = 0.0
                    for j in range(i + 1):
                        hessian[i, j] = 0.0

            loss = by_sigma = by_sigma_twice = zero
            for k in range(length):
                b = first + k
                f = _predictor(rows, columns, model, size, own, b)
                d = terms(formula, load(rows.values, b), f, own[LOG_SIGMA], turn * n_vectors + b)
                weight = load(rows.weights, b)
                loss = loss + weight * d[0]
                store(work, _SLOPE + k, weight * d[1])
                store(work, _CURVATURE + k, weight * d[2])
                if has_sigma:
                    by_sigma = by_sigma + weight * d[3]
                    by_sigma_twice = by_sigma_twice + weight * d[4]
                    store(work, _CROSS + k, weight * d[5])
            sums.loss[model] += total(loss)
            gradient[LOG_SIGMA] += total(by_sigma)
            hessian[LOG_SIGMA, LOG_SIGMA] += total(by_sigma_twice)

            for i in range(INTERCEPT, SLOPES + size):
                start, along, square = _start(rows, columns, model, i) + first, zero, zero
                for k in range(length):
                    x = load(rows.columns, start + k)
                    weighted = x * load(work, _CURVATURE + k)
                    store(work, _WEIGHTED + k, weighted)
                    along, square = along + x * load(work, _SLOPE + k), square + x * weighted
                gradient[i] += total(along)
                hessian[i, i] += total(square)
                if has_sigma:
                    along = zero
                    for k in range(length):
                        along = along + load(rows.columns, start + k) * load(work, _CROSS + k)
                    hessian[i, LOG_SIGMA] += total(along)
                for j in range(INTERCEPT, i, 2):
                    left = _start(rows, columns, model, j) + first
                    right = _start(rows, columns, model, j + 1) + first
                    one = other = zero
                    for k in range(length):
                        weighted = load(work, _WEIGHTED + k)
                        one = one + weighted * load(rows.columns, left + k)
                        other = other + weighted * load(rows.columns, right + k)
                    hessian[i, j] += total(one)
                    if j + 1 < i:
                        hessian[i, j + 1] += total(other)


@kernel
def add_losses(formula: Formula, rows: Rows, columns: Ints, params: Floats, losses: Floats) -> None:
    n_vectors = len(rows.values) // LANES
    for first in range(0, n_vectors, _TILE):
        for model in range(len(params)):
            size = _size(columns, model)
            for point in range(params.shape[1]):
                own, loss = params[model, point], load(rows.weights, 0) * 0.0
                for b in range(first, min(first + _TILE, n_vectors)):
                    f = _predictor(rows, columns, model, size, own, b)
                    d = terms(formula, load(rows.values, b), f, own[LOG_SIGMA], b)
                    loss = loss + load(rows.weights, b) * d[0]
                losses[model, point] += total(loss)


@kernel
def _derivatives(formula: Formula, rows: Rows, columns: Ints, params: Floats, out: Floats) -> None:
    for b in range(len(rows.values) // LANES):
        f = _predictor(rows, columns, 0, _size(columns, 0), params, b)
        d = terms(formula, load(rows.values, b), f, params[LOG_SIGMA], b)
        store(out[0], b, d[1])
        store(out[1], b, d[2])
