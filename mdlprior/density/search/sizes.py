"""When to stop trying larger mixtures."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from mdlprior.density.fitting.base_fit import BaseFit

_PATIENCE = 2  # One size may fail where the next succeeds, and each try costs a fit.
_REACH = 6.0  # Larger sizes are taken to gain at most so many times what the last one did.


def try_sizes(
    fits_by_size: Iterator[BaseFit], score: Callable[[BaseFit], float], bar: float, most: int
) -> list[BaseFit]:
    """Go on while a size lately beat the smaller ones, and at a pace that might pass the bar."""
    found: list[BaseFit] = []
    best, n_idle = -math.inf, 0
    for fitted in islice(fits_by_size, max(most, 0)):
        height = score(fitted)
        n_idle = 0 if height > best else n_idle + 1
        gain = fitted.log_likelihood - found[-1].log_likelihood if found else math.inf
        found.append(fitted)
        best = max(best, height)
        # A ripple of several modes pays only once all are in, so a likelihood that climbs counts.
        if n_idle >= _PATIENCE + 2 * (gain > _REACH / 2) or height == -math.inf:
            break
        if height + _REACH * max(gain, 1.5) < max(bar, best) and len(found) > 1:
            break
    return [each for each in found if score(each) > -math.inf]
