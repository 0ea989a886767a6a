"""Densities of several variables."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mdlprior as mp


def draw(name, n, rng):
    a, b, c = rng.normal(size=(3, n))
    return np.column_stack(
        {
            "banana": [a, a * a / 2 + b / 2],
            "ring": (2 + b / 3) * np.array([np.cos(9 * a), np.sin(9 * a)]),
            "clusters": [a + 4 * (c > 0), b - 3 * (c > 0)],
            "positive": np.exp([a, 0.6 * a + 0.8 * b]),
            "square": stats.norm.cdf([a, b * (0.3 + abs(a) / 2)]),
            "three": [a, b, np.tanh(2 * a) * np.tanh(2 * b) + c],
        }[name]
    )


SUPPORTS = {"positive": (0, None), "square": [(0, 1), (0, 1)]}
NAMES = ["banana", "ring", "clusters", "positive", "square", "three"]


@cache
def fitted(name):
    x = draw(name, 1500, np.random.default_rng(0))
    return mp.select_density(x, support=SUPPORTS.get(name)), x


@pytest.mark.parametrize("name", NAMES)
def test_it_integrates_to_one_and_its_draws_follow_it(name):
    fit, x = fitted(name)
    t = np.linspace(-1, 1, 601 if x.shape[1] == 2 else 101)
    line = {"positive": np.exp(12 * t), "square": (1 + np.tanh(9 * t)) / 2}.get(
        name, np.sinh(4 * t)
    )
    widths = {"positive": 12 * line, "square": 18 * line * (1 - line)}.get(name, 4 * np.cosh(4 * t))
    places = np.stack(np.meshgrid(*[line] * x.shape[1], indexing="ij"), axis=-1)
    masses = fit.pdf(places) * np.prod(np.meshgrid(*[widths * (t[1] - t[0])] * x.shape[1]), axis=0)
    assert masses.sum() == pytest.approx(1, abs=2e-5 if x.shape[1] == 2 else 1e-3)
    draws = fit.rvs(20_000, random_state=0)
    for feature in (
        lambda z: np.tanh(z[..., 0]),
        lambda z: np.tanh(z.prod(axis=-1)) ** 3,
        lambda z: np.cos(z[..., -1]),
    ):
        assert feature(draws).mean() == pytest.approx((masses * feature(places)).sum(), abs=0.02)


def test_each_shape_finds_its_kind_of_model():
    labels = {name: fitted(name)[0].map.label for name in NAMES}
    assert labels["banana"] == "bent normal"
    assert labels["clusters"].startswith("mixture of 2 normals")
    assert labels["positive"] == "normal copula on (lognormal x0, lognormal x1)"
    assert any("*" in term for term in fitted("ring")[0].map.terms)
    assert any(term.count("*u") + term.count("*(u") >= 2 for term in fitted("three")[0].map.terms)


@pytest.mark.parametrize("name", NAMES)
def test_the_results_hold_together(name):
    fit, x = fitted(name)
    assert -fit.logpdf(x, "map").sum() / np.log(2) == pytest.approx(
        float(fit.models.loss_bits[0]), abs=0.5
    )
    assert fit.quantized.bits > fit.map.bits
    assert np.isfinite(fit.coefficients.to_dataarray()).all()
    assert "Best model" in repr(fit)
    assert np.isfinite(fit.logpdf(np.full(x.shape[1], 0.999 if name == "square" else 500.0)))


def test_order_and_units_do_not_matter():
    fit, x = fitted("ring")
    frame = pd.DataFrame(x * [1e6, 1e-6], columns=["x0", "x1"])
    other = mp.select_density(frame[["x1", "x0"]][::-1], n_jobs=1)
    np.testing.assert_allclose(other.pdf(frame), fit.pdf(x), rtol=1e-5)
    assert other.rvs(100, 0)[:, 1].std() > 1e5
    assert other.pdf(frame.iloc[3]) == pytest.approx(other.pdf(frame)[3])


def test_twenty_variables():
    rng = np.random.default_rng(0)
    factor = np.eye(20) + 0.2 * rng.normal(size=(20, 20))
    x = rng.normal(size=(4000, 20)) @ factor + 6 * (rng.random((4000, 1)) < 0.3)
    fit = mp.select_density(x[:3000])
    assert fit.map.label == "mixture of 2 normals of equal spread"
    parts = [
        stats.multivariate_normal(np.full(20, mean), factor.T @ factor).pdf(x[3000:])
        for mean in (0, 6)
    ]
    assert np.mean(np.log(np.array([0.7, 0.3]) @ parts) - fit.logpdf(x[3000:])) < 0.1
    assert fit.rvs(5).shape == (5, 20)
    heavy = stats.multivariate_t(np.zeros(20), df=4).rvs(2000, rng)
    assert float(mp.select_density(heavy).map.coefficients.sel(coefficient="df")) == pytest.approx(
        4, abs=0.5
    )


def test_rounded_rows_and_weights():
    x = draw("clusters", 2000, np.random.default_rng(0)).round()
    rows, counts = np.unique(x, axis=0, return_counts=True)
    fit = mp.select_density(x)
    assert fit.map.label.startswith("mixture of 2 normals")
    np.testing.assert_allclose(
        mp.select_density(rows, sample_weight=counts).pdf(rows), fit.pdf(rows)
    )


def test_refusals():
    fit, x = fitted("three")
    for call, message in [
        (lambda: fit.cdf(x), "one variable"),
        (lambda: fit.pdf(x[:, :2]), "last axis"),
        (lambda: mp.select_density(x, upper=x[:, 0]), "one variable"),
        (lambda: mp.select_density(np.c_[x, x[:, 0] - x[:, 2]]), "'x0', 'x2', 'x3' are linear"),
        (lambda: mp.select_density(np.c_[x, x**2], models=mp.Spline()), "at most 3 variables"),
        (lambda: mp.select_density(x.T), "rows must be"),
        (lambda: mp.select_density(x, support={"y": (0, 1)}), "not a variable"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
