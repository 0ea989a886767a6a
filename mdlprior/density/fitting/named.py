"""Fits a named family by Newton's method, on differences of its log-likelihood."""

from functools import cache
from itertools import combinations

import numpy as np

from mdlprior.density.data.observations import Observations
from mdlprior.density.data.single import CondensedSample
from mdlprior.density.fitting.base_fit import BaseFit, laplace
from mdlprior.density.models.named import Named
from mdlprior.runtime.arrays import Floats

_STEP = 1e-3  # Of the sd that one observation leaves a parameter.
_ROUGH_STEP = 0.1  # For the place of a cusp, so that the differences span many points.
_LONGEST = 2.0  # Of a step, in the same sds. Farther off, the quadratic cannot be trusted.
_MOST_STEPS = 80  # It bounds a fit that does not settle, and counts the retreats too.
_SETTLED, _PRECISE = 0.2, 1e-7  # The gain that the last step may promise.
_FAINT = 1e-7  # What is left of the prior in a fit by maximum likelihood.


def fit_named(base: Named, data: CondensedSample) -> BaseFit[Named]:
    """The mode under the parameters' code."""
    base, code = base.started(*data.coarse.as_points()), base.code
    base, hessian = _newton(base, data.coarse, code.sds**-2, _SETTLED)
    information, log_volume, _ = laplace(hessian, code)
    log_likelihood = base.log_likelihood(data.fine)
    return BaseFit(base, code, log_likelihood, information, log_volume, 0.0, likeliest_named)


def likeliest_named(base: Named, data: CondensedSample) -> Named:
    return _newton(base, data.fine, np.full(base.n_params, _FAINT), _PRECISE)[0]


def _newton(
    base: Named, observations: Observations, precisions: Floats, tolerance: float
) -> tuple[Named, Floats]:
    """Also the loss's Hessian."""
    size, n = base.n_params, observations.n
    prior = np.diag(precisions)
    params = best = base.params
    units, hessian, least, is_safe = np.ones(size), np.full((size, size), np.nan), np.inf, False
    for _ in range(_MOST_STEPS if size else 0):
        offsets, differences = _stencil(size, bool(params[-1] > base.shape.cusp_below))
        losses = -base.log_likelihoods(observations, params + offsets * units)
        height = losses[0] + precisions @ (params * params) / 2
        if not (height <= least and losses.max() < np.inf):
            if np.abs((params - best) / units).max() < 1e-9 if least < np.inf else is_safe:
                break
            params, is_safe = (params + 3 * best) / 4 if least < np.inf else 0 * params, True
            continue
        best, least, parts = params, height, differences @ (losses - losses[0])
        scaled = parts[size:].reshape(size, size)
        squares = units * units[:, None]
        hessian, gradient = scaled / squares, parts[:size] + precisions * params * units
        if not np.isfinite(scaled := scaled + prior * squares).all():
            break  # As where an end of a uniform-like base meets a value.
        values, vectors = np.linalg.eigh(scaled)
        step = vectors @ (gradient @ vectors / np.maximum(np.abs(values), 1e-12 * n))
        promise, step = step @ gradient / 2, step * units
        units = np.sqrt(n / (np.abs(hessian.diagonal()) + 0.01 * n / np.maximum(units, 1) ** 2))
        params = params - step / max(np.abs(step / np.maximum(units, 1)).max() / _LONGEST, 1)
        if promise < tolerance:
            best = params
            break
    return base.at(best), hessian


@cache
def _stencil(size: int, is_smooth: bool) -> tuple[Floats, Floats]:
    """Offsets, and the matrix that turns the values there into a gradient and a Hessian."""
    axes, pairs = np.eye(size), list(combinations(range(size), 2))
    offsets = np.vstack([np.zeros(size), axes, -axes, *(axes[i] + axes[j] for i, j in pairs)])
    _, ahead, behind, both = np.split(np.eye(len(offsets)), [1, size + 1, 2 * size + 1])
    hessian = np.zeros((size, size, len(offsets)))
    hessian[range(size), range(size)] = ahead + behind
    for (i, j), corner in zip(pairs, both, strict=True):
        hessian[i, j] = hessian[j, i] = corner - ahead[i] - ahead[j]
    steps = np.where((np.arange(size) > 0) | is_smooth, _STEP, _ROUGH_STEP)
    hessian /= np.outer(steps, steps)[..., None]
    parts = [(ahead - behind) / (2 * steps[:, None]), hessian.reshape(size**2, len(offsets))]
    return offsets * steps, np.vstack(parts)
