"""Squared and absolute error, the user's own likelihood, and the checks of `Candidates`."""

import numpy as np
import pytest
from families import Exponential, StudentT, drawn, select
from samples import load, weights_by_terms
from scipy import optimize, stats

import mdlprior as mp

CRIME = load("uscrime_log")


def test_squared_error_is_the_gaussian_case_with_a_known_variance():
    frame = drawn("squared", 50)
    fit = select("squared", frame, prior=mp.Prior("uniform", 50))

    def rss(terms):
        return np.linalg.lstsq(frame[list(terms)].assign(one=1), frame.y)[1][0]

    assert fit.lam == pytest.approx(2 * rss(frame.columns[:-1]) / 45)
    weights = weights_by_terms(fit)
    logs = [-len(terms) / 2 * np.log(51) - rss(terms) * 50 / 51 / fit.lam for terms in weights]
    np.testing.assert_allclose(
        np.log(list(weights.values())), logs - np.logaddexp.reduce(logs), atol=1e-7
    )
    ours, gaussian = (
        mp.select("y ~ .", data=frame, distortion=name, criterion="bic")
        for name in ("squared", "gaussian")
    )
    np.testing.assert_allclose(ours.models["bits"], gaussian.models["bits"])


def test_bic_for_absolute_error_rests_on_the_least_deviations():
    frame = drawn("absolute", 80)
    models = select("absolute", frame, criterion="bic").models
    for held, value in zip(models["includes"].values, models["log_likelihood"].values, strict=True):
        design = np.column_stack([np.ones(80), frame.values[:, :-1][:, held]]).T
        least = -optimize.linprog(-frame.y, A_eq=design, b_eq=0 * design[:, 0], bounds=(-1, 1)).fun
        assert value == pytest.approx(-80 * (np.log(2 * least / 80) + 1), abs=2e-3)


@pytest.mark.parametrize("name", ["squared", "absolute"])
def test_the_crime_data(name):
    fit = mp.select("y ~ .", data=CRIME, distortion=name)
    assert {"Ed", "Ineq", "Prob"} < set(fit.map.terms)
    assert len(fit.map.terms) <= 9
    assert len({"Po1", "Po2"} & set(fit.map.terms)) == 1


def test_bounds_bring_the_theorems_lam_and_clip():
    few = CRIME[["y", "Ed", "Po1", "Ineq"]]
    squared = mp.select("y ~ .", data=few, distortion=mp.Squared((5, 8)))
    assert (squared.lam, squared.map.terms) == (9, [])
    assert mp.select("y ~ .", data=few, distortion=mp.Absolute([5, 8])).lam == 3 / np.sqrt(2)
    bold = mp.select("y ~ .", data=few, distortion=mp.Squared((5, 8)), lam=0.1)
    far = few[:2].assign(Po1=[-50, 50])
    np.testing.assert_allclose(bold.predict(far), [5, 8], atol=1e-4)
    ends = bold.predict_interval(far).to_dataarray()
    assert ((ends >= 5) & (ends <= 8)).all()


def test_absolute_error_fits_the_median_and_ignores_wild_rows():
    frame = drawn("absolute", 2000)
    signal = frame.x0 - 0.2 * frame.x1
    frame["y"] = signal + np.random.default_rng(0).exponential(size=2000) + 1e11 * (frame.index < 3)
    fit = select("absolute", frame)
    assert fit.map.terms == ["x0", "x1"]
    assert np.abs(fit.predict(frame) - signal - np.log(2)).mean() < 0.06


@pytest.mark.parametrize("name", ["squared", "absolute", "student"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e8)])
def test_the_units_of_the_response_change_nothing(name, scale, shift):
    frame = drawn(name)
    fit, other = select(name, frame), select(name, frame.assign(y=frame.y * scale + shift))
    np.testing.assert_allclose(fit.terms["inclusion"], other.terms["inclusion"], atol=2e-3)
    ends = [each.predict_interval(frame[:5])["upper"] for each in (fit, other)]
    np.testing.assert_allclose(ends[0], (ends[1] - shift) / scale, atol=2e-3)


@pytest.mark.parametrize("name", ["squared", "absolute", "student"])
@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_an_exact_fit(name, criterion):
    frame = drawn(name, 40).assign(y=lambda frame: 1 + 2 * frame.x0 - frame.x2)
    fit = select(name, frame, criterion=criterion)
    assert fit.map.terms == ["x0", "x2"]
    np.testing.assert_allclose(fit.predict(frame), frame.y, atol=1e-7)


class Kinked(mp.Distortion):
    def loss(self, y, f):
        return np.abs(y - f)


class Summed(mp.Distortion):
    def loss(self, y, f):
        return np.sum((y - f) ** 2)


class Rate(mp.Distortion):
    def loss(self, y, f):
        return -stats.poisson.logpmf(y, f)


@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_a_loss_that_is_infinite_for_some_f(criterion):
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    fit = mp.select(X, rng.poisson(1 + 5 * X[:, 0]), distortion=Rate(), criterion=criterion)
    np.testing.assert_allclose(fit.map.coefficients, [0.801, 5.37], atol=0.05)  # From statsmodels.


class Mute(mp.Distortion):
    loss, mean = Exponential.loss, Exponential.mean


@pytest.mark.parametrize(
    ("distortion", "message"),
    [
        (mp.Squared((0, 100)), "is '-.* but its bounds are 0 and 100"),
        (mp.Absolute((-100, 0)), "bounds are -100 and 0"),
        (Kinked(), "must be smooth"),
        (Summed(), "Do not add them up"),
        (Exponential(), "is '-.* not finite there"),
        (StudentT, "not a class"),
    ],
)
def test_refusals(distortion, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mp.select("y ~ .", data=drawn("squared"), distortion=distortion)


def test_intervals_with_a_link_need_a_cdf():
    frame = drawn("exponential")
    with pytest.raises(ValueError, match="needs a method cdf"):
        mp.select("y ~ .", data=frame, distortion=Mute()).predict_interval(frame)


@pytest.mark.parametrize("bounds", [(1, 1), (2, 1), (0, np.inf), 3, ("a", "b"), (0, 1, 2)])
def test_bad_bounds(bounds):
    with pytest.raises(ValueError, match="two finite numbers"):
        mp.Squared(bounds)


def test_candidates_get_the_inputs_as_they_came():
    X, y = drawn("squared").values[:, :-1], drawn("squared").y.values
    X[0, 3] = np.nan
    models = mp.Candidates({"flat": lambda X: 0.2, "line": lambda X: 0.7 * X[:, 0] - 1.9})
    with pytest.warns(mp.DroppedRowsWarning):
        fit = mp.select(X, y, models=models)
    np.testing.assert_allclose(
        fit.predict(X), np.where(np.isnan(X[:, 3]), np.nan, 0.7 * X[:, 0] - 1.9)
    )
    assert mp.select(
        X[:, 0], y, models=mp.Candidates({"a": np.sin, "b": lambda x: x - 3})
    ).map.terms == ["b"]


def test_a_candidate_may_vote_with_booleans():
    frame = drawn("zero-one")
    models = mp.Candidates({"high": lambda X: X.x0 > 3, "always": lambda X: 1})
    fit = mp.select("y ~ .", data=frame, models=models, distortion="zero-one")
    np.testing.assert_array_equal(fit.predict(frame, "map"), frame.x0 > 3)


@pytest.mark.parametrize(
    ("functions", "bits", "message"),
    [
        ({"a": np.sin, "b": np.cos}, [1, 0.9], "Kraft"),
        ({"a": np.sin, "b": np.cos}, {"a": 1, "c": 1}, "same names: 'b', 'c'"),
        ({"a": np.sin, "b": np.cos}, [1], "a finite number for each"),
        ({"a": 3}, None, "'a' must be a function"),
        ([np.sin], None, "must map names"),
        ({"a": lambda x: x[:3]}, None, "'a' gave 3 values for 9 rows"),
        ({"a": lambda x: np.where(x > 1, x, np.nan)}, None, "'a' is infinite or undefined in 2"),
    ],
)
def test_bad_candidates(functions, bits, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mp.select(np.arange(9.0), np.arange(9.0) ** 2, models=mp.Candidates(functions, bits))


def test_sampling_under_absolute_error_agrees_with_enumeration():
    frame = drawn("absolute", 400, 11, [0.5] * 5 + [0.06] * 3)
    exact, sampled = (select("absolute", frame, search=way) for way in ("exhaustive", "sample"))
    assert sampled.search.converged
    np.testing.assert_allclose(sampled.terms["inclusion"], exact.terms["inclusion"], atol=0.06)


class LogisticNoise(mp.Distortion):
    def loss(self, y, f, sigma):
        z = np.abs(y - f) / sigma
        return z + 2 * np.log1p(np.exp(-z)) + np.log(sigma)


@pytest.mark.parametrize("unit", [1, 1e-20, 1e20])
def test_a_spline_under_a_loss_with_a_scale(unit):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(150, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] / 2 + 0.17 * rng.logistic(size=150)
    fit = mp.select(x, y * unit, models=mp.Spline(), distortion=LogisticNoise())
    assert len(fit.map.terms) < 9
    assert fit.map.sigma / unit == pytest.approx(0.17, rel=0.1)
