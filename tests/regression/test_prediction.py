"""Predictions and intervals."""

import naive
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from samples import correlated, load, mixed
from scipy import stats

import mdlprior as mp
from mdlprior.regression import fit as fits
from mdlprior.results.student import Mixtures
from mdlprior.search import tally


@pytest.mark.parametrize(
    ("options", "settings", "tolerance"),
    [
        ({"prior": mp.Prior(g=25), "lam": 2}, {"g": 25, "lam": 2}, 1e-5),
        ({"criterion": "bic"}, {"g": "bic", "code": "uniform"}, 1e-5),
        ({}, {}, 0.02),  # One t stands for each model's mixture over g.
    ],
)
def test_intervals_are_quantiles_of_the_mixture(options, settings, tolerance):
    frame = correlated(40, 5, [0.9, 0, -0.5])
    fit = mp.select("y ~ .", data=frame, **options)
    twin = naive.Average(frame, list(frame)[:-1], **settings)
    cases = [(twin.coefficient(j), fit.coefficients.isel(coefficient=j)) for j in range(6)]
    for kind in ("mean", "observation"):
        ends = fit.predict_interval(frame, kind=kind)
        cases += [(twin.prediction(row, kind != "mean"), ends.isel(row=row)) for row in (0, 1)]
    for components, found in cases:
        expected = [naive.quantile(components, p) for p in (0.025, 0.975)]
        sd = naive.mean_and_sd(components)[1]
        np.testing.assert_allclose([found["lower"], found["upper"]], expected, atol=tolerance * sd)


def test_a_sampled_ensemble_gives_the_intervals_of_the_whole_list(monkeypatch):
    frame = load("uscrime_log")

    def ends():
        fit = mp.select("y ~ .", data=frame)
        return (
            fit.coefficients,
            fit.predict_interval(frame[:5]),
            fit.predict_interval(frame[:5], kind="mean"),
        )

    sampled = ends()
    monkeypatch.setattr(tally, "WHOLE_ENSEMBLE", 2**15)
    monkeypatch.setattr(fits, "POSTERIOR_MODELS", {"mean": 2**15, "observation": 2**15})
    for near, exact in zip(sampled, ends(), strict=True):
        sd = exact.get("sd", (exact["upper"] - exact["lower"]) / 4)
        assert 0 < (abs(near - exact) / sd).to_dataarray().max() < 0.01


@pytest.mark.parametrize("dof", [1, 2.5, 30, 1e6])
def test_quantiles_of_one_t(dof):
    p = np.array([1e-6, 0.025, 0.5, 0.7, 0.9999])
    ones = np.ones(len(p))
    mixtures = Mixtures(np.arange(6), ones, 3 * ones, 2 * ones, np.zeros(5, int), np.array([dof]))
    np.testing.assert_allclose(mixtures.quantiles(p), stats.t.ppf(p, dof, 3, 2), rtol=1e-5)


def test_intervals_cover_new_observations():
    covered = []
    for seed in range(60):
        frame = correlated(40 + 60, 8, [1, 0, 0.5, 0, -0.3], seed)
        ends = mp.select("y ~ .", data=frame[:40]).predict_interval(frame[40:])
        new = frame.y[40:].values
        covered.append((ends["lower"].values < new) & (new < ends["upper"].values))
    assert 0.93 < np.mean(covered) < 0.97


def test_each_use():
    frame = correlated(40, 6, [0.6, 0.4, 0.3], seed=6, correlation=0.9)
    fit = mp.select("y ~ .", data=frame, prior=mp.Prior("uniform", g=40))
    inclusion = fit.terms["inclusion"].to_series()
    median = inclusion.index[inclusion > 0.5].tolist()
    assert median != fit.map.terms
    for use, terms in (("map", fit.map.terms), ("median", median)):
        X = (frame[terms] - frame[terms].mean()).to_numpy()
        expected = frame.y.mean() + X @ np.linalg.lstsq(X, frame.y)[0] * 40 / 41
        np.testing.assert_allclose(fit.predict(frame, use), expected)
    for use, slopes in (("map", fit.map.coefficients), ("average", fit.coefficients["estimate"])):
        named = slopes.to_series()
        np.testing.assert_allclose(
            fit.predict(frame, use), frame.assign(Intercept=1)[named.index] @ named
        )


@pytest.mark.parametrize("formula", [".", "center(a)*f + poly(b, 2) + C(g) + np.exp(c)"])
def test_new_rows_are_read_like_the_old(formula):
    frame = mixed()
    fit = mp.select(f"y ~ {formula}", data=frame)
    expected = fit.predict(frame)
    np.testing.assert_allclose(fit.predict(frame[frame.columns[::-1]][5:7]), expected[5:7])
    for row in (frame.iloc[3], frame.iloc[3].to_dict(), [frame.iloc[3].to_dict()]):
        np.testing.assert_allclose(fit.predict(row), expected[3:4])
    reordered = frame.assign(f=pd.Categorical(frame.f, ["top", "mid", "lo", "other"]))
    np.testing.assert_allclose(fit.predict(reordered), expected)
    assert fit.predict(frame[:0]).shape == fit.predict_interval(frame[:0])["lower"].shape == (0,)

    gaps = frame.copy()
    gaps.loc[1, "a"], gaps.loc[4, "f"] = np.nan, None
    expected[[1, 4]] = np.nan
    np.testing.assert_allclose(fit.predict(gaps), expected)
    np.testing.assert_array_equal(np.isnan(fit.predict_interval(gaps)["upper"]), np.isnan(expected))
    assert np.isnan(fit.predict(frame.assign(a=None))).all()

    for rows, message in [
        (frame.drop(columns="b"), "no column 'b'"),
        (frame.assign(f="new"), "'f' has a level.*'new'"),
        (frame.assign(a=np.inf), "'a' is infinite"),
        (frame.assign(a="one"), "'a' must hold numbers"),
        (np.ones((2, 9)), "9 columns and no names|needs named columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.predict(rows)


def test_an_unseen_level_of_a_computed_factor_is_refused():
    frame = mixed().assign(k=np.arange(80) % 3)
    for formula in ("C(k)", "C(k + 1) + k"):
        with pytest.raises(ValueError, match="never saw"):
            mp.select(f"y ~ {formula}", data=frame).predict(frame.assign(k=7))


@pytest.mark.parametrize("term", ["I(a - a.mean())", "I(a > a.quantile(0.9))", "I(a / max(a))"])
def test_a_transform_that_reads_other_rows_cannot_predict(term):
    fit = mp.select(f"y ~ {term}", data=mixed())
    with pytest.raises(ValueError, match="depends on the other rows"):
        fit.predict(mixed()[:3])


def test_labels_are_never_matched_by_position():
    frame = mixed()
    fit, rows = mp.select("y ~ a + b + c", data=frame), xr.DataArray(frame[list("cba")][:3])
    expected = fit.predict(frame[:3])
    np.testing.assert_allclose(fit.predict(rows.T), expected)
    np.testing.assert_allclose(fit.predict(rows[0]), expected[:1])
    with pytest.raises(ValueError, match=r"no column 'a'\. Did you mean 'A'"):
        fit.predict(pd.Series({"c": 1, "b": 2, "A": 3}))
    with pytest.raises(ValueError, match="needs named columns"):
        mp.select("y ~ b:c + a", data=frame).predict(np.ones((2, 3)))


def test_dates_stay_dates():
    frame = mixed().assign(day=pd.date_range("2020", periods=80))
    with pytest.raises(ValueError, match="'day' must hold dates"):
        mp.select("y ~ a + day", data=frame).predict(frame.assign(day=2020))


def test_arrays_predict_by_position():
    frame = correlated(30, 3, [1])
    X = frame.to_numpy()[:, :3]
    fit = mp.select(X, frame.y)
    np.testing.assert_allclose(fit.predict(X[0]), fit.predict(frame)[:1])
    one = mp.select(X[:, 0], frame.y)
    np.testing.assert_allclose(one.predict([0.5, 2]), one.predict([[0.5], [2]]))
