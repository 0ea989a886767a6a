"""Fits normal mixtures and the t in several variables, by expectation and maximisation."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.density.models.cores import Ellipses, log_kernel
from mdlprior.runtime.arithmetic import LOG_ROOT_TAU, exp, log
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import inlined, kernel
from mdlprior.runtime.triangles import factorise
from mdlprior.runtime.vectors import LANES, load, new_array, store, total, where, whole_vectors
from mdlprior.runtime.workers import checkpoint

_TILE = 8  # So many vectors of rows at a time keep the work array in the cache.
_RIDGE = 1e-12  # It keeps a covariance positive definite through rounding.
_CHUNK_WORK = 2e8  # In multiplications: what runs between two chances for Ctrl-C.


class PaddedRows(NamedTuple):
    """Points over (variable, row) and their weights, padded to whole vectors."""

    points: Floats
    weights: Floats
    n_rows: int

    @classmethod
    def of(cls, z: Floats, weights: Floats) -> PaddedRows:
        padded = new_array(len(z) + 1, whole_vectors(len(weights)), zeroed=True)
        padded[:-1, : len(weights)], padded[-1, : len(weights)] = z, weights
        return cls(padded[:-1], padded[-1], len(weights))

    @property
    def rows(self) -> tuple[Floats, Floats]:
        return self.points[:, : self.n_rows], self.weights[: self.n_rows]


def fit_normals(
    rows: PaddedRows, start: Ellipses, most_steps: int, tolerance: float
) -> tuple[Ellipses, float]:
    """A mixture like the start, and about its log-likelihood."""
    (count, size), value = start.means.shape, -math.inf
    state = Ellipses(start.log_weights.copy(), start.means.copy(), start.factors.copy())
    sums = np.empty((count + 1, size + 1, size + 1))
    work = new_array(count + 2 * size + 2, _TILE * LANES)
    stride = max(int(_CHUNK_WORK / (rows.points.size * (size + 8) * count)), 2)
    for done in range(0, most_steps, stride):  # Ctrl-C waits for no more than one stride.
        checkpoint()
        value, gain = _iterate(rows, state, min(stride, most_steps - done), tolerance, sums, work)
        if not gain >= tolerance:
            break
    return state, value if value < math.inf else -math.inf


@kernel
def _iterate(
    rows: PaddedRows, state: Ellipses, n_steps: int, tolerance: float, sums: Floats, work: Floats
) -> tuple[float, float]:
    value, gain = -np.inf, np.inf
    for _ in range(n_steps):
        new_value = _expect(rows, state, sums, work)
        value, gain = new_value, abs(new_value - value)
        if not _maximise(state, sums):
            return -np.inf, 0.0
        if gain < tolerance:
            break
    return value, gain


@inlined
def _expect(rows: PaddedRows, state: Ellipses, sums: Floats, work: Floats) -> float:
    """`sums[k]` gets the weighted products of (1, x − mean). Returns the log-likelihood."""
    (count, size), n_vectors, value = state.means.shape, len(rows.weights) // LANES, 0.0
    shares, gaps, white, weighted = work, work[count:], work[count + size + 1 :], work[-1]
    for k in range(count):
        for i in range(size + 1):
            for j in range(i + 1):
                sums[k, i, j] = 0.0
    for first in range(0, n_vectors, _TILE):
        length = min(_TILE, n_vectors - first)
        for k in range(count):
            factor = state.factors[k % len(state.factors)]
            height = state.log_weights[k] - size * LOG_ROOT_TAU
            for i in range(size):
                height -= math.log(factor[i, i])
            for b in range(length):
                squares = load(rows.weights, 0) * 0.0
                for i in range(size):
                    z = load(rows.points[i], first + b) - state.means[k, i]
                    for j in range(i):
                        z = z - load(white[j], 0) * factor[i, j]
                    z = z * (1 / factor[i, i])
                    store(white[i], 0, z)
                    squares = squares + z * z
                store(shares[k], b, squares * -0.5 + height)
        for b in range(length):
            peak, weight = load(shares[0], b), load(rows.weights, first + b)
            for k in range(1, count):
                peak = where(load(shares[k], b) > peak, load(shares[k], b), peak)
            density = weight * 0.0
            for k in range(count):
                store(shares[k], b, exp(load(shares[k], b) - peak))
                density = density + load(shares[k], b)
            value += total(weight * (log(density) + peak))
            weight = weight / density
            for k in range(count):
                store(shares[k], b, load(shares[k], b) * weight)
        for k in range(count):
            for i in range(size + 1):
                for b in range(length):
                    gap = (
                        load(rows.points[max(i - 1, 0)], first + b) - state.means[k, max(i - 1, 0)]
                    )
                    store(gaps[i], b, gap if i else gap * 0.0 + 1.0)
                    store(weighted, b, load(gaps[i], b) * load(shares[k], b))
                for j in range(i + 1):
                    along = load(weighted, 0) * load(gaps[j], 0)
                    for b in range(1, length):
                        along = along + load(weighted, b) * load(gaps[j], b)
                    sums[k, i, j] += total(along)
    return value


@inlined
def _maximise(state: Ellipses, sums: Floats) -> bool:
    """Each covariance leans a little on the pooled one, scaled to the components' usual volume."""
    (count, size), pooled = state.means.shape, sums[-1]
    n = log_volume = 0.0
    for k in range(count):
        n += sums[k, 0, 0]
    for i in range(size):
        for j in range(i + 1):
            pooled[i, j] = _RIDGE * (i == j)
    for k in range(count):
        own = sums[k, 0, 0] + 1e-9
        state.log_weights[k] = math.log((own + 0.1) / (n + 0.1 * count))
        for i in range(size):
            state.means[k, i] += sums[k, i + 1, 0] / own
            log_volume += own / n * math.log(state.factors[k % len(state.factors), i, i])
            for j in range(i + 1):
                sums[k, i + 1, j + 1] -= sums[k, i + 1, 0] * sums[k, j + 1, 0] / own
                pooled[i, j] += sums[k, i + 1, j + 1] / n
    for i in range(size):
        for j in range(i + 1):
            state.factors[0, i, j] = pooled[i, j]
    log_volume -= factorise(state.factors[0], size)
    strength, is_sound = size / 2, log_volume < np.inf
    for k in range(len(state.factors) * (len(state.factors) > 1)):
        for i in range(size):
            for j in range(i + 1):
                lent = strength * min(math.exp(2 * log_volume / size), 1.0) * pooled[i, j]
                state.factors[k, i, j] = (sums[k, i + 1, j + 1] + lent) / (sums[k, 0, 0] + strength)
        is_sound &= factorise(state.factors[k], size) < np.inf
    return is_sound


def moments_of(z: Floats, weights: Floats, n: float) -> Ellipses:
    """The normal with the points' mean, and their weighted products over n."""
    mean = z @ weights / weights.sum()
    gaps = (z - mean[:, None]) * np.sqrt(weights / n)
    covariance = gaps @ gaps.T
    factor = np.linalg.cholesky(covariance + _RIDGE * np.diag(covariance.diagonal()))
    return Ellipses(np.zeros(1), mean[None], factor[None])


def fit_student(z: Floats, weights: Floats, start: Ellipses | None = None) -> Ellipses:
    """The degrees of freedom take a step of Newton's method in each round."""
    size, n = len(z), weights.sum()
    fit = start or Ellipses(np.zeros(1), np.zeros((1, size)), np.eye(size)[None], 5.0)
    before = -math.inf
    for _ in range(100):
        squares = np.square(np.linalg.inv(fit.factors[0]) @ (z - fit.means.T)).sum(axis=0)
        log_dfs = math.log(fit.df) + np.array([-0.01, 0, 0.01])
        low, here, high = (
            log_kernel(squares, size, math.exp(each)) @ weights - (each - 1.6) ** 2 / 4.5
            for each in log_dfs
        )
        step = 0.005 * (high - low) / max(2 * here - low - high, 1e-12)
        df, value = fit.df * math.exp(np.clip(step, -1, 1)), here - n * fit.log_sds.sum()
        pulls = weights * (df + size) / (df + squares)
        fit = moments_of(z, pulls, pulls.sum())._replace(df=df)
        if abs(value - before) < 1e-3:
            break
        before = value
    return fit
