"""The log of the gamma function and its derivatives, for numbers and for vectors."""

from mdlprior.runtime.jit import anywhere
from mdlprior.runtime.vectors import Vector

SHIFT = 6.0  # From here on, the series below are right to about 1e-9.


@anywhere
def stirling(x: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """Parts of ln Γ(x) and its two derivatives, from Stirling's series at a = x + 6.

    With P = x(x + 1)…(x + 5), they are P; ln Γ(x) + ln P − (a − ½) ln a + a, up to a constant;
    ψ(x) − ln a; and ψ′(x).
    """
    ends, middle = x * (x + 5.0), x * 2.0 + 5.0
    product = ends * (ends + 4.0) * (ends + 6.0)
    scale, u = 1.0 / product, 1.0 / (x + SHIFT)
    first = (ends + 4.0) * (ends + 6.0) * scale
    second, third = ends * (ends + 6.0) * scale, ends * (ends + 4.0) * scale
    pairs, v = first + second + third, u * u
    series = u * (1 / 12 - v * (1 / 360 - v * (1 / 1260 - v * (1 / 1680 - v * (1 / 1188)))))
    digamma = u * -0.5 - v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v * (1 / 240))))
    trigamma = u + v * 0.5 + u * v * (1 / 6 - v * (1 / 30 - v * (1 / 42)))
    squares = middle * middle * (first * first + second * second + third * third) - pairs * 2.0
    return product, series, digamma - middle * pairs, trigamma + squares
