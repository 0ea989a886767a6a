"""Quantiles of mixtures of Student's t distributions."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import kernel

NORMAL_DOF = 1e9  # A t with so many degrees of freedom is normal to nine digits.
_CELLS = 512  # A cubic's error falls as the fourth power, so this is far below `_TOLERANCE`.
_MOST_STRETCH = 1.05  # Sampling error in an sd seldom passes this, with hundreds of models.
_CLOSED = 1e-13  # A bracket narrower than this share of the sd is down to rounding.
_TOLERANCE = 1e-4  # Relative error in probability before the last Newton step, which squares it.


class Mixtures(NamedTuple):
    """Mixture i has the components `starts[i]` to `starts[i + 1]`. Its weights sum to 1."""

    starts: Ints
    weights: Floats
    centres: Floats
    scales: Floats
    shapes: Ints
    """Positions in `dofs`."""
    dofs: Floats

    @classmethod
    def of(
        cls, starts: Ints, weights: Floats, centres: Floats, scales: Floats, dofs: Floats
    ) -> Mixtures:
        """`dofs` are the components', and repeat if there are fewer."""
        distinct = dofs[:1] if (dofs == dofs[0]).all() else np.unique(dofs)
        shapes = np.tile(np.searchsorted(distinct, dofs), len(weights) // len(dofs))
        return cls(starts, weights, centres, scales, shapes, distinct)

    def quantiles(self, probabilities: Floats) -> Floats:
        """One quantile of each mixture. It is infinite for a probability outside (0, 1)."""
        out = np.empty(len(probabilities))
        _solve(self, np.stack([_tail_table(dof) for dof in self.dofs]), probabilities, out)
        return out


def stretch(exact: Floats, approximate: Floats) -> Floats:
    """What widens a sampled mixture to an exact variance.

    A larger gap comes from a few wild models, which do not move the quantiles.
    """
    ratio = np.sqrt(np.maximum(exact, 0) / np.maximum(approximate, 1e-300))
    return np.clip(ratio, 1 / _MOST_STRETCH, _MOST_STRETCH)


@lru_cache(maxsize=256)
def _tail_table(dof: float) -> Floats:
    """Cubics for P(T < −x), on equal cells of u = 2/(2 + x)."""
    from scipy import special

    u = np.arange(1, _CELLS + 1) / _CELLS
    x = 2 / u - 2
    log_density = -(dof + 1) / 2 * np.log1p(x * x / dof) - special.betaln(dof / 2, 0.5)
    slopes = np.exp(log_density) / math.sqrt(dof) * 2 / u**2 / _CELLS
    values = np.append(0, special.stdtr(dof, -x))
    slopes = np.append(max(2 * values[1] - slopes[0], 0), slopes)  # Not 0 for Cauchy tails.
    rises, left, right = np.diff(values), slopes[:-1], slopes[1:]
    cubics = [values[:-1], left, 3 * rises - 2 * left - right, left + right - 2 * rises]
    return np.column_stack(cubics)


@kernel
def _solve(mixtures: Mixtures, tables: Floats, probabilities: Floats, out: Floats) -> None:
    """Newton's method, kept within the bracket that its own steps reveal."""
    starts, weights, centres, scales, shapes, _ = mixtures
    for i in range(len(out)):
        target, parts = probabilities[i], range(np.uint64(starts[i]), np.uint64(starts[i + 1]))
        if not 0 < target < 1:
            out[i] = np.inf if target > 0 else -np.inf
            continue
        mean, variance = 0.0, 0.0
        for k in parts:
            mean += weights[k] * centres[k]
        for k in parts:
            variance += weights[k] * (scales[k] ** 2 + (centres[k] - mean) ** 2)
        stride, low, high = math.sqrt(variance), -np.inf, np.inf
        spread = stride
        x = 4.91 * (target**0.14 - (1 - target) ** 0.14) * stride  # Near the normal quantile.
        for _ in range(200):
            below, density = 0.0, 0.0
            for k in parts:
                distance = x - (centres[k] - mean)
                inverse = 1.0 / (2 * scales[k] + abs(distance))
                place = 2 * _CELLS * scales[k] * inverse
                cell = int(place) if 0 <= place < _CELLS else _CELLS - 1  # NaN stays in bounds too.
                cubic, rest = tables[np.uint64(shapes[k]), np.uint64(cell)], place - cell
                tail = cubic[0] + rest * (cubic[1] + rest * (cubic[2] + rest * cubic[3]))
                slope = cubic[1] + rest * (2 * cubic[2] + 3 * rest * cubic[3])
                below += weights[k] * (tail if distance < 0 else 1 - tail)
                density += weights[k] * slope * place * inverse
            low, high = (x, high) if below < target else (low, x)
            step = (target - below) / max(density, 1e-300)
            if abs(step) > stride:
                step, stride = math.copysign(stride, step), 2 * stride
            if high - low < _CLOSED * spread:  # The quantile is at a jump.
                break
            if not low <= x + step <= high:
                x = (low + high) / 2
                continue
            x += step
            if abs(target - below) <= _TOLERANCE * min(target, 1 - target):
                break
        out[i] = mean + x
