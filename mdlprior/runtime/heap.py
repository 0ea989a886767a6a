"""Keeps the rows with the largest keys, in a heap whose least key is `heap[0, KEY]`."""

import numpy as np

from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import routine

KEY, TAG = range(2)
_VACANT = -1.0  # No row has a negative tag.


def new_heap(size: int, least: float) -> Floats:
    """Room for `size` rows, whose keys must exceed `least`."""
    return np.tile([least, _VACANT], (size, 1))


def occupied(heap: Floats) -> Floats:
    return heap[heap[:, TAG] != _VACANT]


@routine
def offer(heap: Floats, key: float, tag: float) -> None:
    """Put a row in the place of the least one, whose key it must exceed."""
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap):
            child += heap[child + 1, KEY] < heap[child, KEY]
        if heap[child, KEY] >= key:
            break
        heap[place, KEY], heap[place, TAG] = heap[child, KEY], heap[child, TAG]
        place = child
    heap[place, KEY], heap[place, TAG] = key, tag
