"""Poisson and negative binomial regression."""

import numpy as np
import pytest
from families import drawn, select
from samples import load
from scipy import stats

import mdlprior as mp


def test_the_negative_binomial_is_that_of_glm_nb():
    terms = ["hospital", "health", "chronic", "school"]
    frame = load("nmes1988")[["visits", *terms]]
    fit = mp.select(frame, "visits", distortion="negative-binomial", criterion="bic")
    assert fit.map.terms == terms
    assert fit.models["bic"].values[0] == pytest.approx(24444.77055205, abs=1e-5)
    assert fit.map.sigma == pytest.approx(0.83998725, rel=1e-6)
    expected = [0.98915910, 0.22102911, -0.34809681, 0.27957094, 0.17276017, 0.03406795]
    np.testing.assert_allclose(fit.map.coefficients, expected, rtol=1e-5)


def test_the_summary_points_out_overdispersion():
    assert "negative-binomial" in repr(select("poisson", drawn("negative-binomial")))
    assert "negative-binomial" not in repr(select("poisson", drawn("poisson")))


@pytest.mark.parametrize("mean", [0.3, 5, 1e7])
def test_without_overdispersion_the_two_agree(mean):
    frame = drawn("poisson", 500)
    frame["y"] = np.random.default_rng(0).binomial(
        np.ceil(2 * mean * np.exp(frame.x0 - 3)).astype(int), 0.4
    )
    names = "poisson", "negative-binomial"
    fits = [select(name, frame, criterion="bic") for name in names]
    assert fits[1].models["log_likelihood"][0] == pytest.approx(
        float(fits[0].models["log_likelihood"][0]), abs=1e-2
    )
    np.testing.assert_allclose(*(select(name, frame).predict(frame) for name in names), rtol=0.05)


@pytest.mark.parametrize("name", ["poisson", "negative-binomial"])
def test_exposure_scales_predictions(name):
    frame = drawn(name).assign(log_years=lambda frame: np.log(frame.index % 3 + 1))
    fit, shifted = (
        select(name, frame.assign(log_years=frame.log_years + shift), offset="log_years")
        for shift in (0, 30)
    )
    np.testing.assert_allclose(fit.models["weight"], shifted.models["weight"], atol=1e-6)
    np.testing.assert_allclose(
        fit.predict(frame, offset=np.log(7)), 7 * fit.predict(frame, offset=0)
    )
    ends = [fit.predict_interval(frame, kind="mean", offset=offset) for offset in (0, np.log(7))]
    np.testing.assert_allclose(ends[1]["upper"], 7 * ends[0]["upper"])


def test_intervals_for_counts_are_quantiles():
    frame = drawn("poisson", 50_000, 1, [1.0])
    fit, new = select("poisson", frame), frame[:200]
    ends = fit.predict_interval(new, 0.8).to_dataarray().values
    assert np.mean(ends == stats.poisson.ppf([[0.1], [0.9]], fit.predict(new))) > 0.99


def test_a_level_with_no_counts():
    frame = drawn("poisson").assign(site=np.resize(list("abc"), 300))
    fit = select("poisson", frame.assign(y=frame.y * (frame.site != "b")))
    assert np.abs(fit.coefficients.to_dataarray()).max() < 20
    assert "'site' separates rows" in repr(fit)
    bic = select("poisson", frame.assign(y=frame.y * (frame.site != "b")), criterion="bic")
    assert bic.predict_interval(frame[frame.site == "b"])["upper"].max() <= 2


@pytest.mark.parametrize("name", ["poisson", "negative-binomial"])
def test_refusals(name):
    frame = drawn(name)
    for y, message in [(-1, "is '-1' in 1 row"), (0.5, "is '0.5' in 1 row")]:
        with pytest.raises(ValueError, match=message):
            select(name, frame.assign(y=frame.y.astype(float).where(frame.index != 3, y)))
    with pytest.raises(ValueError, match="every count is 0"):
        select(name, frame.assign(y=0))
    with pytest.raises(ValueError, match="add up to more"):
        select(name, frame.assign(y=frame.y * 1e11))
    with pytest.raises(ValueError, match="log of the exposure"):
        select(name, frame, offset=np.arange(300.0))


def test_draws_stay_finite_without_overdispersion():
    frame = drawn("poisson", 200)
    frame["y"] = np.random.default_rng(0).binomial(6, 0.4, 200)
    tree = select("negative-binomial", frame, criterion="bic").to_datatree(draws=100)
    assert tree["posterior"]["sigma"].max() < 0.1
    assert tree["posterior_predictive"]["y"].values.mean() == pytest.approx(2.4, abs=0.2)
