"""Gamma regression, beyond the battery that every distortion passes."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from families import drawn, predictor, select
from samples import HERE, load
from scipy import optimize, stats

import mdlprior as mp

FRAME = drawn("gamma", 200, 2)
LISTS = {
    "linear": lambda unit: mp.Linear(),
    "series": lambda unit: mp.Polynomial(2),
    "long series": lambda unit: mp.Spline(),
    "network": lambda unit: mp.Network(1),
    "candidates": lambda unit: mp.Candidates(
        {"flat": lambda X: np.log(unit), "line": lambda X: np.log(unit) + 0.7 * X["x0"] - 1.9}
    ),
}


def test_estimates_are_those_of_glm_and_gamma_shape():
    expected = json.loads((HERE / "data/gamma.json").read_text())
    formula, hitters = expected["formula"], load("hitters").dropna()
    whole = mp.Linear(subsets=[formula.split(" ~ ")[1].split(" + ")])
    fit = mp.select(formula, data=hitters, distortion="gamma", criterion="bic", models=whole)
    np.testing.assert_allclose(fit.map.coefficients, expected["coefficients"], rtol=1e-5)
    assert 1 / fit.map.sigma == pytest.approx(expected["shape"], rel=1e-5)
    assert fit.models["log_likelihood"][0] == pytest.approx(expected["log_likelihood"], abs=1e-6)


@pytest.mark.parametrize("name", LISTS)
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_units_of_the_response_change_nothing(name, unit):
    fit, other = (
        select("gamma", FRAME.assign(y=FRAME.y * each), models=LISTS[name](each))
        for each in (1, unit)
    )
    tolerance = 0.1 if name in ("long series", "network") else 1e-4  # Those searches are random.
    np.testing.assert_allclose(other.predict(FRAME) / unit, fit.predict(FRAME), rtol=tolerance)
    ends = [each.predict_interval(FRAME)["upper"] for each in (fit, other)]
    np.testing.assert_allclose(ends[1] / unit, ends[0], rtol=tolerance)
    assert other.sigma == pytest.approx(fit.sigma, rel=tolerance)


@pytest.mark.parametrize("name", LISTS)
def test_every_list_has_intervals_draws_risk_and_plots(name):
    fit, new = select("gamma", FRAME, models=LISTS[name](1)), drawn("gamma", 1000, 2, seed=1)
    ends = fit.predict_interval(new, 0.9)
    lower, upper = ends["lower"].values, ends["upper"].values
    assert (lower > 0).all()
    assert np.mean((lower < new.y) & (new.y < upper)) == pytest.approx(0.9, abs=0.05)
    tree = fit.to_datatree(draws=20)
    assert (tree["posterior_predictive"]["y"] > 0).all()
    best = float(fit.models["log_likelihood"][0])
    assert tree["log_likelihood"]["y"].sum("row").mean() == pytest.approx(best, abs=8)
    assert np.isfinite(fit.risk(2)["hellinger2"]).all()
    for plot in ("models", "qq", "calibration", *["effects"] * (name != "candidates")):
        assert getattr(fit.plot, plot)() is not None
        plt.close("all")


@pytest.mark.parametrize("shape", [0.02, 0.3, 900, 1100, 1e6, 1e14])
@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_any_shape(shape, criterion):
    rng, frame = np.random.default_rng(0), drawn("gamma", 2000, 2)
    frame["y"] = np.exp(1.5 * frame.x0) * rng.gamma(shape, 1 / shape, 2000)
    fit = select("gamma", frame, criterion=criterion)
    assert fit.map.terms == ["x0"]
    assert fit.map.sigma * shape == pytest.approx(1, rel=0.1)
    ends = fit.predict_interval(frame, 0.8)
    below, above = np.mean(frame.y < ends["lower"].values), np.mean(frame.y > ends["upper"].values)
    assert above == pytest.approx(0.1, abs=0.03)
    assert below == pytest.approx(0.1 * (shape > 0.1), abs=0.03)  # Under 1e-7 of the mean, it is 0.
    assert np.isfinite(fit.to_datatree(draws=5)["log_likelihood"]["y"]).all()
    if criterion == "bic" and shape < 1e7:  # SciPy's density is too rough beyond.
        means = np.exp(predictor(fit.map, frame))
        best = optimize.minimize_scalar(
            lambda s: -stats.gamma.logpdf(frame.y, np.exp(s), scale=means / np.exp(s)).sum(),
            bounds=np.log(shape) + np.array([-1, 1]),
        )
        assert fit.models["log_likelihood"][0] == pytest.approx(-best.fun, abs=1e-4)


@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_an_exact_fit(criterion):
    frame = FRAME.assign(y=np.exp(FRAME.x0 / 2))
    fit = select("gamma", frame, criterion=criterion)
    assert fit.map.terms == ["x0"]
    np.testing.assert_allclose(fit.predict(frame), frame.y, rtol=1e-7)


@pytest.mark.parametrize(
    ("value", "message"),
    [(0, "is '0' in 1 row"), (-2, "only positive"), (1e-320, "below"), (1e50, "its units")],
)
def test_refusals(value, message):
    with pytest.raises(ValueError, match=message):
        select("gamma", FRAME.assign(y=[value, *FRAME.y[1:]]))


@pytest.mark.parametrize("shape", [0.3, 20])
def test_a_draws_spread_is_its_distance_from_the_fit(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    fit = mp.select(x[:, None], rng.gamma(shape, np.exp(x)), distortion="gamma")
    tree = fit.to_datatree(5, 1)
    draw = tree["posterior"].to_dataset().isel(chain=0, draw=3)
    (intercept, slope), sigma = draw.coefficients.values, float(draw.sigma)
    truth = stats.gamma(1 / sigma, scale=sigma * np.exp(intercept + slope * x))
    distance = fit.distance(lambda _: truth).sel(estimator="average")
    for name in ("hellinger2", "l1"):
        assert float(tree["spread"][name][0, 3]) == pytest.approx(float(distance[name]), rel=0.01)
