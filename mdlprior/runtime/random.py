"""Random numbers for kernels, a vector at a time."""

from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import routine
from mdlprior.runtime.vectors import LANES, from_bits, lane_numbers, store

# The constants of Steele, Lea and Flood's SplitMix64, as signed integers.
_GAMMA, _FIRST, _SECOND = (
    c - 2**64 for c in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
_BITS_OF_ONE = 1023 << 52


@routine
def fill_uniform(rows: Floats, row: int, counter: Ints) -> None:
    """Fill a row with uniform draws from [0, 1), and advance `counter[0]`."""
    bits = (lane_numbers(rows) + counter[0]) * _GAMMA
    counter[0] += LANES
    bits = (bits ^ (bits >> 30 & (1 << 34) - 1)) * _FIRST
    bits = (bits ^ (bits >> 27 & (1 << 37) - 1)) * _SECOND
    store(rows, row, from_bits(bits >> 12 & (1 << 52) - 1 | _BITS_OF_ONE) - 1.0)
