"""Keeps the rows with the largest keys, in a heap whose least key is `heap[0, KEY]`."""

import numpy as np

from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import routine

KEY, VALUE, TAG = range(3)
_VACANT = -1.0


def new_heap(size: int, least: float) -> Floats:
    """Room for `size` rows, whose keys must exceed `least`."""
    return np.tile([least, 0.0, _VACANT], (size, 1))


def occupied(heap: Floats) -> Floats:
    return heap[heap[:, TAG] != _VACANT]


@routine
def offer(heap: Floats, key: float, value: float, tag: float) -> None:
    """Put a row in the place of the least one, if its key is larger."""
    if not key > heap[0, KEY]:
        return
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap):
            child += heap[child + 1, KEY] < heap[child, KEY]
        if heap[child, KEY] >= key:
            break
        for field in range(3):
            heap[place, field] = heap[child, field]
        place = child
    heap[place, KEY], heap[place, VALUE], heap[place, TAG] = key, value, tag
