"""Finds the pairs of highly correlated columns among very many, without comparing them all."""

import numpy as np

from mdlprior.fitting.reduction import Reduction
from mdlprior.runtime.arrays import Floats, Ints, slices

# A signature is two machine words. More sorts find more pairs, and more rows give surer signs, but
# either costs time in proportion.
_BITS, _SORTS, _ROWS = 128, 8, 48
_MOST_DIFFERENCES = 22  # Of the bits. That is an angle of 31°, or a correlation of 0.86.


def lookalikes(reduction: Reduction) -> tuple[Ints, Floats]:
    """Pairs of columns, and their correlations. The closer a pair, the surer it is to be found.

    Each column is summed up by the signs of random projections (Charikar's SimHash). Sorting those
    signatures, from several starting bits, brings like columns side by side.
    """
    vectors = reduction.columns
    some = vectors if reduction.is_triangular else vectors[:, :: max(vectors.shape[1] // _ROWS, 1)]
    directions = np.random.default_rng(0).standard_normal((some.shape[1], _BITS), dtype=np.float32)
    signs = np.packbits(some.astype(np.float32) @ directions > 0).view(np.uint64)
    halves, found = np.ascontiguousarray(signs.reshape(-1, 2).T), []
    for start in range(_SORTS):
        keys = halves[start % 2] << np.uint64(start // 2 * 12)
        order = np.argsort(np.minimum(keys, ~keys))  # A column is like its own negative.
        ranked = halves.take(order, axis=1)
        differences = np.add(*np.bitwise_count(ranked[:, :-1] ^ ranked[:, 1:]))
        near = np.flatnonzero(np.minimum(differences, _BITS - differences) <= _MOST_DIFFERENCES)
        found.append(np.sort([order[near], order[near + 1]], axis=0).T @ [len(vectors), 1])
    pairs = np.column_stack(np.divmod(np.unique(np.concatenate(found)), len(vectors)))
    correlations = np.empty(len(pairs))
    for rows in slices(len(pairs), 2**17 // vectors.shape[1]):
        correlations[rows] = np.einsum("pk,pk->p", vectors[pairs[rows, 0]], vectors[pairs[rows, 1]])
    return pairs, correlations
