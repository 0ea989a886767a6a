"""A response in very large or very small units gives the same answers, or is refused."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import mdlprior as mp

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 2))
MEANS = 2 * np.tanh(2 * X[:, 0]) + X[:, 1]
Y = MEANS + 0.3 * RNG.normal(size=150)


class Own(mp.Distortion):
    def loss(self, y, f, sigma):
        return -stats.logistic.logpdf(y, f, sigma)


def select(models, distortion, unit):
    lists = {
        "linear": mp.Linear(),
        "spline": mp.Spline(),
        "network": mp.Network(),
        "candidates": mp.Candidates({"a": lambda X: unit * X[:, 0], "b": lambda X: unit * X[:, 1]}),
    }
    distortion = Own() if distortion == "own" else distortion
    return mp.select(X, Y * unit, models=lists[models], distortion=distortion)


@cache
def answers(models, distortion, unit):
    """All in the units of Y."""
    fit = select(models, distortion, unit)
    found = {"prediction": (fit.predict(X) / unit).std()}
    for kind in ("observation", "mean")[: 1 if models == "candidates" else 2]:
        ends = fit.predict_interval(X, kind=kind)
        found[kind] = float((ends.upper - ends.lower).mean()) / unit
    tree = fit.to_datatree(500, 1)
    if distortion != "own":
        found["simulated"] = (tree["posterior_predictive"]["y"].values / unit - MEANS).std()
    if fit.sigma is not None:
        found["sigma"] = fit.sigma / unit
        found["drawn sigma"] = float(tree["posterior"]["sigma"].mean()) / unit
        found["spread"] = float(tree["spread"]["hellinger2"].mean())
        for noise in (stats.norm, stats.laplace):
            distance = fit.distance(lambda _, noise=noise: noise(MEANS * unit, 0.2 * unit))
            found[noise.name] = float(distance["hellinger2"][0])
    return found


@pytest.mark.parametrize("unit", [1e200, 1e-200])
@pytest.mark.parametrize("models", ["linear", "spline", "network"])
def test_gaussian_regression_takes_any_units(models, unit):
    expected = answers(models, "gaussian", 1)
    assert answers(models, "gaussian", unit) == pytest.approx(expected, rel=1e-3)


OTHERS = [
    ("candidates", "gaussian"),
    ("linear", "absolute"),
    ("spline", "squared"),
    ("network", "squared"),
    ("network", "absolute"),
    ("network", "own"),
]


@pytest.mark.parametrize("unit", [1e38, 1e-8, 1e-40])
@pytest.mark.parametrize(("models", "distortion"), OTHERS)
def test_other_fits_take_a_wide_range_of_units(models, distortion, unit):
    error = 0.02 if distortion == "own" else 1e-3  # Its search sees rounding in the response.
    expected = answers(models, distortion, 1)
    assert answers(models, distortion, unit) == pytest.approx(expected, rel=error)


@pytest.mark.parametrize("unit", [1e200, 1e-200, 1e41])
@pytest.mark.parametrize(("models", "distortion"), OTHERS)
def test_other_fits_refuse_units_beyond_that_range(models, distortion, unit):
    with pytest.raises(ValueError, match="Change its units"):
        select(models, distortion, unit)
