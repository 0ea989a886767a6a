"""Polynomial, spline and trigonometric lists."""

import itertools
import pickle
import re

import families
import numpy as np
import pandas as pd
import pytest
from samples import load, mixed
from scipy import special

import mdlprior as mp
from mdlprior.lists.series import dictionary as dictionaries
from mdlprior.lists.series import factors
from mdlprior.lists.series.axes import Axis
from mdlprior.runtime.arrays import stack

LISTS = [mp.Polynomial(), mp.Polynomial(hierarchical=False), mp.Spline(), mp.Trigonometric()]
every = pytest.mark.parametrize("models", LISTS, ids=["polynomial", "free", "spline", "waves"])


def curved(n, seed=0, noise=0.3):
    """A response, and its mean, from a, b and the factor f. c is idle."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n, 3)) * [4, 1, 9] + [-2, 100, 0], columns=list("abc"))
    X["f"] = rng.choice(["lo", "mid", "top"], n)
    mean = np.sin(X.a) + 2 * (X.b - 100) * np.exp(-(X.a**2) / 2) + X.a * (X.f == "top")
    return X, mean + noise * rng.normal(size=n), mean.to_numpy()


def evaluated(equation, frame):
    """The printed equation, read as a user would."""
    text = re.sub(r"(\w+)\[T\.(\w+)\]", r"(\1 == '\2')", equation)
    text = re.sub(r"(\w+)\[not (\w+)\]", r"(\1 != '\2')", text)
    known = {
        "h": lambda u: np.maximum(u, 0),
        "ramp": lambda x, a, b: np.clip((x - a) / (b - a), 0, 1),
        "sin": np.sin,
        "cos": np.cos,
    }
    return eval(text.replace("·", "*").replace("^", "**"), known | dict(frame.items()))


@every
def test_a_curved_truth(models):
    (X, y, _), (new, outcomes, mean) = curved(1000), curved(3000, seed=1)
    fit = mp.select(X, y, models=models)
    assert np.mean((fit.predict(new) - mean) ** 2) < 0.005
    inclusion = fit.inputs["inclusion"].to_series()
    assert inclusion["c"] < 0.1 < 0.99 < inclusion[["a", "b", "f"]].min()
    lower, upper = fit.predict_interval(new).to_dataarray().values
    assert 0.93 < np.mean((lower < outcomes) & (outcomes < upper)) < 0.97
    for use in ("map", "quantized"):
        np.testing.assert_allclose(
            evaluated(getattr(fit, use).equation, X), fit.predict(X, use), atol=0.01
        )
    assert fit.families["weight"].sel(family=models.family) == pytest.approx(1)
    assert not fit.search.exact
    assert not fit.search.map_is_proven
    assert fit.grid().min() >= fit.quantized.bits > fit.map.bits
    assert np.isfinite(fit.coefficients.to_dataarray()).all()
    assert fit.map.equation[:20] in repr(fit)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(new), fit.predict(new))


@every
def test_far_out_rows_blow_nothing_up(models):
    (X, y, mean), (new, _, new_mean) = curved(500), curved(500, seed=1)
    X.loc[mean.argmax(), "a"] = 1e6
    fit = mp.select(X, y, models=models)
    assert np.mean((fit.predict(new) - new_mean) ** 2) < 0.02
    far = new.assign(a=new.a * 1e9, b=(new.b - 100.5) * 1e9)
    assert np.abs(fit.predict(far)).max() < 2 * np.abs(y).max()


@every
def test_one_seed_gives_one_answer_in_any_units(models):
    X, y, _ = curved(200)
    one, two = (mp.select(X, y, models=models, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.terms.equals(two.terms)
    rescaled = X.assign(a=X.a * 2.0**40, b=X.b * 2.0**-40)
    other = mp.select(rescaled, y * 2.0**30, models=models)
    np.testing.assert_allclose(other.predict(rescaled) * 2.0**-30, one.predict(X), atol=0.1)


@pytest.mark.parametrize("name", families.FAMILIES)
@pytest.mark.parametrize("models", [mp.Spline(), mp.Polynomial(3)], ids=["pooled", "whole"])
def test_every_distortion(name, models):
    rng, family = np.random.default_rng(0), families.FAMILIES[name]
    X = rng.uniform(-2, 2, (4000, 2))
    y = family.draw(rng, 1 - 0.7 * X[:, 0] ** 2)
    fits = [
        mp.select(X[:2000], y[:2000], models=each, distortion=family.distortion)
        for each in ([mp.Linear(), models], None)
    ]
    errors = [np.mean((fit.predict(X[2000:]) - y[2000:]) ** 2) for fit in fits]
    assert errors[0] < 0.85 * errors[1]
    assert fits[0].families["weight"].sel(family=models.family) > 0.99
    assert fits[0].inputs["inclusion"][1] < 0.5
    assert np.isfinite(fits[0].predict_interval(X[:5]).to_dataarray()).all()
    assert fits[0].quantized.bits >= fits[0].map.bits - 1e-9
    assert "Inputs" in repr(fits[0])


def test_a_short_list_is_that_of_the_same_columns():
    X, y, _ = curved(60)
    fit = mp.select(X.a, y, models=mp.Polynomial(4))
    assert (fit.search.exact, fit.search.n_models) == (True, 5)
    powers = pd.DataFrame({f"p{k}": X.a**k for k in range(1, 5)})
    plain = mp.select(powers, y, models=mp.Linear(subsets=[powers.columns[:k] for k in range(5)]))
    ours, theirs = (each.models.sortby("n_params") for each in (fit, plain))
    np.testing.assert_allclose(*(t["bits"] - t["model_bits"] for t in (ours, theirs)))
    np.testing.assert_allclose(ours["model_bits"], [1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    "models",
    [
        mp.Polynomial(3),
        mp.Polynomial(2, 1),
        mp.Polynomial(3, 3),
        mp.Polynomial(2, hierarchical=False),
        mp.Spline(),
        mp.Spline(1, 3),
        mp.Spline(0),
        mp.Trigonometric(2),
        mp.Trigonometric(3, period={"a": 2}),
    ],
    ids=str,
)
@pytest.mark.parametrize("names", ["a", "ab", "abg", "af"])
def test_krafts_inequality(models, names):
    frame = mixed(12)
    codes = frame.assign(f=pd.factorize(frame.f)[0] * 1.0, g=1.0 * (frame.g == "u"))
    axes = [
        Axis.of(name, codes[name].values, None, list("xyz") if name == "f" else None)
        for name in names
    ]
    dictionary = models.dictionary(axes, 12)
    if models.hierarchical:
        space = dictionary.space(dictionary.whole)
        total = sum(np.exp(-space.costs(batch)).sum() for batch in space.batches(1000))
    else:  # Sets of k terms have at most 1/k! of the mass of sequences.
        by_axis = [np.flatnonzero(dictionary.factors["axis"] == j) for j in range(len(axes))]
        groups = (each for k in range(len(axes)) for each in itertools.combinations(by_axis, k + 1))
        terms = stack([np.array(list(itertools.product(*group))) for group in groups])
        mass = np.exp(-dictionary.costs(terms[dictionary.admits(terms)])).sum()
        orders = np.cumsum(np.log(np.maximum(np.arange(2001), 1)))
        total = (np.exp(-dictionary.size_costs(2000) - orders) * mass ** np.arange(2001)).sum()
    assert 0.2 < total <= 1 + 1e-9


def test_bounds_hold_and_grow():
    X, y, _ = curved(600)
    assert all(
        "*" not in term
        for term in mp.select(X, y, models=mp.Spline(max_interaction=1)).terms["term"].values
    )
    assert not any(
        re.search(r"\^|P\d", term)
        for term in mp.select(X, y, models=mp.Spline(1)).terms["term"].values
    )
    x = np.linspace(0, 1, 5000)
    wiggly = np.sin(45 * x) + np.random.default_rng(0).normal(size=5000) / 10
    for models in LISTS:
        assert (
            np.mean((mp.select(x, wiggly, models=models).predict(x) - np.sin(45 * x)) ** 2) < 5e-4
        )


@every
@pytest.mark.parametrize("seed", [3, 6])
def test_nothing_blows_up_between_the_rows_of_a_long_tail(models, seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.lognormal(0, 1.5, 200), [900] * (seed == 3))
    fit = mp.select(x, np.log1p(x) + 0.3 * rng.normal(size=len(x)), models=models)
    between = np.linspace(0, x.max(), 500)
    assert np.abs(fit.predict(between) - np.log1p(between)).max() < 3.5
    assert np.abs(fit.predict_interval(between).to_dataarray()).max() < 12


@every
def test_weights_are_shares_without_noise(models):
    X = np.random.default_rng(0).random((200, 2))
    fit = mp.select(X, np.sin(6 * X[:, 0]), models=[mp.Linear(), models])
    assert 0 < fit.models["weight"].sum() <= 1 + 1e-9
    np.testing.assert_allclose(fit.predict(X), np.sin(6 * X[:, 0]), atol=1e-3)


def test_a_clipped_line_is_not_a_linear_model():
    rng = np.random.default_rng(0)
    x = np.append(rng.random(200), 100)
    fit = mp.select(
        x, 2 * np.minimum(x, 1) + rng.normal(size=201) / 10, models=[mp.Linear(), mp.Polynomial()]
    )
    assert fit.map.equation.endswith("·clip(x0)")
    assert fit.families["weight"].sel(family="polynomial") > 0.99


@pytest.mark.parametrize(("n", "period"), [(144, 12), (1000, 7), (3650, 30.4)])
def test_an_unknown_season_is_found(n, period):
    x = np.arange(n)
    mean = np.sin(2 * np.pi * x / period + 1) + x / n
    fit = mp.select(
        x, mean + np.random.default_rng(0).normal(size=n) / 2, models=mp.Trigonometric()
    )
    assert np.mean((fit.predict(x) - mean) ** 2) < 0.03


def test_a_period_extrapolates():
    rng = np.random.default_rng(0)
    month = rng.uniform(0, 30, 300)

    def season(month):
        return np.sin(np.pi * month / 6) + 0.5 * np.cos(np.pi * month / 2)

    fit = mp.select(
        month, season(month) + rng.normal(size=300) / 10, models=mp.Trigonometric(period=12)
    )
    assert fit.map.terms == ["sin(0.5236*x0)", "cos(1.5708*x0)"]
    np.testing.assert_allclose(fit.predict(month + 1000), season(month + 1000), atol=0.05)


def test_skew_and_ties():
    rng = np.random.default_rng(0)
    x = np.exp(3 * rng.normal(size=2000)) * (rng.random(2000) < 0.3)
    mean = np.tanh(np.log(x + 0.01))
    assert (
        np.mean(
            (mp.select(x, mean + rng.normal(size=2000) / 5, models=mp.Spline()).predict(x) - mean)
            ** 2
        )
        < 0.002
    )


def test_an_interaction_without_main_effects_among_many_inputs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 25))
    fit = mp.select(X, X[:, 3] * X[:, 17] + rng.normal(size=400), models=mp.Spline())
    assert np.flatnonzero(fit.inputs["inclusion"] > 0.5).tolist() == [3, 17]


def test_a_formula_gives_the_variables():
    X, y, mean = curved(400)
    fit = mp.select("y ~ a + log(b) + f", data=X.assign(y=y), models=mp.Spline(), search="greedy")
    assert fit.inputs["input"].values.tolist() == ["a", "b", "f"]
    assert np.mean((fit.predict(X) - mean) ** 2) < 0.02
    assert np.isnan(fit.predict(X.assign(a=np.nan))).all()
    assert np.isnan(fit.predict_interval(X.assign(a=np.nan))["upper"]).all()


def test_constant_inputs():
    X, y, _ = curved(50)
    with pytest.warns(mp.DroppedTermWarning, match="'one'"):
        assert mp.select(X[["a"]].assign(one=1), y, models=mp.Spline()).inputs["input"].values == [
            "a"
        ]
    with pytest.warns(mp.DroppedTermWarning):
        assert mp.select(np.ones(50), y, models=LISTS).map.terms == []


def test_the_motorcycle_data_under_each_criterion():
    table = mp.select("accel ~ times", data=load("mcycle"), models=mp.Spline()).compare_criteria()
    assert (table["log_likelihood"] > -605).all()


def test_a_pool_finds_what_the_whole_dictionary_holds(monkeypatch):
    X, y, _ = curved(300)
    models = mp.Polynomial(5)
    whole = mp.select(X[["a", "b"]], y, models=models)
    monkeypatch.setattr(dictionaries, "_SMALL", 0)
    pooled = mp.select(X[["a", "b"]], y, models=models)
    assert whole.search.exact
    assert pooled.map.bits == pytest.approx(whole.map.bits)
    np.testing.assert_allclose(pooled.predict(X), whole.predict(X), atol=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: {"models": mp.Spline(), "search": "exhaustive"}, "at most 100 terms"),
        (lambda: {"models": mp.Spline(), "integration": "grid"}, "at most 100 terms"),
        (
            lambda: {"models": mp.Spline(), "search": "sample", "distortion": mp.Absolute((-9, 9))},
            "cannot be sampled",
        ),
        (lambda: {"models": mp.Spline(6)}, "at most 5"),
        (lambda: {"models": mp.Polynomial(0)}, "max_degree must be at least 1"),
        (lambda: {"models": mp.Trigonometric(period=0)}, "period must be above 0"),
        (lambda: {"models": mp.Trigonometric(period={"A": 1})}, "Did you mean 'a'"),
        (lambda: {"models": mp.Spline}, "must be a model list"),
        (lambda: {"models": []}, "must be a model list"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mp.select(*curved(50)[:2], **call())


def test_the_factors_are_what_their_names_say():
    x = np.linspace(-40, 60, 1001)
    t = (x - 10) / 50
    expected = {
        (factors.LEGENDRE, 7, 0.02): special.eval_legendre(7, t),
        (factors.HINGE, 3, -0.02): np.maximum(-t, 0) ** 3,
        (factors.HINGE, 0, 1): x > 10,
        (factors.SINE, 1, 1.7): np.sin(85 * t),
        (factors.COSINE, 1, 1.7): np.cos(85 * t),
    }
    kinds, degrees, scales = zip(*expected, strict=True)
    table = factors.table(kinds, (-40, 60), degree=degrees, scale=scales, centre=10)
    values = factors.Products(table, np.arange(5)[:, None])(x[None])
    np.testing.assert_allclose(values, list(expected.values()), atol=1e-13)


@pytest.mark.parametrize("seed", range(4))
def test_high_degrees_near_dependence_are_still_fitted(seed):
    rng = np.random.default_rng(seed)
    x = rng.exponential(size=3000)
    y = np.sin(8 * x) + rng.normal(size=3000) / 20
    fit = mp.select(x, y, models=mp.Polynomial(60), search="greedy")
    assert np.var(y - fit.predict(x, "map")) < 0.1 * np.var(y)
