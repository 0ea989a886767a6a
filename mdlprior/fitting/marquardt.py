"""Levenberg and Marquardt's method, for a loss that is not convex, under a normal prior."""

from typing import NamedTuple, Protocol

import numpy as np

from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import dispatched, inlined, kernel
from mdlprior.runtime.triangles import factorise, solve

# As shares of the Hessian's diagonal. The first steps are nearly Newton's; the least keeps a
# singular Hessian factorable; and at the most, a step is too short to matter.
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-2, 1e-9, 1e7


class Curve(NamedTuple):
    """The loss near a point."""

    gradient: Floats
    hessian: Floats
    """Its lower triangle."""
    scales: Floats
    """Positive numbers of the size of the Hessian's diagonal, which damping adds to it."""

    @classmethod
    def empty(cls, size: int) -> Curve:
        return cls(np.zeros(size), np.zeros((size, size)), np.zeros(size))


class SmoothLoss(Protocol):
    """A named tuple, whose methods kernels can compile."""

    def loss_at(self, params: Floats) -> float: ...
    def add_curvature(self, params: Floats, curve: Curve) -> None: ...


@dispatched
def loss_at(loss: SmoothLoss, params: Floats) -> float:
    """The loss, whose own tuple may keep what `curvature` will need."""
    return loss.loss_at(params)


@dispatched
def add_curvature(loss: SmoothLoss, params: Floats, curve: Curve) -> None:
    """Fill in the curve at the point that `loss_at` was last given."""
    loss.add_curvature(params, curve)


class Mode(NamedTuple):
    params: Floats
    loss: float
    height: float
    """The loss with the prior's penalty."""
    hessian: Floats
    """The loss's, without the prior."""


def minimise(
    loss: SmoothLoss,
    start: Floats,
    centres: Floats,
    precisions: Floats,
    tolerance: float,
    most_steps: int,
) -> Mode:
    """Stops when a step promises, or twice in a row gains, less than `tolerance`."""
    params, curve = start.copy(), Curve.empty(len(start))
    work = np.empty((len(start) + 2, len(start)))
    value, height = _descend(loss, params, centres, precisions, tolerance, most_steps, curve, work)
    return Mode(params, value, height, curve.hessian)


@inlined
def _penalty(params: Floats, centres: Floats, precisions: Floats) -> float:
    total = 0.0
    for i in range(len(params)):
        gap = params[i] - centres[i]
        total += precisions[i] * gap * gap
    return total / 2


@kernel
def _descend(
    loss: SmoothLoss,
    params: Floats,
    centres: Floats,
    precisions: Floats,
    tolerance: float,
    most_steps: int,
    curve: Curve,
    work: Floats,
) -> tuple[float, float]:
    size, step, trial, factor = len(params), work[0], work[1], work[2:]
    for i in range(size):
        trial[i] = params[i]
    value = height = np.inf
    damping, growth, promise, n_slow = _FIRST_DAMPING, 2.0, 0.0, 0
    for _ in range(most_steps):
        new_value = loss_at(loss, trial)
        gain = height - (new_value + _penalty(trial, centres, precisions))
        if gain > 0:
            for i in range(size):
                params[i] = trial[i]
            value, height = new_value, new_value + _penalty(params, centres, precisions)
            add_curvature(loss, params, curve)
            if promise > 0:  # Nielsen's rule.
                excess = 2 * gain / promise - 1
                damping *= max(0.1, 1 - excess * excess * excess)
            growth, n_slow = 2.0, n_slow + 1 if gain < tolerance else 0
        elif height < np.inf:
            damping, growth = damping * growth, 2 * growth
        else:
            break
        while damping < _MOST_DAMPING:
            damping = max(damping, _LEAST_DAMPING)
            for i in range(size):
                for j in range(i + 1):
                    factor[i, j] = curve.hessian[i, j]
                factor[i, i] += precisions[i] + damping * (curve.scales[i] + precisions[i])
                step[i] = curve.gradient[i] + precisions[i] * (params[i] - centres[i])
            if factorise(factor, size) < np.inf:
                break
            damping = 4 * damping + 1e-5
        if damping >= _MOST_DAMPING or n_slow == 2:
            break
        promise = solve(factor, step, size) / 2
        for i in range(size):
            trial[i] = params[i] - step[i]
            promise += damping * (curve.scales[i] + precisions[i]) * step[i] * step[i] / 2
        if promise < tolerance and damping < _FIRST_DAMPING:
            break
    return value, height
