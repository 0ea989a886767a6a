"""A shear that straightens a curved scatter of points. It keeps volumes, and so densities."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermevander

from mdlprior.runtime.arrays import Floats

MOST_DEGREE = 9  # Higher degrees would swing between the few rows in the tails.
_REACH = 3.5  # Past this, only the quadratic term goes on.
# They make the polynomials orthonormal under a standard normal.
_NORMS = np.sqrt([math.factorial(k) for k in range(MOST_DEGREE + 1)])


class Shear(NamedTuple):
    """Across an axis, the points are shifted by a polynomial in the place along it."""

    axis: Floats
    coefficients: Floats
    """Over (degree from 2, direction across the axis)."""

    @property
    def params(self) -> Floats:
        return np.append(self.axis, self.coefficients)

    @property
    def degree(self) -> int:
        return len(self.coefficients) + 1

    def at(self, params: Floats) -> Shear:
        size = len(self.axis)
        return Shear(params[:size], params[size:].reshape(self.coefficients.shape))

    def shifts(self, z: Floats) -> Floats:
        """They are the same before and after the shear."""
        return across(self.axis).T @ (self.coefficients.T @ powers(self.axis @ z, self.degree)[2:])


def powers(places: Floats, degree: int) -> Floats:
    """Hermite's polynomials from degree 0, over (degree, row)."""
    values = hermevander(places.clip(-_REACH, _REACH), degree).T
    values[1], values[2] = places, np.square(places.clip(-1e100, 1e100)) - 1
    return values / _NORMS[: degree + 1, None]


def across(axis: Floats) -> Floats:
    """Orthonormal rows at right angles to an axis whose first entry is not negative."""
    mirror = axis / np.linalg.norm(axis) + np.eye(len(axis))[0]
    return (np.eye(len(axis)) - np.outer(mirror, mirror) / mirror[0])[1:]
