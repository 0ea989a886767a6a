"""Each pair in docs/from-r.md, against the values that data/from_r.R took from R."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import HERE, load

import mdlprior as mp

R = json.loads((HERE / "data/from_r.json").read_text())
BAS, LEAPS, EARTH, LOGSPLINE = (R[name] for name in ("bas", "leaps", "earth", "logspline"))
CRIME = load("uscrime_log")
UNIFORM, BETA_BINOMIAL = mp.Prior("uniform", g=47), mp.Prior("beta-binomial", g=47)


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("inclusion", {"prior": UNIFORM}),
        ("beta_binomial", {"prior": BETA_BINOMIAL}),
        ("bic", {"criterion": "bic", "prior": mp.Prior("beta-binomial")}),
        ("bic_uniform", {"criterion": "bic"}),
        ("always", {"prior": UNIFORM, "models": mp.Linear(always=["Ed"])}),
        ("always_beta_binomial", {"prior": BETA_BINOMIAL, "models": mp.Linear(always=["Ed"])}),
    ],
)
def test_bas_inclusion(key, options):
    assert_allclose(mp.select("y ~ .", data=CRIME, **options).terms["inclusion"], BAS[key], 1e-7)


def test_bas_weights_coefficients_and_predictions():
    fit = mp.select("y ~ .", data=CRIME, prior=UNIFORM)
    assert_allclose(fit.models["weight"][:5], BAS["weights"], 1e-7)
    intercept, *slopes = fit.coefficients["estimate"].values
    at_the_means = intercept + CRIME.drop(columns="y").mean() @ slopes
    assert_allclose([at_the_means, *slopes], BAS["means"], atol=1e-8)
    assert_allclose(fit.coefficients["sd"][1:], BAS["sds"][1:], 0.03)
    for estimator, use in {"BMA": "average", "HPM": "map", "MPM": "median"}.items():
        assert_allclose(fit.predict(CRIME[:3], use=use), BAS["predictions"][estimator], 1e-9)


def test_bas_mcmc():
    fit = mp.select("y ~ .", data=CRIME, prior=UNIFORM, search="sample")
    assert_allclose(fit.terms["inclusion"], BAS["mcmc"], atol=0.02)


@pytest.mark.parametrize(
    ("distortion", "formula", "table"),
    [
        ("logistic", "type ~ .", "pima_train"),
        ("poisson", "ftv ~ age + lwt + smoke + ht", "birthwt"),
    ],
)
def test_bas_glm(distortion, formula, table):
    fit = mp.select(formula, data=load(table), distortion=distortion, criterion="bic")
    assert_allclose(fit.terms["inclusion"], BAS[distortion], atol=1e-6)


def test_leaps():
    options = {"models": mp.Linear(max_terms=8), "criterion": "bic", "search": "branch-and-bound"}
    best = mp.select("y ~ .", data=CRIME, **options)
    bic = best.models["bic"].values[0]
    assert best.map.terms == LEAPS["terms"]
    assert_allclose(best.map.coefficients, LEAPS["coefficients"], 1e-8)
    assert bic == pytest.approx(LEAPS["BIC"])
    assert bic - LEAPS["constant_BIC"] + np.log(len(CRIME)) == pytest.approx(LEAPS["bic"])


def test_earth():
    ozone = load("ozone")
    curves = mp.select("O3 ~ .", data=ozone, models=mp.Spline(degree=1, max_interaction=2))
    r_squared = 1 - np.mean((ozone["O3"] - curves.predict(ozone)) ** 2) / np.var(ozone["O3"])
    assert r_squared == pytest.approx(EARTH["r_squared"], abs=0.02)
    ends = curves.predict_interval(ozone, 0.95)
    assert np.mean(ends["upper"] - ends["lower"]) == pytest.approx(EARTH["interval_width"], 0.1)
    hotter = curves.predict(ozone.iloc[[0, 0, 0]].assign(temp=[100, 110, 120]))
    assert_allclose(np.diff(hotter), 0, atol=1e-9)
    first, second = np.diff(EARTH["hotter"])
    assert first == pytest.approx(second) != 0


def test_logspline():
    x = load("danish")["dat"]
    losses = mp.select_density(x, support=(1, None))
    assert_allclose(losses.ppf([0.5, 0.9]), LOGSPLINE["quantiles"][:2], 0.02)
    assert_allclose(losses.cdf([2, 5]), LOGSPLINE["cdf"], atol=0.015)
    assert_allclose(losses.pdf([2, 5]), LOGSPLINE["pdf"], atol=0.01)
    # logspline's tail is exponential, and ours is heavier.
    assert np.diff(LOGSPLINE["far_log_pdf"], 2) == pytest.approx(0, abs=1e-6)
    assert np.diff(losses.logpdf([300, 400, 500]), 2) > 0.1
    assert (round(LOGSPLINE["quantiles"][2]), round(float(losses.ppf(0.995)))) == (38, 52)
    censored = mp.select_density(x.clip(upper=10), upper=x.where(x < 10, np.inf), support=(1, None))
    assert_allclose(censored.cdf([2, 5]), LOGSPLINE["censored_cdf"], atol=0.005)
