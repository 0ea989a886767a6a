"""Each distortion: how to ask for it, how to draw from it, and its loss written the plain way."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import mdlprior as mp


class StudentT(mp.Distortion):
    def loss(self, y, f, sigma):
        return np.log(sigma * 8 / 3) + 2.5 * np.log1p(((y - f) / sigma) ** 2 / 4)


class Exponential(mp.Distortion):
    def loss(self, y, f):
        return np.where(y >= 0, f + y * np.exp(-f), np.inf)

    def mean(self, f):
        return np.exp(f)

    def cdf(self, y, f):
        return stats.expon.cdf(y, scale=np.exp(f))


class Family(NamedTuple):
    distortion: object
    draw: Callable
    loss: Callable
    mean: Callable = lambda f: f
    is_likelihood: bool = True
    uses_root: bool = False


def _classes(rng, f):
    return 1.0 * (rng.random(len(f)) < special.expit(2 * f))


def _clip(f):
    return np.clip(f, -3, 3)


def _bounded(rng, f):
    return _clip(2 * f + rng.normal(size=len(f)) / 2)


FAMILIES = {
    "logistic": Family(
        "logistic", _classes, lambda y, f, _: np.logaddexp(0, f) - y * f, special.expit
    ),
    "poisson": Family(
        "poisson",
        lambda rng, f: rng.poisson(np.exp(f)),
        lambda y, f, _: np.exp(f) - y * f + special.gammaln(y + 1),
        np.exp,
    ),
    "negative-binomial": Family(
        "negative-binomial",
        lambda rng, f: rng.poisson(3 * np.exp(f) * rng.gamma(2, 0.5, len(f))),
        lambda y, f, sigma: -stats.nbinom.logpmf(y, 1 / sigma, 1 / (1 + sigma * np.exp(f))),
        np.exp,
    ),
    "student": Family(
        StudentT(),
        lambda rng, f: f + rng.standard_t(4, len(f)) / 2,
        lambda y, f, sigma: -stats.t.logpdf(y, 4, f, sigma),
    ),
    "exponential": Family(
        Exponential(),
        lambda rng, f: rng.exponential(np.exp(f)),
        lambda y, f, _: f + y * np.exp(-f),
        np.exp,
    ),
    "squared": Family(
        "squared",
        lambda rng, f: f + rng.uniform(-1, 1, len(f)),
        lambda y, f, _: (y - f) ** 2,
        is_likelihood=False,
    ),
    "absolute": Family(
        "absolute",
        lambda rng, f: f + rng.laplace(size=len(f)) / 2,
        lambda y, f, _: np.abs(y - f),
        is_likelihood=False,
    ),
    "bounded squared": Family(
        mp.Squared(bounds=(-3, 3)), _bounded, lambda y, f, _: (y - _clip(f)) ** 2, _clip, False
    ),
    "bounded absolute": Family(
        mp.Absolute((-3, 3)), _bounded, lambda y, f, _: np.abs(y - _clip(f)), _clip, False, True
    ),
    "zero-one": Family(
        "zero-one",
        _classes,
        lambda y, f, _: 1.0 * (f * (2 * y - 1) <= 1e-9),
        lambda f: (1 + np.sign(f.round(9))) / 2,
        False,
        True,
    ),
    "gamma": Family(
        "gamma",
        lambda rng, f: np.exp(f) * rng.gamma(3, 1 / 3, len(f)),
        lambda y, f, sigma: -stats.gamma.logpdf(y, 1 / sigma, scale=sigma * np.exp(f)),
        np.exp,
    ),
}


def drawn(name, n=300, p=4, slopes=(0.8, -0.25), seed=0):
    """Correlated columns x0, x1, … of different units, and y from the first few."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
    y = FAMILIES[name].draw(rng, 0.2 + X[:, : len(slopes)] @ np.array(slopes, dtype=float))
    return pd.DataFrame(3 + X * 2.0 ** (np.arange(p) % 5)).add_prefix("x").assign(y=y)


def select(name, frame, formula="y ~ .", **options):
    return mp.select(formula, data=frame, distortion=FAMILIES[name].distortion, **options)


def predictor(model, frame):
    """f, from a model's coefficients in the user's units."""
    intercept, *slopes = model.coefficients.values
    return intercept + frame[list(model.coefficients["coefficient"].values[1:])].values @ slopes
