"""The code for the parameters of a base density."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.codes.grids import grid_bits
from mdlprior.codes.integers import signed_integer_bits
from mdlprior.runtime.arithmetic import LN2, LOG_ROOT_TAU
from mdlprior.runtime.arrays import Floats, Ints

_LIKELY_ZERO = 0.7  # Steps are coarse, so 0 is the usual count, and costs only half a bit.


def stepped(value: float, step: float) -> tuple[float, float]:
    """A constant of a code, sent first as a whole number of steps, and the nats that that takes."""
    index = round(value / step)
    return index * step, -math.log(
        _LIKELY_ZERO if index == 0 else (1 - _LIKELY_ZERO) / (2 * index * index + 2 * abs(index))
    )


class NormalCode(NamedTuple):
    """Parameter i is centre + index·spacing, with masses from a normal density.

    Each spacing is 2/√n, halved some number of times, and that number is sent before the index.
    """

    centres: Floats
    sds: Floats
    lead_nats: float = 0.0
    """For the constants that the centres and sds rest on."""

    @classmethod
    def joined(cls, codes: list[NormalCode]) -> NormalCode:
        centres, sds, nats = zip(*codes, strict=True)
        return cls(np.concatenate(centres), np.concatenate(sds), sum(nats))

    def log_density(self, params: Floats) -> Floats:
        """Parameters run along the last axis."""
        z = (params - self.centres) / self.sds
        return -(z * z / 2 + (np.log(self.sds) + LOG_ROOT_TAU)).sum(axis=-1) - self.lead_nats

    def spacings(self, information: Floats, n: float) -> tuple[Floats, float]:
        """About two standard errors, but at most an sd; and the nats that name them."""
        wanted = np.rint(np.log2(np.maximum(information, 1e-300) / n) / 2)
        halvings = np.maximum(wanted, np.ceil(np.log2(2 / (math.sqrt(n) * self.sds))))
        return 2 / math.sqrt(n) * 2.0**-halvings, float(signed_integer_bits(halvings).sum()) * LN2

    def nats(self, indices: Ints, spacings: Floats) -> Floats:
        bits = grid_bits(indices, (self.sds / spacings) ** 2, 1.0).sum(axis=-1)
        return bits * LN2 + self.lead_nats
