"""Known densities, each with the bounds that every method is told."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

FREE, POSITIVE, UNIT = (None, None), (0, None), (0, 1)
NORMAL = stats.norm.pdf


class Mixture(NamedTuple):
    weights: Any
    parts: list

    def pdf(self, x):
        return np.average([part.pdf(x) for part in self.parts], axis=0, weights=self.weights)

    def rvs(self, size, random_state):
        counts = random_state.multinomial(size, np.divide(self.weights, np.sum(self.weights)))
        pairs = zip(self.parts, counts, strict=True)
        return np.concatenate([part.rvs(count, random_state) for part, count in pairs])


def normals(weights, means, sds):
    return Mixture(weights, list(map(stats.norm, means, sds, strict=True))), FREE


# The mixtures of normals are Marron and Wand's.
IN_OUR_FAMILIES = {
    "normal": (stats.norm(), FREE),
    "t(3)": (stats.t(3), FREE),
    "Laplace": (stats.laplace(), FREE),
    "lognormal": (stats.lognorm(0.8), POSITIVE),
    "gamma": (stats.gamma(2), POSITIVE),
    "beta": (stats.beta(2, 5), UNIT),
    "bimodal": normals([1, 1], [-1, 1], [2 / 3, 2 / 3]),
    "skewed bimodal": normals([3, 1], [0, 1.5], [1, 1 / 3]),
    "kurtotic": normals([2, 1], [0, 0], [1, 0.1]),
    "claw": normals([5, 1, 1, 1, 1, 1], [0, -1, -0.5, 0, 0.5, 1], [1] + [0.1] * 5),
}
OUTSIDE = {
    "logistic": (stats.logistic(), FREE),
    "skew normal": (stats.skewnorm(4), FREE),
    "normal plus exponential": (stats.exponnorm(2), FREE),
    "hyperbolic": (stats.genhyperbolic(1, 1.5, 0.7), FREE),
    "two t": (Mixture([3, 2], [stats.t(5, -2), stats.t(5, 3)]), FREE),
    "inverse Gaussian": (stats.invgauss(0.7), POSITIVE),
    "Rice": (stats.rice(2), POSITIVE),
    "two gammas": (Mixture([1, 1], [stats.gamma(3), stats.gamma(25, scale=0.4)]), POSITIVE),
    "triangle": (stats.triang(0.25), UNIT),
    "two betas": (Mixture([2, 3], [stats.beta(2, 9), stats.beta(8, 3)]), UNIT),
}


class Plane(NamedTuple):
    draw: Any
    pdf: Any


def conditional(first, mean, sd):
    """y is normal given x."""

    def draw(rng, n):
        x = first.rvs(n, rng)
        return np.column_stack([x, rng.normal(mean(x), sd(x))])

    return Plane(draw, lambda x, y: first.pdf(x) * NORMAL(y, mean(x), sd(x)))


def turned(plane):
    def pdf(x, y):
        return plane.pdf(0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x)

    return Plane(lambda rng, n: plane.draw(rng, n) @ [[0.8, 0.6], [-0.6, 0.8]], pdf)


def polar(angle, radius):
    def draw(rng, n):
        z = radius.rvs(n, rng) * np.exp(1j * angle.rvs(n, rng))
        return np.column_stack([z.real, z.imag])

    def pdf(x, y):
        return angle.pdf(np.arctan2(y, x)) * radius.pdf(np.hypot(x, y)) / np.hypot(x, y)

    return Plane(draw, pdf)


PLANES = {
    "turned banana": turned(conditional(stats.norm(), lambda x: 0.7 * x**2, lambda x: 0.6)),
    "wave": conditional(stats.norm(), lambda x: np.sin(2 * x), lambda x: 0.5),
    "ring": polar(stats.uniform(-np.pi, 2 * np.pi), stats.norm(2, 0.35)),
    "arc": polar(stats.norm(0, 0.6), stats.norm(3, 0.4)),
    "gamma with noise": conditional(stats.gamma(4), lambda x: x, lambda x: 1.0),
    "turned fan": turned(conditional(stats.gumbel_r(), lambda x: 0 * x, lambda x: np.exp(x / 4))),
}
