"""The quantized parameters of a linear predictor: best grid points, and sums over grids.

A point's indices are its slopes', its intercept's and σ's, which is 0 if the distortion has no σ.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np

from mdlprior.codes.predictor import PredictorCode
from mdlprior.fitting.grid_sum import sum_grid
from mdlprior.fitting.least_squares import solve, symmetric_roots
from mdlprior.fitting.newton.rows import INTERCEPT, LOG_SIGMA, SLOPES
from mdlprior.fitting.newton.sums import Objective
from mdlprior.fitting.problem import LinearFunction
from mdlprior.fitting.reduction import Reduction
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, slices

_CELLS = 2**19  # Bounds the trial points that are held at once, to about 4 MB.
_PAIRED_AXES = 6  # With up to so many axes, a descent also steps along two at once.
_RESCALINGS = np.array([0.7, 0.85, 1.2, 1.5, 2.0])  # Moves along a ray, which no axis follows.


@dataclass(frozen=True)
class Frames:
    """Models with the same number of columns, their Löwdin bases, and their code lengths."""

    columns: Ints
    roots: Floats
    costs: Floats

    def take(self, rows: Ints | slice) -> Frames:
        return Frames(self.columns[rows], self.roots[rows], self.costs[rows])


@dataclass(frozen=True)
class Lattice:
    objective: Objective
    reduction: Reduction
    code: PredictorCode
    criterion: Callable[[Floats, Floats], Floats]
    """In nats, from the total loss and the code length."""
    pivot: float
    """The intercept that a point moves towards when it is shrunk."""

    def frames(self, columns: Ints, costs: Floats) -> Frames:
        return Frames(columns, symmetric_roots(solve(self.reduction, columns).inverses)[1], costs)

    def groups(
        self, columns: Ints, costs: Floats, params: Floats, is_live: Flags
    ) -> Iterator[tuple[Ints, Frames, Floats]]:
        """The live models of a batch, size by size: their rows, frames and parameters."""
        sizes = (columns != PAD).sum(axis=1)
        for size in np.unique(sizes[is_live]):
            rows = np.flatnonzero(is_live & (sizes == size))
            frames = self.frames(columns[rows, :size], costs[rows])
            yield rows, frames, params[rows, ..., : SLOPES + size]

    def params(self, frames: Frames, points: Ints) -> Floats:
        """Decode points over (model, point, axis)."""
        code, params = self.code, np.zeros(points.shape)
        params[..., SLOPES:] = points[..., :-2] @ frames.roots * (code.spacing * code.unit)
        params[..., INTERCEPT] = code.centre + points[..., -2] * code.level_step
        if code.sigma is not None:
            params[..., LOG_SIGMA] = code.sigma.log_sigma(points[..., -1])
        return params

    def score(self, frames: Frames, points: Floats, summing: bool = False) -> tuple[Floats, Floats]:
        """The points' total loss, and their code length at the best g, or with g summed out."""
        squares, places = np.unique(
            np.square(points[..., :-2], dtype=float).sum(axis=-1), return_inverse=True
        )
        by_g = self.code.slope_bits(frames.columns.shape[1], squares)
        bits = by_g.min(axis=-1)
        if summing:
            bits -= np.log2(np.exp2(bits[:, None] - by_g).sum(axis=-1))
        bits = bits[places].reshape(points.shape[:2])
        bits += self.code.shared_bits(points[..., -2], points[..., -1])
        losses = self.objective.losses(frames.columns, self.params(frames, points))
        return losses, bits * LN2 + frames.costs[:, None]

    def place(self, frames: Frames, params: Floats) -> Floats:
        """Where these parameters lie, in grid steps, before rounding."""
        code, places = self.code, np.zeros(params.shape)
        slopes = np.linalg.solve(frames.roots, params[:, SLOPES:, None])[..., 0]
        places[:, :-2] = slopes / (code.spacing * code.unit)
        places[:, -2] = (params[:, INTERCEPT] - code.centre) / code.level_step
        if code.sigma is not None:
            places[:, -1] = (params[:, LOG_SIGMA] - code.sigma.centre) / code.sigma.step
        return places

    def descend(self, frames: Frames, params: Floats) -> Ints:
        """From the best rounding of fits over (model, start), until no move improves on it."""
        width = params.shape[-1]
        moves = _moves(width - (self.code.sigma is None), width)
        points = np.empty((len(params), width), dtype=int)
        for rows in slices(len(params), _CELLS // (width * (len(moves) + 64))):
            points[rows] = self._descend(frames.take(rows), params[rows], moves)
        return points

    def _descend(self, frames: Frames, params: Floats, moves: Ints) -> Ints:
        starts = [self._roundings(self.place(frames, fit)) for fit in params.swapaxes(0, 1)]
        points, values = self._best_of(frames, np.hstack(starts))
        active = np.arange(len(points))
        while len(active):
            here = points[active]
            strides = np.maximum(np.abs(here[:, :-2]).max(axis=1, initial=0) // 8, 2)
            leaps = here[:, None] + strides[:, None, None] * moves[: 2 * (here.shape[1] - 1)]
            trials = np.hstack([here[:, None] + moves, leaps, self._rescaled(here, _RESCALINGS)])
            found, lower = self._best_of(frames.take(active), trials)
            is_better = lower < values[active] - 1e-9
            active = active[is_better]
            points[active], values[active] = found[is_better], lower[is_better]
        return points

    def _roundings(self, places: Floats) -> Ints:
        """At scales from twice their own down to nothing."""
        reach = np.abs(places[:, :-2]).max(axis=1, initial=1)[:, None]
        steps = np.arange(min(2 * math.log2(reach.max()) + 5, 80))
        scales = np.where(steps < 2 * np.log2(reach) + 5, 2 ** (1 - steps / 2), 0)
        constants = np.tile(self._rescaled(places, np.zeros(1)), (1, 2, 1))
        constants[..., -2] += [-1, 1]  # An intercept of 0 may favour neither class.
        return np.hstack([self._rescaled(places, scales), constants])

    def _rescaled(self, places: Floats, scales: Floats) -> Ints:
        pivot = (self.pivot - self.code.centre) / self.code.level_step
        scaled = places[:, None] * scales[..., None]
        intercepts = scaled[..., -2] + pivot * (1 - scales)
        scaled[..., -2] = np.clip(intercepts, -self.code.most_level, self.code.most_level)
        scaled[..., -1] = places[:, -1:]
        return np.rint(scaled).astype(int)

    def _best_of(self, frames: Frames, points: Ints) -> tuple[Ints, Floats]:
        values = self.criterion(*self.score(frames, points))
        best, models = values.argmin(axis=1), np.arange(len(points))
        return points[models, best], values[models, best]

    def log_mass(self, frames: Frames, start: Ints) -> float:
        """ln of one model's sum over its grid."""
        return sum_grid(
            lambda points: -self.criterion(*self.score(frames, points[None], True))[0],
            start,
            len(start) - (self.code.sigma is None),
        )


@cache
def _moves(n_axes: int, width: int) -> Ints:
    """A step each way along each of the first axes, then along pairs of them."""
    axes = np.eye(n_axes, width, dtype=int)
    moves = [sign * axis for axis in axes for sign in (1, -1)]
    if n_axes <= _PAIRED_AXES:
        signs = list(product((1, -1), repeat=2))
        moves += [a * one + b * other for one, other in combinations(axes, 2) for a, b in signs]
    return np.array(moves)


class ModelLattice:
    """One model's `Grid`, at its best g."""

    def __init__(self, lattice: Lattice, frames: Frames, point: Ints) -> None:
        self.lattice, self.frames, code = lattice, frames, lattice.code
        self.columns, self.spacing = frames.columns[0], code.spacing
        self.shared = ("intercept",) if code.sigma is None else ("intercept", "sigma")
        self.best = point[: len(self.columns) + len(self.shared)]
        self.g_index = code.slope_bits(len(self.columns), self._squares(self.best)).argmin()
        self.g = float(code.g_code[0][self.g_index])

    def decode(self, point: Ints) -> LinearFunction:
        params = self.lattice.params(self.frames, self._whole(point))[0, 0]
        sigma = math.exp(params[LOG_SIGMA]) if "sigma" in self.shared else None
        return LinearFunction(self.columns, params[SLOPES:], float(params[INTERCEPT]), sigma)

    def bits(self, points: Ints) -> tuple[Floats, Floats]:
        whole, code = self._whole(points), self.lattice.code
        losses = self.lattice.score(self.frames, whole)[0]
        bits = code.slope_bits(len(self.columns), self._squares(whole))[..., self.g_index]
        bits += code.shared_bits(whole[..., -2], whole[..., -1]) + self.frames.costs[0] / LN2
        criterion = self.lattice.criterion(losses, bits * LN2) / LN2
        return criterion.reshape(points.shape[:-1]), bits.reshape(points.shape[:-1])

    def _squares(self, points: Ints) -> Floats:
        return np.square(points[..., : len(self.columns)], dtype=float).sum(axis=-1)

    def _whole(self, points: Ints) -> Ints:
        flat = points.reshape(1, -1, points.shape[-1])
        return np.pad(flat, [(0, 0), (0, 0), (0, 2 - len(self.shared))])
