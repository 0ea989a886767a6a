"""Cholesky's factor of a small matrix, for kernels. Only lower triangles are read."""

import math

import numpy as np

from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import routine


@routine
def factorise(matrix: Floats, size: int) -> float:
    """In place. Returns ln of the factor's determinant, or NaN if there is no factor."""
    log_determinant = 0.0
    for i in range(size):
        for j in range(i + 1):
            entry = matrix[i, j]
            for k in range(np.uint64(j)):
                entry -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = entry / matrix[j, j]
            elif entry > 0:
                matrix[i, i] = math.sqrt(entry)
                log_determinant += math.log(entry) / 2
            else:
                return np.nan
    return log_determinant


@routine
def solve(factor: Floats, vector: Floats, size: int) -> float:
    """Turn b into A⁻¹b, and return bᵀA⁻¹b."""
    squares = 0.0
    for i in range(size):
        entry = vector[i]
        for k in range(np.uint64(i)):
            entry -= factor[i, k] * vector[k]
        vector[i] = entry / factor[i, i]
        squares += vector[i] * vector[i]
    for i in range(size - 1, -1, -1):
        entry = vector[i] = vector[i] / factor[i, i]
        for k in range(np.uint64(i)):
            vector[k] -= factor[i, k] * entry
    return squares
