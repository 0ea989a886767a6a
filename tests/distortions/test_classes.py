"""Responses with two classes: logistic, binomial and zero-one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from families import drawn
from samples import load
from scipy.special import expit

import mdlprior as mp

FRAME = drawn("logistic", 200)
X, Y = FRAME.drop(columns="y"), FRAME.y
WORDS = Y.map({0: "no", 1: "yes"})


def text(fit):
    return " ".join(repr(fit).split())


@pytest.mark.parametrize(
    "y",
    [
        2 * Y - 1,
        Y + 1,
        Y > 0,
        (Y > 0).astype("boolean"),
        (Y > 0).astype(object),
        Y.astype(int).astype(str),
        Y.astype("category"),
        WORDS,
        WORDS.tolist(),
        WORDS.to_numpy(str),
        pl.Series(WORDS.tolist()),
        pd.Categorical(Y.map({0: "low", 1: "high"}), ["none", "low", "high"]),
    ],
)
def test_any_pair_of_values_is_the_same_response(y):
    np.testing.assert_array_equal(mp.select(X, y).predict(X), mp.select(X, Y).predict(X))


@pytest.mark.parametrize("left", ["word", "C(word)", "I(word == 'yes')", "I(y > 0.5)"])
def test_the_response_of_a_formula(left):
    fit = mp.select(f"{left} ~ x0 + x1 + x2 + x3", data=FRAME.assign(word=WORDS))
    np.testing.assert_array_equal(fit.predict(X), mp.select(X, Y).predict(X))


def test_a_blank_class_is_missing():
    with pytest.warns(mp.DroppedRowsWarning):
        fit = mp.select(X, WORDS.where(X.index > 1, " "))
    assert fit.n_dropped == 2
    assert "y = yes" in text(fit)


def test_estimates_are_those_of_glm():
    fit = mp.select(
        "type ~ glu + bmi",
        data=load("pima_train"),
        criterion="bic",
        models=mp.Linear(["glu", "bmi"]),
    )
    table = fit.coefficients
    np.testing.assert_allclose(table["estimate"], [-8.21610637, 0.0357160114, 0.0900163909], 1e-6)
    np.testing.assert_allclose(table["sd"], [1.34705944, 0.00631128627, 0.0312698758], 1e-3)
    np.testing.assert_allclose(table["upper"], table["estimate"] + 1.959964 * table["sd"], 1e-6)
    assert fit.models["aic"].item() == pytest.approx(204.47044917, abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"criterion": "bic"}, {"distortion": "zero-one"}])
def test_swapping_the_labels_changes_only_signs(options):
    fit, swapped = (mp.select(X, y, **options) for y in (Y, 1 - Y))
    np.testing.assert_allclose(fit.models["weight"], swapped.models["weight"], rtol=1e-9)
    np.testing.assert_allclose(fit.coefficients["lower"], -swapped.coefficients["upper"], atol=1e-7)
    np.testing.assert_allclose(fit.predict(X), 1 - swapped.predict(X), atol=1e-9)
    np.testing.assert_array_equal(fit.quantized.indices, -swapped.quantized.indices)


@pytest.mark.parametrize("criterion", ["mdl", "bic"])
def test_grouped_counts_are_their_expanded_rows(criterion):
    rng = np.random.default_rng(0)
    groups = X[:30].assign(trials=rng.integers(0, 9, 30))
    groups["y"] = rng.binomial(groups.trials, expit(groups.x0 - 3))
    rows = groups.loc[groups.index.repeat(groups.trials)]
    rows = rows.assign(y=rows.groupby(level=0).cumcount() < rows.y).drop(columns="trials")
    expanded = mp.select("y ~ .", data=rows, criterion=criterion)
    for fit in (
        mp.select("y ~ .", data=groups, distortion=mp.Binomial("trials"), criterion=criterion),
        mp.select(X[:30], groups.y, distortion=mp.Binomial(groups.trials), criterion=criterion),
    ):
        for field in ("weight", "bits", "log_likelihood", "bic"):
            np.testing.assert_allclose(fit.models[field], expanded.models[field], rtol=1e-8)
        np.testing.assert_allclose(fit.predict(X), expanded.predict(X), rtol=1e-8)


@pytest.mark.parametrize("criterion", ["mdl", "bic"])
@pytest.mark.parametrize("x", [[-2, -1, 0, 0, 1, 2], [-3, -2, -1, 1, 2, 3]])
def test_separated_classes(x, criterion):
    frame = pd.DataFrame({"dose": x, "y": [0, 0, 0, 1, 1, 1]})
    fit = mp.select("y ~ dose", data=frame, criterion=criterion)
    assert np.isfinite(fit.coefficients.to_dataarray()).all()
    assert 0 < fit.coefficients["estimate"][1] < (10 if criterion == "mdl" else 50)
    assert "'dose' separates the classes" in text(fit)
    ends = fit.predict_interval(frame, kind="mean").to_dataarray()
    assert ((ends >= 0) & (ends <= 1)).all()
    assert np.isfinite(fit.quantized.bits)


def test_the_summary_names_only_what_separates():
    assert "separate" not in text(mp.select(X, Y))
    together = mp.select(X, X.x0 - X.x2 / 4 > 2.2)
    assert together.map.terms == ["x0", "x2"]
    assert "'x0', 'x2' together separate" in text(together)


def test_an_interaction_with_an_empty_cell_and_a_pure_one():
    frame = FRAME.assign(f=np.resize(list("abc"), 200), g=np.resize(list("uv"), 200))
    frame = frame[(frame.f != "c") | (frame.g != "v")].copy()
    frame.loc[(frame.f == "b") & (frame.g == "v"), "y"] = 1
    fit = mp.select("y ~ x0 + f*g", data=frame)
    assert np.abs(fit.coefficients.to_dataarray()).max() < 20
    assert "'f:g' separates" in text(fit)


def test_zero_one_loss_comes_near_the_least_error():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(25_000, 6))
    y = (X[:, 0] - 0.5 * X[:, 3] > 0.4) ^ (rng.random(25_000) < 0.1)
    fit = mp.select(X[:5000], y[:5000], distortion="zero-one")
    assert fit.lam == pytest.approx(0.5**0.5)
    assert fit.map.terms == ["x0", "x3"]
    assert np.mean((fit.predict(X[5000:]) > 0.5) != y[5000:]) < 0.115


@pytest.mark.parametrize(
    ("y", "distortion", "message"),
    [
        (np.resize(list("abc"), 200), "auto", "3 classes: 'a', 'b', 'c'"),
        (np.resize(list("abc"), 200), "zero-one", "3 different values, 'a', 'b', 'c'"),
        (np.resize(["no", "yes", "Yes"], 200), "auto", "differ only in letter case"),
        (np.resize([0, 1, 2], 200), "logistic", "two classes. For counts of successes"),
        (["no"] * 200, "logistic", "'y' is constant"),
        (["no"] * 200, "auto", "'y' is constant"),
        (WORDS, "gaussian", "must hold numbers"),
        (Y * 6, mp.Binomial(5), "is '6' in .* more successes than trials"),
        (Y / 2, mp.Binomial(5), "is '0.5' in .* counts of successes"),
        (Y * 0, mp.Binomial(5), "is constant"),
        (Y, mp.Binomial(2.5), "trials is not a whole number"),
        (Y, mp.Binomial(-Y), "trials is negative"),
        (Y, mp.Binomial([3, 4]), "lengths differ: trials"),
        (Y, "Logistic", "Did you mean 'logistic'"),
    ],
)
def test_refusals(y, distortion, message):
    with pytest.raises(ValueError, match=message):
        mp.select(X, y, distortion=distortion)


@pytest.mark.parametrize(("skew", "share"), [(2, 0.25), (1, 0.5)])
def test_zero_one_loss_with_skewed_inputs(skew, share):
    rng = np.random.default_rng(0)
    X = np.exp(skew * rng.normal(size=(25_000, 3)))
    sums = X[:, 0] + 0.5 * X[:, 1]
    y = (sums > np.quantile(sums, share)) ^ (rng.random(25_000) < 0.1)
    fit = mp.select(X[:5000], y[:5000], distortion="zero-one")
    assert np.mean((fit.predict(X[5000:]) > 0.5) != y[5000:]) < 0.12


def test_many_separated_rows_have_a_grid_point():
    x = np.random.default_rng(0).normal(size=100_000)
    fit = mp.select(x, x > 1)
    assert fit.map.bits < fit.quantized.bits < fit.map.bits + 100


def test_a_sure_draw_that_is_wrong_has_a_finite_likelihood():
    x, y = np.array([[-1.0], [1], [50], [-800]]), np.array([0, 1, 0, 1])
    fit = mp.select(x, y, models=mp.Candidates({"x": lambda X: X[:, 0]}))
    logs = fit.to_datatree(draws=2)["log_likelihood"]["y"][0, 0]
    np.testing.assert_allclose(logs, -np.logaddexp(0, [-1, -1, 50, 800]))
