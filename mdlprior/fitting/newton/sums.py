"""Sums over the rows, for many models at once: the loss, its gradient and its Hessian."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from mdlprior.distortions.custom import Callback, Given
from mdlprior.distortions.formula import (
    ONE_PREDICTOR,
    Layout,
    LossFormula,
    Vectors,
    counts,
    derivatives,
    layout_of,
    starts,
)
from mdlprior.distortions.loss import is_compiled
from mdlprior.fitting.newton.rows import Rows
from mdlprior.runtime.arrays import PAD, Floats, Ints, slices
from mdlprior.runtime.jit import anywhere, inlined, kernel
from mdlprior.runtime.vectors import LANES, Vector, load, new_array, store, total

_TILE = 16  # So many vectors of rows stay in cache, while every model of a batch reads them.
_CALLBACK_CELLS = 2**14  # Enough to hide the cost of a NumPy call, and few enough to stay in cache.


class Sums(NamedTuple):
    """Over the models, then their parameters. Only the Hessians' lower triangles are filled."""

    loss: Floats
    gradient: Floats
    hessian: Floats
    layout: Layout

    @classmethod
    def empty(cls, count: int, width: int, layout: Layout = ONE_PREDICTOR) -> Sums:
        size = layout.size(width)
        return cls(np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size)), layout)


@dataclass(frozen=True)
class Objective:
    """One loss on the training rows. Models are padded rows of columns."""

    rows: Rows
    formula: LossFormula
    has_sigma: bool = False
    """If not, the other parameters are idle, and their sums are left at 0."""

    def measure(self, columns: Ints, params: Floats, active: Ints, sums: Sums) -> None:
        """Fill in the sums of the active models."""
        work, parts = sums_work(sums.layout), [active]
        if not is_compiled(self.formula):
            parts = [active[s] for s in slices(len(active), _CALLBACK_CELLS // self.rows.n_rows)]
        for part in parts:
            formula = self._for_kernel(columns, params, part)
            add_sums(formula, self.rows, columns, params, part, self.has_sigma, sums, work)

    def losses(self, columns: Ints, params: Floats) -> Floats:
        """The loss over (model, point), from parameters over (model, point, parameter)."""
        formula, losses = self.formula, np.zeros(params.shape[:2])
        if is_compiled(formula):
            params = np.ascontiguousarray(params)
            add_losses(formula, self.rows, columns, params, losses, layout_of(formula))
            return losses
        (y, weights, _), room = self.rows.response, 8 * _CALLBACK_CELLS // self.rows.n_rows
        for models in slices(len(params), room // params.shape[1]):
            for points in slices(params.shape[1], room):
                some = params[models, points]
                f = self.rows.predictors(columns[models], some)
                values = cast(Callback, formula).values(y, f, some[..., :1])
                losses[models, points] = values @ weights
        return losses

    def derivatives(self, columns: Ints, params: Floats) -> Floats:
        """For one model, each row's d_f and d_ff."""
        layout, formula = (
            layout_of(self.formula),
            self._for_kernel(columns[None], params[None], [0]),
        )
        out = np.empty((starts(layout)[2] - 1, len(self.rows.values)))
        _by_row(formula, self.rows, columns, params, layout, out)
        return out[:, : self.rows.n_rows]

    def _for_kernel(self, columns: Ints, params: Floats, models: Ints | list[int]) -> LossFormula:
        """The formula, or what a callback gives for these models."""
        if is_compiled(self.formula):
            return self.formula
        callback, own = cast(Callback, self.formula), params[models]
        f = self.rows.predictors(columns[models], own[:, None])[:, 0]
        found = callback.differences(self.rows.response.values, f, own[:, :1])
        parts = np.zeros((6, len(own), len(self.rows.values)))
        parts[: len(found), :, : self.rows.n_rows] = found
        return Given(parts)


def sums_work(layout: Layout = ONE_PREDICTOR) -> Floats:
    """A tile for each derivative. The loss's own holds a column times the curvature."""
    return new_array(starts(layout)[-1] * _TILE, LANES)


@inlined
def _width(columns: Ints) -> int:
    width = 0
    for c in range(len(columns)):
        width += columns[c] != PAD
    return width


@inlined
def _start(rows: Rows, columns: Ints, c: int) -> int:
    """Where a model's column starts, in vectors. Its column 0 is the intercept's."""
    return (columns[c - 1] if c else len(rows.columns) - 1) * (rows.columns.shape[1] // LANES)


@anywhere
def _predictors(
    rows: Rows, columns: Ints, params: Floats, intercepts: tuple[int, ...], count: int, b: int
) -> Vectors:
    """Those that have these intercepts, of `count` in all. Recursion builds the tuple."""
    f, stride = load(rows.offset, b) + params[intercepts[0]], rows.columns.shape[1] // LANES
    for c in range(len(columns)):
        f = (
            f
            + load(rows.columns, columns[c] * stride + b) * params[intercepts[0] + count * (c + 1)]
        )
    if len(intercepts) == 1:
        return (f,)
    return (f,) + _predictors(rows, columns, params, intercepts[1:], count, b)  # noqa: RUF005


@kernel
def add_sums(
    formula: LossFormula,
    rows: Rows,
    columns: Ints,
    params: Floats,
    active: Ints,
    has_sigma: bool,
    sums: Sums,
    work: Floats,
) -> None:
    n_vectors, zero = len(rows.values) // LANES, load(rows.weights, 0) * 0.0
    intercepts, n_others = sums.layout.intercepts, len(sums.layout.others)
    d_f, d_ff, d_s, d_ss, d_fs, end = starts(sums.layout)
    for first in range(0, n_vectors, _TILE):
        length = min(_TILE, n_vectors - first)
        for turn in range(len(active)):
            model = active[turn]
            held, own = columns[model, : _width(columns[model])], params[model]
            if first == 0:
                sums.loss[model] = 0.0
                for i in range(n_others + len(intercepts) * (1 + len(held))):
                    sums.gradient[model, i] = 0.0
                    for j in range(i + 1):
                        sums.hessian[model, i, j] = 0.0

            loss = zero
            for i in range(d_s, d_fs if has_sigma else d_s):
                store(work, i * _TILE, zero)
            for v in range(length):
                b = first + v
                f = _predictors(rows, held, own, intercepts, len(intercepts), b)
                d = derivatives(formula, load(rows.values, b), f, own, turn * n_vectors + b)
                weight = load(rows.weights, b)
                loss = loss + weight * d[0]
                _keep(work, d, weight, d_f, d_ff, v)
                _keep(work, d, weight, d_ff, d_s, v)
                if has_sigma:
                    _accumulate(work, d, weight, d_s, d_ss)
                    _accumulate(work, d, weight, d_ss, d_fs)
                    _keep(work, d, weight, d_fs, end, v)
            sums.loss[model] += total(loss)
            if has_sigma:
                _add_others(rows, held, first, length, work, sums, model)
            _add_products(rows, held, first, length, work, sums, model)


@anywhere
def _keep(work: Floats, d: Vectors, weight: Vector, start: int, stop: int, v: int) -> None:
    for i in range(start, stop):
        store(work, i * _TILE + v, weight * d[i])


@anywhere
def _accumulate(work: Floats, d: Vectors, weight: Vector, start: int, stop: int) -> None:
    for i in range(start, stop):
        store(work, i * _TILE, load(work, i * _TILE) + weight * d[i])


@anywhere
def _add_others(
    rows: Rows, held: Ints, first: int, length: int, work: Floats, sums: Sums, model: int
) -> None:
    """One tile's share of the sums that involve the other parameters."""
    layout, gradient, hessian = sums.layout, sums.gradient[model], sums.hessian[model]
    n_others, n_predictors, _ = counts(layout)
    _, _, d_s, d_ss, d_fs, _ = starts(layout)
    for j in range(n_others):
        gradient[j] += total(load(work, (d_s + j) * _TILE))
        for i in range(j + 1):
            hessian[j, i] += total(load(work, (d_ss + j * (j + 1) // 2 + i) * _TILE))
        for c in range(len(held) + 1):
            start = _start(rows, held, c) + first
            for k in range(n_predictors):
                cross, along = (d_fs + k * n_others + j) * _TILE, load(rows.weights, 0) * 0.0
                for v in range(length):
                    along = along + load(rows.columns, start + v) * load(work, cross + v)
                hessian[n_others + c * n_predictors + k, j] += total(along)


@anywhere
def _add_products(
    rows: Rows, held: Ints, first: int, length: int, work: Floats, sums: Sums, model: int
) -> None:
    """Its share of those for the intercepts and slopes, a pair of predictors at a time."""
    layout, gradient, hessian = sums.layout, sums.gradient[model], sums.hessian[model]
    n_others, n_predictors, _ = counts(layout)
    (d_f, d_ff, _, _, _, _), zero = starts(layout), load(rows.weights, 0) * 0.0
    for k in range(n_predictors):
        for h in range(k + 1):
            slope, curvature = (d_f + k) * _TILE, (d_ff + k * (k + 1) // 2 + h) * _TILE
            for c in range(len(held) + 1):
                start, along, square = _start(rows, held, c) + first, zero, zero
                for v in range(length):
                    x = load(rows.columns, start + v)
                    weighted = x * load(work, curvature + v)
                    store(work, v, weighted)
                    along, square = along + x * load(work, slope + v), square + x * weighted
                i = n_others + c * n_predictors
                if h == k:
                    gradient[i + k] += total(along)
                hessian[i + k, i + h] += total(square)
                for earlier in range(0, c, 2):
                    left = _start(rows, held, earlier) + first
                    right = _start(rows, held, earlier + 1) + first
                    one = other = zero
                    for v in range(length):
                        weighted = load(work, v)
                        one = one + weighted * load(rows.columns, left + v)
                        other = other + weighted * load(rows.columns, right + v)
                    j = n_others + earlier * n_predictors
                    _add_pair(hessian, i, j, k, h, total(one))
                    if earlier + 1 < c:
                        _add_pair(hessian, i, j + n_predictors, k, h, total(other))


@inlined
def _add_pair(hessian: Floats, i: int, j: int, k: int, h: int, value: float) -> None:
    """Two columns' block, which starts at (i, j), is symmetric in the predictors k and h."""
    hessian[i + k, j + h] += value
    if h != k:
        hessian[i + h, j + k] += value


@kernel
def add_losses(
    formula: LossFormula,
    rows: Rows,
    columns: Ints,
    params: Floats,
    losses: Floats,
    layout: Layout = ONE_PREDICTOR,
) -> None:
    n_vectors = len(rows.values) // LANES
    for first in range(0, n_vectors, _TILE):
        for model in range(len(params)):
            held = columns[model, : _width(columns[model])]
            for point in range(params.shape[1]):
                own, loss = params[model, point], load(rows.weights, 0) * 0.0
                for b in range(first, min(first + _TILE, n_vectors)):
                    f = _predictors(rows, held, own, layout.intercepts, len(layout.intercepts), b)
                    d = derivatives(formula, load(rows.values, b), f, own, b)
                    loss = loss + load(rows.weights, b) * d[0]
                losses[model, point] += total(loss)


@kernel
def _by_row(
    formula: LossFormula, rows: Rows, columns: Ints, params: Floats, layout: Layout, out: Floats
) -> None:
    held = columns[: _width(columns)]
    for b in range(len(rows.values) // LANES):
        f = _predictors(rows, held, params, layout.intercepts, len(layout.intercepts), b)
        d = derivatives(formula, load(rows.values, b), f, params, b)
        for i in range(1, starts(layout)[2]):
            store(out[i - 1], b, d[i])
