"""Finds the shear that leaves two or three variables most nearly normal."""

import math

import numpy as np

from mdlprior.codes.integers import integer_bits
from mdlprior.codes.normal import NormalCode
from mdlprior.density.fitting.base_fit import BaseFit, laplace
from mdlprior.density.models.mixture import spread_of
from mdlprior.density.models.shear import MOST_DEGREE, Shear, across, powers
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats

_AXIS_SD = 1.0  # The axis is in standard units, so its entries are of this order.
_HALVINGS = 9  # Of the stride in the search for the axis. Each costs a fit in each direction.
_STEP = 1e-5  # For differences: small beside the parameters, and large beside rounding.


def fit_shear(z: Floats, weights: Floats) -> BaseFit:
    """Only its code and volume are filled in: the likelihood is that of the core."""
    size, n = len(z), weights.sum()
    most = int(np.clip(min(n, len(weights)) / 20, 2, MOST_DEGREE))
    prices = (size - 1) * math.log(n) / 2 * np.arange(most - 1) + np.log(np.arange(1, most))
    shares = weights / n

    def profile(axis: Floats) -> tuple[float, Shear]:
        """The least penalised loss along this axis, at the best degree."""
        sd = math.sqrt(shares @ np.square(axis @ z - shares @ (axis @ z)))
        axis = np.copysign(1, axis[0]) * axis / sd
        table = np.vstack([powers(axis @ z, most), across(axis) @ z])
        gram = (table * shares) @ table.T
        factor = np.linalg.cholesky(gram + 1e-10 * np.diag(gram.diagonal() + 1e-100))
        rest = factor[most + 1 :]
        left = np.cumsum((rest[:, None] * rest)[..., ::-1], axis=-1)[..., ::-1][..., 3 : most + 2]
        losses = n * (np.linalg.slogdet(left.T)[1] / 2 - np.log(np.linalg.norm(axis))) + prices
        count = losses.argmin() + 3
        slopes = np.linalg.solve(factor[:count, :count].T, rest[:, :count].T)
        return losses.min(), Shear(axis, slopes[2:])

    (least, shear), stride = min(map(profile, _directions(size)), key=lambda each: each[0]), 0.1
    for _ in range(_HALVINGS):
        moves = stride * np.linalg.norm(shear.axis) * across(shear.axis)
        trials = [(least, shear), *(profile(shear.axis + move) for move in [*moves, *-moves])]
        before, (least, shear) = least, min(trials, key=lambda each: each[0])
        stride *= 0.4 if least == before else 0.8
    return _with_volume(shear, z, shares, n)


def _directions(size: int) -> Floats:
    """Spread evenly over half a circle or half a sphere."""
    if size == 2:
        turns = np.linspace(0, np.pi, 16, endpoint=False)
        return np.column_stack([np.sin(turns), np.cos(turns)])
    heights, angles = (np.arange(64) + 0.5) / 64, np.pi * (1 + 5**0.5) * np.arange(64)
    radii = np.sqrt(1 - heights**2)
    spiral = np.column_stack([heights, radii * np.cos(angles), radii * np.sin(angles)])
    return np.vstack([np.eye(3), spiral])


def _with_volume(shear: Shear, z: Floats, shares: Floats, n: float) -> BaseFit:
    """The information is Gauss and Newton's, less what the core's own parameters could do."""
    params, roots = shear.params, np.sqrt(shares)
    straight = z - shear.shifts(z)
    basis, triangle = np.linalg.qr(np.vstack([roots, straight * roots]).T)
    whiten = np.linalg.inv(triangle[1:, 1:].T)
    moved = np.array([shear.at(params + step).shifts(z) for step in _STEP * np.eye(len(params))])
    slopes = whiten @ (moved - (z - straight)) * (roots / _STEP)
    slopes = (slopes - slopes @ basis @ basis.T).reshape(len(params), -1)
    sd, nats = spread_of(shear.coefficients, 1 / 64)
    sds = np.where(np.arange(len(params)) < len(z), _AXIS_SD, sd)
    code = NormalCode(np.zeros(len(params)), sds, nats)
    information, log_volume, _ = laplace(n * slopes @ slopes.T, code)
    degree_nats = float(integer_bits(shear.degree - 2)) * LN2
    return BaseFit(shear, code, 0.0, information, log_volume, degree_nats)  # type: ignore[type-var]
